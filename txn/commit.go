package txn

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/tinylib/msgp/msgp"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
)

// maxKeptShareBytes bounds the buffer that a transaction keeps for a participant's writes.
const maxKeptShareBytes = 4 << 10

// commit is the front's knowledge of a transaction that has asked for its records.
type commit struct {
	// conclusion's Partitions are the participants until there is a decision, and then those that have yet to hold it.
	conclusion
	// unsure are the participants that were asked for their record, and of which it is not known what became of it.
	unsure  layout.Set
	refused bool
	inline  [2]uint64
}

// Commit flushes and commits. The transaction is over whatever it returns: on any error but
// ErrOutcomeUnknown it was rolled back. Once records have been asked for, ctx has no say any more.
func (t *Txn) Commit(ctx context.Context) error {
	wrote, err := t.prepare(ctx)
	if err != nil || !wrote {
		t.Rollback()
		return err
	}
	c := t.s.commits.begin(t.id, t.tokens)
	deadline := t.s.bounded()
	unsent := t.propose(deadline, c)
	t.reset()
	return cmp.Or(unsent, t.s.finish(deadline, c))
}

// prepare gathers the writes by participant. If there are none, it ends the transaction at its owners.
func (t *Txn) prepare(ctx context.Context) (wrote bool, err error) {
	if err := t.Flush(ctx); err != nil || t.id.Number == 0 {
		return false, err
	}
	if !t.gatherShares() {
		return false, t.releaseChecked(ctx)
	}
	if !t.tokens.Contains(t.asked) {
		t.asked.RemoveAll(t.tokens)
		t.release(t.asked)
		t.asked = append(t.asked[:0], t.tokens...)
	}
	t.s.cfg.Replicas.Admit(ctx)
	return true, nil
}

func (t *Txn) gatherShares() (wrote bool) {
	t.shares = slices.Grow(t.shares[:0], t.tokens.Len())
	for p := range t.tokens.All() {
		t.shares = t.shares[:len(t.shares)+1] // Keeps an earlier transaction's buffer.
		sh := &t.shares[len(t.shares)-1]
		sh.Partition, sh.Writes = p, sh.Writes[:0]
	}
	ws := &t.writes
	for i := range ws.slots {
		if w := ws.visible(i, 0, false); w != nil {
			key := ws.slots[i].key
			n, _ := slices.BinarySearchFunc(t.shares, key.Partition, func(sh share, p layout.Partition) int { return cmp.Compare(sh.Partition, p) })
			t.shares[n].Writes.Add(store.Write{Key: key.Bytes, Value: w.value, Delete: !w.present()})
			wrote = true
		}
	}
	return wrote
}

// releaseChecked ends a transaction that locked and wrote nothing. What it read stands only if its locks have lasted (R3).
func (t *Txn) releaseChecked(ctx context.Context) error {
	s := t.s
	t.remaining = append(t.remaining[:0], t.tokens...)
	return t.atOwners(ctx, func(v *view, owner layout.Node) error {
		request, st := releaseRequest{Txn: t.id, Partitions: t.here}, statusBounced
		if owner == s.cfg.Node {
			st = s.ownerRelease(&request)
		} else if s.call(ctx, v, owner, tagRelease, &request, &st) != nil {
			return errBounced
		}
		if st == statusOK {
			t.asked.RemoveAll(t.here)
		}
		return st.err()
	})
}

// propose asks each participant for its record. It asks again only where an owner has said that it
// logged nothing, so at most one request for a record is ever open (R2). If it returns an error,
// some record was never taken and never will be, and c is marked as refused.
func (t *Txn) propose(ctx context.Context, c *commit) error {
	s := t.s
	defer t.trimShares()
	request := holdRequest{Commit: c.Commit, Txn: c.Txn, Floor: s.snapshots.floor(), Participants: c.Partitions, Shares: t.shares}
	var p patience
	for {
		v := s.view.Load()
		var bounced []share
		if v.owned.Contains(c.Partitions) {
			verdicts, _ := s.ownerHold(&request).Wait(ctx)
			bounced = c.note(request.Shares, verdicts, nil)
		} else {
			bounced = s.proposeToAll(ctx, v, c, request)
		}
		if len(bounced) == 0 || c.refused {
			return nil
		}
		slices.SortFunc(bounced, func(a, b share) int { return cmp.Compare(a.Partition, b.Partition) })
		request.Shares = bounced
		if err := s.pause(ctx, &p, v, layout.SetOf(bounced[0].Partition)); err != nil {
			c.refused = true
			return err
		}
	}
}

func (t *Txn) trimShares() {
	for i := range t.shares {
		if cap(t.shares[i].Writes) > maxKeptShareBytes {
			t.shares[i].Writes = nil
		}
	}
}

// proposeToAll sends each owner its shares, side by side, and returns those that bounced.
func (s *Service) proposeToAll(ctx context.Context, v *view, c *commit, whole holdRequest) (bounced []share) {
	type part struct {
		owner    layout.Node
		request  holdRequest
		verdicts []partition.Verdict
	}
	var parts []part
	for _, sh := range whole.Shares {
		owner := v.owner(sh.Partition)
		if owner == 0 {
			bounced = append(bounced, sh)
			continue
		}
		i := slices.IndexFunc(parts, func(p part) bool { return p.owner == owner })
		if i < 0 {
			i, parts = len(parts), append(parts, part{owner: owner, request: whole})
			parts[i].request.Shares = nil
		}
		parts[i].request.Shares = append(parts[i].request.Shares, sh)
	}
	sideBySide(len(parts), func(i int) {
		if p := &parts[i]; p.owner == s.cfg.Node {
			p.verdicts, _ = s.ownerHold(&p.request).Wait(ctx)
		} else {
			p.verdicts = s.askVerdicts(ctx, v, p.owner, tagHold, &p.request)
		}
	})
	for _, p := range parts {
		bounced = c.note(p.request.Shares, p.verdicts, bounced)
	}
	return bounced
}

// sideBySide calls f(0) to f(n-1), the last of them on this goroutine.
func sideBySide(n int, f func(int)) {
	var others sync.WaitGroup
	for i := range n - 1 {
		others.Go(func() { f(i) })
	}
	if n > 0 {
		f(n - 1)
	}
	others.Wait()
}

// askVerdicts returns another owner's verdicts, or nil if it gave none.
func (s *Service) askVerdicts(ctx context.Context, v *view, owner layout.Node, tag byte, request msgp.MarshalSizer) []partition.Verdict {
	var reply verdictReply
	call := s.callAnyhow
	if tag == tagHold {
		call = s.call
	}
	if call(ctx, v, owner, tag, request, &reply) != nil {
		return nil
	}
	return reply.Verdicts
}

// note takes an owner's verdicts on shares, if it gave any, and appends the shares that bounced.
func (c *commit) note(shares []share, verdicts []partition.Verdict, bounced []share) []share {
	for i, sh := range shares {
		verdict := partition.Unknown
		if verdicts != nil {
			verdict = verdicts[i]
		}
		switch verdict {
		case partition.Held:
		case partition.Refused:
			c.refused = true
		case partition.Bounced:
			bounced = append(bounced, sh)
		case partition.Unknown, partition.Forgotten:
			c.unsure.Add(sh.Partition)
		}
	}
	return bounced
}

// finish decides a commit and sends the outcome. If that takes past the deadline, it goes on in the background.
func (s *Service) finish(deadline context.Context, c *commit) error {
	err := s.decide(deadline, c)
	if errors.Is(err, ErrOutcomeUnknown) && deadline.Err() != nil {
		s.background(func() { _ = s.decide(s.ctx, c) }) // Nobody is left to tell.
	}
	return err
}

func (s *Service) decide(ctx context.Context, c *commit) error {
	if !c.refused && !c.unsure.Empty() {
		verdict := s.inquire(ctx, c.Commit, c.unsure)
		if verdict == partition.Forgotten {
			s.commits.retire(c) // This incarnation has ended, and the participants have settled without it.
		}
		if c.refused = verdict == partition.Refused; !c.refused && verdict != partition.Held {
			return ErrOutcomeUnknown
		}
	}
	if c.refused {
		c.Decision = partition.Aborted
		s.announce(c)
		return ErrLocksLost
	}
	stamp, err := s.timestamp(ctx, c.Commit.Front)
	if errors.Is(err, ErrLocksLost) {
		// All records are held, so the participants will commit it (R5). Until then readers wait for it.
		s.commits.retire(c)
		return nil
	} else if err != nil {
		return ErrOutcomeUnknown
	}
	c.Decision, c.Time = partition.Committed, stamp.Time
	s.announce(c)
	return nil
}

// inquire asks participants what became of their records, until one has refused or all hold theirs.
// It takes those that do out of unsure. It returns Unknown if ctx ends first.
func (s *Service) inquire(ctx context.Context, commit layout.CommitID, unsure layout.Set) partition.Verdict {
	for ctx.Err() == nil {
		v := s.view.Load()
		for owner, here := range v.byOwner(unsure) {
			var verdicts []partition.Verdict
			if owner == s.cfg.Node {
				verdicts, _ = s.cfg.Replicas.Inquire(commit, here).Wait(ctx)
			} else {
				verdicts = s.askVerdicts(ctx, v, owner, tagInquire, &inquiry{Commit: commit, Partitions: here})
			}
			for p, verdict := range withVerdicts(here, verdicts) {
				switch verdict {
				case partition.Refused, partition.Forgotten:
					return verdict
				case partition.Held:
					unsure.Remove(p)
				case partition.Unknown, partition.Bounced:
				}
			}
		}
		if unsure.Empty() {
			return partition.Held
		}
		_ = partition.Pause(ctx, retryDelay) // The loop notices the end.
	}
	return partition.Unknown
}

// withVerdicts pairs partitions with an owner's verdicts on them. It yields nothing if there are none.
func withVerdicts(partitions layout.Set, verdicts []partition.Verdict) iter.Seq2[layout.Partition, partition.Verdict] {
	return func(yield func(layout.Partition, partition.Verdict) bool) {
		for p := range partitions.All() {
			if len(verdicts) == 0 || !yield(p, verdicts[0]) {
				return
			}
			verdicts = verdicts[1:]
		}
	}
}

// announce sends the outcome to the participants without waiting, and leaves the rest to confirm.
func (s *Service) announce(c *commit) {
	if v := s.view.Load(); v.owned.Contains(c.Partitions) {
		s.ownerConclude(&c.conclusion)
	} else {
		for owner, here := range v.byOwner(c.Partitions) {
			part := c.conclusion
			if part.Partitions = here; owner == s.cfg.Node {
				s.ownerConclude(&part)
			} else if owner != 0 {
				s.cfg.Network.Send(owner, partition.Encode(tagConclude, &part))
			}
		}
	}
	s.commits.decided(c)
}
