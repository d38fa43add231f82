package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/go-mysql-server/sql/rowexec"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/txn"
)

// Output takes the rows of a statement.
type Output interface {
	Begin(ctx *sql.Context, schema sql.Schema)
	Row(ctx *sql.Context, row sql.Row) error
	// Retract takes everything back, if that is still possible, so that the statement can run again.
	Retract() bool
}

// Result is what a statement reports when it has succeeded.
type Result struct {
	Affected, InsertID uint64
	Info               string
}

// execution is the state of one run of a statement.
type execution struct {
	stmt     *Statement
	analyzer *analyzer.Analyzer
	phase    phase
	// outer is the statement whose trigger or procedure this one is in.
	outer *execution
	// start hides the statement's own writes from its scans.
	start txn.Savepoint
	locks lockPlan
	// describes asks for columns as they were declared. Otherwise virtual ones pass for stored.
	describes bool
	// definition is set while DDL edits a draft.
	definition *definition

	// corrections maps nodes to what is built in their place.
	corrections map[sql.Node]sql.Node
	// caseSensitive says that the statement, or one of its tables, has such a collation.
	caseSensitive bool
	// forCache says that the statement is only being bound, for the plan cache.
	forCache bool

	scans map[*scan]struct{}
	// locked is shared with the statements of the triggers.
	locked *lockedRows
	// checksAtOnce has editors look for duplicates before they write, and not at the statement's end.
	checksAtOnce bool
	// tally is set if the statement's own INSERT or UPDATE is ours, and not the engine's.
	tally    *tally
	hasWrite bool
	// generated holds the newest AUTO_INCREMENT value, by table name.
	generated  map[string]uint64
	expectRows int
	// failure is the first error from storage. The engine drops or rewords some errors.
	failure error
}

type phase uint8

const (
	binding phase = iota
	analyzing
	executing
)

// start makes stmt the running statement, until the caller defers finish.
func (s *Session) start(stmt *Statement) (*execution, error) {
	x := &execution{stmt: stmt, analyzer: s.engine.trusted, outer: s.running, locked: &lockedRows{}}
	s.running = x
	s.Settings()
	if x.outer != nil && x.outer.insideTrigger() {
		x.locked = x.outer.locked
	}
	switch stmt.AST.(type) {
	case *sqlparser.Show:
		x.describes = true
	case sqlparser.SelectStatement:
		const schema = sql.InformationSchemaDatabaseName
		x.describes = strings.Contains(strings.ToLower(stmt.Text), schema) || strings.EqualFold(s.GetCurrentDatabase(), schema)
	}
	var err error
	if !stmt.trusted {
		x.analyzer, err = s.analyzer()
	}
	return x, err
}

// insideTrigger reports whether the statements that x starts are part of a larger one.
func (x *execution) insideTrigger() bool {
	return x.stmt.Kind() == Ordinary || x.outer != nil && x.outer.insideTrigger()
}

func (s *Session) finish(x *execution, err *error) {
	for open := range x.scans {
		open.close()
	}
	if x.failure != nil {
		*err = x.failure
	}
	s.running = x.outer
}

// fail records an error that must end the statement, whatever the engine makes of it.
func (x *execution) fail(err error) error {
	if x.failure == nil {
		x.failure = err
	}
	return err
}

func (x *execution) bind(ctx *sql.Context, tree sqlparser.Statement, bindings map[string]sql.Expression) (sql.Node, *sql.QueryFlags, error) {
	binder := planbuilder.New(ctx, x.analyzer.Catalog, nil)
	if bindings != nil {
		binder.SetBindingsWithExpr(bindings)
	}
	return binder.BindOnly(tree, x.stmt.Text, nil)
}

func (x *execution) plan(ctx *sql.Context, tree sqlparser.Statement, bindings map[string]sql.Expression) (sql.Node, *sql.QueryFlags, error) {
	x.phase = binding
	node, flags, err := x.bind(ctx, tree, bindings)
	if err != nil {
		return nil, nil, err
	}
	x.phase = analyzing
	node, err = x.analyzer.Analyze(ctx, node, nil, flags)
	x.phase = executing
	return node, flags, err
}

// Query runs an ordinary statement or a CALL. start is the savepoint that undoes it.
func (s *Session) Query(ctx context.Context, stmt *Statement, params []codec.Value, start txn.Savepoint, out Output) (result Result, err error) {
	if stmt.AST == nil {
		return Result{}, nil
	}
	x, err := s.start(stmt)
	defer s.finish(x, &err)
	defer s.contain(&err)
	if err != nil {
		return Result{}, err
	}
	if s.callsOperation(stmt) {
		return Result{}, s.runOperation(ctx, stmt, params, out)
	}
	if _, selects := stmt.AST.(sqlparser.SelectStatement); selects && x.outer == nil && s.Settings().selectLimit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.Settings().selectLimit)
		defer cancel()
	}
	x.caseSensitive = contains(stmt.Text, "collate") && mentionsCaseSensitive(stmt.Text)
	x.start, x.locks = start, s.planLocks(stmt, params)
	c := s.newContext(ctx, stmt.Text)
	bindings, err := s.bindings(stmt, params)
	if err != nil {
		return Result{}, err
	}
	node, flags, err := x.plan(c, stmt.AST, bindings)
	if err == nil {
		err = s.useTables(c, node)
	}
	if err == nil {
		result, err = x.execute(c, node, flags, out)
	}
	if err == nil && x.hasWrite {
		err = s.Env.Flush()
	}
	return result, err
}

func (x *execution) execute(ctx *sql.Context, node sql.Node, flags *sql.QueryFlags, out Output) (result Result, err error) {
	rows, err := x.analyzer.ExecBuilder.Build(ctx, node, nil)
	if err != nil {
		return Result{}, err
	}
	rows, schema, err := rowexec.FinalizeIters(ctx, node, flags, rows)
	if err != nil {
		return Result{}, err
	}
	if schema == nil {
		schema = node.Schema(ctx)
	}
	_, into := node.(*plan.Into)
	hasRows := len(schema) > 0 && !types.IsOkResultSchema(schema) && x.tally == nil && !into && x.definition == nil
	if hasRows {
		out.Begin(ctx, schema)
	}
	err = each(ctx, rows, func(row sql.Row) error {
		if hasRows {
			return out.Row(ctx, row)
		}
		if len(row) == 1 && types.IsOkResult(row) {
			ok := types.GetOkResult(row)
			if result = (Result{Affected: ok.RowsAffected}); ok.Info != nil {
				result.Info = ok.Info.String()
			}
		}
		return nil
	})
	if x.tally != nil {
		result = x.tally.result(sessionOf(ctx))
	}
	if rowCount := &ctx.GetLastQueryInfo().RowCount; hasRows {
		rowCount.Store(-1)
	} else {
		rowCount.Store(int64(result.Affected))
	}
	return result, err
}

// each visits all rows, and closes them.
func each(ctx *sql.Context, rows sql.RowIter, visit func(sql.Row) error) error {
	for {
		row, err := rows.Next(ctx)
		if err == nil {
			err = visit(row)
		}
		if errors.Is(err, io.EOF) {
			return rows.Close(ctx)
		}
		if err != nil {
			_ = rows.Close(ctx)
			return err
		}
	}
}

// bindings turns parameters into literals.
func (s *Session) bindings(stmt *Statement, params []codec.Value) (map[string]sql.Expression, error) {
	if len(params) != stmt.Params {
		return nil, SyntaxErrorNear("?")
	}
	bindings := make(map[string]sql.Expression, len(params))
	for i, v := range params {
		t := s.typeOfParam(v)
		engineType, err := t.Engine()
		if err != nil {
			return nil, err
		}
		if t.Collation == codec.Binary {
			v = codec.Bytes(v.Bytes())
		}
		value, err := t.ToEngine(v, nil)
		if err != nil {
			return nil, err
		}
		bindings["v"+strconv.Itoa(i+1)] = expression.NewLiteral(value, engineType)
	}
	return bindings, nil
}

func (s *Session) typeOfParam(v codec.Value) codec.Type {
	switch v.Kind() {
	case codec.KindNull:
		return codec.Type{}
	case codec.KindInt, codec.KindUint:
		return codec.Type{ID: codec.TypeBigInt, Unsigned: v.Kind() == codec.KindUint}
	case codec.KindFloat:
		return codec.Type{ID: codec.TypeDouble}
	case codec.KindDecimal:
		return codec.Type{ID: codec.TypeDecimal, Length: types.DecimalTypeMaxPrecision, Scale: uint8(min(v.Scale(), types.DecimalTypeMaxScale))}
	case codec.KindDate:
		return codec.Type{ID: codec.TypeDate}
	case codec.KindDatetime:
		return codec.Type{ID: codec.TypeDatetime, Scale: uint8(v.Scale())}
	case codec.KindTime:
		return codec.Type{ID: codec.TypeTime}
	}
	// Drivers send a BLOB's bytes as text.
	if v.Kind() == codec.KindBytes || !utf8.ValidString(v.Str()) {
		return codec.Type{ID: codec.TypeText, Length: uint32(types.LongTextBlobMax), Collation: codec.Binary}
	}
	return codec.Type{ID: codec.TypeText, Length: uint32(types.LongTextBlobMax), Collation: s.Settings().Collation}
}

// Describe checks a statement that is being prepared, and returns its columns if it is a query.
func (s *Session) Describe(ctx context.Context, stmt *Statement) (schema sql.Schema, err error) {
	_, selects := stmt.AST.(sqlparser.SelectStatement)
	if !selects && !stmt.writes() {
		return nil, nil
	}
	x, err := s.start(stmt)
	defer s.finish(x, &err)
	defer s.contain(&err)
	if err != nil {
		return nil, err
	}
	c := s.newContext(ctx, stmt.Text)
	node, _, err := x.bind(c, stmt.AST, nil)
	if _, into := node.(*plan.Into); err != nil || into || !selects {
		return nil, err
	}
	return node.Schema(c), nil
}

// Bind binds a statement for the plan cache, and checks its privileges.
func (s *Session) Bind(tree sqlparser.Statement, query string, bindings map[string]sql.Expression) (node sql.Node, err error) {
	x, err := s.start(&Statement{AST: tree, Text: query})
	defer s.finish(x, &err)
	defer s.contain(&err)
	if x.forCache = true; err == nil {
		node, _, err = x.bind(s.newContext(context.Background(), query), tree, bindings)
	}
	return node, err
}

// Table returns the executor's table behind one of the engine's, or nil. plainWrites
// says that writing it runs no trigger and concerns no foreign key.
func (s *Session) Table(t sql.Table) (table *exec.Table, plainWrites bool) {
	ours := unwrap(t)
	if ours == nil {
		return nil, false
	}
	d := ours.stored
	return compiledOf(d).rows, len(d.Triggers) == 0 && len(d.ForeignKeys) == 0 && len(s.snapshot.Children(d)) == 0
}

// tally counts what an INSERT, REPLACE or UPDATE did.
type tally struct {
	updates bool
	// rows were offered to an INSERT, or matched by an UPDATE.
	rows, affected, duplicates uint64
	insertID                   uint64
	generated                  bool
}

func (t *tally) result(s *Session) Result {
	result := Result{Affected: t.affected, InsertID: t.insertID}
	if t.generated {
		s.GetLastQueryInfo().LastInsertId.Store(int64(t.insertID))
	}
	switch {
	case t.updates:
		result.Info = fmt.Sprintf("Rows matched: %d  Changed: %d  Warnings: %d", t.rows, t.affected, s.WarningCount())
		if s.Env.Settings.FoundRows {
			result.Affected = t.rows
		}
	case t.rows > 1:
		result.Info = fmt.Sprintf("Records: %d  Duplicates: %d  Warnings: %d", t.rows, t.duplicates, s.WarningCount())
	}
	return result
}
