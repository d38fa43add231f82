package engine

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	builtin "github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
)

// keptCorrections bounds what a statement remembers: triggers make new nodes for every row.
const keptCorrections = 4096

// corrected returns a node with MySQL's meaning for its own expressions, or nil if node has that.
// It comes after analysis, which knows the engine's expressions by their types,
// and is remembered for nodes that are built often.
func (x *execution) corrected(ctx *sql.Context, node sql.Node) (sql.Node, error) {
	switch node.(type) {
	case *plan.Filter, *plan.Having, *plan.Project, *plan.JoinNode, *plan.GroupBy, *plan.Window,
		*plan.Sort, *plan.TopN, *plan.Values, *plan.Set:
	default:
		return nil, nil
	}
	if known, ok := x.corrections[node]; ok {
		return known, nil
	}
	fixed, _, err := transform.OneNodeExprsWithNode(ctx, node, func(ctx *sql.Context, _ sql.Node, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
		return correctOne(ctx, e)
	})
	if err != nil {
		return nil, err
	}
	switch n := fixed.(type) {
	case *plan.Sort:
		sorted := *n
		sorted.SortConditions, fixed = byWeight(ctx, n.SortConditions), &sorted
	case *plan.TopN:
		top := *n
		top.SortConditions, fixed = byWeight(ctx, n.SortConditions), &top
	}
	if x.corrections == nil || len(x.corrections) > keptCorrections {
		x.corrections = map[sql.Node]sql.Node{}
	}
	x.corrections[node] = fixed
	x.corrections[fixed] = nil
	return x.corrections[node], nil
}

func correct(ctx *sql.Context, e sql.Expression) (sql.Expression, error) {
	fixed, _, err := transform.Expr(ctx, e, correctOne)
	return fixed, err
}

func correctOne(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
	var fixed sql.Expression
	switch n := e.(type) {
	case *expression.Arithmetic:
		fixed = checkedArithmetic(ctx, n)
	case *expression.InTuple, *expression.HashInTuple:
		fixed = collatedIn(ctx, e)
	case *expression.Like:
		fixed = collatedLike(ctx, n)
	case *expression.DistinctExpression:
		fixed = distinctValue(ctx, n.Child)
	case *aggregation.CountDistinct:
		if n.Window() == nil && slices.ContainsFunc(n.Children(), func(e sql.Expression) bool { return isText(ctx, e) }) {
			// The engine converts the argument to text, which raw weights are not.
			fixed = aggregation.NewCountDistinct(builtin.NewHex(ctx, weights(ctx, n.Children(), n.Children()))).WithId(n.Id())
		}
	case *aggregation.Count, *aggregation.Min, *aggregation.Max:
		if engines, ok := n.(sql.Aggregation); ok && engines.Window() != nil {
			fixed = &aggregate{Aggregation: engines}
		}
	case expression.Comparer:
		fixed = collatedComparison(ctx, n)
	}
	if fixed == nil {
		return e, transform.SameTree, nil
	}
	return fixed, transform.NewTree, nil
}

// computed stands for one of the engine's expressions, and evaluates it another way. It has no children to correct.
type computed struct {
	sql.Expression
	result sql.Type // if not the engine's
	eval   func(*sql.Context, sql.Row) (any, error)
}

func (c *computed) Children() []sql.Expression                      { return nil }
func (c *computed) Eval(ctx *sql.Context, row sql.Row) (any, error) { return c.eval(ctx, row) }

func (c *computed) WithChildren(*sql.Context, ...sql.Expression) (sql.Expression, error) {
	return c, nil
}

func (c *computed) Type(ctx *sql.Context) sql.Type {
	if c.result != nil {
		return c.result
	}
	return c.Expression.Type(ctx)
}

func evalValue(ctx *sql.Context, e sql.Expression, row sql.Row) (codec.Value, error) {
	value, err := e.Eval(ctx, row)
	if err != nil {
		return codec.Null, err
	}
	return codec.FromEngine(ctx, value)
}

// binaryOperation is NULL if either operand is.
func binaryOperation(original, left, right sql.Expression, apply func(a, b codec.Value) (any, error)) sql.Expression {
	return &computed{Expression: original, eval: func(ctx *sql.Context, row sql.Row) (any, error) {
		a, err := evalValue(ctx, left, row)
		if err != nil || a.IsNull() {
			return nil, err
		}
		b, err := evalValue(ctx, right, row)
		if err != nil || b.IsNull() {
			return nil, err
		}
		return apply(a, b)
	}}
}

// checkedArithmetic raises error 1690 where the engine's integers wrap.
func checkedArithmetic(ctx *sql.Context, n *expression.Arithmetic) sql.Expression {
	if !types.IsInteger(n.LeftChild.Type(ctx)) || !types.IsInteger(n.RightChild.Type(ctx)) {
		return nil
	}
	return binaryOperation(n, n.LeftChild, n.RightChild, func(a, b codec.Value) (any, error) {
		if !a.IsNumber() || !b.IsNumber() {
			return nil, sql.ErrTruncatedIncorrect.New("INTEGER", a.String()+" "+n.Op+" "+b.String())
		}
		v, err := exec.Arithmetic(n.Op[0], a, b)
		if err != nil {
			return nil, err
		}
		return (&codec.Type{ID: codec.TypeBigInt}).ToEngine(v, nil)
	})
}

func isText(ctx *sql.Context, e sql.Expression) bool { return types.IsTextOnly(e.Type(ctx)) }

// commonCollation returns the collation in which some character strings are compared, or nil if one is something else.
func commonCollation(ctx *sql.Context, exprs ...sql.Expression) *codec.Collation {
	var best sql.Expression
	strongest := byte(255)
	for _, e := range exprs {
		if e.Type(ctx) == types.Null {
			continue
		}
		if !isText(ctx, e) {
			return nil
		}
		if _, coercibility := sql.GetCoercibility(ctx, e); coercibility < strongest {
			best, strongest = e, coercibility
		}
	}
	if best == nil {
		return nil
	}
	return collationOf(ctx, best)
}

// text reads a value of a string expression, which the engine may hold as anything.
func text(v codec.Value) string {
	if v.Kind() == codec.KindString {
		return v.Str()
	}
	return v.String()
}

func collatedComparison(ctx *sql.Context, n expression.Comparer) sql.Expression {
	var holds [3]bool // when less, equal, greater
	switch n.(type) {
	case *expression.Equals:
		holds = [3]bool{false, true, false}
	case *expression.LessThan:
		holds = [3]bool{true, false, false}
	case *expression.LessThanOrEqual:
		holds = [3]bool{true, true, false}
	case *expression.GreaterThan:
		holds = [3]bool{false, false, true}
	case *expression.GreaterThanOrEqual:
		holds = [3]bool{false, true, true}
	default:
		return nil
	}
	collation := commonCollation(ctx, n.Left(), n.Right())
	if collation == nil {
		return nil
	}
	return binaryOperation(n, n.Left(), n.Right(), func(a, b codec.Value) (any, error) {
		return holds[1+cmp.Compare(collation.Compare(text(a), text(b)), 0)], nil
	})
}

func collatedIn(ctx *sql.Context, in sql.Expression) sql.Expression {
	needle := in.Children()[0]
	list, _ := in.Children()[1].(expression.Tuple)
	collation := commonCollation(ctx, append([]sql.Expression{needle}, list...)...)
	if collation == nil || list == nil {
		return nil
	}
	constants := map[string]bool{}
	others := slices.DeleteFunc(slices.Clone(list), func(e sql.Expression) bool {
		if literal, ok := e.(*expression.Literal); ok {
			if s, ok := literal.Value().(string); ok {
				constants[string(collation.AppendKey(nil, s))] = true
				return true
			}
		}
		return false
	})
	return &computed{Expression: in, eval: func(ctx *sql.Context, row sql.Row) (any, error) {
		v, err := evalValue(ctx, needle, row)
		if err != nil || v.IsNull() {
			return nil, err
		}
		var found any = constants[string(collation.AppendKey(nil, text(v)))]
		for i := 0; i < len(others) && found != true; i++ {
			if member, err := evalValue(ctx, others[i], row); err != nil {
				return nil, err
			} else if member.IsNull() {
				found = nil
			} else if collation.Compare(text(v), text(member)) == 0 {
				found = true
			}
		}
		return found, nil
	}}
}

func collatedLike(ctx *sql.Context, n *expression.Like) sql.Expression {
	collation, escape := commonCollation(ctx, n.LeftChild, n.RightChild), '\\'
	if n.Escape != nil {
		literal, ok := n.Escape.(*expression.Literal)
		if !ok {
			return nil
		}
		given, _ := literal.Value().(string)
		escape, _ = utf8.DecodeRuneInString(given)
	}
	if collation == nil {
		return nil
	}
	return binaryOperation(n, n.LeftChild, n.RightChild, func(a, b codec.Value) (any, error) {
		return collation.Like(text(a), text(b), escape), nil
	})
}

// weights is the key of some expressions, each under the collation that it shares with its peer. It is NULL if one of them is.
func weights(ctx *sql.Context, exprs, peers []sql.Expression) sql.Expression {
	var keys keyer
	for i, e := range exprs {
		keys.collations = append(keys.collations, commonCollation(ctx, e, peers[i]))
	}
	return &computed{Expression: exprs[0], result: types.LongBlob, eval: func(ctx *sql.Context, row sql.Row) (any, error) {
		values, err := evalAll(ctx, exprs, row, nil)
		if err != nil || slices.ContainsFunc(values, func(v any) bool { return v == nil }) {
			return nil, err
		}
		key, err := keys.of(ctx, values)
		return slices.Clone(key), err
	}}
}

// byWeight has strings sorted by MySQL's weights.
func byWeight(ctx *sql.Context, conditions sql.SortConditions) sql.SortConditions {
	return mapped(conditions, func(c sql.SortCondition) sql.SortCondition {
		if e, collation := c.Expr, commonCollation(ctx, c.Expr); collation != nil {
			c.Expr = &computed{Expression: e, result: types.LongBlob, eval: func(ctx *sql.Context, row sql.Row) (any, error) {
				v, err := evalValue(ctx, e, row)
				if err != nil || v.IsNull() {
					return nil, err
				}
				return collation.AppendKey(nil, text(v)), nil
			}}
		}
		return c
	})
}

// collateHashJoin has a hash join on strings hash their weights. It leaves out
// the other parts of the key, unless they have one type: the join's filter sees to them.
func collateHashJoin(ctx *sql.Context, n *plan.HashLookup) {
	parts := func(e sql.Expression) []sql.Expression {
		if tuple, ok := e.(expression.Tuple); ok {
			return tuple
		}
		return []sql.Expression{e}
	}
	left, right := parts(n.LeftProbeKey), parts(n.RightEntryKey)
	var probes, entries []sql.Expression
	hasText := false
	for i := range min(len(left), len(right)) {
		collated := commonCollation(ctx, left[i], right[i]) != nil
		if hasText = hasText || collated; collated || types.IsInteger(left[i].Type(ctx)) && types.IsInteger(right[i].Type(ctx)) {
			probes, entries = append(probes, left[i]), append(entries, right[i])
		}
	}
	if hasText {
		n.LeftProbeKey, n.RightEntryKey, n.CompareType = weights(ctx, probes, entries), weights(ctx, entries, probes), types.LongBlob
	}
}

// firstOnly is the argument of an aggregate with DISTINCT: NULL for a value that it has had before.
// The engine copies it, through WithChildren, for each group.
type firstOnly struct {
	sql.Expression
	keys keyer
	seen map[string]struct{}
}

func distinctValue(ctx *sql.Context, e sql.Expression) sql.Expression {
	return &firstOnly{Expression: e, keys: keyerOf(ctx, []sql.Expression{e}), seen: map[string]struct{}{}}
}

func (f *firstOnly) Children() []sql.Expression { return []sql.Expression{f.Expression} }

func (f *firstOnly) WithChildren(ctx *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return distinctValue(ctx, children[0]), nil
}

func (f *firstOnly) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	value, err := f.Expression.Eval(ctx, row)
	if err != nil {
		return nil, err
	}
	key, err := f.keys.of(ctx, []any{value})
	if _, repeated := f.seen[string(key)]; repeated || err != nil {
		return nil, err
	}
	f.seen[string(key)] = struct{}{}
	return value, nil
}
