package exec

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/txn"
)

// Mismatch says that in one partition an index does not hold the entries that the table's rows call for.
type Mismatch struct {
	Index     *Index
	Partition layout.Partition
	// Found and Wanted count entries. They may be equal.
	Found, Wanted uint64
}

// digest sums up entries by partition, whatever their order.
type digest []struct{ entries, hash uint64 }

func (d digest) add(key txn.Key, value []byte) {
	const mixer = 0x9E3779B97F4A7C15 // odd, so it loses nothing
	sum := &d[key.Partition]
	sum.entries++
	sum.hash += (xxhash.Sum64(key.Bytes)*mixer | 1) * (xxhash.Sum64(value) | 1)
}

// Audit compares each public index with the rows, at the transaction's snapshot. For the primary key,
// that shows whether each row lies under its own key. It reads each index once, in constant memory.
func (e *Env) Audit(t *Table) (rows uint64, mismatches []Mismatch, err error) {
	var public []*Index
	var found, wanted []digest
	for _, ix := range t.Indexes {
		if ix.Desc.Stage == catalog.Public {
			public, found, wanted = append(public, ix), append(found, make(digest, t.partitions)), append(wanted, make(digest, t.partitions))
		}
	}
	row := make([]codec.Value, len(t.Desc.Columns))
	err = e.eachEntry(t.primary(), func(key txn.Key, value []byte) error {
		if err := t.primary().entry.Decode(value, row); err != nil {
			return fmt.Errorf("the row under key %x: %w", key.Bytes, err)
		}
		rows++
		found[0].add(key, nil)
		wanted[0].add(t.primary().key(&e.key, row), nil)
		for i := 1; i < len(public); i++ {
			wanted[i].add(public[i].key(&e.key, row), e.encode(public[i], row))
		}
		return nil
	})
	for i := 1; i < len(public) && err == nil; i++ {
		err = e.eachEntry(public[i], func(key txn.Key, value []byte) error {
			found[i].add(key, value)
			return nil
		})
	}
	if err != nil {
		return 0, nil, err
	}
	for i, ix := range public {
		for p, sum := range found[i] {
			if sum != wanted[i][p] {
				mismatches = append(mismatches, Mismatch{ix, layout.Partition(p), sum.entries, wanted[i][p].entries})
			}
		}
	}
	return rows, mismatches, nil
}

func (e *Env) eachEntry(ix *Index, visit func(key txn.Key, value []byte) error) error {
	start, end := codec.IndexSpan(ix.Table.Desc.ID, ix.Desc.ID)
	scan := e.Txn.Scan(e.ctx, txn.Span{Start: start, End: end}, txn.ScanOptions{})
	defer scan.Close()
	for scan.Next() {
		if err := e.step(); err != nil {
			return err
		}
		if err := visit(scan.Key(), scan.Value()); err != nil {
			return err
		}
	}
	return scan.Err()
}
