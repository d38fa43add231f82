package engine

import (
	"context"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// programRunner runs the statements of procedures for the engine's interpreter.
type programRunner struct{}

func (programRunner) QueryWithBindings(
	ctx *sql.Context, text string, tree sqlparser.Statement, _ map[string]sqlparser.Expr, flags *sql.QueryFlags,
) (sql.Schema, sql.RowIter, *sql.QueryFlags, error) {
	var out collector
	result, err := sessionOf(ctx).runInner(ctx.Context, &Statement{AST: tree, Text: text}, &out)
	if err != nil {
		return nil, nil, nil, err
	}
	if out.schema == nil {
		return types.OkResultSchema, sql.RowsToRowIter(sql.Row{types.OkResult{RowsAffected: result.Affected}}), flags, nil
	}
	return out.schema, sql.RowsToRowIter(out.rows...), flags, nil
}

func (s *Session) runInner(ctx context.Context, stmt *Statement, out Output) (Result, error) {
	if err := adapt(stmt.AST); err != nil {
		return Result{}, err
	}
	outer := s.running
	if !outer.insideTrigger() {
		return s.transactor.Run(ctx, stmt, nil, out)
	}
	if kind := stmt.Kind(); kind != Ordinary && kind != Call {
		return Result{}, sqlError(1422, "HY000", "Explicit or implicit commit is not allowed in stored function or trigger.")
	}
	result, err := s.Query(ctx, stmt, nil, s.Env.Txn.Savepoint(), out)
	if err != nil && transactionError(err) != nil {
		err = outer.fail(err)
	}
	return result, err
}

// collector is an Output that keeps the rows.
type collector struct {
	schema sql.Schema
	rows   []sql.Row
}

func (c *collector) Begin(_ *sql.Context, schema sql.Schema) { c.schema = schema }

func (c *collector) Row(_ *sql.Context, row sql.Row) error {
	c.rows = append(c.rows, row)
	return nil
}

func (c *collector) Retract() bool {
	*c = collector{}
	return true
}

// Dynamic runs PREPARE, EXECUTE or DEALLOCATE PREPARE.
func (s *Session) Dynamic(ctx context.Context, stmt *Statement, out Output) (Result, error) {
	switch n := stmt.AST.(type) {
	case *sqlparser.Prepare:
		return Result{Info: "Statement prepared"}, s.prepare(ctx, n)
	case *sqlparser.Execute:
		return s.executePrepared(ctx, n, out)
	case *sqlparser.Deallocate:
		if s.prepared[strings.ToLower(n.Name)] == nil {
			return Result{}, sql.ErrUnknownPreparedStatement.New(n.Name)
		}
		delete(s.prepared, strings.ToLower(n.Name))
	}
	return Result{}, nil
}

func (s *Session) prepare(ctx context.Context, n *sqlparser.Prepare) error {
	delete(s.prepared, strings.ToLower(n.Name))
	text := n.Expr
	if strings.HasPrefix(text, "@") {
		value, err := s.userVariable(ctx, text)
		if err != nil {
			return err
		}
		text = value.String()
	}
	stmt, err := s.ParseOne(ctx, text)
	if err != nil {
		return err
	}
	if stmt.Kind() == Dynamic {
		return sqlError(1295, "HY000", "This command is not supported in the prepared statement protocol yet")
	}
	s.See(s.engine.catalog.Snapshot())
	if _, err := s.Describe(ctx, stmt); err != nil {
		return err
	}
	if s.prepared == nil {
		s.prepared = map[string]*Statement{}
	}
	s.prepared[strings.ToLower(n.Name)] = stmt
	return nil
}

func (s *Session) executePrepared(ctx context.Context, n *sqlparser.Execute, out Output) (Result, error) {
	stmt := s.prepared[strings.ToLower(n.Name)]
	if stmt == nil {
		return Result{}, sql.ErrUnknownPreparedStatement.New(n.Name)
	}
	if len(n.VarList) != stmt.Params {
		return Result{}, sqlError(1210, "HY000", "Incorrect arguments to EXECUTE")
	}
	params := make([]codec.Value, len(n.VarList))
	for i, name := range n.VarList {
		var err error
		if params[i], err = s.userVariable(ctx, name); err != nil {
			return Result{}, err
		}
	}
	return s.transactor.Run(ctx, stmt, params, out)
}

func (s *Session) userVariable(ctx context.Context, name string) (codec.Value, error) {
	_, value, err := s.GetUserVariable(nil, strings.TrimPrefix(name, "@"))
	if err != nil {
		return codec.Null, err
	}
	return codec.FromEngine(ctx, value)
}
