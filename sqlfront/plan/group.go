package plan

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	engine "github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/exec"
)

// grouping is what the expressions above a GROUP BY may use.
type grouping struct {
	exec.Grouping
	keys       []sql.Expression
	aggregates map[sql.ColumnId]*exec.Expr
	// inKey is set while an expression that is one of the keys is translated.
	inKey bool
}

// startGrouping translates the keys and aggregates. Whatever is translated later sees groups, not rows.
func (c *compiler) startGrouping(n *engine.GroupBy) {
	c.noteAliases(n.SelectDeps)
	g := &grouping{keys: n.GroupByExprs, aggregates: map[sql.ColumnId]*exec.Expr{}}
	for _, key := range c.exprs(g.keys) {
		g.Keys = append(g.Keys, exec.NewKey(key, false))
	}
	for _, e := range n.SelectDeps {
		if aggregate, ok := e.(sql.Aggregation); ok {
			g.aggregates[aggregate.Id()] = c.aggregate(g, aggregate)
		}
	}
	c.group = g
}

func (c *compiler) aggregate(g *grouping, n sql.Aggregation) *exec.Expr {
	function, ok := n.(sql.FunctionExpression)
	if !ok || n.Window() != nil || len(n.Children()) == 0 {
		refuse("the aggregate %s", n)
	}
	args := n.Children()
	name, distinct := strings.CutSuffix(strings.ToLower(function.FunctionName()), "distinct")
	if arg, ok := args[0].(*expression.DistinctExpression); ok {
		args, distinct = []sql.Expression{arg.Child}, true
	}
	return c.Aggregate(&g.Grouping, name, c.exprs(args), distinct)
}

// groupedExpr returns e if it is an aggregate or a key of the grouping, or else nil.
func (c *compiler) groupedExpr(e sql.Expression) *exec.Expr {
	g := c.group
	if g == nil || g.inKey {
		return nil
	}
	if field, ok := e.(*expression.GetField); ok && g.aggregates[field.Id()] != nil {
		return g.aggregates[field.Id()]
	}
	if !c.among(g.keys, e) {
		return nil
	}
	g.inKey = true
	defer func() { g.inKey = false }()
	return c.expr(e)
}

// carry lets a column be read above the grouping, if it is the same in all rows of a group.
func (c *compiler) carry(column columnOf) {
	g, desc := c.group, column.table.Desc
	isKey := func(part catalog.IndexColumn) bool {
		return slices.ContainsFunc(g.keys, func(key sql.Expression) bool {
			field, ok := c.plain(key).(*expression.GetField)
			return ok && c.columns[field.Id()] == columnOf{column.table, desc.Position(part.Column)}
		})
	}
	for _, part := range desc.Primary().Columns {
		if !g.inKey && !isKey(part) {
			refuse("a column that is neither grouped nor aggregated")
		}
	}
	if slot := column.table.base + column.position; !slices.Contains(g.Carried, slot) {
		g.Carried = append(g.Carried, slot)
	}
}
