package store

import (
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shoaldb/shoal/partition/layout"
)

// WriteOut moves to Pebble the versions that all the given snapshots see. It
// stops at the oldest long snapshot, unless told to pin such snapshots and move on.
// The snapshots must not be newer than the tables behind the last call of Serve.
func (s *Store) WriteOut(open layout.Snapshots, pinLong bool) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.unpin(func(p *pin) bool { return p.at < open.Floor && !slices.Contains(open.Long, p.at) })
	for _, ts := range open.Long {
		if ts >= open.Floor {
			break
		}
		before := s.view.Load()
		if before.pinAt(ts) != nil {
			continue
		}
		// Once no write is pending below ts, none that the snapshot sees can arrive any more.
		complete := pinLong && !s.pendingBelow(ts, before.served)
		uncertain, err := s.writeOutUpTo(ts)
		if err != nil || !complete {
			return err
		}
		s.pin(ts, before, uncertain)
	}
	_, err := s.writeOutUpTo(open.Floor)
	return err
}

func (s *Store) pendingBelow(ts layout.Timestamp, partitions layout.Set) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for b := range s.pending {
		if b.hiddenUpTo < ts && partitions.Has(b.partition) {
			return true
		}
	}
	return false
}

// pin keeps Pebble for the snapshot at ts, in the partitions that have been served since before.
func (s *Store) pin(ts layout.Timestamp, before *view, uncertain layout.Set) {
	s.changeView(func(v *view) {
		var partitions layout.Set
		for p := range before.served.All() {
			if v.answers(p, ts) == nil && !uncertain.Has(p) {
				partitions.Add(p)
			}
		}
		v.pins = append(slices.Clone(v.pins), &pin{at: ts, partitions: partitions, rows: s.db.NewSnapshot()})
	})
}

// writeOutUpTo writes, in key order, the newest version of each key that is
// visible at limit. It returns the partitions with a version that is uncertain there.
func (s *Store) writeOutUpTo(limit layout.Timestamp) (uncertain layout.Set, err error) {
	var (
		batch  = s.db.NewBatch()
		ripe   []*version
		keys   []string
		newest layout.Timestamp
		stored []byte
	)
	defer batch.Close()
	err = s.walk(nil, nil, func(e *entry) {
		var found *version
		for v := e.newest; v != nil; v = v.older {
			switch b := v.batch; {
			case !b.decided():
				// A version above a pending one waits for it, or the two could reach Pebble out of order.
				found = nil
			case found != nil:
			case b.visibleFrom <= limit:
				found = v
			case b.hiddenUpTo < limit:
				uncertain.Add(b.partition)
			}
		}
		if found != nil {
			ripe, keys = append(ripe, found), append(keys, e.key)
			newest = max(newest, found.batch.visibleFrom)
		}
	}, func() error {
		if len(ripe) == 0 {
			return nil
		}
		err := s.raiseHorizon(batch, nil, newest)
		for i := 0; i < len(ripe) && err == nil; i++ {
			if v := ripe[i]; v.deleted {
				err = batch.Delete(asBytes(keys[i]), nil)
			} else {
				stored = appendStored(stored[:0], v.batch.partition, v.batch.sequence, v.value)
				err = batch.Set(asBytes(keys[i]), stored, nil)
			}
		}
		if err == nil {
			err = batch.Commit(pebble.NoSync)
		}
		if err != nil {
			return err
		}
		s.cutAll(ripe)
		batch.Reset()
		ripe, keys = ripe[:0], keys[:0]
		return nil
	})
	return uncertain, err
}
