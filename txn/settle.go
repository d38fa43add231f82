package txn

import (
	"context"
	"slices"
	"time"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
)

const (
	settleInterval = 20 * time.Millisecond
	// settleTimeout keeps a transaction with an unavailable participant from holding up later rounds.
	settleTimeout = 500 * time.Millisecond
	// reapInterval is how long a transaction is quiet, at least, before its owner asks whether it is still open.
	reapInterval = 100 * time.Millisecond
)

// settle gives outcomes to the transactions of ended incarnations in this node's partitions (R5),
// and tells the manager when there are none left (R6).
func (s *Service) settle() {
	s.owning.RLock()
	v := s.view.Load()
	var orphans []partition.Unsettled
	due := v.tables != nil && len(v.tables.Ended) > 0 && s.settled.Load() != uint64(v.tables.Version)
	if due {
		orphans = s.cfg.Replicas.Orphans()
	}
	s.owning.RUnlock()
	if !due {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, settleTimeout)
	defer cancel()

	if len(orphans) == 0 {
		var mine layout.Set
		for p, roles := range v.tables.Current {
			if roles.Owner == s.cfg.Node {
				mine.Add(layout.Partition(p))
			}
		}
		verdicts, err := s.ownerConfirm(&confirmRequest{Partitions: mine}).Wait(ctx)
		if err == nil && s.view.Load() == v && !slices.ContainsFunc(verdicts, func(v partition.Verdict) bool { return v != partition.Held }) {
			s.settled.Store(uint64(v.tables.Version))
		}
		return
	}

	var commits []*commit
	byID := map[layout.CommitID]*commit{}
	for _, o := range orphans {
		if byID[o.Commit] == nil {
			byID[o.Commit] = &commit{conclusion: conclusion{Commit: o.Commit, Txn: o.Txn.Number}, unsure: o.Participants}
			commits = append(commits, byID[o.Commit])
		}
		byID[o.Commit].Partitions.Add(o.Partition)
	}
	sideBySide(len(commits), func(i int) { s.settleOne(ctx, v.self, commits[i]) })
}

func (s *Service) settleOne(ctx context.Context, self layout.Incarnation, c *commit) {
	switch s.inquire(ctx, c.Commit, c.unsure) {
	case partition.Refused:
		c.Decision = partition.Aborted
	case partition.Held:
		stamp, err := s.timestamp(ctx, self)
		if err != nil {
			return
		}
		c.Decision, c.Time = partition.Settled, stamp.Time
	case partition.Unknown, partition.Bounced, partition.Forgotten:
		return
	}
	s.ownerConclude(&c.conclusion)
}

// reap frees the locks of transactions that are over: their front has ended, or its release was lost or overtaken.
func (s *Service) reap() {
	stale := s.locks.Stale()
	if len(stale) == 0 {
		return
	}
	s.owning.RLock()
	v := s.view.Load()
	byFront := map[layout.Node]txnList{}
	var ended []layout.TxnID
	for _, id := range stale {
		if node, live := v.tables.Running(id.Front); live {
			byFront[node] = append(byFront[node], id)
		} else if v.tables.Fate(id.Front) != layout.Unborn {
			ended = append(ended, id)
		}
	}
	if len(ended) > 0 {
		// Those that have a record keep their locks until they are settled. No new record can come.
		for _, o := range s.cfg.Replicas.Orphans() {
			ended = slices.DeleteFunc(ended, func(id layout.TxnID) bool { return id == o.Txn })
		}
		for _, id := range ended {
			s.locks.Release(id, s.everywhere)
		}
	}
	s.owning.RUnlock()

	ctx, cancel := context.WithTimeout(s.ctx, settleTimeout)
	defer cancel()
	for node, ids := range byFront {
		var over txnList
		if node == s.cfg.Node {
			over = s.over(ids)
		} else if s.callAnyhow(ctx, v, node, tagOver, ids, &over) != nil {
			continue
		}
		for _, id := range over {
			s.locks.Release(id, s.everywhere)
		}
	}
}

// over returns those of the transactions that this incarnation began and knows to be over.
func (s *Service) over(ids txnList) txnList {
	self := s.view.Load().self
	ids = slices.DeleteFunc(ids, func(id layout.TxnID) bool { return id.Front != self || s.commits.isOpen(id.Number) })
	if !s.cfg.Manager.Leased(self) {
		return nil // An incarnation that has ended gives up commits that are not settled yet.
	}
	return ids
}
