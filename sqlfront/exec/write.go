package exec

import (
	"bytes"
	"errors"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/txn"
)

// writeState is what a statement remembers of its writes.
type writeState struct {
	written []*writtenTable
	// changed has the keys of the locked rows that may differ from the snapshot's.
	changed map[string]struct{}

	key, otherKey, value []byte
	lockKey              [1]txn.Key
	lockedRow            [1]txn.Row
}

type writtenTable struct {
	table               *Table
	hiddenKeys, autoIDs reservation
}

func (w *writeState) reset() {
	w.written, w.changed, w.value = w.written[:0], nil, trimmed(w.value)
}

// writing notes that the statement writes t.
func (w *writeState) writing(t *Table) *writtenTable {
	for _, known := range w.written {
		if known.table == t {
			return known
		}
	}
	n := len(w.written)
	if n == cap(w.written) {
		w.written = append(w.written, nil)
	}
	if w.written = w.written[:n+1]; w.written[n] == nil {
		w.written[n] = new(writtenTable)
	}
	*w.written[n] = writtenTable{table: t}
	return w.written[n]
}

func (w *writeState) markChanged(t *Table, key []byte) {
	if len(t.Indexes) == 1 {
		return
	}
	if w.changed == nil {
		w.changed = map[string]struct{}{}
	}
	w.changed[string(key)] = struct{}{}
}

var exclusive = txn.Locking{Mode: txn.Exclusive}

func (e *Env) lock(key txn.Key, how txn.Locking) (txn.Row, error) {
	e.lockKey[0] = key
	rows, err := e.Txn.Lock(e.ctx, e.lockKey[:], how, e.lockedRow[:0])
	if err != nil {
		return txn.Row{}, e.explain(err)
	}
	return rows[0], nil
}

func (e *Env) encode(ix *Index, row []codec.Value) []byte {
	e.value = ix.entry.Append(e.value[:0], row)
	return e.value
}

// Insert adds a row whose values came from Store, and gives it a hidden key if
// it needs one. A duplicate is reported by Flush, or by an earlier locking read.
func (e *Env) Insert(t *Table, row []codec.Value) error { return e.insert(t, row, 0) }

// insert takes a guess at how many rows the statement has left to insert, or zero.
func (e *Env) insert(t *Table, row []codec.Value, expectRows int) error {
	w := e.writing(t)
	if last := len(row) - 1; t.Desc.HasHiddenKey() && row[last].IsNull() {
		id, err := w.hiddenKeys.take(e, t.Desc.HiddenKeyCounter(), expectRows, 1, 1)
		if err != nil {
			return err
		}
		row[last] = codec.Uint(id)
	}
	if t.autoIncrement >= 0 {
		e.SawAutoIncrement(t, row[t.autoIncrement])
	}
	for _, ix := range t.Indexes {
		e.addEntry(ix, row)
	}
	return e.step()
}

// Update replaces old, which an exclusive read of all columns returned in this statement.
func (e *Env) Update(t *Table, old, row []codec.Value) error {
	if err := e.prepareChange(t, old); err != nil {
		return err
	}
	if at := t.autoIncrement; at >= 0 && row[at] != old[at] {
		e.SawAutoIncrement(t, row[at])
	}
	for _, ix := range t.Indexes {
		if !ix.differs(old, row) {
			if ix.IsPrimary() {
				e.Txn.Put(ix.key(&e.key, row), e.encode(ix, row))
			}
			continue
		}
		if err := e.removeEntry(ix, old); err != nil {
			return err
		}
		e.addEntry(ix, row)
	}
	return nil
}

// Delete removes old, which an exclusive read of all columns returned in this statement.
func (e *Env) Delete(t *Table, old []codec.Value) error {
	if err := e.prepareChange(t, old); err != nil {
		return err
	}
	for _, ix := range t.Indexes {
		if err := e.removeEntry(ix, old); err != nil {
			return err
		}
	}
	return nil
}

func (e *Env) addEntry(ix *Index, row []codec.Value) {
	switch {
	case ix.Desc.Stage == catalog.DeleteOnly:
	case ix.excludes(row):
		e.Txn.Insert(ix.key(&e.key, row), e.encode(ix, row))
	default:
		e.Txn.Put(ix.key(&e.key, row), e.encode(ix, row))
	}
}

func (e *Env) removeEntry(ix *Index, row []codec.Value) error {
	key := ix.key(&e.key, row)
	if ix.Desc.Stage != catalog.Public && ix.excludes(row) {
		// The row may have no entry yet, and the one under its key may be another row's.
		entry, err := e.lock(key, exclusive)
		if err != nil || !entry.Found {
			return err
		}
		if own, err := e.leadsTo(ix, entry.Value, row); err != nil || !own {
			return err
		}
	}
	e.Txn.Delete(key)
	return nil
}

// leadsTo reports whether an entry is that of some version of row.
func (e *Env) leadsTo(ix *Index, entry []byte, row []codec.Value) (bool, error) {
	owner, primary := e.newRow(len(row)), ix.Table.primary()
	if err := ix.entry.Decode(entry, owner); err != nil {
		return false, err
	}
	e.otherKey = primary.appendKey(e.otherKey[:0], owner)
	split := len(e.otherKey)
	e.otherKey = primary.appendKey(e.otherKey, row)
	return bytes.Equal(e.otherKey[:split], e.otherKey[split:]), nil
}

// prepareChange keeps the transaction's view of the indexes true. Once it writes a
// row it sees the newest version, and so must see that version's entries, not the snapshot's.
func (e *Env) prepareChange(t *Table, newest []codec.Value) error {
	if e.writing(t); len(e.changed) == 0 {
		return nil
	}
	key := t.primary().key(&e.key, newest)
	if _, changed := e.changed[string(key.Bytes)]; !changed {
		return nil
	}
	delete(e.changed, string(key.Bytes))
	encoded, existed, err := e.Txn.Get(e.ctx, key, nil)
	if err != nil {
		return err
	}
	seen := e.newRow(len(newest))
	if existed {
		if err := t.primary().entry.Decode(encoded, seen); err != nil {
			return err
		}
	}
	for _, ix := range t.Indexes[1:] {
		if ix.Desc.Stage != catalog.Public || existed && !ix.differs(seen, newest) {
			continue
		}
		if existed {
			if err := e.hideEntry(ix, seen); err != nil {
				return err
			}
		}
		e.Txn.Shadow(ix.key(&e.key, newest), e.encode(ix, newest), true)
	}
	return nil
}

func (e *Env) hideEntry(ix *Index, row []codec.Value) error {
	key := ix.key(&e.key, row)
	if ix.excludes(row) {
		// The transaction may already show another row under this key.
		entry, found, err := e.Txn.Get(e.ctx, key, nil)
		if err != nil || !found {
			return err
		}
		if own, err := e.leadsTo(ix, entry, row); err != nil || !own {
			return err
		}
	}
	e.Txn.Shadow(key, nil, false)
	return nil
}

// Conflict locks and returns the first row with which row collides in a unique
// index, and the error that says so. If row is to replace one, that is self.
// Without a conflict it returns nothing.
func (e *Env) Conflict(t *Table, row, self []codec.Value) (existing []codec.Value, duplicate *mysql.SQLError, err error) {
	existing, in, err := e.collision(t, row, self)
	if existing == nil || err != nil {
		return nil, nil, err
	}
	return existing, e.duplicateError(in, row), nil
}

func (e *Env) collision(t *Table, row, self []codec.Value) (existing []codec.Value, in *Index, err error) {
	for _, ix := range t.Indexes {
		if ix.Desc.Stage == catalog.DeleteOnly || !ix.excludes(row) || self != nil && !ix.differs(row, self) {
			continue
		}
		key := ix.key(&e.key, row)
		entry, err := e.claim(key)
		if err != nil {
			return nil, nil, err
		}
		if !entry.Found {
			continue
		}
		if self != nil {
			own, err := e.leadsTo(ix, entry.Value, self)
			if err != nil {
				return nil, nil, err
			}
			if own {
				continue
			}
		}
		existing, err = e.lockRowOf(ix, key, entry)
		return existing, ix, err
	}
	return nil, nil, nil
}

// claim locks a key exclusively even if it is missing, by a trial insert. A locking read
// would take a gap lock, which two transactions can both hold before either inserts.
func (e *Env) claim(key txn.Key) (txn.Row, error) {
	if err := e.Txn.Flush(e.ctx); err != nil {
		return txn.Row{}, e.explain(err)
	}
	before := e.Txn.Savepoint()
	e.Txn.Insert(key, nil)
	err := e.Txn.Flush(e.ctx)
	e.Txn.RollbackTo(before)
	if _, exists := errors.AsType[*txn.DuplicateError](err); !exists {
		return txn.Row{}, err
	}
	return e.lock(key, exclusive)
}

// lockRowOf returns the row of an entry that the transaction has locked.
func (e *Env) lockRowOf(ix *Index, key txn.Key, entry txn.Row) ([]codec.Value, error) {
	row, primary := e.newRow(len(ix.Table.Desc.Columns)), ix.Table.primary()
	err := ix.entry.Decode(entry.Value, row)
	if err == nil && !ix.IsPrimary() {
		key = primary.key(&e.key, row)
		if entry, err = e.lock(key, exclusive); err == nil {
			err = primary.entry.Decode(entry.Value, row)
		}
	}
	if entry.Changed {
		e.markChanged(ix.Table, key.Bytes)
	}
	return row, err
}

// Backfill gives their entries in a write-only index to as many as limit rows, from
// the key from on (nil at first). It returns where to go on, or nil at the table's end.
func (e *Env) Backfill(ix *Index, from []byte, limit int) (next []byte, err error) {
	t := ix.Table
	e.writing(t)
	start, end := codec.IndexSpan(t.Desc.ID, t.primary().Desc.ID)
	if from != nil {
		start = from
	}
	scan := e.Txn.Scan(e.ctx, txn.Span{Start: start, End: end}, txn.ScanOptions{Locking: txn.Locking{Mode: txn.Shared}, Expect: limit})
	defer scan.Close()
	row := e.newRow(len(t.Desc.Columns))
	for ; next == nil && scan.Next(); limit-- {
		if err := t.primary().entry.Decode(scan.Value(), row); err != nil {
			return nil, err
		}
		if err := e.backfillRow(ix, row); err != nil {
			return nil, err
		}
		if limit <= 1 {
			next = codec.Successor(bytes.Clone(scan.Key().Bytes))
		}
	}
	if err := scan.Err(); err != nil {
		return nil, err
	}
	return next, e.Flush()
}

func (e *Env) backfillRow(ix *Index, row []codec.Value) error {
	key := ix.key(&e.key, row)
	if ix.excludes(row) {
		entry, err := e.claim(key)
		if err != nil {
			return err
		}
		if entry.Found {
			own, err := e.leadsTo(ix, entry.Value, row)
			if err == nil && !own {
				return e.duplicateError(ix, row)
			}
			return err
		}
	}
	e.Txn.Put(key, e.encode(ix, row))
	return nil
}
