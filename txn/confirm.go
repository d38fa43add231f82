package txn

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
)

const (
	confirmInterval = 25 * time.Millisecond
	// confirmTimeout keeps one slow owner from holding up the outcomes for the others.
	confirmTimeout = time.Second
)

// commitRegistry numbers the front's transactions and commits, and knows which of them are not over.
type commitRegistry struct {
	mu      sync.Mutex
	lastTxn uint64
	// open has the transactions that may hold locks.
	open map[uint64]struct{}
	// finished says, for each commit from the done mark on, whether all its participants hold its outcome.
	finished []bool
	done     uint64
	// unconfirmed has the commits that are decided and not finished.
	unconfirmed []*commit
}

func (r *commitRegistry) openTxn() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastTxn++
	r.open[r.lastTxn] = struct{}{}
	return r.lastTxn
}

func (r *commitRegistry) closeTxn(number uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.open, number)
}

func (r *commitRegistry) isOpen(number uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, open := r.open[number]
	return open
}

func (r *commitRegistry) begin(id layout.TxnID, participants layout.Set) *commit {
	c := &commit{conclusion: conclusion{Txn: id.Number}}
	c.Partitions = append(c.inline[:0], participants...)
	r.mu.Lock()
	defer r.mu.Unlock()
	c.Commit = layout.CommitID{Front: id.Front, Number: r.done + uint64(len(r.finished))}
	r.finished = append(r.finished, false)
	return c
}

func (r *commitRegistry) decided(commits ...*commit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unconfirmed = append(r.unconfirmed, commits...)
}

// retire ends the front's duty to commits: their outcomes are held, or they have no records, or their incarnation has ended.
func (r *commitRegistry) retire(commits ...*commit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range commits {
		delete(r.open, c.Txn)
		if c.Commit.Number >= r.done {
			r.finished[c.Commit.Number-r.done] = true
		}
	}
	for len(r.finished) > 0 && r.finished[0] {
		r.finished, r.done = r.finished[1:], r.done+1
	}
}

func (r *commitRegistry) doneMark() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.done
}

func (r *commitRegistry) takeUnconfirmed() []*commit {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.unconfirmed
	r.unconfirmed = make([]*commit, 0, len(taken))
	return taken
}

// confirm repeats the outcomes that are not known to be held, in one call for each owner (R6).
func (s *Service) confirm() {
	commits := s.commits.takeUnconfirmed()
	if len(commits) == 0 {
		return
	}
	var all layout.Set
	for _, c := range commits {
		all.AddAll(c.Partitions)
	}
	v := s.view.Load()
	groups := v.byOwner(all)
	owners := slices.Collect(maps.Keys(groups))
	verdicts := make([][]partition.Verdict, len(owners))
	ctx, cancel := context.WithTimeout(s.ctx, confirmTimeout)
	defer cancel()
	sideBySide(len(owners), func(i int) {
		request := confirmRequest{Partitions: groups[owners[i]], Conclusions: make([]conclusion, 0, len(commits))}
		for _, c := range commits {
			part := c.conclusion
			if !request.Partitions.Contains(part.Partitions) {
				part.Partitions = part.Partitions.Intersection(request.Partitions)
			}
			if !part.Partitions.Empty() {
				request.Conclusions = append(request.Conclusions, part)
			}
		}
		if owners[i] == s.cfg.Node {
			verdicts[i], _ = s.ownerConfirm(&request).Wait(ctx)
		} else {
			verdicts[i] = s.askVerdicts(ctx, v, owners[i], tagConfirm, &request)
		}
	})

	var held layout.Set
	for i, owner := range owners {
		for p, verdict := range withVerdicts(groups[owner], verdicts[i]) {
			if verdict == partition.Held {
				held.Add(p)
			}
		}
	}
	var again []*commit
	s.commits.retire(slices.DeleteFunc(commits, func(c *commit) bool {
		if c.Partitions.RemoveAll(held); c.Partitions.Empty() {
			return false
		}
		again = append(again, c)
		return true
	})...)
	s.commits.decided(again...)
}
