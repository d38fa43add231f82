package engine

import (
	"errors"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// The engine's INSERT and UPDATE convert values by rules of their own, take 'a' changed to 'A'
// for no change, and miscount. These take their place, around the engine's foreign keys and triggers.

// writing does what INSERT and UPDATE have in common.
type writing struct {
	*table
	source sql.RowIter
	checks sql.CheckConstraints
	ignore bool
	*tally
}

func (x *execution) newWriting(ctx *sql.Context, target sql.Table, checks sql.CheckConstraints, ignore bool) (writing, error) {
	w := writing{table: unwrap(target), ignore: ignore, tally: &tally{}}
	if w.table == nil {
		return w, errReadOnlyDatabase("mysql")
	}
	w.checks = mapped(checks, func(check *sql.CheckConstraint) *sql.CheckConstraint {
		own := *check
		if fixed, err := correct(ctx, check.Expr); err == nil {
			own.Expr = fixed
		}
		return &own
	})
	if !x.hasWrite {
		x.tally = w.tally
	}
	w.session.Env.Ignore = w.session.Env.Ignore || ignore
	x.checksAtOnce = x.checksAtOnce || ignore
	return w, w.useForWriting()
}

func (w *writing) Close(ctx *sql.Context) error { return w.source.Close(ctx) }

type insertRows struct {
	writing
	node     *plan.InsertInto
	editor   sql.TableEditor
	onRepeat assignments
	// columns compute the row from the source's, whose types from lists where they are known.
	columns []sql.Expression
	from    []sql.Type
}

func (b builder) buildInsert(ctx *sql.Context, x *execution, n *plan.InsertInto, row sql.Row) (sql.RowIter, error) {
	target, err := plan.GetInsertable(n.Destination)
	if err != nil {
		return nil, err
	}
	i := &insertRows{node: n}
	if i.writing, err = x.newWriting(ctx, target, n.Checks(), n.Ignore); err != nil {
		return nil, err
	}
	if i.onRepeat, err = i.session.newAssignments(ctx, n.OnDupExprs); err != nil {
		return nil, err
	}
	i.editor, _ = target.Inserter(ctx).(sql.TableEditor)
	x.checksAtOnce = x.checksAtOnce || n.IsReplace || n.OnDupExprs.HasUpdates()
	i.inspectSource(ctx)
	i.source, err = b.base.Build(ctx, n.Source, row)
	return i, err
}

func (i *insertRows) inspectSource(ctx *sql.Context) {
	source := i.node.Source
	for trigger, ok := source.(*plan.TriggerExecutor); ok; trigger, ok = source.(*plan.TriggerExecutor) {
		source = trigger.Left()
	}
	i.from = make([]sql.Type, len(i.stored.Columns))
	project, ok := source.(*plan.Project)
	if !ok {
		return
	}
	i.columns = project.Projections
	if values, ok := project.Child.(*plan.Values); ok {
		i.x.expectRows = len(values.ExpressionTuples)
		return
	}
	given := project.Child.Schema(ctx)
	for p, e := range i.columns {
		if field, ok := e.(*expression.GetField); ok && field.Index() < len(given) && i.x.tally == i.tally {
			i.from[p] = given[field.Index()].Type
		}
	}
}

// Next returns the rows that were inserted, for the AFTER triggers.
func (i *insertRows) Next(ctx *sql.Context) (sql.Row, error) {
	for {
		if i.session.inserted != nil {
			if err := i.session.inserted(); err != nil {
				return nil, err
			}
		}
		row, err := i.source.Next(ctx)
		if err != nil {
			return nil, err
		}
		i.rows++
		row = row[len(row)-len(visibleColumns(i.stored)):]
		inserted := false
		if err = i.convert(ctx, row); err == nil {
			inserted, err = i.insert(ctx, row)
		}
		if i.skips(i.ignore, err) {
			i.duplicates++
		} else if err != nil || inserted {
			return row, err
		}
	}
}

func (i *insertRows) convert(ctx *sql.Context, row sql.Row) (err error) {
	// Generated columns come second, so that they see what the others will hold.
	for _, generated := range []bool{false, true} {
		for p := range row {
			column := &i.stored.Columns[p]
			if generated != (column.Generated != "") {
				continue
			}
			if generated && p < len(i.columns) {
				if formula, ok := i.columns[p].(*sql.ColumnDefaultValue); ok {
					row[p], err = formula.Expr.Eval(ctx, row)
				}
			}
			if err == nil && row[p] == nil && i.node.DeferredDefaults.Contains(p) {
				row[p], err = i.implicitDefault(p)
			} else if err == nil {
				row[p], err = i.session.store(column, row[p], i.from[p], int(i.rows))
			}
			if err != nil {
				return err
			}
		}
	}
	return i.validate(ctx, row, i.checks)
}

func (i *insertRows) implicitDefault(position int) (any, error) {
	column, env := &i.stored.Columns[position], i.session.Env
	if column.Type.ID != codec.TypeEnum {
		missing := sql.ErrInsertIntoNonNullableDefaultNullColumn.New(column.Name)
		if env.Settings.Strict && !i.ignore {
			return nil, missing
		}
		env.Warn(1364, missing.Error())
	}
	return column.Type.ToEngine(column.Type.Zero(), nil)
}

func (i *insertRows) insert(ctx *sql.Context, row sql.Row) (inserted bool, err error) {
	for {
		err := i.editor.Insert(ctx, row)
		duplicate, collides := errors.AsType[duplicateError](err)
		switch {
		case err == nil:
			i.affected++
			i.noteID(ctx, row)
			return true, nil
		case collides && i.node.IsReplace:
			if err := i.editor.Delete(ctx, duplicate.existing); err != nil {
				return false, err
			}
			i.affected++
			i.duplicates++
		case collides && i.node.OnDupExprs.HasUpdates():
			return false, i.updateExisting(ctx, duplicate.existing, row)
		default:
			return false, err
		}
	}
}

func (i *insertRows) updateExisting(ctx *sql.Context, existing, offered sql.Row) error {
	both, err := i.onRepeat.apply(ctx, existing.Append(offered), int(i.rows))
	if err != nil {
		return err
	}
	row := both[:len(existing)]
	if sameRow(ctx, existing, row) {
		if i.session.Env.Settings.FoundRows {
			i.affected++
		}
		return nil
	}
	if err := i.validate(ctx, row, i.checks); err != nil {
		return err
	}
	if err := i.editor.Update(ctx, existing, row); err != nil {
		return err
	}
	i.affected += 2
	i.duplicates++
	i.noteID(ctx, row)
	return nil
}

// noteID keeps the first id that was generated and stored, or else the last that was stored.
func (i *insertRows) noteID(ctx *sql.Context, row sql.Row) {
	if column := i.stored.AutoIncrementColumn(); column != nil && !i.generated {
		id, _ := codec.FromEngine(ctx, row[i.stored.Position(column.ID)])
		i.insertID = id.Uint()
		i.generated = i.insertID != 0 && i.insertID == i.x.generated[i.Name()]
	}
}

// changedRows pairs each row with what the assignments make of it.
type changedRows struct {
	sql.RowIter
	assignments
	width, rows int
}

func (b builder) buildUpdateSource(ctx *sql.Context, n *plan.UpdateSource, row sql.Row) (sql.RowIter, error) {
	schema, err := n.GetChildSchema(ctx)
	if err != nil {
		return nil, err
	}
	c := &changedRows{width: len(schema)}
	if c.assignments, err = sessionOf(ctx).newAssignments(ctx, n.UpdateExprs); err != nil {
		return nil, err
	}
	c.RowIter, err = b.base.Build(ctx, n.Child, row)
	return c, err
}

func (c *changedRows) Next(ctx *sql.Context) (sql.Row, error) {
	old, err := c.RowIter.Next(ctx)
	if err != nil {
		return nil, err
	}
	c.rows++
	row, err := c.apply(ctx, old, c.rows)
	if err != nil {
		return nil, err
	}
	outer := max(0, len(old)-c.width)
	return old[outer:].Append(row[outer:]), nil
}

type updateRows struct {
	writing
	editor sql.RowUpdater
}

func (b builder) buildUpdate(ctx *sql.Context, x *execution, n *plan.Update, row sql.Row) (sql.RowIter, error) {
	target, err := plan.GetUpdatable(n.Child)
	if err != nil {
		return nil, err
	}
	u := &updateRows{editor: target.Updater(ctx)}
	if u.writing, err = x.newWriting(ctx, target, n.Checks(), n.Ignore); err != nil {
		return nil, err
	}
	u.updates = true
	u.source, err = b.base.Build(ctx, n.Child, row)
	return u, err
}

// Next returns each row's old and new values, for the AFTER triggers.
func (u *updateRows) Next(ctx *sql.Context) (sql.Row, error) {
	for {
		both, err := u.source.Next(ctx)
		if err != nil {
			return nil, err
		}
		u.rows++
		old, row := both[:len(both)/2], both[len(both)/2:]
		if sameRow(ctx, old, row) {
			return both, nil
		}
		if err = u.validate(ctx, row, u.checks); err == nil {
			err = u.editor.Update(ctx, old, row)
		}
		if err == nil {
			u.affected++
		}
		if !u.skips(u.ignore, err) {
			return both, err
		}
	}
}
