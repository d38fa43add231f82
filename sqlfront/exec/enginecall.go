package exec

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// engineCall has the engine apply a function to values that we compute.
type engineCall struct {
	// function reads its arguments from a row.
	function sql.Expression
	args     []*Expr
	declared sql.Type
	result   *codec.Type
}

// EngineCall returns the engine's function, applied to args in place of its
// children. It must depend on those alone, and keep nothing between calls.
func (b *Builder) EngineCall(ctx *sql.Context, function sql.Expression, args []*Expr) *Expr {
	children := append([]sql.Expression(nil), function.Children()...)
	for i, arg := range args {
		t, err := arg.Type.Engine()
		if err != nil || arg.Type.Members != nil {
			panic(Unsupported("an argument of this type"))
		}
		if _, isLiteral := children[i].(*expression.Literal); !isLiteral {
			children[i] = expression.NewGetField(i, t, "", arg.Nullable)
		}
	}
	function, err := function.WithChildren(ctx, children...)
	if err != nil {
		panic(Unsupported(err.Error()))
	}
	t, err := codec.TypeOf(function.Type(ctx))
	if err != nil || !t.IsString() && !t.IsInteger() && !t.IsDate() && t.ID != codec.TypeDouble {
		panic(Unsupported("a function of this type"))
	}
	x := derive(nil, t, args...).orNull()
	x.Node = &engineCall{function, args, function.Type(ctx), &x.Type}
	if t.IsString() {
		const longestVarChar = 16383
		x.Type.ID, x.Type.Length = codec.TypeVarChar, min(t.Length, longestVarChar)
		if t.Collation != codec.Binary {
			x.Type.Collation, x.firmness = b.collate(args...)
		}
	}
	return x
}

func (c *engineCall) eval(e *Env) codec.Value {
	v, err := c.call(e)
	switch {
	case err != nil:
		return e.fail(err)
	case v.IsNull():
		return v
	case c.result.IsString():
		return stringOf(c.result, e.text(v))
	case c.result.ID == codec.TypeDate:
		return codec.Date(v.Civil())
	case c.result.IsDate():
		return v.RoundSeconds(int(c.result.Scale))
	default:
		return v
	}
}

func (c *engineCall) call(e *Env) (_ codec.Value, err error) {
	ctx, row := e.Engine(), make(sql.Row, len(c.args))
	for i, arg := range c.args {
		if row[i], err = arg.Type.ToEngine(roundedFor(&arg.Type, arg.eval(e)), nil); err != nil {
			return codec.Null, err
		}
	}
	result, err := c.function.Eval(ctx, row)
	if err == nil && !c.result.IsString() {
		result, _, err = c.declared.Convert(ctx, result)
	}
	if err != nil {
		return codec.Null, err
	}
	return codec.FromEngine(ctx, result)
}
