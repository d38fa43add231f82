package partition

import (
	"context"
	"slices"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

const (
	// maxFetchBytes bounds a reply to a fetch, but for its last record.
	maxFetchBytes = 4 << 20
	// readerLease is how long the log is kept for a node that has stopped asking.
	readerLease = 30 * time.Second
)

// reader is a node that will ask for the records after a sequence.
type reader struct {
	after layout.Sequence
	until time.Time
}

func (r *replica) keepFor(node layout.Node, after layout.Sequence) {
	if r.readers == nil {
		r.readers = map[layout.Node]reader{}
	}
	r.readers[node] = reader{after: after, until: time.Now().Add(readerLease)}
}

// serveFetch gives another copy the records that it lacks, or tells it where their logs part.
func (s *Server) serveFetch(from layout.Node, have marks) (fetchReply, error) {
	reply, extents := make(fetchReply, len(have)), make([][]extent, len(have))
	room := maxFetchBytes
	s.mu.Lock()
	for i, m := range have {
		r, theirs := &s.replicas[m.Partition], m.Position
		end, known := r.endOf(theirs.Epoch)
		switch last := r.last(); {
		case !s.inSync(r):
		case !known || theirs.Sequence < r.Base.Sequence:
			reply[i].Status = fetchGone
		case end.Epoch == theirs.Epoch && theirs.Sequence <= end.Sequence:
			reply[i] = fetchAnswer{Status: fetchRecords, Position: last}
			extents[i] = firstExtents(r.after(theirs.Sequence), room)
			room -= bytesOf(extents[i])
			r.keepFor(from, theirs.Sequence)
		case last.Epoch == theirs.Epoch:
			reply[i] = fetchAnswer{Status: fetchRecords, Position: last} // The asker is ahead.
		default:
			reply[i] = fetchAnswer{Status: fetchDiverged, Position: end}
		}
	}
	s.mu.Unlock()
	for i := range reply {
		var err error
		if reply[i].Frame, err = s.readRecords(nil, extents[i]); err != nil {
			return nil, err
		}
	}
	return reply, nil
}

// firstExtents returns a copy of the extents that start within the given number of bytes.
func firstExtents(extents []extent, bytes int) []extent {
	n := 0
	for ; n < len(extents) && bytes > 0; n++ {
		bytes -= int(extents[n].size)
	}
	return slices.Clone(extents[:n])
}

func bytesOf(extents []extent) (bytes int) {
	for _, x := range extents {
		bytes += int(x.size)
	}
	return bytes
}

// readRecords appends records from the log to buf.
func (s *Server) readRecords(buf []byte, extents []extent) ([]byte, error) {
	for _, x := range extents {
		start := len(buf)
		buf = append(buf, make([]byte, x.size)...)
		if err := s.log.Read(x.offset, buf[start:]); err != nil {
			return nil, err
		}
	}
	return buf, nil
}

// fetch brings copies a step closer to those of source, and returns the partitions that have
// caught up with it. It changes only copies for which allowed holds, with the mutex, at that moment.
// If more is set, another fetch will get further.
func (s *Server) fetch(ctx context.Context, net Network, source layout.Node, partitions layout.Set, allowed func(*replica) bool) (level layout.Set, more bool, err error) {
	var have marks
	s.mu.Lock()
	for p := range partitions.All() {
		have = append(have, mark{Partition: p, Position: s.replicas[p].last()})
	}
	s.mu.Unlock()

	var reply fetchReply
	if err := Call(ctx, net, source, tagFetch, have, &reply); err != nil {
		return nil, false, err
	}
	for i, answer := range reply {
		if err := s.check(answer.Frame); err != nil {
			return nil, false, err
		}
		s.mu.Lock()
		if r := &s.replicas[have[i].Partition]; answer.Status != fetchRefused && r.whole() && allowed(r) {
			if r.last() == have[i].Position {
				s.absorbFetched(r, answer)
			}
			if answer.Status == fetchRecords && r.last().Compare(answer.Position) >= 0 {
				level.Add(r.id)
			} else {
				more = more || answer.Status == fetchRecords || r.last() != have[i].Position
			}
		}
		s.mu.Unlock()
	}
	return level, more, nil
}

func (s *Server) absorbFetched(r *replica, answer fetchAnswer) {
	switch answer.Status {
	case fetchRecords:
		if len(answer.Frame) > 0 {
			s.commitToLog(answer.Frame)
		}
		return
	case fetchDiverged:
		if ours, known := r.endOf(answer.Position.Epoch); known {
			if keep := min(ours.Sequence, answer.Position.Sequence); keep >= r.Base.Sequence {
				cut := record{kind: kindCut, partition: r.id, position: layout.Position{Sequence: keep}}
				s.commitToLog(cut.appendTo(nil))
				return
			}
		}
	case fetchGone, fetchRefused:
	}
	// The log cannot mend this copy. One in the stored set never gets here, and is too precious to give up.
	if !s.tables.Current[r.id].Has(s.cfg.Node) {
		r.following, r.stale = false, true
		s.announce()
	}
}
