package store

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shoaldb/shoal/partition/layout"
)

var (
	// ErrNotServed says that the store does not answer for a partition. Another copy may.
	ErrNotServed = errors.New("the partition is not served here")
	// ErrTooOld says that versions newer than the snapshot have overwritten its own. Another copy may still have them.
	ErrTooOld = errors.New("the snapshot is older than the copy's horizon")
	// ErrUncertain says that a settled transaction may or may not belong to the snapshot (R5).
	ErrUncertain = errors.New("the snapshot falls within a settled transaction's uncertainty")
)

// view says what the store can answer (R7). It is replaced, never changed,
// and always before Pebble changes in a way that the old one does not allow for.
type view struct {
	served layout.Set
	// left is closed, and replaced, whenever a partition stops being served.
	left chan struct{}
	// horizons holds, per partition, a bound on the newest timestamp in Pebble. horizon is the highest.
	horizons []layout.Timestamp
	horizon  layout.Timestamp
	pins     []*pin
}

// pin keeps Pebble as it was when it held exactly what one snapshot sees.
type pin struct {
	at         layout.Timestamp
	partitions layout.Set
	rows       *pebble.Snapshot
}

func newView(partitions int, horizon layout.Timestamp) *view {
	return &view{left: make(chan struct{}), horizons: slices.Repeat([]layout.Timestamp{horizon}, partitions), horizon: horizon}
}

func (s *Store) changeView(change func(*view)) {
	s.viewing.Lock()
	defer s.viewing.Unlock()
	next := *s.view.Load()
	change(&next)
	s.view.Store(&next)
}

// Serve names the partitions of which the store has every commit. Reads of
// the others fail from now on, also those that are waiting or under way.
func (s *Store) Serve(partitions layout.Set) {
	var left chan struct{}
	s.changeView(func(v *view) {
		if !partitions.Contains(v.served) {
			left, v.left = v.left, make(chan struct{})
		}
		v.served = partitions
	})
	if left != nil {
		close(left)
	}
}

// Horizon returns a bound on the newest timestamp in Pebble.
func (s *Store) Horizon() layout.Timestamp { return s.view.Load().horizon }

// raiseHorizon makes the partitions refuse snapshots below ts, before batch gives them reason to.
// A nil set means all partitions.
func (s *Store) raiseHorizon(batch *pebble.Batch, partitions layout.Set, ts layout.Timestamp) error {
	var highest layout.Timestamp
	s.changeView(func(v *view) {
		v.horizons = slices.Clone(v.horizons)
		for p := range v.horizons {
			if partitions == nil || partitions.Has(layout.Partition(p)) {
				v.horizons[p] = max(v.horizons[p], ts)
			}
		}
		v.horizon = max(v.horizon, ts)
		highest = v.horizon
	})
	return batch.Set(horizonKey, binary.AppendUvarint(nil, uint64(highest)), nil)
}

// answers tells whether the map and Pebble together show p as of ts.
func (v *view) answers(p layout.Partition, ts layout.Timestamp) error {
	switch {
	case !v.served.Has(p):
		return ErrNotServed
	case v.horizons[p] > ts:
		return ErrTooOld
	}
	return nil
}

func (v *view) answersAll(partitions layout.Set, ts layout.Timestamp) error {
	if v.horizon <= ts && v.served.Contains(partitions) {
		return nil
	}
	for p := range partitions.All() {
		if err := v.answers(p, ts); err != nil {
			return err
		}
	}
	return nil
}

// Refusing returns those of the partitions for which a read at ts fails with ErrNotServed, and with ErrTooOld.
func (s *Store) Refusing(partitions layout.Set, ts layout.Timestamp) (notServed, tooOld layout.Set) {
	v := s.view.Load()
	pin := v.pinAt(ts)
	for p := range partitions.All() {
		if err := v.answers(p, ts); errors.Is(err, ErrNotServed) {
			notServed.Add(p)
		} else if err != nil && (pin == nil || !pin.partitions.Contains(partitions)) {
			tooOld.Add(p)
		}
	}
	if !tooOld.Empty() && pin != nil {
		// The pin can answer once the partitions that it lacks are read elsewhere.
		tooOld = partitions.Clone()
		tooOld.RemoveAll(pin.partitions)
	}
	return notServed, tooOld
}

func (v *view) pinAt(ts layout.Timestamp) *pin {
	if i := slices.IndexFunc(v.pins, func(p *pin) bool { return p.at == ts }); i >= 0 {
		return v.pins[i]
	}
	return nil
}

// openPinned opens an iterator on the pin for ts, if there is one that covers the partitions.
func (s *Store) openPinned(ts layout.Timestamp, partitions layout.Set, options *pebble.IterOptions) (*pebble.Iterator, error) {
	s.viewing.Lock() // Keeps the pin open.
	defer s.viewing.Unlock()
	pin := s.view.Load().pinAt(ts)
	if pin == nil || !pin.partitions.Contains(partitions) {
		return nil, ErrTooOld
	}
	return pin.rows.NewIter(options)
}

func (s *Store) unpin(match func(*pin) bool) {
	s.changeView(func(v *view) {
		v.pins = slices.DeleteFunc(slices.Clone(v.pins), func(p *pin) bool {
			if !match(p) {
				return false
			}
			_ = p.rows.Close() // It cannot fail, and open iterators outlive it.
			return true
		})
	})
}
