package catalog

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// ErrOvertaken says that another change got in between the steps of a job, which must give up.
var ErrOvertaken = errors.New("another statement changed the schema meanwhile")

// Draft is the next version of the catalog while it is being edited. Its snapshot shows the edits.
type Draft struct {
	*Snapshot
	base    *Snapshot
	changed map[name]struct{}
	compile func(*Table) (any, error)
}

func (c *Catalog) newDraft(base *Snapshot) *Draft {
	d := &Draft{Snapshot: base.fork(), base: base, changed: map[name]struct{}{}, compile: c.config.Compile}
	d.head.Format = format
	d.head.Version++
	return d
}

// Base returns the version that the draft started from.
func (d *Draft) Base() *Snapshot { return d.base }

// NewTableID returns an id that no table has had.
func (d *Draft) NewTableID() codec.TableID {
	d.head.LastTable++
	return d.head.LastTable
}

// PutDatabase adds or replaces a database.
func (d *Draft) PutDatabase(database *Database) { d.set(object{Database: database}) }

// DropDatabase removes a database with all that it holds.
func (d *Draft) DropDatabase(database string) {
	database = strings.ToLower(database)
	for n := range d.objects {
		if n.Kind != kindAccounts && n.Database == database {
			d.unset(n)
		}
	}
}

// PutTable adds or replaces the table of t's name, and keeps t.
func (d *Draft) PutTable(t *Table) (err error) {
	t.Version = d.Version()
	if t.Compiled, err = d.compile(t); err == nil {
		d.set(object{Table: t})
	}
	return err
}

// EditTable replaces t by a changed copy, which may have another name.
func (d *Draft) EditTable(t *Table, edit func(*Table) error) error {
	changed := t.Clone()
	if err := edit(changed); err != nil {
		return err
	}
	d.DropTable(t)
	return d.PutTable(changed)
}

// DropTable removes the table of t's name.
func (d *Draft) DropTable(t *Table) { d.unset(object{Table: t}.name()) }

// PutView adds or replaces a view.
func (d *Draft) PutView(view *Program) { d.set(object{View: view}) }

// DropView removes a view.
func (d *Draft) DropView(view *Program) { d.unset(object{View: view}.name()) }

// PutProcedure adds or replaces a procedure.
func (d *Draft) PutProcedure(procedure *Program) { d.set(object{Procedure: procedure}) }

// DropProcedure removes a procedure.
func (d *Draft) DropProcedure(procedure *Program) { d.unset(object{Procedure: procedure}.name()) }

// PutAccounts replaces all users, roles and grants.
func (d *Draft) PutAccounts(data []byte) {
	d.set(object{Accounts: &Accounts{Version: d.Version(), Data: data}})
}

// ChangedTables returns the descriptors that were put.
func (d *Draft) ChangedTables() []*Table { return d.tablesIn(d.Snapshot) }

// replacedTables returns the descriptors of the base that were replaced or dropped.
func (d *Draft) replacedTables() []*Table { return d.tablesIn(d.base) }

func (d *Draft) tablesIn(s *Snapshot) (tables []*Table) {
	for n := range d.changed {
		if t := s.objects[n].Table; t != nil {
			tables = append(tables, t)
		}
	}
	return tables
}

func (d *Draft) changedNames() []name { return slices.Collect(maps.Keys(d.changed)) }

func (d *Draft) set(o object) {
	d.put(o)
	d.changed[o.name()] = struct{}{}
}

func (d *Draft) unset(n name) {
	d.remove(n)
	d.changed[n] = struct{}{}
}

// Postpone takes all edits out of the draft, and returns them for the Resume of a later step.
// The table ids that it gave out stay taken.
func (d *Draft) Postpone() *Draft {
	postponed := *d
	d.Snapshot, d.changed = d.base.fork(), map[name]struct{}{}
	d.head = postponed.head
	return &postponed
}

// Resume repeats postponed edits. What they replace must be unchanged, or marked as job's.
func (d *Draft) Resume(postponed *Draft, job Owner) error {
	for n := range postponed.changed {
		was, is := postponed.base.objects[n], d.objects[n]
		if is != was && (is.Table == nil || is.Table.Job != job) {
			return ErrOvertaken
		}
		o, kept := postponed.objects[n]
		switch {
		case !kept:
			d.unset(n)
		case o.Table == nil:
			d.set(o)
		case d.Database(n.Database) == nil || d.View(n.Database, n.Object) != nil:
			return ErrOvertaken
		default:
			if err := d.PutTable(o.Table.Clone()); err != nil {
				return err
			}
		}
	}
	return nil
}
