package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// Snapshot is the catalog at one version. Nobody changes it, or what it returns.
type Snapshot struct {
	head    head
	objects map[name]object
	// private snapshots are drafts, or hold a transaction's older descriptors.
	private bool
	// derived is built before a snapshot is shared, and on demand in a private one.
	derived *derived
}

type derived struct {
	databases []*Database
	contents  map[string]*Contents
	byID      map[codec.TableID]*Table
	children  map[name][]*Table
	temporary map[Owner][]*Table
}

// Contents lists what a database holds, but for temporary tables. All but the triggers are sorted by name.
type Contents struct {
	Tables                      []*Table
	Views, Procedures, Triggers []*Program
}

// Version rises by one with each step.
func (s *Snapshot) Version() uint64 { return s.head.Version }

// Private reports whether s differs from the snapshot that others have under its version.
func (s *Snapshot) Private() bool { return s.private }

// Accounts returns the users, roles and grants.
func (s *Snapshot) Accounts() *Accounts { return s.objects[name{Kind: kindAccounts}].Accounts }

// Database returns a database, or nil.
func (s *Snapshot) Database(database string) *Database {
	return s.objects[nameOf(kindDatabase, database, "")].Database
}

// Databases returns all databases, sorted by name.
func (s *Snapshot) Databases() []*Database { return s.derive().databases }

// Contents returns what a database holds.
func (s *Snapshot) Contents(database string) Contents {
	if c := s.derive().contents[strings.ToLower(database)]; c != nil {
		return *c
	}
	return Contents{}
}

// Table returns the table that a name means to viewer, whose temporary tables hide others; or nil.
func (s *Snapshot) Table(database, table string, viewer Owner) *Table {
	if o, ok := s.objects[tableName(database, table, viewer)]; ok {
		return o.Table
	}
	return s.objects[tableName(database, table, Owner{})].Table
}

// TableByID returns a table, or nil.
func (s *Snapshot) TableByID(id codec.TableID) *Table { return s.derive().byID[id] }

// TemporaryTables returns the tables that only owner sees.
func (s *Snapshot) TemporaryTables(owner Owner) []*Table { return s.derive().temporary[owner] }

// Children returns the tables that have a foreign key to t.
func (s *Snapshot) Children(t *Table) []*Table {
	return s.derive().children[tableName(t.Database, t.Name, t.Temporary)]
}

// View returns a view, or nil.
func (s *Snapshot) View(database, view string) *Program {
	return s.objects[nameOf(kindView, database, view)].View
}

// Procedure returns a procedure, or nil.
func (s *Snapshot) Procedure(database, procedure string) *Program {
	return s.objects[nameOf(kindProcedure, database, procedure)].Procedure
}

// Showing returns a private snapshot in which viewer also sees t, another's temporary table.
func (s *Snapshot) Showing(t *Table, viewer Owner) *Snapshot {
	view := s.fork()
	view.objects[tableName(t.Database, t.Name, viewer)] = object{Table: t}
	return view
}

// has reports whether t is the snapshot's descriptor of its table.
func (s *Snapshot) has(t *Table) bool {
	own := s.TableByID(t.ID)
	return own != nil && own.Version == t.Version
}

// fork returns a private copy, for put and remove.
func (s *Snapshot) fork() *Snapshot {
	return &Snapshot{head: s.head, objects: maps.Clone(s.objects), private: true, derived: s.derived}
}

func (s *Snapshot) put(o object) {
	s.objects[o.name()], s.derived = o, nil
}

func (s *Snapshot) remove(n name) {
	delete(s.objects, n)
	s.derived = nil
}

func (s *Snapshot) derive() *derived {
	if s.derived != nil {
		return s.derived
	}
	d := &derived{
		contents:  map[string]*Contents{},
		byID:      map[codec.TableID]*Table{},
		children:  map[name][]*Table{},
		temporary: map[Owner][]*Table{},
	}
	names := slices.SortedFunc(maps.Keys(s.objects), func(a, b name) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.Object, b.Object))
	})
	for _, n := range names {
		d.add(n, s.objects[n])
	}
	s.derived = d
	return d
}

func (d *derived) add(n name, o object) {
	c := d.contents[n.Database]
	if c == nil {
		c = &Contents{}
		d.contents[n.Database] = c
	}
	switch t := o.Table; {
	case o.Database != nil:
		d.databases = append(d.databases, o.Database)
	case o.View != nil:
		c.Views = append(c.Views, o.View)
	case o.Procedure != nil:
		c.Procedures = append(c.Procedures, o.Procedure)
	case t != nil && t.IsTemporary():
		d.byID[t.ID] = t
		d.temporary[t.Temporary] = append(d.temporary[t.Temporary], t)
	case t != nil:
		d.byID[t.ID] = t
		c.Tables = append(c.Tables, t)
		for i := range t.Triggers {
			c.Triggers = append(c.Triggers, &t.Triggers[i])
		}
		for _, key := range t.ForeignKeys {
			if parent := nameOf(kindTable, key.ParentDatabase, key.ParentTable); !slices.Contains(d.children[parent], t) {
				d.children[parent] = append(d.children[parent], t)
			}
		}
	}
}
