package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// Operation is something that an administrator does with CALL shoal.NAME(...). It needs the SUPER privilege.
type Operation struct {
	Name string
	// Arity is the number of arguments.
	Arity int
	// Columns describe its rows, if it returns any.
	Columns sql.Schema
	// Run works outside the caller's transaction. Its context ends when the client goes or kills the statement.
	Run func(ctx context.Context, call *OperationCall) error
}

// Admin is what other parts of a node add to the database shoal. All must be added before clients connect.
type Admin struct {
	operations []Operation
	views      []*View
}

// Admin returns the engine's additions.
func (e *Engine) Admin() *Admin { return &e.admin }

// AddOperations offers operations. Their names are in lower case.
func (a *Admin) AddOperations(operations ...Operation) {
	a.operations = append(a.operations, operations...)
}

// AddViews offers views.
func (a *Admin) AddViews(views ...*View) { a.views = append(a.views, views...) }

// TextColumn is a column that takes strings and nil.
func TextColumn(name string) *sql.Column {
	return &sql.Column{Name: name, Type: types.CreateLongText(defaultCollation), Nullable: true}
}

// NumberColumn is a column that takes int64 and nil.
func NumberColumn(name string) *sql.Column {
	return &sql.Column{Name: name, Type: types.Int64, Nullable: true}
}

// OperationCall is one run of an operation.
type OperationCall struct {
	Args []codec.Value

	name string
	ctx  *sql.Context
	out  Output
}

// Text returns an argument that must be a string.
func (c *OperationCall) Text(position int) (string, error) {
	arg := c.Args[position]
	if kind := arg.Kind(); kind != codec.KindString && kind != codec.KindBytes {
		return "", c.wrongArgument(position, "a string")
	}
	return strings.Clone(arg.Str()), nil
}

// Number returns an argument that must be a whole number from least to most.
func (c *OperationCall) Number(position int, least, most int64) (int64, error) {
	arg := c.Args[position]
	if kind := arg.Kind(); kind != codec.KindInt && kind != codec.KindUint || arg.Int() < least || arg.Int() > most {
		return 0, c.wrongArgument(position, fmt.Sprintf("a whole number from %d to %d", least, most))
	}
	return arg.Int(), nil
}

func (c *OperationCall) wrongArgument(position int, wanted string) error {
	return sqlError(1210, "HY000", "Incorrect arguments to %s.%s: argument %d must be %s", clusterDatabaseName, c.name, position+1, wanted)
}

// Row sends the client a row at once, so it can also tell of progress.
func (c *OperationCall) Row(values ...any) error {
	if err := c.out.Row(c.ctx, values); err != nil {
		return err
	}
	if client, ok := c.out.(interface{ Flush() error }); ok {
		return client.Flush()
	}
	return nil
}

// callsOperation reports whether a statement is a CALL into the database shoal.
func (s *Session) callsOperation(stmt *Statement) bool {
	call, ok := stmt.AST.(*sqlparser.Call)
	return ok && strings.EqualFold(cmp.Or(call.ProcName.Qualifier.String(), s.GetCurrentDatabase()), clusterDatabaseName)
}

// runOperation runs a statement for which callsOperation holds.
func (s *Session) runOperation(ctx context.Context, stmt *Statement, params []codec.Value, out Output) error {
	tree, _ := stmt.AST.(*sqlparser.Call)
	call := &OperationCall{name: tree.ProcName.Name.Lowered(), ctx: s.newContext(ctx, stmt.Text), out: out}
	if err := s.requireGlobal(call.ctx, sql.PrivilegeType_Super); err != nil {
		return err
	}
	// Whoever writes a trigger must not get to act with the rights of the administrator who sets it off.
	if s.running.outer != nil {
		return sqlError(1314, "0A000", "CALL %s.%s is not allowed in stored procedures", clusterDatabaseName, call.name)
	}
	offered := slices.Concat([]Operation{s.checkOperation()}, s.engine.admin.operations)
	i := slices.IndexFunc(offered, func(op Operation) bool { return op.Name == call.name })
	if i < 0 {
		return sqlError(1305, "42000", "PROCEDURE %s.%s does not exist", clusterDatabaseName, call.name)
	}
	op := &offered[i]
	if len(tree.Params) != op.Arity {
		return sqlError(1318, "42000", "Incorrect number of arguments for PROCEDURE %s.%s; expected %d, got %d",
			clusterDatabaseName, call.name, op.Arity, len(tree.Params))
	}
	var err error
	if call.Args, err = s.evaluateArguments(ctx, stmt, tree.Params, params); err != nil {
		return err
	}
	if len(op.Columns) > 0 {
		out.Begin(call.ctx, op.Columns)
	}
	return op.Run(ctx, call)
}

func (s *Session) evaluateArguments(ctx context.Context, stmt *Statement, args []sqlparser.Expr, params []codec.Value) ([]codec.Value, error) {
	if len(args) == 0 {
		return nil, nil
	}
	list := mapped(args, func(e sqlparser.Expr) sqlparser.SelectExpr { return &sqlparser.AliasedExpr{Expr: e} })
	// The limit overrides sql_select_limit.
	query := &Statement{Text: stmt.Text, Params: stmt.Params, AST: &sqlparser.Select{
		SelectExprs: list, Limit: &sqlparser.Limit{Rowcount: sqlparser.NewIntVal([]byte("1"))},
	}}
	var out collector
	_, err := s.Query(ctx, query, params, s.Env.Txn.Savepoint(), &out)
	values := make([]codec.Value, len(args))
	for i := 0; i < len(values) && err == nil; i++ {
		values[i], err = codec.FromEngine(ctx, out.rows[0][i])
	}
	return values, err
}
