package txn

import (
	"fmt"

	"github.com/tinylib/msgp/msgp"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/txn/lock"
)

// serves reports whether this node is the serving owner of all the partitions, with their locks. It needs owning.
func (s *Service) serves(partitions layout.Set) bool {
	for p := range partitions.All() {
		if epoch := s.cfg.Replicas.Term(p); epoch == 0 || epoch != s.lockEpochs[p] {
			return false
		}
	}
	return true
}

// admits tells whether the owner may work for a front in the partitions (R5). It needs owning.
func (s *Service) admits(v *view, front layout.Incarnation, partitions layout.Set) status {
	switch fate := v.tables.Fate(front); {
	case fate >= layout.Ended:
		return statusLocksLost
	case fate == layout.Unborn || !s.serves(partitions):
		return statusBounced
	}
	return statusOK
}

// ownerRelease ends a transaction that wrote nothing, and tells whether its locks lasted until now (R3).
func (s *Service) ownerRelease(r *releaseRequest) status {
	s.owning.RLock()
	defer s.owning.RUnlock()
	v := s.view.Load()
	if st := s.admits(v, r.Txn.Front, r.Partitions); st != statusOK {
		return st
	}
	if !s.cfg.Manager.Leased(v.self) {
		return statusBounced
	}
	defer s.locks.Release(r.Txn, r.Partitions)
	if !s.locks.Has(r.Txn, r.Partitions) {
		return statusLocksLost
	}
	return statusOK
}

// ownerHold makes a transaction's records, each with its writes and with the locks that it holds besides.
func (s *Service) ownerHold(r *holdRequest) *partition.Receipt {
	var (
		inline     [2]uint64
		partitions = layout.Set(inline[:0])
		id         = layout.TxnID{Front: r.Commit.Front, Number: r.Txn}
		writes     int
	)
	for _, sh := range r.Shares {
		n, _ := sh.Writes.Count()
		partitions.Add(sh.Partition)
		writes += n
	}
	s.owning.RLock()
	defer s.owning.RUnlock()
	st := s.admits(s.view.Load(), id.Front, partitions)
	if st == statusBounced {
		return partition.Bounce(len(r.Shares))
	}
	if st != statusOK || !s.locks.Has(id, partitions) {
		return s.cfg.Replicas.Inquire(r.Commit, partitions)
	}

	others := s.locks.Export(id, writes, func(yield func([]byte) bool) {
		for _, sh := range r.Shares {
			for w := range sh.Writes.All() {
				if !yield(w.Key) {
					return
				}
			}
		}
	})
	shares := make([]partition.Share, 0, 8)
	for _, sh := range r.Shares {
		shares = append(shares, partition.Share{Partition: sh.Partition, Epoch: s.lockEpochs[sh.Partition], Writes: sh.Writes})
		if locks := others[sh.Partition]; len(locks) > 0 {
			shares[len(shares)-1].Locks = partition.Encode(locksFormat, locks)
		}
	}
	return s.cfg.Replicas.Hold(&partition.Proposal{
		Commit: r.Commit, Txn: r.Txn, Floor: r.Floor, Participants: r.Participants, Trace: r.Trace, Shares: shares,
	})
}

// locksFormat numbers the encoding of locks in records and handovers.
const locksFormat = 1

func (c *conclusion) forReplicas() partition.Conclusion {
	return partition.Conclusion{Commit: c.Commit, Outcome: partition.Outcome{Decision: c.Decision, Time: c.Time}, Partitions: c.Partitions}
}

// ownerConclude applies an outcome, and then releases the locks.
func (s *Service) ownerConclude(c *conclusion) {
	s.owning.RLock()
	defer s.owning.RUnlock()
	concluded := c.Partitions
	if bounced := s.cfg.Replicas.Conclude(c.forReplicas()); bounced != nil {
		concluded = concluded.Clone()
		concluded.RemoveAll(bounced)
	}
	s.locks.Release(layout.TxnID{Front: c.Commit.Front, Number: c.Txn}, concluded)
}

// ownerConfirm concludes transactions, as a rule for the second time, and tells when that is held.
func (s *Service) ownerConfirm(r *confirmRequest) *partition.Receipt {
	s.owning.RLock()
	defer s.owning.RUnlock()
	conclusions := make([]partition.Conclusion, len(r.Conclusions))
	for i := range r.Conclusions {
		conclusions[i] = r.Conclusions[i].forReplicas()
	}
	receipt, news := s.cfg.Replicas.Confirm(conclusions, r.Partitions)
	for _, i := range news {
		c := &r.Conclusions[i]
		s.locks.Release(layout.TxnID{Front: c.Commit.Front, Number: c.Txn}, s.served(c.Partitions))
	}
	return receipt
}

// served returns those of the partitions that this node serves as owner.
func (s *Service) served(partitions layout.Set) (served layout.Set) {
	for p := range partitions.All() {
		if s.Owns(p) {
			served.Add(p)
		}
	}
	return served
}

// handOver exports a partition's open transactions for its next owner.
func (s *Service) handOver(p layout.Partition, epoch layout.Epoch) []byte {
	s.owning.Lock() // Lets the requests finish that found the partition serving.
	defer s.owning.Unlock()
	if epoch == 0 || s.lockEpochs[p] != epoch {
		return nil
	}
	return partition.Encode(locksFormat, s.locks.HandOver(p))
}

// takeOver brings the lock table in line with new tables. Locks survive a change of epoch only if no
// other owner can have served in between. It needs owning to itself.
func (s *Service) takeOver(tables *layout.Tables, accessions []partition.Accession) {
	var lost layout.Set
	for _, a := range accessions {
		if s.lockEpochs[a.Partition] != a.Previous || a.Previous == 0 {
			lost.Add(a.Partition)
		}
		s.lockEpochs[a.Partition] = a.Epoch
	}
	for p, epoch := range s.lockEpochs {
		if epoch != 0 && epoch != tables.Current[p].Epoch {
			lost.Add(layout.Partition(p))
			s.lockEpochs[p] = 0
		}
	}
	if !lost.Empty() {
		s.locks.Drop(lost)
	}
	for _, a := range accessions {
		var holdings lock.Handover
		if lost.Has(a.Partition) {
			decodeLocks(a.Handover, &holdings)
		}
		for _, u := range a.Unsettled {
			holding := lock.Holding{Txn: u.Txn}
			decodeLocks(u.Locks, &holding.Locks)
			for w := range u.Writes.All() {
				holding.Locks = append(holding.Locks, lock.Lock{Mode: lock.Insert, Key: w.Key})
			}
			holdings = append(holdings, holding)
		}
		for _, holding := range holdings {
			s.locks.Import(a.Partition, holding)
		}
	}
}

func decodeLocks(encoded []byte, into msgp.Unmarshaler) {
	if len(encoded) == 0 {
		return
	}
	format, body := partition.SplitTag(encoded)
	if _, err := into.UnmarshalMsg(body); err != nil || format != locksFormat {
		panic(fmt.Sprintf("cannot read locks of format %d, which passed their checksum: %v", format, err))
	}
}
