package partition

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tinylib/msgp/msgp"
	"golang.org/x/sync/errgroup"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
)

const (
	// On a busy machine, background work rests this many times as long as it has worked:
	// less if a partition is short of copies, and never so much that it starves.
	restFactor       = 15
	urgentRestFactor = 2
	maxRest          = 2 * time.Second
	// chunksAhead keeps the source working while the candidate flushes.
	chunksAhead = 16
	// quietFailures is how many attempts fail, as they do while a source restarts, before that is logged.
	quietFailures = 25
)

// fillCandidates deletes the copies that are of no use, and copies rows for the candidates that need them.
func (s *Server) fillCandidates() {
	for failures := 0; s.ctx.Err() == nil; {
		fresh, changed := s.bySource(func(r *replica) bool { return r.stale && r.empty() })
		err := s.emptyUseless()
		err = errors.Join(err, s.fillAll())
		// A source keeps its log only for a candidate that keeps asking, so each is started when its turn comes.
		for source, partitions := range fresh {
			err = errors.Join(err, s.startFill(source, partitions), s.fillAll())
		}
		if err == nil {
			failures = 0
			s.await(changed)
		} else if failures++; Pause(s.ctx, fillRetryDelay) == nil && failures%quietFailures == 0 {
			s.cfg.Logger.Warn("a long-term sync is not getting through", "error", err)
		}
	}
}

func (s *Server) fillAll() (err error) {
	filling, _ := s.bySource((*replica).filling)
	for source, partitions := range filling {
		err = errors.Join(err, s.fill(source, partitions))
	}
	return err
}

func (r *replica) empty() bool { return !r.Torn && r.last() == layout.Position{} }

func (r *replica) filling() bool { return len(r.Cursor) > 0 }

// resetAll restarts those of the copies for which next returns a new state, and makes that durable. It returns which.
// The checkpoint flushes Pebble, so rows are there before any record can follow them.
func (s *Server) resetAll(partitions layout.Set, next func(*replica) (replicaNote, bool)) (layout.Set, error) {
	var reset layout.Set
	s.mu.Lock()
	_, end := s.log.Bounds()
	for p := range partitions.All() {
		r := &s.replicas[p]
		if to, ok := next(r); ok {
			r.reset(s.rows, to, end)
			reset.Add(p)
		}
	}
	s.mu.Unlock()
	if reset.Empty() {
		return nil, nil
	}
	if err := s.checkpoint(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for p := range reset.All() {
		s.replicas[p].resetting = false
	}
	s.announce()
	return reset, nil
}

// emptyUseless deletes the copies that are stale or torn for good, or that no table gives to this node.
func (s *Server) emptyUseless() error {
	doomed, err := s.resetAll(layout.FullSet(len(s.replicas)), func(r *replica) (replicaNote, bool) {
		return replicaNote{Torn: true}, s.tables != nil && s.free(r) && !r.empty() && (r.stale || r.Torn && !r.filling() || !s.isCandidate(r))
	})
	if err != nil || doomed.Empty() {
		return err
	}
	s.cfg.Logger.Info("deleting copies", "partitions", doomed.Len())
	rest := s.newThrottle()
	if err := s.rows.Empty(doomed, func() error { return rest(false, nil) }); err != nil {
		return err
	}
	_, err = s.resetAll(doomed, func(*replica) (replicaNote, bool) { return replicaNote{}, true })
	return err
}

func (s *Server) callSource(source layout.Node, tag byte, request msgp.MarshalSizer, reply msgp.Unmarshaler) error {
	ctx, cancel := context.WithTimeout(s.ctx, bulkTimeout)
	defer cancel()
	return Call(ctx, s.cfg.Bulk, source, tag, request, reply)
}

// startFill learns up to where empty copies are to be filled with rows.
func (s *Server) startFill(source layout.Node, partitions layout.Set) error {
	var start startReply
	if err := s.callSource(source, tagStart, &startRequest{Partitions: partitions}, &start); err != nil {
		return err
	}
	notes := map[layout.Partition]replicaNote{}
	for i, base := range start.Bases {
		notes[base.Partition] = replicaNote{Torn: true, Base: base.Position, Cursor: store.FirstCursor, Shelved: start.Shelved[i]}
	}
	_, err := s.resetAll(partitions, func(r *replica) (replicaNote, bool) {
		s.raiseDone(start.Done)
		return notes[r.id], s.isCandidate(r) && r.empty()
	})
	return err
}

// fill copies rows, in one pass from the lowest cursor on. Any in-sync copy whose log
// goes on from the bases will do as the source, so a fill outlives the one that it began with.
func (s *Server) fill(source layout.Node, partitions layout.Set) error {
	s.cfg.Logger.Info("copying partitions", "source", source, "partitions", partitions.Len())
	ctx, cancel := context.WithCancel(s.ctx)
	chunks := make(chan fetchedChunk, chunksAhead)
	var fetcher errgroup.Group
	fetcher.Go(func() error {
		defer close(chunks)
		return s.fetchChunks(ctx, source, partitions, chunks)
	})
	err := s.importChunks(source, chunks)
	cancel()
	return cmp.Or(err, fetcher.Wait())
}

type fetchedChunk struct {
	chunkReply
	partitions layout.Set
}

// fetchChunks ends after the last chunk, or when none of the partitions is wanted any more.
func (s *Server) fetchChunks(ctx context.Context, source layout.Node, partitions layout.Set, chunks chan<- fetchedChunk) error {
	rest := s.newThrottle()
	for request := s.nextChunk(partitions); len(request.Bases) > 0; {
		chunk := fetchedChunk{partitions: request.Bases.partitions()}
		if err := s.callSource(source, tagChunk, &request, &chunk.chunkReply); err != nil {
			return err
		}
		select {
		case chunks <- chunk:
		case <-ctx.Done():
			return ctx.Err()
		}
		if len(chunk.Next) == 0 || !chunk.Gone.Empty() {
			break
		}
		if err := rest(chunk.Busy, chunk.partitions); err != nil {
			return err
		}
		request = s.nextChunk(chunk.partitions)
		request.Cursor = chunk.Next
	}
	return nil
}

func (s *Server) importChunks(source layout.Node, chunks <-chan fetchedChunk) error {
	began, copied, flushed := time.Now(), 0, 0
	for chunk := range chunks {
		if !chunk.Gone.Empty() {
			_, err := s.resetAll(chunk.Gone, func(*replica) (replicaNote, bool) { return replicaNote{Torn: true}, true })
			return err
		}
		if err := s.rows.Import(chunk.partitions, store.Chunk{Rows: chunk.Rows, Horizon: chunk.Horizon}); err != nil {
			return err
		}
		if copied += len(chunk.Rows); len(chunk.Next) == 0 {
			s.cfg.Logger.Info("copied partitions", "source", source, "partitions", chunk.partitions.Len(), "bytes", copied, "took", time.Since(began))
			_, err := s.resetAll(chunk.partitions, func(r *replica) (replicaNote, bool) { return replicaNote{Base: r.Base, Shelved: r.Shelved}, true })
			return err
		}
		s.moveCursors(chunk.partitions, chunk.Next)
		if copied-flushed > int(s.budget.checkpoint) {
			if err := s.checkpoint(); err != nil {
				return err
			}
			flushed = copied
		}
	}
	return nil
}

// nextChunk asks for those of the partitions that are still wanted here.
func (s *Server) nextChunk(partitions layout.Set) (request chunkRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for p := range partitions.All() {
		if r := &s.replicas[p]; s.isCandidate(r) {
			request.Bases = append(request.Bases, mark{Partition: p, Position: r.Base})
			if request.Cursor == nil || bytes.Compare(r.Cursor, request.Cursor) < 0 {
				request.Cursor = r.Cursor
			}
		}
	}
	return request
}

func (s *Server) moveCursors(partitions layout.Set, cursor []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for p := range partitions.All() {
		s.replicas[p].Cursor = cursor
	}
}

func (s *Server) busy() bool { return s.cfg.Busy != nil && s.cfg.Busy() }

// newThrottle returns the rest to take between steps of background work on some partitions.
func (s *Server) newThrottle() func(sourceBusy bool, partitions layout.Set) error {
	began := time.Now()
	return func(sourceBusy bool, partitions layout.Set) error {
		var factor int64
		if sourceBusy || s.busy() {
			if factor = restFactor; s.shortOfCopies(partitions) {
				factor = urgentRestFactor
			}
		}
		err := Pause(s.ctx, min(time.Duration(factor)*time.Since(began), maxRest))
		began = time.Now()
		return err
	}
}

func (s *Server) shortOfCopies(partitions layout.Set) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for p := range partitions.All() {
		if 1+len(s.tables.Current[p].Backups) < len(s.tables.Target[p]) {
			return true
		}
	}
	return false
}
