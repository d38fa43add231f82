package partition

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
)

// The long-term sync has two halves, which run side by side on a candidate. followSources replays
// a source's log; that is all a copy needs while the log reaches back to it. Otherwise the copy
// turns stale, and fillCandidates empties it and copies rows up to where the source's log starts.
const (
	followInterval = 20 * time.Millisecond
	fillRetryDelay = 200 * time.Millisecond
	// bulkTimeout bounds one call to a source.
	bulkTimeout = 30 * time.Second
)

// free reports whether no short-term sync counts on the copy, now or in tables that have yet to arrive.
func (s *Server) free(r *replica) bool {
	self, next := s.cfg.Node, s.tables.Next[r.id]
	return !s.tables.Current[r.id].Has(self) && !next.Has(self) && r.fence == next.Epoch
}

func (s *Server) isCandidate(r *replica) bool {
	return s.free(r) && slices.Contains(s.tables.Target[r.id], s.cfg.Node)
}

// bySource groups the candidates that match by the node to copy from.
// A copy stays with its source, which keeps the log for it, while that is in sync.
func (s *Server) bySource(match func(*replica) bool) (sources map[layout.Node]layout.Set, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sources = map[layout.Node]layout.Set{}
	for i := range s.replicas {
		r := &s.replicas[i]
		if s.tables == nil || !s.isCandidate(r) || !match(r) {
			continue
		}
		nodes := s.tables.Current[i].Nodes()
		if nodes = slices.DeleteFunc(nodes, func(n layout.Node) bool { return !s.tables.Up(n) }); len(nodes) == 0 {
			continue
		}
		if !slices.Contains(nodes, r.source) {
			r.source = nodes[0]
		}
		set := sources[r.source]
		set.Add(r.id)
		sources[r.source] = set
	}
	return sources, s.changed
}

func (s *Server) await(changed <-chan struct{}) {
	select {
	case <-changed:
	case <-s.ctx.Done():
	}
}

// followSources keeps the candidates that have all rows close to their sources, until they are promoted.
func (s *Server) followSources() {
	for s.ctx.Err() == nil {
		sources, changed := s.bySource((*replica).whole)
		if len(sources) == 0 {
			s.await(changed)
			continue
		}
		behind := false
		for source, partitions := range sources {
			behind = s.follow(source, partitions) || behind
		}
		if !behind {
			_ = Pause(s.ctx, followInterval) // The loop notices the end.
		}
	}
}

func (s *Server) follow(source layout.Node, partitions layout.Set) (behind bool) {
	ctx, cancel := context.WithTimeout(s.ctx, bulkTimeout)
	defer cancel()
	s.Admit(ctx)
	level, behind, err := s.fetch(ctx, s.cfg.Bulk, source, partitions, s.isCandidate)
	if err != nil {
		s.cfg.Logger.Debug("cannot follow", "source", source, "error", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for p := range level.All() {
		if r := &s.replicas[p]; s.isCandidate(r) && r.whole() && !r.following {
			r.following = true
			s.cfg.Nudge()
		}
	}
	return behind
}

// fillCandidates deletes the copies that are of no use, and copies rows for the candidates that need them.
func (s *Server) fillCandidates() {
	for s.ctx.Err() == nil {
		_, changed := s.bySource(func(*replica) bool { return false })
		err := s.emptyUseless()
		sources, _ := s.bySource(func(r *replica) bool { return r.stale && r.empty() })
		for source, partitions := range sources {
			if err == nil {
				err = s.fill(source, partitions)
			}
		}
		if err == nil {
			s.await(changed)
		} else if Pause(s.ctx, fillRetryDelay) == nil {
			s.cfg.Logger.Warn("a long-term sync starts again", "error", err)
		}
	}
}

func (r *replica) empty() bool { return !r.Torn && r.last() == layout.Position{} }

// resetAll restarts, at the given bases, the copies that allowed lets it, and makes that durable. It returns which.
func (s *Server) resetAll(bases marks, torn bool, allowed func(*replica) bool) (layout.Set, error) {
	var reset layout.Set
	s.mu.Lock()
	_, end := s.log.Bounds()
	for _, base := range bases {
		if r := &s.replicas[base.Partition]; s.tables != nil && allowed(r) {
			r.reset(s.rows, base.Position, end, torn)
			reset.Add(r.id)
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
	return reset, nil
}

func origins(partitions layout.Set) (bases marks) {
	for p := range partitions.All() {
		bases = append(bases, mark{Partition: p})
	}
	return bases
}

func anyReplica(*replica) bool { return true }

// emptyUseless deletes the copies that are torn or stale, or that no table gives to this node.
func (s *Server) emptyUseless() error {
	doomed, err := s.resetAll(origins(layout.FullSet(len(s.replicas))), true, func(r *replica) bool {
		return s.free(r) && !r.empty() && (r.Torn || r.stale || !s.isCandidate(r))
	})
	if err != nil || doomed.Empty() {
		return err
	}
	s.cfg.Logger.Info("deleting copies", "partitions", doomed.Len())
	throttle := s.newThrottle()
	if err := s.rows.Empty(s.ctx, doomed, func(ctx context.Context) error { return throttle(ctx, false) }); err != nil {
		return err
	}
	return s.finishReset(origins(doomed))
}

// finishReset makes torn copies whole at their bases. Pebble is flushed before any record follows them.
func (s *Server) finishReset(bases marks) error {
	_, err := s.resetAll(bases, false, anyReplica)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.announce()
	return err
}

// fill copies from source the rows that were written before its start.
func (s *Server) fill(source layout.Node, partitions layout.Set) error {
	partitions, err := s.resetAll(origins(partitions), true, func(r *replica) bool { return s.isCandidate(r) && r.empty() })
	if err != nil || partitions.Empty() {
		return err
	}
	call := func(tag byte, request msgp.MarshalSizer, reply msgp.Unmarshaler) error {
		ctx, cancel := context.WithTimeout(s.ctx, bulkTimeout)
		defer cancel()
		return Call(ctx, s.cfg.Bulk, source, tag, request, reply)
	}
	var start startReply
	if err := call(tagStart, &startRequest{Partitions: partitions}, &start); err != nil {
		return err
	}
	s.cfg.Logger.Info("copying partitions", "source", source, "partitions", partitions.Len())
	began, copied, throttle := time.Now(), 0, s.newThrottle()
	for request := (chunkRequest{Bases: start.Bases}); ; {
		var chunk chunkReply
		if err := call(tagChunk, &request, &chunk); err != nil {
			return err
		}
		if err := s.rows.Import(partitions, store.Chunk{Rows: chunk.Rows, Horizon: chunk.Horizon}); err != nil {
			return err
		}
		copied += len(chunk.Rows)
		if request.Cursor = chunk.Next; len(chunk.Next) == 0 {
			break
		}
		if err := throttle(s.ctx, chunk.Busy); err != nil {
			return err
		}
	}
	s.cfg.Logger.Info("copied partitions", "source", source, "partitions", partitions.Len(), "bytes", copied, "took", time.Since(began))
	s.mu.Lock()
	s.raiseDone(start.Done)
	s.mu.Unlock()
	return s.finishReset(start.Bases)
}

// newThrottle returns a pause to make between steps of background work. While this node or the
// other is committing it lasts as long as the step did, so the work takes half the time and never starves.
func (s *Server) newThrottle() func(ctx context.Context, otherBusy bool) error {
	began := time.Now()
	return func(ctx context.Context, otherBusy bool) error {
		var rest time.Duration
		if otherBusy || s.busy() {
			rest = time.Since(began)
		}
		err := Pause(ctx, rest)
		began = time.Now()
		return err
	}
}

// serveStart is the source's first step: it notes where its log starts, and keeps it from there.
func (s *Server) serveStart(from layout.Node, partitions layout.Set) (*startReply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply := &startReply{Done: s.doneMarks()}
	for p := range partitions.All() {
		r := &s.replicas[p]
		reply.Bases = append(reply.Bases, mark{Partition: p, Position: r.at(s.replayAfter(r))})
	}
	return reply, s.keepFrom(from, reply.Bases)
}

func (s *Server) serveChunk(from layout.Node, request *chunkRequest) (*chunkReply, error) {
	upTo := make([]layout.Sequence, len(s.replicas))
	for _, base := range request.Bases {
		upTo[base.Partition] = base.Position.Sequence
	}
	chunk, err := s.rows.Export(request.Cursor, func(p layout.Partition, written layout.Sequence) bool { return written <= upTo[p] })
	if err != nil {
		return nil, err
	}
	busy := s.busy()
	s.mu.Lock()
	defer s.mu.Unlock()
	return &chunkReply{Rows: chunk.Rows, Next: chunk.Next, Horizon: chunk.Horizon, Busy: busy}, s.keepFrom(from, request.Bases)
}

// keepFrom keeps the log after the bases for a candidate. It fails if a copy has left, or left and come back.
func (s *Server) keepFrom(candidate layout.Node, bases marks) error {
	for _, base := range bases {
		r := &s.replicas[base.Partition]
		if !s.inSync(r) || base.Position.Sequence < r.Base.Sequence {
			return fmt.Errorf("node %d cannot be the source of partition %d", s.cfg.Node, r.id)
		}
		r.keepFor(candidate, base.Position.Sequence)
	}
	return nil
}
