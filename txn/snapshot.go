package txn

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

// longSnapshot is the age at which a snapshot is reported by itself, so that copies may pin it.
const longSnapshot = time.Second

// snapshotRegistry knows the front's open snapshots, and the newest timestamp that it has seen.
type snapshotRegistry struct {
	newest atomic.Uint64
	mu     sync.Mutex
	open   []*snapshot
}

// snapshot is registered before its timestamp is asked for, so that no report can miss it.
type snapshot struct {
	stamp layout.Stamp
	// taken is stamp.Time, for the registry to read.
	taken atomic.Uint64

	// The registry's mutex guards the rest. slot is one more than the index in open, or zero.
	slot     int
	floor    layout.Timestamp
	reported time.Time
}

func (r *snapshotRegistry) saw(ts layout.Timestamp) {
	for newest := r.newest.Load(); uint64(ts) > newest && !r.newest.CompareAndSwap(newest, uint64(ts)); {
		newest = r.newest.Load()
	}
}

func (r *snapshotRegistry) floor() layout.Timestamp { return layout.Timestamp(r.newest.Load()) }

func (r *snapshotRegistry) add(s *snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open = append(r.open, s)
	s.slot, s.floor, s.reported = len(r.open), r.floor(), time.Time{}
}

func (r *snapshotRegistry) remove(s *snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.open[len(r.open)-1]
	r.open[s.slot-1], last.slot = last, s.slot
	r.open[len(r.open)-1] = nil
	r.open, s.slot, s.stamp = r.open[:len(r.open)-1], 0, layout.Stamp{}
	s.taken.Store(0)
}

func (r *snapshotRegistry) report() layout.Snapshots {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, report := time.Now(), layout.Snapshots{Floor: r.floor()}
	for _, s := range r.open {
		if s.reported.IsZero() {
			s.reported = now
		}
		if taken := layout.Timestamp(s.taken.Load()); taken != 0 && now.Sub(s.reported) >= longSnapshot {
			report.Long = append(report.Long, taken)
		} else {
			report.Floor = min(report.Floor, s.floor)
		}
	}
	slices.Sort(report.Long)
	report.Long = slices.Compact(report.Long)
	return report
}

// Snapshot takes the transaction's snapshot, if it has none yet, and returns its timestamp.
func (t *Txn) Snapshot(ctx context.Context) (layout.Timestamp, error) {
	if t.snapshot.stamp.Time != 0 {
		return t.snapshot.stamp.Time, nil
	}
	t.s.snapshots.add(&t.snapshot)
	stamp, err := t.s.timestamp(t.s.bounded(), t.self)
	if err == nil {
		// A copy may answer only if it is in sync in the snapshot's tables or in later ones (R7).
		_, err = t.s.viewAt(ctx, stamp.Tables)
	}
	if err != nil {
		t.s.snapshots.remove(&t.snapshot)
		return 0, err
	}
	t.snapshot.stamp = stamp
	t.snapshot.taken.Store(uint64(stamp.Time))
	return stamp.Time, nil
}

func (t *Txn) dropSnapshot() {
	if t.snapshot.stamp.Time != 0 {
		t.s.snapshots.remove(&t.snapshot)
	}
}
