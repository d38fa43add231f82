package partition

import (
	"context"
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
)

// maxFrameBytes is where a large transaction's frame ends, so that others, and heartbeats, get their turn at the mutex.
const maxFrameBytes = 256 << 10

// Proposal is a transaction's records for the partitions of one owner.
type Proposal struct {
	Commit layout.CommitID
	// Txn is the number under which the front's transaction holds its locks.
	Txn uint64
	// Floor is below the timestamp that the commit will get.
	Floor        layout.Timestamp
	Participants layout.Set
	// Trace is the trace context, which travels with each record.
	Trace  []byte
	Shares []Share
}

// Share is all that a transaction did in one partition.
type Share struct {
	Partition layout.Partition
	// Epoch is the one under which the caller checked the transaction's locks.
	Epoch  layout.Epoch
	Writes store.Writes
	// Locks is opaque. It comes back in Unsettled.
	Locks []byte
}

// Conclusion gives a transaction its outcome in some partitions.
type Conclusion struct {
	Commit     layout.CommitID
	Outcome    Outcome
	Partitions layout.Set
}

// Verdict is what an owner says of a transaction in one partition.
type Verdict uint8

const (
	// Unknown settles nothing: the node stopped owning the partition before it could tell.
	Unknown Verdict = iota
	// Bounced says that the node is not the serving owner, and has logged nothing.
	Bounced
	// Forgotten says that the transaction is below its front's done mark.
	Forgotten
	// Held says that every in-sync copy has the transaction's record.
	Held
	// Refused says that every in-sync copy has its abort.
	Refused
)

// Receipt collects verdicts, one for each partition asked about, in rising order or that of the shares.
type Receipt struct {
	verdicts []Verdict
	inline   [8]Verdict
	// awaited counts the verdicts to come, and done is closed after the last. The server's mutex guards them.
	awaited int
	done    chan struct{}
}

// Wait returns the verdicts once all are in.
func (r *Receipt) Wait(ctx context.Context) ([]Verdict, error) {
	if r.done != nil {
		select {
		case <-r.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return r.verdicts, nil
}

func newReceipt() *Receipt {
	r := new(Receipt)
	r.verdicts = r.inline[:0]
	return r
}

// Bounce returns the receipt of a request about n partitions that was not taken up.
func Bounce(n int) *Receipt { return &Receipt{verdicts: slices.Repeat([]Verdict{Bounced}, n)} }

func (r *Receipt) say(v Verdict) { r.verdicts = append(r.verdicts, v) }

// sayOnceHeld gives the verdict when the copy's records up to sequence are held (R3).
func (r *Receipt) sayOnceHeld(v Verdict, t *term, sequence layout.Sequence) {
	if r.say(v); t.held >= sequence {
		return
	}
	r.expect()
	t.waiters = append(t.waiters, waiter{sequence: sequence, receipt: r, slot: len(r.verdicts) - 1})
}

// waiter is a verdict that stands once its sequence is held.
type waiter struct {
	sequence layout.Sequence
	receipt  *Receipt
	slot     int
}

func (r *Receipt) expect() {
	if r.awaited++; r.done == nil {
		r.done = make(chan struct{})
	}
}

func (r *Receipt) arrive() {
	if r.awaited--; r.awaited == 0 {
		close(r.done)
	}
}

// Term returns the epoch under which this node serves p as its owner, or zero.
func (s *Server) Term(p layout.Partition) layout.Epoch {
	return layout.Epoch(s.replicas[p].serving.Load())
}

// Hold appends and ships one record for each share. Unless they are large, they share a frame.
// From a verdict of Held on, that partition cannot abort the transaction alone.
func (s *Server) Hold(p *Proposal) *Receipt {
	var scratch [32]byte
	participants, receipt := appendRuns(scratch[:0], p.Participants), newReceipt()
	receipt.expect()
	for shares := p.Shares; len(shares) > 0; {
		n, size := 0, 0
		for ; n < len(shares) && size < maxFrameBytes; n++ {
			size += maxRecordOverhead + len(participants) + len(p.Trace) + len(shares[n].Locks) + len(shares[n].Writes)
		}
		out := newFrame(size)

		s.mu.Lock()
		for _, share := range shares[:n] {
			r := &s.replicas[share.Partition]
			if r.term == nil || r.term.epoch != share.Epoch {
				receipt.say(Bounced)
			} else if !s.recall(r, p.Commit, receipt) {
				sequence := out.add(r, record{
					kind: kindHold, commit: p.Commit, txn: p.Txn, floor: p.Floor,
					participants: participants, trace: p.Trace, locks: share.Locks, writes: share.Writes,
				})
				receipt.sayOnceHeld(Held, r.term, sequence)
			}
		}
		s.publish(&out)
		if shares = shares[n:]; len(shares) == 0 {
			receipt.arrive()
		}
		s.mu.Unlock()
	}
	return receipt
}

// recall answers for a transaction that the copy remembers or has forgotten, and reports whether it is one.
func (s *Server) recall(r *replica, commit layout.CommitID, receipt *Receipt) bool {
	switch e := r.ledger[commit]; {
	case s.isDone(commit):
		receipt.say(Forgotten)
	case e == nil:
		return false
	case e.outcome.Decision == Aborted:
		receipt.sayOnceHeld(Refused, r.term, r.term.appended)
	default:
		receipt.sayOnceHeld(Held, r.term, r.term.appended)
	}
	return true
}

// Inquire asks what became of a transaction's records. A partition that has none refuses it for good (R3).
func (s *Server) Inquire(commit layout.CommitID, partitions layout.Set) *Receipt {
	receipt, out := newReceipt(), frame{}
	s.mu.Lock()
	defer s.mu.Unlock()
	for p := range partitions.All() {
		r := &s.replicas[p]
		if r.term == nil {
			receipt.say(Bounced)
		} else if !s.recall(r, commit, receipt) {
			sequence := out.add(r, record{kind: kindOutcome, commit: commit, outcome: Outcome{Decision: Aborted}})
			receipt.sayOnceHeld(Refused, r.term, sequence)
		}
	}
	s.publish(&out)
	return receipt
}

// Conclude logs, ships and applies an outcome where there is none yet. It does
// not wait. It returns the partitions that this node does not serve as owner.
func (s *Server) Conclude(c Conclusion) (bounced layout.Set) {
	s.mu.Lock()
	defer s.mu.Unlock()
	bounced, _ = s.conclude(c)
	return bounced
}

func (s *Server) conclude(c Conclusion) (bounced layout.Set, news bool) {
	var out frame
	for p := range c.Partitions.All() {
		r := &s.replicas[p]
		if r.term == nil {
			bounced.Add(p)
		} else if e := r.ledger[c.Commit]; e == nil && !s.isDone(c.Commit) || e != nil && e.pending() {
			out.add(r, record{kind: kindOutcome, commit: c.Commit, outcome: c.Outcome})
		}
	}
	s.publish(&out)
	return bounced, out.message != nil
}

// Confirm is Conclude for many transactions; news has the indexes of those that it had to log.
// For each of the given partitions, its verdict is Held once all that has been logged there is held.
func (s *Server) Confirm(conclusions []Conclusion, partitions layout.Set) (receipt *Receipt, news []int) {
	receipt = newReceipt()
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, c := range conclusions {
		if _, logged := s.conclude(c); logged {
			news = append(news, i)
		}
	}
	for p := range partitions.All() {
		if t := s.replicas[p].term; t == nil {
			receipt.say(Bounced)
		} else {
			receipt.sayOnceHeld(Held, t, t.appended)
		}
	}
	return receipt, news
}
