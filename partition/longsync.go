package partition

import (
	"context"
	"slices"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

// The long-term sync has two halves, which run side by side on a candidate. followSources replays
// a source's log; that is all a copy needs while the log reaches back to it. Otherwise the copy
// turns stale, and fillCandidates (fill.go) empties it and copies rows up to where the source's log starts.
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

// bySource groups the candidates that match by the node to copy from. It uses few nodes, as each makes a pass over its rows.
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
			r.source = nodes[max(0, slices.IndexFunc(nodes, func(n layout.Node) bool { return sources[n] != nil }))]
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
