package exec

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/txn"
)

// Table is one version of a table, ready to be read and written by many
// connections. Its rows are slices of values in the order of Desc.Columns.
type Table struct {
	Desc *catalog.Table
	// Indexes are in the order of Desc.Indexes.
	Indexes []*Index

	partitions    int
	autoIncrement int // the column's position, or -1
	// counterFloor is known to be below the AUTO_INCREMENT counter's next value. So
	// whoever lowers the counter must afterwards give every node a new Table.
	counterFloor atomic.Uint64
}

// Index is the primary key or a secondary index.
//
// An entry's key is its own columns, then those of the primary key that it
// lacks, unless it is unique without them. Its value is a row: the whole row in
// the primary key, and elsewhere the key's columns, since keys cannot be decoded.
type Index struct {
	Desc  *catalog.Index
	Table *Table

	prefix []byte
	parts  []Part
	own    int // how many parts were declared
	route  []routePart
	// local says that an entry is in its row's partition.
	local bool
	entry *codec.RowCodec
}

// Part is one column of an index's key.
type Part struct {
	codec.KeyPart
	// Position is the column's place in a row.
	Position int
}

// routePart is a column that is hashed, and where the index has it among its parts.
type routePart struct {
	codec.KeyPart
	part int
}

// NewTable prepares a table for a cluster with a number of partitions.
func NewTable(desc *catalog.Table, partitions int) (*Table, error) {
	t := &Table{Desc: desc, partitions: partitions}
	t.autoIncrement = slices.IndexFunc(desc.Columns, func(c catalog.Column) bool { return c.AutoIncrement })
	for i := range desc.Indexes {
		ix := &Index{Desc: &desc.Indexes[i], Table: t, own: len(desc.Indexes[i].Columns)}
		ix.prefix = codec.AppendIndexPrefix(nil, desc.ID, ix.Desc.ID)
		t.Indexes = append(t.Indexes, ix)
		if err := ix.chooseParts(); err != nil {
			return nil, err
		}
		if err := ix.chooseRoute(); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *Table) primary() *Index { return t.Indexes[0] }

// codecFor returns the codec of the columns at some positions, or of all for nil.
func (t *Table) codecFor(positions []int) *codec.RowCodec {
	var fields []codec.Field
	for i := range t.Desc.Columns {
		if c := &t.Desc.Columns[i]; positions == nil || slices.Contains(positions, i) {
			fields = append(fields, codec.Field{ID: c.ID, Position: i, Type: &c.Type, Missing: c.Missing})
		}
	}
	return codec.NewRowCodec(fields)
}

// IsPrimary reports whether the index holds the rows.
func (ix *Index) IsPrimary() bool { return ix == ix.Table.primary() }

func (ix *Index) chooseParts() error {
	t := ix.Table
	for _, c := range ix.Desc.Columns {
		position := t.Desc.Position(c.Column)
		if position < 0 {
			return fmt.Errorf("index %s of table %s names column %d, which is missing", ix.Desc.Name, t.Desc.Name, c.Column)
		}
		collation := codec.LookupCollation(codec.Binary)
		if typ := &t.Desc.Columns[position].Type; typ.IsString() {
			collation = codec.LookupCollation(typ.Collation)
		}
		ix.parts = append(ix.parts, Part{codec.KeyPart{Collation: collation, Prefix: c.Prefix, Descending: c.Descending}, position})
	}
	if ix.IsPrimary() {
		ix.entry = t.codecFor(nil)
		return nil
	}
	for _, p := range t.primary().parts {
		if ix.find(p) < 0 {
			ix.parts = append(ix.parts, p)
		}
	}
	var positions []int
	for _, p := range ix.parts {
		positions = append(positions, p.Position)
	}
	ix.entry = t.codecFor(positions)
	return nil
}

// find returns the place of the part that holds as much of the same column as p, or -1.
func (ix *Index) find(p Part) int {
	return slices.IndexFunc(ix.parts, func(q Part) bool { return q.Position == p.Position && q.Prefix == p.Prefix })
}

// chooseRoute puts an entry in its row's partition, unless the index is unique
// without the partition key: equal entries must meet, so those go by their own columns.
func (ix *Index) chooseRoute() error {
	desc, primary := ix.Table.Desc, ix.Table.primary()
	var hashed []int
	for _, id := range desc.PartitionKey {
		at := slices.IndexFunc(primary.parts, func(p Part) bool { return p.Position == desc.Position(id) })
		if at < 0 {
			return sqlError(1503, "HY000", "A PRIMARY KEY must include all columns in the table's partitioning function")
		}
		hashed = append(hashed, ix.find(primary.parts[at]))
	}
	if hashed == nil {
		for _, p := range primary.parts {
			hashed = append(hashed, ix.find(p))
		}
	}
	if ix.local = !ix.Desc.Unique || slices.Max(hashed) < ix.own; !ix.local {
		hashed = hashed[:0]
		for i := range ix.own {
			hashed = append(hashed, i)
		}
	}
	for _, i := range hashed {
		ascending := ix.parts[i].KeyPart
		ascending.Descending = false
		ix.route = append(ix.route, routePart{ascending, i})
	}
	return nil
}

// Parts returns the columns that a Range may constrain, and by which entries are ordered.
func (ix *Index) Parts() []Part {
	if ix.Desc.Unique {
		return ix.parts[:ix.own]
	}
	return ix.parts
}

// Covers reports whether the entries hold the columns at some positions.
func (ix *Index) Covers(positions []int) bool {
	return ix.IsPrimary() || positions != nil && !slices.ContainsFunc(positions, func(position int) bool {
		return ix.find(Part{Position: position}) < 0
	})
}

// excludes reports whether row's entry forbids an equal one.
func (ix *Index) excludes(row []codec.Value) bool {
	return ix.Desc.Unique && !slices.ContainsFunc(ix.parts[:ix.own], func(p Part) bool { return row[p.Position].IsNull() })
}

// appendKey appends the key of row's entry.
func (ix *Index) appendKey(dst []byte, row []codec.Value) []byte {
	parts := ix.parts
	if ix.excludes(row) {
		parts = parts[:ix.own]
	}
	dst = append(dst, ix.prefix...)
	for i := range parts {
		dst = parts[i].Append(dst, row[parts[i].Position])
	}
	return dst
}

// partition hashes the values of the route's parts. It builds their encoding in spare.
func (ix *Index) partition(spare *[]byte, value func(part int) codec.Value) layout.Partition {
	encoded := (*spare)[:0]
	for _, p := range ix.route {
		encoded = p.Append(encoded, value(p.part))
	}
	*spare = encoded
	return layout.Route(encoded, ix.Table.partitions)
}

// key returns the address of row's entry, which it builds in buf.
func (ix *Index) key(buf *[]byte, row []codec.Value) txn.Key {
	partition := ix.partition(buf, func(part int) codec.Value { return row[ix.parts[part].Position] })
	*buf = ix.appendKey((*buf)[:0], row)
	return txn.Key{Partition: partition, Bytes: *buf}
}

// differs reports whether two versions of a row have different entries.
func (ix *Index) differs(a, b []codec.Value) bool {
	return slices.ContainsFunc(ix.parts, func(p Part) bool { return a[p.Position] != b[p.Position] })
}
