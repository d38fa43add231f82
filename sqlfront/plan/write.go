package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	engine "github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/txn"
)

// writeScope says what a column's name means in a statement that writes. The
// engine numbers columns differently in each of its clauses, so we go by names.
type writeScope struct {
	// noRow is set while the row does not exist yet.
	noRow bool
	// proposed is the name of the row that an upsert failed to insert, and proposedBase its first slot.
	proposed     string
	proposedBase int
}

func (c *compiler) startWrite() {
	c.write, c.locking = &writeScope{}, txn.Locking{Mode: txn.Exclusive}
}

func (c *compiler) position(name string) int {
	if len(c.tables) != 1 {
		refuse("writing with several tables")
	}
	position := c.tables[0].Desc.PositionOf(name)
	if position < 0 {
		refuse("the column %s", name)
	}
	return position
}

func (c *compiler) writtenField(n *expression.GetField) *exec.Expr {
	if c.write.noRow {
		refuse("a value that depends on another column")
	}
	position, t := c.position(n.Name()), c.tables[0]
	if c.write.proposed != "" && (strings.EqualFold(n.Table(), c.write.proposed) || n.Table() == planbuilder.OnDupValuesPrefix) {
		return t.column(c.write.proposedBase, position)
	}
	return t.column(t.base, position)
}

func (c *compiler) target(checks sql.CheckConstraints, ignore bool, returning []sql.Expression) exec.Target {
	if len(c.tables) != 1 || len(returning) > 0 {
		refuse("this form of write")
	}
	t := c.tables[0]
	if !t.plainWrites || slices.ContainsFunc(t.Desc.Columns, func(c catalog.Column) bool { return c.Generated != "" }) {
		refuse("triggers, foreign keys or generated columns")
	}
	t.read = nil
	target := exec.Target{Table: t.Table, Ignore: ignore}
	for _, check := range checks {
		if check.Enforced {
			target.Checks = append(target.Checks, exec.Check{Name: check.Name, Violated: exec.Not(c.expr(check.Expr))})
		}
	}
	return target
}

// assignment translates a value for a column, where nil stands for DEFAULT in one that has none.
func (c *compiler) assignment(position int, e sql.Expression) exec.Assignment {
	if wrapper, ok := e.(*expression.Wrapper); ok {
		e = wrapper.Unwrap()
	}
	if value, ok := e.(*sql.ColumnDefaultValue); ok {
		if e = nil; value != nil {
			e = value.Expr
		}
	}
	column, a := &c.tables[0].Desc.Columns[position], exec.Assignment{Position: position}
	switch n := e.(type) {
	case nil:
		if column.Nullable || column.AutoIncrement {
			a.Value = c.Constant(codec.Null)
		} else if column.Type.ID == codec.TypeEnum {
			a.Value = c.Constant(codec.Int(1))
		}
		return a
	case *expression.BindVar:
		a.Value = c.params[holeOf(n)]
		return a
	}
	a.Value = c.expr(e)
	switch from, to := &a.Value.Type, &column.Type; from.ID {
	case codec.TypeEnum, codec.TypeSet, codec.TypeBit, codec.TypeYear, codec.TypeJSON:
		if to.ID != from.ID {
			refuse("converting between these columns")
		}
	}
	return a
}

func (c *compiler) assignments(list []sql.Expression) (assignments []exec.Assignment) {
	for _, e := range list {
		set, ok := e.(*expression.SetField)
		if !ok {
			refuse("the assignment %s", e)
		}
		field, ok := set.LeftChild.(*expression.GetField)
		if !ok {
			refuse("the assignment %s", e)
		}
		assignments = append(assignments, c.assignment(c.position(field.Name()), set.RightChild))
	}
	return assignments
}

func (c *compiler) change(updates *engine.UpdateExprs) exec.Change {
	return exec.Change{Set: c.assignments(updates.ExplicitUpdateExprs()), OnUpdate: c.assignments(updates.DerivedUpdateExprs())}
}

func (c *compiler) update(n *engine.Update) exec.Statement {
	source, ok := n.Child.(*engine.UpdateSource)
	if !ok || n.IsJoin {
		refuse("updating a join")
	}
	c.startWrite()
	q := c.gather(source.Child)
	u := &exec.Update{Target: c.target(n.Checks(), n.Ignore, n.Returning), Change: c.change(source.UpdateExprs)}
	u.Query = c.rowsToWrite(q)
	return u
}

func (c *compiler) delete(n *engine.DeleteFrom) exec.Statement {
	if n.HasExplicitTargets() {
		refuse("deleting from a join")
	}
	c.startWrite()
	q := c.gather(n.Child)
	return &exec.Delete{Target: c.target(nil, false, n.Returning), Query: c.rowsToWrite(q)}
}

func (c *compiler) rowsToWrite(q *clauses) exec.Query {
	if q.offset != nil || q.groupBy != nil || q.outputs != nil {
		refuse("this form of write")
	}
	return c.query(q, exec.WholeRow(c.tables[0].Table))
}

func (c *compiler) insert(n *engine.InsertInto) exec.Statement {
	destination, isTable := n.Destination.(*engine.InsertDestination)
	values, isList := n.Source.(*engine.Values)
	if !isTable || !isList || len(values.ColumnNames) > 0 {
		refuse("inserting from a query, or with aliases for columns")
	}
	c.startWrite()
	t := c.addTable(destination.Child)
	in := &exec.Insert{
		Target:  c.target(n.Checks(), n.Ignore, n.Returning),
		Replace: n.IsReplace,
		Repeat:  c.takeList(func(l list) bool { return l.isValues }),
	}
	if n.OnDupExprs.HasUpdates() {
		c.write.proposed, c.write.proposedBase = cmp.Or(values.AliasName, planbuilder.OnDupValuesPrefix), c.Slots(len(t.Desc.Columns))
		upsert := c.change(n.OnDupExprs)
		in.Upsert, in.ProposedSlot = &upsert, c.write.proposedBase
	}
	c.write.noRow = true
	for _, tuple := range values.ExpressionTuples {
		in.Rows = append(in.Rows, c.insertedRow(n.ColumnNames, tuple, destination.Sch))
	}
	return in
}

func (c *compiler) insertedRow(names []string, tuple []sql.Expression, schema sql.Schema) (row []exec.Assignment) {
	if len(tuple) != len(names) {
		refuse("a row of the wrong width")
	}
	given := map[int]bool{}
	for i, name := range names {
		position := c.position(name)
		if given[position] {
			refuse("a column that is named twice")
		}
		row, given[position] = append(row, c.assignment(position, tuple[i])), true
	}
	for _, column := range schema {
		if position := c.position(column.Name); !given[position] {
			row = append(row, c.assignment(position, column.Default))
		}
	}
	return row
}
