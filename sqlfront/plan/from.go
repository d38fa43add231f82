package plan

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	engine "github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/shoaldb/shoal/sqlfront/exec"
)

// maxTables keeps the search for a join order short, and each table's bit in a word.
const maxTables = 16

// table is one mention of a table in a statement.
type table struct {
	*exec.Table
	alias       string
	plainWrites bool
	// base is the slot of its first column, and bit stands for it in exec.Expr.Sources.
	base int
	bit  uint64
	// read has the positions of the columns that the statement uses.
	read []int
	// outer marks the optional side of an outer join, whose conditions are on.
	outer bool
	on    []*exec.Expr
}

type columnOf struct {
	table    *table
	position int
}

// from registers the tables under a node, and returns the conditions that their rows must meet together.
func (c *compiler) from(node sql.Node) []*exec.Expr {
	switch n := node.(type) {
	case *engine.Filter:
		return append(c.from(n.Child), exec.Terms(c.expr(n.Expression), false)...)
	case *engine.JoinNode:
		return c.joinNode(n)
	case *engine.ResolvedTable:
		if engine.IsDualTable(n.Table) {
			return nil
		}
	}
	c.addTable(node)
	return nil
}

func (c *compiler) joinNode(n *engine.JoinNode) []*exec.Expr {
	left, right := n.Left(), n.Right()
	switch n.Op {
	case engine.JoinTypeInner, engine.JoinTypeCross:
		where := append(c.from(left), c.from(right)...)
		if n.Filter != nil {
			where = append(where, exec.Terms(c.expr(n.Filter), false)...)
		}
		return where
	case engine.JoinTypeRightOuter:
		left, right = right, left
	case engine.JoinTypeLeftOuter:
	default:
		refuse("a join of type %s", n.Op)
	}
	where := c.from(left)
	if len(c.tables) == 0 || n.Filter == nil {
		refuse("this outer join")
	}
	optional := c.addTable(right)
	optional.on, optional.outer = exec.Terms(c.expr(n.Filter), false), true
	return where
}

func (c *compiler) addTable(node sql.Node) *table {
	named, ok := node.(engine.TableIdNode)
	if alias, isAlias := node.(*engine.TableAlias); isAlias {
		node = alias.Child
	}
	resolved, isTable := node.(*engine.ResolvedTable)
	if !ok || !isTable || len(c.tables) == maxTables {
		refuse("a source of type %T", node)
	}
	t := &table{alias: named.Name(), bit: 1 << len(c.tables), read: []int{}}
	if t.Table, t.plainWrites = c.binder.Table(resolved.UnderlyingTable()); t.Table == nil {
		refuse("the table %s", resolved.Name())
	}
	t.base = c.Slots(len(t.Desc.Columns))
	schema := resolved.Schema(c.ctx)
	named.Columns().ForEach(func(id sql.ColumnId) {
		if len(schema) == 0 {
			refuse("the columns of %s", resolved.Name())
		}
		c.columns[id], schema = columnOf{t, t.Desc.PositionOf(schema[0].Name)}, schema[1:]
	})
	c.tables = append(c.tables, t)
	return t
}

func (c *compiler) field(n *expression.GetField) *exec.Expr {
	if c.write != nil {
		return c.writtenField(n)
	}
	column, ok := c.columns[n.Id()]
	if !ok || column.position < 0 {
		refuse("the column %s", n)
	}
	if c.group != nil {
		c.carry(column)
	}
	t := column.table
	if !slices.Contains(t.read, column.position) {
		t.read = append(t.read, column.position)
	}
	return t.column(t.base, column.position)
}

// column returns a column of the row that is held from a slot on.
func (t *table) column(base, position int) *exec.Expr {
	desc := &t.Desc.Columns[position]
	return exec.Column(base+position, desc.Type, desc.Nullable || t.outer, t.bit)
}

// take moves out of a list the conditions that need only some tables.
func take(conditions *[]*exec.Expr, tables uint64) (taken []*exec.Expr) {
	var left []*exec.Expr
	for _, x := range *conditions {
		if x.Sources&^tables == 0 {
			taken = append(taken, x)
		} else {
			left = append(left, x)
		}
	}
	*conditions = left
	return taken
}

// join gives a query its sources: each time the table that is cheapest to read, given
// those before it. It reports whether the rows then come in the wanted order.
func (c *compiler) join(query *exec.Query, where []*exec.Expr, wanted []ordering) (ordered bool) {
	query.Where = take(&where, 0)
	var placed uint64
	for range c.tables {
		var best *access
		for _, t := range c.tables {
			conditions := where
			if t.outer {
				conditions = t.on
			}
			// An optional table waits for all that the statement names before it.
			if placed&t.bit != 0 || t.outer && ^placed&(t.bit-1) != 0 {
				continue
			}
			s := search{compiler: c, table: t, known: placed, wanted: wanted, limited: query.Limit != nil || query.Grouping != nil}
			if a := s.best(conditions); best == nil || a.cost < best.cost {
				best = a
			}
		}
		ordered, wanted = ordered || best.ordered, nil
		query.Sources = append(query.Sources, c.source(best, &where, placed))
		placed |= best.table.bit
	}
	return ordered
}

func (c *compiler) source(a *access, where *[]*exec.Expr, placed uint64) *exec.Source {
	t := a.table
	s := exec.NewSource(a.index, exec.ReadOptions{Columns: t.read, Reverse: a.reverse, Locking: c.locking}, t.base, a.boxes)
	if s.Match = take(where, placed|t.bit); t.outer {
		s.Outer, s.Match, s.Filter = true, t.on, s.Match
	}
	if placed == 0 || a.correlated || a.single {
		return s
	}
	// The same rows would be read for each earlier one, so read them once.
	s.Hashed = &exec.HashJoin{Keep: take(&s.Match, t.bit)}
	for _, x := range s.Match {
		if on := oriented(x, func(side *exec.Expr) bool { return side.Sources == t.bit }, placed); on != nil && on.Relation == exec.Equal {
			s.Hashed.On = append(s.Hashed.On, on)
		}
	}
	return s
}

// oriented returns x as a comparison whose left side passes a test and whose right
// side needs only known tables, or nil.
func oriented(x *exec.Expr, isLeft func(*exec.Expr) bool, known uint64) *exec.Comparison {
	switch n, ok := x.Node.(*exec.Comparison); {
	case ok && isLeft(n.Left) && n.Right.Sources&^known == 0:
		return n
	case ok && isLeft(n.Right) && n.Left.Sources&^known == 0:
		return &exec.Comparison{Relation: n.Relation.Mirrored(), Left: n.Right, Right: n.Left, Collation: n.Collation}
	default:
		return nil
	}
}
