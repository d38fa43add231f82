package catalog

import (
	"slices"
	"strings"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/codec"
)

// Table describes a table. A descriptor is stored as JSON and never changes
// once it is shared: DDL changes a Clone.
type Table struct {
	// ID is never zero and never reused. A table whose rows are rewritten gets a new one.
	ID        codec.TableID     `json:"id"`
	Database  string            `json:"database"`
	Name      string            `json:"name"`
	Collation codec.CollationID `json:"collation"`
	Comment   string            `json:"comment,omitempty"`

	// Columns are in the order that SQL shows, followed by the hidden key if there is one.
	Columns []Column `json:"columns"`
	// Indexes start with the primary key.
	Indexes []Index `json:"indexes"`
	// PartitionKey is the part of the primary key that routes a row. Empty means all of it.
	PartitionKey []codec.ColumnID `json:"partitionKey,omitempty"`
	Checks       []Check          `json:"checks,omitempty"`
	// ForeignKeys are those in which this table is the child.
	ForeignKeys []ForeignKey `json:"foreignKeys,omitempty"`
	// Triggers are in the order of their creation.
	Triggers []Program `json:"triggers,omitempty"`

	// LastColumn and LastIndex are the highest ids ever given out.
	LastColumn codec.ColumnID `json:"lastColumn"`
	LastIndex  codec.IndexID  `json:"lastIndex"`

	// Version is the version of the catalog that stored this descriptor.
	Version uint64 `json:"version"`
	// Since is the oldest snapshot that finds the table's rows under its ID.
	Since layout.Timestamp `json:"since,omitempty"`
	// Temporary, if set, is the only one who sees the table.
	Temporary Owner `json:"temporary,omitzero"`
	// Job, if set, is changing the table in several steps, and keeps other DDL off it.
	// While it has the table Frozen, writers wait.
	Job    Owner `json:"job,omitzero"`
	Frozen bool  `json:"frozen,omitempty"`
	// LockedBy, if set, holds the table under LOCK TABLES. Other writers and DDL wait.
	LockedBy Owner `json:"lockedBy,omitzero"`

	// Compiled is what Config.Compile made of this descriptor.
	Compiled any `json:"-"`
}

// Column describes a column. Its type may change in place only in ways that
// keep the encoding of every value, such as a longer VARCHAR or a wider integer.
type Column struct {
	// ID is never zero, and never reused in its table.
	ID            codec.ColumnID `json:"id"`
	Name          string         `json:"name"`
	Type          codec.Type     `json:"type"`
	Nullable      bool           `json:"nullable,omitempty"`
	AutoIncrement bool           `json:"autoIncrement,omitempty"`
	// Hidden marks the key of a table that declares none. SQL never sees it.
	Hidden  bool   `json:"hidden,omitempty"`
	Comment string `json:"comment,omitempty"`

	// Default, OnUpdate and Generated are SQL expressions, or empty.
	Default   string `json:"default,omitempty"`
	OnUpdate  string `json:"onUpdate,omitempty"`
	Generated string `json:"generated,omitempty"`
	// Virtual records how a generated column was declared. Its values are stored all the same.
	Virtual bool `json:"virtual,omitempty"`

	// Missing is the value of the rows that were written before the column was added.
	Missing codec.Value `json:"missing,omitzero"`
}

// Stage says how far the building, or the dropping, of an index has come.
type Stage uint8

const (
	// Public indexes are complete, and the only ones that are read.
	Public Stage = iota
	// DeleteOnly indexes lose the entries of changed rows and gain none.
	DeleteOnly
	// WriteOnly indexes follow every write, but may lack older rows.
	WriteOnly
)

// PrimaryName is the name of every primary key.
const PrimaryName = "PRIMARY"

// Index describes the primary key or a secondary index.
type Index struct {
	// ID is never reused in its table.
	ID      codec.IndexID `json:"id"`
	Name    string        `json:"name"`
	Columns []IndexColumn `json:"columns"`
	Unique  bool          `json:"unique,omitempty"`
	Stage   Stage         `json:"stage,omitempty"`
	Comment string        `json:"comment,omitempty"`
	// Since is the oldest snapshot in which an index that was added to a table is complete.
	Since layout.Timestamp `json:"since,omitempty"`
}

// IndexColumn is one part of an index's key.
type IndexColumn struct {
	Column codec.ColumnID `json:"column"`
	// Prefix is how many characters, or bytes of a binary string, are indexed. Zero means all.
	Prefix     int  `json:"prefix,omitempty"`
	Descending bool `json:"descending,omitempty"`
}

// Check is a CHECK constraint.
type Check struct {
	Name       string `json:"name"`
	Expression string `json:"expression"`
	Enforced   bool   `json:"enforced,omitempty"`
}

// ForeignKey is a FOREIGN KEY constraint. It names its parent, which need not exist yet.
type ForeignKey struct {
	Name           string   `json:"name"`
	Columns        []string `json:"columns"`
	ParentDatabase string   `json:"parentDatabase"`
	ParentTable    string   `json:"parentTable"`
	ParentColumns  []string `json:"parentColumns"`
	// OnUpdate and OnDelete are actions as SQL spells them, such as "SET NULL".
	OnUpdate string `json:"onUpdate,omitempty"`
	OnDelete string `json:"onDelete,omitempty"`
}

// Primary returns the primary key, hidden or not.
func (t *Table) Primary() *Index { return &t.Indexes[0] }

// HasHiddenKey reports whether the table declares no primary key.
func (t *Table) HasHiddenKey() bool { return t.Columns[len(t.Columns)-1].Hidden }

// Position returns the place of a column in Columns, or -1.
func (t *Table) Position(id codec.ColumnID) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.ID == id })
}

// PositionOf returns the place in Columns of the visible column with a name, or -1.
func (t *Table) PositionOf(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return !c.Hidden && strings.EqualFold(c.Name, name) })
}

// Index returns the index with an id, or nil.
func (t *Table) Index(id codec.IndexID) *Index {
	return t.findIndex(func(ix Index) bool { return ix.ID == id })
}

// IndexNamed returns the public index with a name, or nil.
func (t *Table) IndexNamed(name string) *Index {
	return t.findIndex(func(ix Index) bool { return ix.Stage == Public && strings.EqualFold(ix.Name, name) })
}

func (t *Table) findIndex(match func(Index) bool) *Index {
	if i := slices.IndexFunc(t.Indexes, match); i >= 0 {
		return &t.Indexes[i]
	}
	return nil
}

// AutoIncrementColumn returns the AUTO_INCREMENT column, or nil.
func (t *Table) AutoIncrementColumn() *Column {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.AutoIncrement }); i >= 0 {
		return &t.Columns[i]
	}
	return nil
}

// IsTemporary reports whether only one session or job sees the table.
func (t *Table) IsTemporary() bool { return t.Temporary != Owner{} }

// AutoIncrementCounter names the cluster's counter for the AUTO_INCREMENT column.
func (t *Table) AutoIncrementCounter() uint64 { return uint64(t.ID) << 1 }

// HiddenKeyCounter names the cluster's counter for the hidden key.
func (t *Table) HiddenKeyCounter() uint64 { return uint64(t.ID)<<1 | 1 }

// AddColumn gives c the next id and inserts it at a place in Columns.
func (t *Table) AddColumn(position int, c Column) codec.ColumnID {
	t.LastColumn++
	c.ID = t.LastColumn
	t.Columns = slices.Insert(t.Columns, position, c)
	return c.ID
}

// AddIndex gives ix the next id and appends it. The first index added is the primary key.
func (t *Table) AddIndex(ix Index) codec.IndexID {
	t.LastIndex++
	ix.ID = t.LastIndex
	t.Indexes = append(t.Indexes, ix)
	return ix.ID
}

// AddHiddenKey gives a table that has its columns, and no index yet, a hidden primary key.
func (t *Table) AddHiddenKey() {
	id := t.AddColumn(len(t.Columns), Column{Type: codec.Type{ID: codec.TypeBigInt, Unsigned: true}, Hidden: true})
	t.AddIndex(Index{Name: PrimaryName, Unique: true, Columns: []IndexColumn{{Column: id}}})
}

// Clone returns a copy whose lists may be changed. The lists inside their elements are shared.
func (t *Table) Clone() *Table {
	c := *t
	c.Columns = slices.Clone(t.Columns)
	c.Indexes = slices.Clone(t.Indexes)
	c.PartitionKey = slices.Clone(t.PartitionKey)
	c.Checks = slices.Clone(t.Checks)
	c.ForeignKeys = slices.Clone(t.ForeignKeys)
	c.Triggers = slices.Clone(t.Triggers)
	c.Compiled = nil
	return &c
}
