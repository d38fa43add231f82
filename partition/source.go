package partition

import (
	"fmt"
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
)

// serveStart is the source's first step: it notes where its log starts, and keeps it from there.
func (s *Server) serveStart(from layout.Node, partitions layout.Set) (*startReply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply := &startReply{Done: s.doneMarks()}
	for p := range partitions.All() {
		r := &s.replicas[p]
		reply.Bases = append(reply.Bases, mark{Partition: p, Position: r.at(s.replayAfter(r))})
		reply.Shelved = append(reply.Shelved, slices.Clone(r.Shelved))
	}
	_, err := s.keepFrom(from, reply.Bases)
	return reply, err
}

func (s *Server) serveChunk(from layout.Node, request *chunkRequest) (*chunkReply, error) {
	check := func() (layout.Set, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.keepFrom(from, request.Bases)
	}
	if gone, err := check(); err != nil || !gone.Empty() {
		return &chunkReply{Gone: gone}, err
	}
	upTo := make([]layout.Sequence, len(s.replicas))
	for _, base := range request.Bases {
		upTo[base.Partition] = base.Position.Sequence
	}
	chunk, err := s.rows.Export(request.Cursor, func(p layout.Partition, written layout.Sequence) bool { return written <= upTo[p] })
	if err != nil {
		return nil, err
	}
	gone, err := check() // The copy may have left meanwhile.
	return &chunkReply{Rows: chunk.Rows, Next: chunk.Next, Horizon: chunk.Horizon, Busy: s.busy(), Gone: gone}, err
}

// keepFrom keeps the log after the bases for a candidate, and returns the partitions in which it is too late for that.
// It fails unless Pebble has all rows up to the bases.
func (s *Server) keepFrom(candidate layout.Node, bases marks) (gone layout.Set, err error) {
	for _, base := range bases {
		r, sequence := &s.replicas[base.Partition], base.Position.Sequence
		switch {
		case !s.inSync(r):
			err = fmt.Errorf("node %d is not in sync in partition %d", s.cfg.Node, r.id)
		case sequence < r.Base.Sequence || sequence > r.last().Sequence || r.at(sequence) != base.Position:
			gone.Add(r.id)
		default:
			if r.keepFor(candidate, sequence); sequence > s.replayAfter(r) {
				err = fmt.Errorf("node %d has yet to write out partition %d", s.cfg.Node, r.id)
			}
		}
	}
	return gone, err
}
