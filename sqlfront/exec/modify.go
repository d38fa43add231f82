package exec

import (
	"fmt"
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/codec"
)

// Target is the table that a statement writes. The row being written is in the first slots.
type Target struct {
	Table  *Table
	Checks []Check
	Ignore bool
}

// Check is an enforced CHECK constraint.
type Check struct {
	Name string
	// Violated is the negation of its condition.
	Violated *Expr
}

// Assignment gives a column a value. A nil Value stands for a default that the column lacks.
type Assignment struct {
	Position int
	Value    *Expr
}

// Change is what an UPDATE does to a row.
type Change struct {
	// Set runs in order, each seeing the effect of those before it.
	Set []Assignment
	// OnUpdate follows if the row has changed.
	OnUpdate []Assignment
}

func (t *Target) row(e *Env) []codec.Value { return e.slots[:len(t.Table.Desc.Columns)] }

func (t *Target) assign(e *Env, a Assignment, rowNumber int) (err error) {
	column := &t.Table.Desc.Columns[a.Position]
	if a.Value == nil {
		if e.slots[a.Position] = column.Type.Zero(); rowNumber > 1 && !e.strict() {
			return nil // one warning is enough
		}
		return e.reject(sqlError(1364, "HY000", "Field '%s' doesn't have a default value", column.Name))
	}
	v := a.Value.eval(e)
	if e.err != nil {
		return e.err
	}
	if column.Type.IsString() && a.Value.Type.ID == codec.TypeDecimal {
		v = roundedFor(&a.Value.Type, v)
	}
	e.slots[a.Position], err = e.Store(column, v, rowNumber)
	return err
}

// passes reports whether the row meets the checks. Under IGNORE one that does not is skipped.
func (t *Target) passes(e *Env) (bool, error) {
	for _, check := range t.Checks {
		if isTrue(check.Violated.eval(e)) {
			err := sqlError(3819, "HY000", "Check constraint '%s' is violated.", check.Name)
			if !t.Ignore {
				return false, err
			}
			e.warn(err)
			return false, e.err
		}
	}
	return e.err == nil, e.err
}

// change applies c to old, and reports whether that wrote anything.
func (t *Target) change(e *Env, c *Change, old []codec.Value, rowNumber int) (bool, error) {
	row := t.row(e)
	copy(row, old)
	for _, assignments := range [...][]Assignment{c.Set, c.OnUpdate} {
		for _, a := range assignments {
			if err := t.assign(e, a, rowNumber); err != nil {
				return false, err
			}
		}
		if slices.Equal(row, old) {
			return false, nil
		}
	}
	if ok, err := t.passes(e); !ok {
		return false, err
	}
	if t.Ignore {
		_, duplicate, err := e.Conflict(t.Table, row, old)
		if duplicate != nil {
			e.warn(duplicate)
		}
		if duplicate != nil || err != nil {
			return false, err
		}
	}
	return true, e.Update(t.Table, old, row)
}

// staysHome reports whether a row's entries are all in its partition, also after a change.
func (t *Target) staysHome(c *Change) bool {
	if slices.ContainsFunc(t.Table.Indexes, func(ix *Index) bool { return !ix.local }) {
		return false
	}
	moves := func(a Assignment) bool {
		primary := t.Table.primary()
		return slices.ContainsFunc(primary.route, func(p routePart) bool { return primary.parts[p.part].Position == a.Position })
	}
	return c == nil || !slices.ContainsFunc(c.Set, moves) && !slices.ContainsFunc(c.OnUpdate, moves)
}

// WholeRow returns the outputs that the query of an Update or a Delete must have.
func WholeRow(t *Table) []*Expr {
	outputs := make([]*Expr, len(t.Desc.Columns))
	for i := range outputs {
		outputs[i] = &Expr{Node: &Slot{Index: i}}
	}
	return outputs
}

// Update changes the rows that a query locks.
type Update struct {
	Target
	Change
	Query Query
}

func (u *Update) home(e *Env) (layout.Partition, bool) {
	if !u.staysHome(&u.Change) {
		return 0, false
	}
	return u.Query.Sources[0].home(e)
}

// Most updates match at most one row, so their reports are made once.
var plainUpdateInfo = [...]string{updateInfo(0, 0, 0), updateInfo(1, 0, 0), updateInfo(1, 1, 0)}

func updateInfo(matched, changed uint64, warnings int) string {
	return fmt.Sprintf("Rows matched: %d  Changed: %d  Warnings: %d", matched, changed, warnings)
}

func (u *Update) run(e *Env) error {
	e.Ignore = u.Ignore
	err := u.Query.run(e, u)
	matched, changed := e.result.Rows, e.result.Affected
	if matched <= 1 && e.warnings == 0 {
		e.result.Info = plainUpdateInfo[matched+changed]
	} else {
		e.result.Info = updateInfo(matched, changed, e.warnings)
	}
	if e.Settings.FoundRows {
		e.result.Affected = matched
	}
	return err
}

func (u *Update) take(e *Env, old []codec.Value) error {
	e.result.Rows++
	changed, err := u.change(e, &u.Change, old, int(e.result.Rows))
	if changed {
		e.result.Affected++
	}
	return err
}

// Delete removes the rows that a query locks.
type Delete struct {
	Target
	Query Query
}

func (d *Delete) home(e *Env) (layout.Partition, bool) {
	if !d.staysHome(nil) {
		return 0, false
	}
	return d.Query.Sources[0].home(e)
}

func (d *Delete) run(e *Env) error {
	e.Ignore = d.Ignore
	return d.Query.run(e, d)
}

func (d *Delete) take(e *Env, old []codec.Value) error {
	e.result.Affected++
	return e.Delete(d.Table, old)
}
