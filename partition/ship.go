package partition

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/wal"
)

// maxEarlyRecords bounds, per copy, the records kept beyond a gap. The owner sends the others again.
const maxEarlyRecords = 1024

// frame gathers records behind tagShip, so that the same bytes serve the log, the recent versions and the network.
type frame struct{ message []byte }

func newFrame(capacity int) frame {
	return frame{append(make([]byte, 0, 1+capacity), tagShip)}
}

// add gives rec the next sequence in r's term.
func (f *frame) add(r *replica, rec record) layout.Sequence {
	if f.message == nil {
		*f = newFrame(maxRecordOverhead)
	}
	r.term.appended++
	rec.partition, rec.position = r.id, layout.Position{Epoch: r.term.epoch, Sequence: r.term.appended}
	f.message = rec.appendTo(f.message)
	return r.term.appended
}

// publish ships an owner's frame, and logs and applies it.
func (s *Server) publish(f *frame) {
	if len(f.message) <= 1 {
		return
	}
	records := f.message[1:]
	s.watch.handles(len(records))
	if len(records) >= cmp.Or(s.cfg.RelayBytes, defaultRelayBytes) && s.watch.directRounds == 0 {
		s.sendByRelay(records)
	} else {
		s.sendDirectly(f.message)
	}
	s.commitToLog(records)
}

// sendDirectly sends each backup its records in one message.
func (s *Server) sendDirectly(message []byte) {
	// While a peer gets every record, its message is a prefix of the whole and needs no copy.
	type parcel struct {
		to      layout.Node
		message []byte
		shared  bool
	}
	parcels, end := make([]parcel, 0, 8), 1
	for p, raw := range eachRecord(message[1:]) {
		start := end
		end += len(raw)
		for _, b := range s.replicas[p].term.backups {
			i := slices.IndexFunc(parcels, func(p parcel) bool { return p.to == b.node })
			if i < 0 {
				i, parcels = len(parcels), append(parcels, parcel{to: b.node, message: message[:1:1], shared: true})
			}
			if to := &parcels[i]; to.shared && len(to.message) == start {
				to.message = message[:end:end]
			} else {
				to.message, to.shared = append(to.message, raw...), false
			}
		}
	}
	for _, p := range parcels {
		s.cfg.Network.Send(p.to, p.message)
	}
}

// commitToLog appends records, each of which is next in its partition, and applies them.
func (s *Server) commitToLog(records []byte) {
	urgency := wal.Lazy
	for _, raw := range eachRecord(records) {
		if kindOf(raw) != kindOutcome {
			urgency = wal.Urgent
			break
		}
	}
	offset := s.log.Append(records, urgency)
	for len(records) > 0 {
		var rec record
		size, err := rec.parse(records)
		if err != nil {
			panic(fmt.Errorf("a record that was made or checked here: %w", err))
		}
		r := &s.replicas[rec.partition]
		r.apply(s.rows, &rec, offset, size)
		if !r.dirty {
			r.dirty, s.dirty = true, append(s.dirty, r)
		}
		records, offset = records[size:], offset+wal.Offset(size)
	}
}

// check makes sure that a frame from the network is well formed, before any of it is logged.
func (s *Server) check(records []byte) error {
	for len(records) > 0 {
		var rec record
		size, err := rec.parse(records)
		if err != nil {
			return err
		}
		if int(rec.partition) >= len(s.replicas) || rec.kind == kindCut {
			return errMalformed
		}
		records = records[size:]
	}
	return nil
}

// receiveRecords is a backup's side of shipping. It applies each partition strictly by sequence.
func (s *Server) receiveRecords(from layout.Node, records []byte) error {
	if err := s.check(records); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tables == nil || s.ctx.Err() != nil {
		return nil
	}
	s.watch.handles(len(records))
	// As a rule each record is the next of a partition of its own, and the frame is logged as it came.
	var seen layout.Set
	inOrder := true
	for p, raw := range eachRecord(records) {
		r := &s.replicas[p]
		inOrder = inOrder && r.accepts(raw) && positionOf(raw).Sequence == r.last().Sequence+1 && len(r.early) == 0 && !seen.Has(p)
		seen.Add(p)
		if r.accepts(raw) {
			r.upstream = from
		}
	}
	if inOrder {
		s.commitToLog(records)
		return nil
	}

	var again marks
	for p, raw := range eachRecord(records) {
		r, sequence := &s.replicas[p], positionOf(raw).Sequence
		switch {
		case !r.accepts(raw):
		case sequence <= r.last().Sequence:
			if len(again) == 0 || again[len(again)-1].Partition != p {
				again = append(again, r.acknowledgement())
			}
		case sequence == r.last().Sequence+1:
			for ; raw != nil; raw = r.early[sequence] {
				s.commitToLog(raw)
				delete(r.early, sequence)
				sequence++
			}
		case len(r.early) < maxEarlyRecords:
			if r.early == nil {
				r.early = map[layout.Sequence][]byte{}
			}
			r.early[sequence] = raw
		}
	}
	if len(again) > 0 {
		s.cfg.Network.Send(from, Encode(tagAck, again))
	}
	return nil
}

// accepts reports whether a shipped record is of the epoch for which the copy was levelled, and not fenced since (R12).
func (r *replica) accepts(raw []byte) bool {
	epoch := positionOf(raw).Epoch
	return epoch >= r.fence && epoch == r.last().Epoch && r.term == nil
}

func (r *replica) acknowledgement() mark {
	return mark{Partition: r.id, Position: layout.Position{Epoch: r.last().Epoch, Sequence: r.synced}}
}

// logSynced gives the verdicts, and sends the acknowledgements, that waited for the disk.
func (s *Server) logSynced(offset wal.Offset) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.durable = offset
	var acks map[layout.Node]marks
	s.dirty = slices.DeleteFunc(s.dirty, func(r *replica) bool {
		before := r.synced
		r.advanceSynced(offset)
		if r.term != nil {
			r.term.advance(r.synced)
		} else if r.upstream != 0 && r.synced > before {
			if acks == nil {
				acks = map[layout.Node]marks{}
			}
			acks[r.upstream] = append(acks[r.upstream], r.acknowledgement())
		}
		r.dirty = r.synced < r.last().Sequence
		return !r.dirty
	})
	for owner, ack := range acks {
		s.cfg.Network.Send(owner, Encode(tagAck, ack))
	}
}

func (s *Server) receiveAck(from layout.Node, body []byte) error {
	var ack marks
	if _, err := ack.UnmarshalMsg(body); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range ack {
		r := &s.replicas[m.Partition]
		if r.term == nil || r.term.epoch != m.Position.Epoch {
			continue
		}
		for i := range r.term.backups {
			if b := &r.term.backups[i]; b.node == from && m.Position.Sequence > b.acked {
				b.acked, b.idle, b.resent = m.Position.Sequence, 0, 0
				delete(s.watch.silent, from)
			}
		}
		r.term.advance(r.synced)
	}
	return nil
}
