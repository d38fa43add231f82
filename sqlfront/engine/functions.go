package engine

import (
	"fmt"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	builtin "github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// functions take the place of the engine's.
var functions = map[string]sql.Function{}

func init() {
	for _, f := range []function{
		{name: "version", result: types.CreateLongText(defaultCollation), call: func(*sql.Context, []any) (any, error) { return Version, nil }},
		// As in MySQL when it may read no files.
		{name: "load_file", arity: 1, result: types.LongBlob, call: func(*sql.Context, []any) (any, error) { return nil, nil }},
		{name: "get_lock", arity: 2, result: types.Int64, call: getLock},
		{name: "release_lock", arity: 1, result: types.Int64, call: releaseLock},
		{name: "is_free_lock", arity: 1, result: types.Int64, call: isFreeLock},
		{name: "is_used_lock", arity: 1, result: types.Int64, call: isUsedLock},
		{name: "release_all_locks", result: types.Int64, call: func(ctx *sql.Context, _ []any) (any, error) {
			return sessionOf(ctx).releaseNamedLocks(), nil
		}},
	} {
		functions[f.name] = sql.FunctionN{Name: f.name, Fn: f.with}
	}
}

// unfolded hides that an expression has no input, lest the analyzer evaluate it once for all rows.
type unfolded struct{ sql.Expression }

func newRand(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	random, err := builtin.NewRand(ctx, args...)
	if len(args) > 0 {
		return random, err
	}
	return unfolded{random}, err
}

func (unfolded) Children() []sql.Expression { return []sql.Expression{expression.NewBindVar("")} }

func (u unfolded) WithChildren(*sql.Context, ...sql.Expression) (sql.Expression, error) {
	return u, nil
}
func (unfolded) IsNonDeterministic() bool { return true }

// function is a call of a function of ours. It is never folded.
type function struct {
	name   string
	arity  int
	result sql.Type
	call   func(ctx *sql.Context, args []any) (any, error)
	args   []sql.Expression
}

func (f function) with(_ *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	if len(args) != f.arity {
		return nil, sql.ErrInvalidArgumentNumber.New(f.name, f.arity, len(args))
	}
	f.args = args
	return &f, nil
}

func (f *function) FunctionName() string         { return f.name }
func (f *function) Description() string          { return f.name }
func (f *function) IsNonDeterministic() bool     { return true }
func (f *function) Resolved() bool               { return true }
func (f *function) Type(*sql.Context) sql.Type   { return f.result }
func (f *function) IsNullable(*sql.Context) bool { return true }
func (f *function) Children() []sql.Expression   { return f.args }

func (f *function) String() string {
	return fmt.Sprintf("%s(%s)", f.name, strings.Join(mapped(f.args, sql.Expression.String), ","))
}

func (f *function) WithChildren(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	return f.with(ctx, args...)
}

func (f *function) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	args, err := evalAll(ctx, f.args, row, nil)
	if err != nil {
		return nil, err
	}
	return f.call(ctx, args)
}
