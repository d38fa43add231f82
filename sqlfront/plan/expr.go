package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
)

func (c *compiler) exprs(bound []sql.Expression) []*exec.Expr {
	var xs []*exec.Expr
	for _, e := range bound {
		xs = append(xs, c.expr(e))
	}
	return xs
}

// plain strips the wrappers that do not change an expression's value.
func (c *compiler) plain(e sql.Expression) sql.Expression {
	switch n := e.(type) {
	case *expression.Alias:
		return c.plain(n.Child)
	case *expression.GetField:
		if aliased, ok := c.aliases[n.Id()]; ok {
			return c.plain(aliased)
		}
	case expression.Tuple:
		if len(n) == 1 {
			return c.plain(n[0])
		}
	}
	return e
}

// expr translates one of the engine's bound expressions.
func (c *compiler) expr(e sql.Expression) *exec.Expr {
	e = c.plain(e)
	if x := c.groupedExpr(e); x != nil {
		return x
	}
	switch n := e.(type) {
	case *expression.GetField:
		return c.field(n)
	case *expression.Literal:
		return c.literal(n)
	case *expression.BindVar:
		if holes := c.template.holes; holeOf(n) < len(holes) && holes[holeOf(n)].stored {
			refuse("computing with a value of unknown kind")
		}
		return c.params[holeOf(n)]
	case *expression.Arithmetic:
		return c.arithmetic(n)
	case *expression.Div:
		return c.Arithmetic('/', c.expr(n.LeftChild), c.expr(n.RightChild), quote{n})
	case *expression.IntDiv:
		return c.Arithmetic(exec.IntegerDivision, c.expr(n.LeftChild), c.expr(n.RightChild), quote{n})
	case *expression.UnaryMinus:
		return exec.Negate(c.expr(n.Child), quote{n})
	case *expression.Case:
		return c.caseExpr(n)
	case sql.FunctionExpression:
		return c.call(n)
	default:
		return c.condition(e)
	}
}

var boundVariable = regexp.MustCompile(`BindVar\(v\d+\)`)

// quote prints an expression for an error message, if there is ever one.
type quote struct{ sql.Expression }

func (q quote) String() string { return boundVariable.ReplaceAllString(q.Expression.String(), "?") }

func (c *compiler) literal(n *expression.Literal) *exec.Expr {
	v, err := codec.FromEngine(c.ctx, n.Value())
	t, typeErr := codec.TypeOf(n.Type(c.ctx))
	switch {
	case err != nil || typeErr != nil || !v.IsNull() && !t.IsNumber() && !t.IsString() || v.IsSingle() && v.Kind() == codec.KindFloat:
		refuse("the literal %s", n)
	case v.Kind() == codec.KindUint && v.Int() >= 0:
		v = codec.Int(v.Int()) // the engine gives a literal the narrowest type, even an unsigned one
	}
	return c.Constant(v)
}

func (c *compiler) arithmetic(n *expression.Arithmetic) *exec.Expr {
	left, right := n.LeftChild, n.RightChild
	if _, ok := left.(*expression.Interval); ok && n.Op == "+" {
		left, right = right, left
	}
	if interval, ok := right.(*expression.Interval); ok && n.Op != "*" {
		return exec.AddInterval(c.expr(left), c.expr(interval.Child), interval.Unit, map[string]int64{"+": 1, "-": -1}[n.Op])
	}
	return c.Arithmetic(n.Op[0], c.expr(left), c.expr(right), quote{n})
}

func (c *compiler) caseExpr(n *expression.Case) *exec.Expr {
	var conditions, results []*exec.Expr
	for _, branch := range n.Branches {
		condition := c.expr(branch.Cond)
		if n.Expr != nil {
			condition = c.Compare(exec.Equal, c.expr(n.Expr), condition)
		}
		conditions, results = append(conditions, condition), append(results, c.expr(branch.Value))
	}
	if n.Else == nil {
		return c.Case(conditions, append(results, c.Constant(codec.Null)))
	}
	return c.Case(conditions, append(results, c.expr(n.Else)))
}

// engineFunctions depend on their arguments alone, and keep no state, so that a shared plan may call them.
var engineFunctions = strings.Fields(`
	acos ascii asin atan bit_length cos cot crc32 date date_format datediff dayname dayofweek dayofyear
	degrees exp hour left ln log log10 log2 lower lpad ltrim md5 minute monthname pow power quarter
	radians repeat replace reverse right rpad rtrim second sha1 sha2 sign sin sqrt substring
	substring_index tan to_base64 upper weekday`)

func (c *compiler) call(n sql.FunctionExpression) *exec.Expr {
	name, args := strings.ToLower(n.FunctionName()), c.exprs(n.Children())
	if x := c.Function(name, args, quote{n}); x != nil {
		return x
	}
	if !slices.Contains(engineFunctions, name) {
		refuse("the function %s", name)
	}
	return c.EngineCall(c.ctx, n, args)
}

func (c *compiler) condition(e sql.Expression) *exec.Expr {
	switch n := e.(type) {
	case *expression.And:
		return exec.And(c.exprs(n.Children())...)
	case *expression.Or:
		return exec.Or(c.exprs(n.Children())...)
	case *expression.Xor:
		return c.Compare(exec.Less|exec.Greater, exec.Not(c.expr(n.LeftChild)), exec.Not(c.expr(n.RightChild)))
	case *expression.Not:
		return exec.Not(c.expr(n.Child))
	case *expression.IsNull:
		return c.IsNull(c.expr(n.Child))
	case *expression.IsTrue:
		wantsFalse := strings.HasSuffix(n.String(), expression.IsFalseStr)
		return c.Compare(exec.Equal|exec.NullSafe, exec.Not(c.expr(n.Child)), c.Constant(codec.Bool(wantsFalse)))
	case *expression.Between:
		return c.Between(c.expr(n.Val), c.expr(n.Lower), c.expr(n.Upper))
	case *expression.InTuple:
		return c.in(n)
	case *expression.Like:
		return c.like(n)
	case *expression.Equals:
		return c.equals(n)
	case *expression.NullSafeEquals:
		return c.compare(exec.Equal|exec.NullSafe, n)
	case *expression.LessThan:
		return c.compare(exec.Less, n)
	case *expression.LessThanOrEqual:
		return c.compare(exec.Less|exec.Equal, n)
	case *expression.GreaterThan:
		return c.compare(exec.Greater, n)
	case *expression.GreaterThanOrEqual:
		return c.compare(exec.Greater|exec.Equal, n)
	}
	refuse("an expression of type %T", e)
	return nil
}

func (c *compiler) compare(relation exec.Relation, n sql.Expression) *exec.Expr {
	sides := c.exprs(n.Children())
	return c.Compare(relation, sides[0], sides[1])
}

// tuple translates the parts of a row constructor, or a lone value as a row of one.
func (c *compiler) tuple(e sql.Expression, width int) []*exec.Expr {
	parts, ok := c.plain(e).(expression.Tuple)
	if !ok {
		parts = expression.Tuple{e}
	}
	if width > 0 && len(parts) != width {
		refuse("rows of different widths")
	}
	return c.exprs(parts)
}

func (c *compiler) equals(n *expression.Equals) *exec.Expr {
	left := c.tuple(n.Left(), 0)
	right := c.tuple(n.Right(), len(left))
	for i := range left {
		left[i] = c.Compare(exec.Equal, left[i], right[i])
	}
	if len(left) == 1 {
		return left[0]
	}
	return exec.And(left...)
}

func (c *compiler) in(n *expression.InTuple) *exec.Expr {
	members, ok := n.RightChild.(expression.Tuple)
	if !ok {
		refuse("IN without a list")
	}
	needle := c.tuple(n.LeftChild, 0)
	var tuples [][]*exec.Expr
	for _, member := range members {
		tuples = append(tuples, c.tuple(member, len(needle)))
	}
	repeat := -1
	if first := firstHole(members); len(members) == 1 {
		repeat = c.takeList(func(l list) bool { return !l.isValues && l.firstHole == first })
	}
	return c.In(needle, tuples, repeat)
}

// firstHole returns the lowest hole in an expression, or -1.
func firstHole(e sql.Expression) int {
	if v, ok := e.(*expression.BindVar); ok {
		return holeOf(v)
	}
	first := -1
	for _, child := range e.Children() {
		if hole := firstHole(child); hole >= 0 && (first < 0 || hole < first) {
			first = hole
		}
	}
	return first
}

func (c *compiler) like(n *expression.Like) *exec.Expr {
	escape := []rune{'\\'}
	if n.Escape != nil {
		var text string
		if literal, ok := n.Escape.(*expression.Literal); ok {
			text, _ = literal.Value().(string)
		}
		if escape = []rune(text); len(escape) != 1 {
			refuse("this escape character")
		}
	}
	return c.Like(c.expr(n.LeftChild), c.expr(n.RightChild), escape[0])
}
