package partition

import (
	"context"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/wal"
)

// formatVersion numbers the formats of the note, of records and of stored rows.
const formatVersion = 1

const (
	tidyInterval = 50 * time.Millisecond
	// Recent versions are written out when they have grown by writeOutBytes, and at least every
	// writeOutInterval. Waiting lets versions of a row overwrite each other, and makes batches dense.
	writeOutBytes    = 16 << 20
	writeOutInterval = 2 * time.Second
	// maxAdmitDelay bounds how long one writer is held up for lack of memory.
	maxAdmitDelay = time.Second
)

// Admit slows a writer, before it sends its records, while recent versions take more than their share of memory.
func (s *Server) Admit(ctx context.Context) {
	const step = 5 * time.Millisecond
	for waited := time.Duration(0); s.rows.RecentBytes() > s.budget.recent && waited < maxAdmitDelay; waited += step {
		if Pause(ctx, step) != nil {
			return
		}
	}
}

// tidy moves recent versions to Pebble, forgets transactions that are done, and lets the log go.
func (s *Server) tidy() {
	var (
		lastTime  = time.Now()
		lastBytes int64
		lastFloor layout.Timestamp
	)
	for Pause(s.ctx, tidyInterval) == nil {
		s.mu.Lock()
		open := s.snapshots
		s.mu.Unlock()
		_, end := s.log.Bounds()
		logFull := end-wal.Offset(s.checkpointed.Load()) > s.budget.checkpoint
		bytes := s.rows.RecentBytes()
		short := bytes > s.budget.recent/2
		due := short || bytes-lastBytes > writeOutBytes || time.Since(lastTime) > writeOutInterval

		var err error
		if (due || logFull) && open.Floor != lastFloor {
			err = s.rows.WriteOut(open, short)
			lastTime, lastBytes, lastFloor = time.Now(), s.rows.RecentBytes(), open.Floor
		}
		s.forgetDone()
		if err == nil && logFull {
			err = s.checkpoint()
		}
		if err != nil {
			s.fail(err)
			return
		}
	}
}

func (s *Server) forgetDone() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.replicas {
		s.replicas[i].forget(s.isDone)
	}
}

// replayAfter returns the sequence up to which a copy needs its records no more (R1): they
// are held, their writes are in Pebble, and their transactions are forgotten.
func (s *Server) replayAfter(r *replica) layout.Sequence {
	if s.tables == nil {
		return r.Flushed
	}
	// The record of an epoch that is not stored yet may still be dropped, or be needed by another copy.
	stored, _ := r.endOf(s.tables.Current[r.id].Epoch)
	after := stored.Sequence
	if len(r.queue) > 0 {
		after = min(after, r.queue[0].first-1)
	}
	if r.term != nil {
		after = min(after, r.term.held)
	}
	return max(after, r.Flushed)
}

// checkpoint makes Pebble durable, with a note of where each copy's replay starts, and releases the log before that.
func (s *Server) checkpoint() error {
	s.checkpointing.Lock()
	defer s.checkpointing.Unlock()

	s.mu.Lock()
	_, end := s.log.Bounds()
	n := note{Format: formatVersion, Done: s.doneMarks(), LogFrom: end, LogTo: end}
	for i := range s.replicas {
		r := &s.replicas[i]
		r.Flushed = s.replayAfter(r)
		maps.DeleteFunc(r.readers, func(n layout.Node, k reader) bool { return time.Now().After(k.until) || s.tables.Current[i].Has(n) })
		// Some more of the log is kept, so that a copy that was away briefly can return by it.
		r.trim(end-min(end, s.budget.checkpoint), end)
		n.Replicas, n.LogFrom = append(n.Replicas, r.replicaNote), min(n.LogFrom, r.LogFrom)
		n.Replicas[i].Shelved = slices.Clone(r.Shelved)
	}
	s.mu.Unlock()

	encoded, err := n.MarshalMsg(nil)
	if err == nil {
		err = s.log.Sync(end)
	}
	if err == nil {
		err = s.rows.Flush(encoded)
	}
	if err == nil {
		err = s.log.Release(n.LogFrom)
	}
	if err != nil {
		s.fail(err)
	}
	s.checkpointed.Store(uint64(end))
	return err
}

// trim lets go of the flushed records below an offset that no reader will ask for. The log ends at end.
func (r *replica) trim(below, end wal.Offset) {
	base := r.Flushed
	for _, k := range r.readers {
		base = min(base, k.after)
	}
	n := sort.Search(int(base-r.Base.Sequence), func(i int) bool { return r.index[i].offset >= below })
	r.Base, r.index = r.at(r.Base.Sequence+layout.Sequence(n)), slices.Clone(r.index[n:])
	if r.LogFrom = end; len(r.index) > 0 {
		r.LogFrom = r.index[0].offset
	}
}
