package store

import (
	"sync/atomic"
	"unsafe"

	"github.com/shoaldb/shoal/partition/layout"
)

// versionOverheadBytes is roughly what the map spends on a version besides its key and value.
const versionOverheadBytes = 200

// entry is the recent versions of one key. It is in the map only while it has some.
type entry struct {
	key    string
	newest *version
}

type version struct {
	batch *Batch
	// entry is nil once the version has left the map.
	entry   *entry
	older   *version
	value   []byte
	deleted bool
}

// Batch is the writes of one record. They become visible, or vanish, together.
type Batch struct {
	partition layout.Partition
	sequence  layout.Sequence
	versions  []version
	// inMap counts the versions that have been neither written out nor dropped.
	inMap atomic.Int32

	// The fields below are guarded by the store's mutex.

	// hiddenUpTo is the newest snapshot that is sure not to see the batch.
	hiddenUpTo layout.Timestamp
	// visibleFrom is the oldest snapshot that is sure to see it, or zero while it is pending.
	visibleFrom layout.Timestamp
	// outcome is closed when the batch stops being pending. The first reader to wait makes it.
	outcome atomic.Pointer[chan struct{}]
}

func (b *Batch) decided() bool { return b.visibleFrom != 0 }

// Retired reports whether all of the batch is in Pebble, overwritten there, or dropped.
func (b *Batch) Retired() bool { return b.inMap.Load() == 0 }

// awaitable needs only the read lock.
func (b *Batch) awaitable() <-chan struct{} {
	fresh := make(chan struct{})
	b.outcome.CompareAndSwap(nil, &fresh)
	return *b.outcome.Load()
}

// asString and asBytes share memory: the keys in records, and so in the map, never change.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
func asBytes(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Stage adds a record's writes as pending. Their commit timestamp will be above floor.
// The batches of a partition must be staged in order of sequence. Stage retains writes.
func (s *Store) Stage(p layout.Partition, sequence layout.Sequence, floor layout.Timestamp, writes Writes) *Batch {
	count, _ := writes.Count()
	b := &Batch{partition: p, sequence: sequence, hiddenUpTo: floor, versions: make([]version, 0, count)}
	b.inMap.Store(int32(count))

	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending[b] = struct{}{}
	for w := range writes.All() {
		e := s.byKey[asString(w.Key)]
		if e == nil {
			e = &entry{key: asString(w.Key)}
			s.byKey[e.key] = e
			s.recent.Set(e)
		}
		b.versions = append(b.versions, version{batch: b, entry: e, older: e.newest, value: w.Value, deleted: w.Delete})
		e.newest = &b.versions[len(b.versions)-1]
		s.recentBytes.Add(e.newest.bytes())
	}
	return b
}

// Commit shows a pending batch to snapshots from ts on. If ts is not exact, the true commit time
// is only known to lie between the batch's floor and ts, and snapshots in between fail (R5).
func (s *Store) Commit(b *Batch, ts layout.Timestamp, exact bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b.visibleFrom = ts
	if exact {
		b.hiddenUpTo = ts - 1
	}
	s.endPending(b)
}

// Abort drops a pending batch.
func (s *Store) Abort(b *Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	versions := b.versions
	for i := range versions {
		if v := &versions[i]; v.entry != nil {
			s.cut(v, v.older)
		}
	}
	s.endPending(b)
}

func (s *Store) endPending(b *Batch) {
	delete(s.pending, b)
	if waiting := b.outcome.Swap(nil); waiting != nil {
		close(*waiting)
	}
}

// cut takes the versions from first up to, but not including, stop out of their entry.
func (s *Store) cut(first, stop *version) {
	e := first.entry
	link := &e.newest
	for *link != first {
		link = &(*link).older
	}
	*link = stop
	for v := first; v != stop; {
		s.recentBytes.Add(-v.bytes())
		if v.batch.inMap.Add(-1) == 0 {
			v.batch.versions = nil // The batch may be remembered for long, and need not keep its record.
		}
		older := v.older
		v.entry, v.older = nil, nil
		v = older
	}
	if e.newest == nil {
		delete(s.byKey, e.key)
		s.recent.Delete(e)
	}
}

func (v *version) bytes() int64 {
	return int64(len(v.entry.key) + len(v.value) + versionOverheadBytes)
}

// RecentBytes estimates the memory that recent versions take.
func (s *Store) RecentBytes() int64 { return s.recentBytes.Load() }

// walkStep is how many entries are visited under one hold of the mutex.
const walkStep = 1024

// walk visits the entries of [start, end) in order, a step at a time: visit under the read lock,
// then after with no lock held. A nil end means no bound.
func (s *Store) walk(start, end []byte, visit func(*entry), after func() error) error {
	for from := (&entry{key: string(start)}); from != nil; {
		pivot, n := from, 0
		from = nil
		s.mu.RLock()
		s.recent.Ascend(pivot, func(e *entry) bool {
			if end != nil && e.key >= asString(end) {
				return false
			}
			if n++; n > walkStep {
				from = e
				return false
			}
			visit(e)
			return true
		})
		s.mu.RUnlock()
		if err := after(); err != nil {
			return err
		}
	}
	return nil
}

// cutAll takes each of the versions out of the map, with all that are older.
func (s *Store) cutAll(versions []*version) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range versions {
		if v.entry != nil {
			s.cut(v, nil)
		}
	}
}

// dropRecent forgets the entries of [start, end) that match, without writing them out.
func (s *Store) dropRecent(start, end []byte, match func(*entry) bool) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	var doomed []*version
	return s.walk(start, end, func(e *entry) {
		if match(e) {
			doomed = append(doomed, e.newest)
		}
	}, func() error {
		s.cutAll(doomed)
		doomed = doomed[:0]
		return nil
	})
}
