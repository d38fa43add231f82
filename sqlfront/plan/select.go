package plan

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	engine "github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/sqlfront/wire"
)

// clauses are the parts of a query, gathered from the chain of nodes above its tables.
type clauses struct {
	outputs, having []sql.Expression
	distinct        bool
	groupBy         *engine.GroupBy
	order           sql.SortConditions
	limit, offset   sql.Expression
	where           []*exec.Expr
}

func (c *compiler) gather(node sql.Node) *clauses {
	q := &clauses{}
	if n, ok := node.(*engine.Limit); ok {
		q.limit, node = n.Limit, n.Child
	}
	if n, ok := node.(*engine.Offset); ok {
		q.offset, node = n.Offset, n.Child
	}
	for ; q.groupBy == nil; node = node.Children()[0] {
		switch n := node.(type) {
		case *engine.Project:
			if c.noteAliases(n.Projections); q.outputs == nil {
				q.outputs = n.Projections
			}
		case *engine.Distinct:
			q.distinct = true
		case *engine.Sort:
			q.order = append(q.order, n.SortConditions...)
		case *engine.Having:
			q.having = append(q.having, n.Cond)
		case *engine.GroupBy:
			q.groupBy = n
		default:
			q.where = c.from(node)
			return q
		}
	}
	q.where = c.from(node)
	return q
}

func (c *compiler) noteAliases(projections []sql.Expression) {
	for _, e := range projections {
		alias, ok := e.(*expression.Alias)
		if !ok || alias.Id() == 0 {
			continue
		}
		if field, ok := alias.Child.(*expression.GetField); !ok || field.Id() != alias.Id() {
			c.aliases[alias.Id()] = alias.Child
		}
	}
}

// same reports whether two bound expressions certainly have the same value.
func (c *compiler) same(a, b sql.Expression) bool {
	a, b = c.plain(a), c.plain(b)
	if field, ok := a.(*expression.GetField); ok {
		other, ok := b.(*expression.GetField)
		return ok && field.Id() == other.Id()
	}
	return slices.EqualFunc(a.Children(), b.Children(), c.same) && a.String() == b.String()
}

func (c *compiler) among(list []sql.Expression, e sql.Expression) bool {
	return slices.ContainsFunc(list, func(other sql.Expression) bool { return c.same(e, other) })
}

// query compiles all but the outputs, which must have been translated before.
func (c *compiler) query(q *clauses, outputs []*exec.Expr) exec.Query {
	query := exec.Query{Outputs: outputs}
	for _, condition := range c.exprs(q.having) {
		query.Having = append(query.Having, exec.Terms(condition, false)...)
	}
	var wanted []ordering
	var sortedBy []sql.Expression
	for _, condition := range q.order {
		if q.distinct && !c.among(q.outputs, condition.Expr) {
			refuse("DISTINCT ordered by something else")
		}
		o := ordering{c.expr(condition.Expr), condition.Order == sql.Descending}
		wanted, sortedBy = append(wanted, o), append(sortedBy, condition.Expr)
		query.Order = append(query.Order, exec.NewKey(o.value, o.descending))
	}
	if q.limit != nil {
		query.Limit = c.count(q.limit)
	}
	if q.offset != nil {
		query.Offset = c.count(q.offset)
	}
	if c.group != nil {
		query.Grouping, wanted = &c.group.Grouping, nil
		if extreme, greatest := query.Grouping.LoneExtreme(); extreme != nil {
			wanted = []ordering{{extreme, greatest}}
		}
	}
	if ordered := c.join(&query, q.where, wanted); c.group != nil {
		query.Grouping.ExtremeFirst = ordered
	} else if ordered {
		query.Order = nil
	}
	if q.distinct {
		query.DistinctOrder = query.Order != nil && !slices.ContainsFunc(q.outputs, func(e sql.Expression) bool { return !c.among(sortedBy, e) })
		for i := 0; i < len(outputs) && !query.DistinctOrder; i++ {
			query.Distinct = append(query.Distinct, exec.NewKey(outputs[i], false))
		}
	}
	return query
}

func (c *compiler) count(e sql.Expression) *exec.Expr {
	x := c.expr(e)
	if !x.Type.IsInteger() {
		refuse("a limit that is no integer")
	}
	return x
}

func (c *compiler) selectStatement(node sql.Node) exec.Statement {
	q := c.gather(node)
	if q.outputs == nil {
		refuse("a node of type %T", node)
	}
	if q.groupBy != nil {
		c.startGrouping(q.groupBy)
	}
	outputs := c.exprs(q.outputs)
	columns := make([]wire.Column, len(outputs))
	for i, named := range node.Schema(c.ctx) {
		columns[i] = c.describe(named.Name, q.outputs[i], outputs[i])
	}
	return &exec.Select{Query: c.query(q, outputs), Columns: wire.NewColumns(columns)}
}

func (c *compiler) describe(name string, bound sql.Expression, x *exec.Expr) wire.Column {
	if strings.Contains(name, ":v") || boundVariable.MatchString(name) {
		refuse("a column that is named after a parameter")
	}
	d := exec.ResultColumn(&x.Type, x.Nullable)
	if d.Name = name; x.Type.ID == codec.TypeNull && name == "null" {
		d.Name = "NULL"
	}
	var from columnOf
	if field, ok := c.plain(bound).(*expression.GetField); ok {
		from = c.columns[field.Id()]
	}
	if from.table == nil {
		if d.Collation == wire.CollationBinary {
			d.Flags |= wire.FlagBinary
		} else {
			d.Decimals = wire.AnyDecimals
		}
		return d
	}
	desc := from.table.Desc
	d.Database, d.Table, d.OriginalTable, d.OriginalName = desc.Database, from.table.alias, desc.Name, desc.Columns[from.position].Name
	d.Flags |= ColumnFlags(desc, from.position)
	return d
}

// ColumnFlags returns what a client is told of a column's place in its table.
func ColumnFlags(t *catalog.Table, position int) (flags wire.Flags) {
	column := &t.Columns[position]
	if column.AutoIncrement {
		flags |= wire.FlagAutoIncrement
	} else if !column.Nullable && column.Default == "" && column.Generated == "" {
		flags |= wire.FlagNoDefault
	}
	for i, ix := range t.Indexes {
		at := slices.IndexFunc(ix.Columns, func(c catalog.IndexColumn) bool { return c.Column == column.ID })
		if at < 0 || ix.Stage != catalog.Public {
			continue
		}
		switch flags |= wire.FlagPartOfKey; {
		case i == 0:
			flags |= wire.FlagPrimaryKey
		case ix.Unique && len(ix.Columns) == 1:
			flags |= wire.FlagUniqueKey
		case at == 0:
			flags |= wire.FlagMultipleKey
		}
	}
	return flags
}
