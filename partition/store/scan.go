package store

import (
	"context"
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shoaldb/shoal/partition/layout"
)

// A scan goes a stretch at a time: it gathers some recent versions, then merges them with Pebble's
// rows between the same keys. Stretches start short, since many scans are, and double.
const (
	firstStretch   = 64
	longestStretch = 4096
)

// Range is what a scan reads: the keys of some partitions in [Start, End), as of a timestamp.
type Range struct {
	Start, End []byte
	Partitions layout.Set
	At         layout.Timestamp
	Reverse    bool
}

// Scanner yields the rows of a range in order. Its zero value is ready for Store.Scan, and so is a closed one.
type Scanner struct {
	store *Store
	ctx   context.Context
	// rest is the part of the range after the current stretch.
	rest    Range
	stretch int

	pivot   entry
	recent  []recentRow
	next    int
	rows    *pebble.Iterator
	options pebble.IterOptions
	// stepRows says that the row last yielded was Pebble's, or hid one of Pebble's.
	stepRows bool
	horizon  layout.Timestamp

	key       []byte
	partition layout.Partition
	row       Row
	err       error
}

type recentRow struct {
	key     string
	version *version
}

// Scan starts sc on r. The caller closes sc, and leaves r's slices alone until then.
func (s *Store) Scan(ctx context.Context, r Range, sc *Scanner) {
	*sc = Scanner{store: s, ctx: ctx, rest: r, stretch: firstStretch, recent: sc.recent[:0]}
}

// Key returns the current key. Like the value of Row, it lasts until the next call of Next.
func (sc *Scanner) Key() []byte { return sc.key }

// Partition returns the partition of the current row.
func (sc *Scanner) Partition() layout.Partition { return sc.partition }

// Row returns the current row.
func (sc *Scanner) Row() Row { return sc.row }

// Err returns what ended the scan, if not the end of its range.
func (sc *Scanner) Err() error { return sc.err }

// Next moves to the next row and reports whether there is one.
func (sc *Scanner) Next() bool {
	for sc.err == nil {
		if sc.rows != nil && sc.merge() {
			return true
		}
		if sc.closeStretch(); sc.err != nil || asString(sc.rest.Start) >= asString(sc.rest.End) {
			break
		}
		sc.err = sc.openStretch()
	}
	return false
}

// Close ends the scan.
func (sc *Scanner) Close() {
	sc.closeStretch()
	sc.ctx = nil
}

func (sc *Scanner) closeStretch() {
	if sc.rows != nil {
		sc.err = errors.Join(sc.err, sc.rows.Close())
		sc.rows = nil
	}
	clear(sc.recent)
	sc.recent, sc.next = sc.recent[:0], 0
}

// merge yields the next row of the stretch.
func (sc *Scanner) merge() bool {
	for {
		stored := sc.rows.Valid()
		if sc.stepRows && sc.rest.Reverse {
			stored = sc.rows.Prev()
		} else if sc.stepRows {
			stored = sc.rows.Next()
		}
		if !stored && (sc.next == len(sc.recent) || sc.rows.Error() != nil) {
			return false
		}

		// order is negative if the map's row comes first, and zero if it hides Pebble's.
		order := 1
		if !stored {
			order = -1
		} else if sc.next < len(sc.recent) {
			if order = strings.Compare(sc.recent[sc.next].key, asString(sc.rows.Key())); sc.rest.Reverse {
				order = -order
			}
		}
		sc.stepRows = order >= 0

		if order > 0 {
			p, _, value := splitStored(sc.rows.Value())
			if sc.rest.Partitions.Has(p) {
				sc.key, sc.partition, sc.row = sc.rows.Key(), p, Row{Value: value, Found: true, Written: sc.horizon}
				return true
			}
			continue
		}
		r := sc.recent[sc.next]
		sc.next++
		if v := r.version; !v.deleted {
			sc.key, sc.partition, sc.row = asBytes(r.key), v.batch.partition, Row{Value: v.value, Found: true, Written: v.batch.visibleFrom}
			return true
		}
	}
}

// openStretch takes the map first, then Pebble, and then checks that the store still answers for both.
func (sc *Scanner) openStretch() (err error) {
	s, r := sc.store, &sc.rest
	for {
		before := s.view.Load()
		stretch, rest := *r, Range{}
		err = before.answersAll(r.Partitions, r.At)
		pinned := errors.Is(err, ErrTooOld)
		if err == nil {
			stretch, rest, err = sc.gather()
		}
		sc.options = pebble.IterOptions{LowerBound: stretch.Start, UpperBound: stretch.End}
		if pinned {
			sc.rows, err = s.openPinned(r.At, r.Partitions, &sc.options)
		} else if err == nil {
			sc.rows, err = s.db.NewIter(&sc.options)
		}
		if err != nil {
			return err
		}
		after := s.view.Load()
		if !pinned && (after.left != before.left || after.answersAll(r.Partitions, r.At) != nil) {
			sc.closeStretch()
			continue
		}
		r.Start, r.End = rest.Start, rest.End
		sc.horizon, sc.stepRows, sc.stretch = after.horizon, false, min(2*sc.stretch, longestStretch)
		if r.Reverse {
			sc.rows.Last()
		} else {
			sc.rows.First()
		}
		return nil
	}
}

// gather collects the recent versions of the next stretch, and splits the range after it.
// A stretch ends before a pending version, so that only a reader who gets that far waits for it.
func (sc *Scanner) gather() (stretch, rest Range, err error) {
	s, r := sc.store, sc.rest
	var stop *entry
	var pending bool
	visited := 0
	visit := func(e *entry) bool {
		if e.key >= asString(r.End) || e.key < asString(r.Start) {
			return r.Reverse && e.key == asString(r.End)
		}
		if visited++; visited > sc.stretch {
			stop = e
			return false
		}
		if !r.Partitions.Has(e.newest.batch.partition) {
			return true
		}
		v, outcome, failure := e.visible(r.At)
		if pending = outcome != nil || failure != nil; pending {
			stop, sc.partition = e, e.newest.batch.partition
		} else if v != nil {
			sc.recent = append(sc.recent, recentRow{e.key, v})
		}
		return !pending
	}
	s.mu.RLock()
	if r.Reverse {
		sc.pivot.key = asString(r.End)
		s.recent.Descend(&sc.pivot, visit)
	} else {
		sc.pivot.key = asString(r.Start)
		s.recent.Ascend(&sc.pivot, visit)
	}
	s.mu.RUnlock()
	if stop == nil {
		return r, Range{}, nil
	}

	key, successor := asBytes(stop.key), []byte(stop.key+"\x00")
	if r.Reverse {
		stretch, rest = r.split(successor)
	} else {
		stretch, rest = r.split(key)
	}
	if !pending || asString(stretch.Start) < asString(stretch.End) {
		return stretch, rest, nil
	}
	// The scan has reached the pending key, which makes a stretch of its own.
	v, err := s.recentVersion(sc.ctx, sc.partition, key, r.At)
	if v != nil {
		sc.recent = append(sc.recent, recentRow{stop.key, v})
	}
	if r.Reverse {
		stretch, rest = r.split(key)
	} else {
		stretch, rest = r.split(successor)
	}
	return stretch, rest, err
}

// split cuts r at a key, into the part that is scanned first and the other.
func (r Range) split(at []byte) (first, second Range) {
	below, above := r, r
	below.End, above.Start = at, at
	if r.Reverse {
		return above, below
	}
	return below, above
}
