package txn

import (
	"unsafe"

	"github.com/tidwall/btree"

	"github.com/shoaldb/shoal/txn/lock"
)

// MaxWriteBytes bounds the keys and values that one transaction writes.
const MaxWriteBytes = 1 << 30

// Savepoint is a point in a transaction's writes. It is never zero.
type Savepoint int

// writeSet is a transaction's writes in order, and what it knows of the keys that it has locked for writing.
type writeSet struct {
	memory arena
	log    []write
	// flushed counts the writes whose locks are held.
	flushed int
	slots   []slot
	byKey   map[string]int
	// sorted orders the keys of the first indexed writes. Scans keep it up, so other transactions do not pay for it.
	sorted  btree.Map[string, int]
	indexed int
}

type writeKind uint8

const (
	kindPut writeKind = iota
	// kindInsert is a put that expects no committed row.
	kindInsert
	// kindDuplicate is an insert over the transaction's own row.
	kindDuplicate
	kindDelete
	// Shadows are seen by snapshot reads, and never sent.
	kindShadowPut
	kindShadowDelete
)

type write struct {
	kind  writeKind
	value []byte
	slot  int
	// earlier is one more than the index of the key's previous write, or zero.
	earlier int
	// bytes counts the keys and values up to and including this write.
	bytes int
}

func (w *write) shadow() bool  { return w.kind >= kindShadowPut }
func (w *write) present() bool { return w.kind != kindDelete && w.kind != kindShadowDelete }

type slot struct {
	key Key
	// last is one more than the index of the key's last write, or zero.
	last int
	held lock.Mode
	// committed says whether there is a committed row, if that is known.
	committed, known bool
}

func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func (ws *writeSet) empty() bool { return len(ws.slots) == 0 }

func (ws *writeSet) reset() {
	if len(ws.slots) > maxKeptItems {
		ws.byKey = nil
	}
	clear(ws.byKey)
	ws.sorted.Clear()
	ws.memory.reset()
	ws.log, ws.slots, ws.flushed, ws.indexed = emptied(ws.log), emptied(ws.slots), 0, 0
}

func (ws *writeSet) slotOf(key Key) int {
	i, ok := ws.byKey[string(key.Bytes)]
	if !ok {
		if ws.byKey == nil {
			ws.byKey = map[string]int{}
		}
		i, key.Bytes = len(ws.slots), ws.memory.copy(key.Bytes)
		ws.slots, ws.byKey[asString(key.Bytes)] = append(ws.slots, slot{key: key}), i
	}
	return i
}

func (ws *writeSet) bytes() int {
	if len(ws.log) == 0 {
		return 0
	}
	return ws.log[len(ws.log)-1].bytes
}

func (ws *writeSet) add(kind writeKind, key Key, value []byte) {
	if ws.bytes() > MaxWriteBytes {
		return // The next flush fails, so this write would be rolled back.
	}
	w := write{kind: kind, slot: ws.slotOf(key), bytes: ws.bytes() + len(key.Bytes) + len(value)}
	if own := ws.visible(w.slot, 0, false); own != nil {
		switch {
		case w.shadow():
			return
		case kind == kindInsert && own.present():
			w.kind = kindDuplicate
		case kind == kindInsert:
			w.kind = kindPut
		}
	}
	w.value, w.earlier = ws.memory.copy(value), ws.slots[w.slot].last
	ws.log = append(ws.log, w)
	ws.slots[w.slot].last = len(ws.log)
}

// visible returns a slot's last write before a savepoint, or at all if that is zero.
func (ws *writeSet) visible(slot int, asOf Savepoint, shadows bool) *write {
	i := ws.slots[slot].last
	for asOf != 0 && i >= int(asOf) {
		i = ws.log[i-1].earlier
	}
	if i == 0 || !shadows && ws.log[i-1].shadow() {
		return nil
	}
	return &ws.log[i-1]
}

// own returns the transaction's last write of a key, if any.
func (ws *writeSet) own(key []byte, shadows bool) *write {
	if len(ws.log) == 0 {
		return nil
	}
	if i, ok := ws.byKey[string(key)]; ok {
		return ws.visible(i, 0, shadows)
	}
	return nil
}

// first returns the first key of the span, in the given direction, that has a visible write.
func (ws *writeSet) first(span Span, reverse bool, asOf Savepoint, shadows bool) (key Key, found write, ok bool) {
	for ; ws.indexed < len(ws.log); ws.indexed++ {
		i := ws.log[ws.indexed].slot
		ws.sorted.Set(asString(ws.slots[i].key.Bytes), i)
	}
	visit := func(k string, i int) bool {
		if k < asString(span.Start) || k >= asString(span.End) {
			return reverse && k == asString(span.End)
		}
		if w := ws.visible(i, asOf, shadows); w != nil {
			key, found, ok = ws.slots[i].key, *w, true
		}
		return !ok
	}
	if reverse {
		ws.sorted.Descend(asString(span.End), visit)
	} else {
		ws.sorted.Ascend(asString(span.Start), visit)
	}
	return key, found, ok
}

// Put writes a key. Like Insert and Delete, it copies its arguments and takes effect in the
// transaction at once. The lock that it needs, unless that is held, is taken by the next Flush.
func (t *Txn) Put(key Key, value []byte) { t.writes.add(kindPut, key, value) }

// Insert writes a key that must not exist. If it does, Flush returns a *DuplicateError.
func (t *Txn) Insert(key Key, value []byte) { t.writes.add(kindInsert, key, value) }

// Delete removes a key, if it exists.
func (t *Txn) Delete(key Key) { t.writes.add(kindDelete, key, nil) }

// Shadow changes what the transaction's own snapshot reads see at key, and writes nothing; a real
// write of the key wins. When a row that is written was Changed, the index entries of its snapshot
// version must be hidden, and those that it has now shown, in this way.
func (t *Txn) Shadow(key Key, value []byte, present bool) {
	if present {
		t.writes.add(kindShadowPut, key, value)
	} else {
		t.writes.add(kindShadowDelete, key, nil)
	}
}

// Savepoint returns the point after the writes so far.
func (t *Txn) Savepoint() Savepoint { return Savepoint(len(t.writes.log) + 1) }

// RollbackTo undoes the writes after a savepoint. As in InnoDB, their locks stay.
func (t *Txn) RollbackTo(sp Savepoint) {
	ws := &t.writes
	for n := len(ws.log); n >= int(sp); n-- {
		w := &ws.log[n-1]
		ws.slots[w.slot].last, ws.log = w.earlier, ws.log[:n-1]
	}
	ws.flushed, ws.indexed = min(ws.flushed, len(ws.log)), min(ws.indexed, len(ws.log))
}
