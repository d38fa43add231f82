package partition

import (
	"maps"
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
)

// Handover exports what the owner of p under the given epoch knows beyond its records, or nil if
// this node does not have that. It is called once p has stopped serving, with no lock held.
type Handover func(p layout.Partition, epoch layout.Epoch) []byte

// Accession says that this node has come to own a partition under a new epoch.
// It does not serve it if the next epoch has begun already.
type Accession struct {
	Partition layout.Partition
	// Previous is the epoch that was stored before Epoch.
	Previous, Epoch layout.Epoch
	// Handover is what the owner under Previous exported, if it could be asked.
	Handover []byte
	// Unsettled lists the transactions that have a record and no outcome. They need their locks.
	Unsettled []Unsettled
}

// Unsettled is a transaction's record that waits for its outcome.
type Unsettled struct {
	Partition    layout.Partition
	Commit       layout.CommitID
	Txn          layout.TxnID
	Participants layout.Set
	Locks        []byte
	Writes       store.Writes
}

// SetHandover is called once, before Apply.
func (s *Server) SetHandover(h Handover) { s.handover = h }

// Apply puts newer tables into effect, and returns the partitions that this node now starts to own.
func (s *Server) Apply(tables *layout.Tables) []Accession {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil
	}
	s.tables = tables
	var (
		accessions []Accession
		served     layout.Set
		toSync     []*replica
	)
	for i := range s.replicas {
		r := &s.replicas[i]
		current, next := tables.Current[i], tables.Next[i]
		r.raiseFence(next.Epoch)
		if s.inSync(r) {
			served.Add(r.id)
			r.following = false
		}
		if a := r.levelled; a != nil && a.Epoch == current.Epoch {
			if r.levelled = nil; r.fence == a.Epoch {
				a.Unsettled = s.resume(r, current)
			}
			accessions = append(accessions, *a)
		} else if a != nil && a.Epoch < current.Epoch {
			r.levelled = nil
		}
		if tables.Syncing(r.id) && next.Owner == s.cfg.Node && next.Epoch > r.syncing {
			r.syncing = next.Epoch
			toSync = append(toSync, r)
		}
	}
	s.rows.Serve(served)
	s.startSyncs(toSync)
	s.announce()
	return accessions
}

// inSync reports whether the copy is in the stored set, and has at least the record that made it so.
func (s *Server) inSync(r *replica) bool {
	current := s.tables.Current[r.id]
	return current.Has(s.cfg.Node) && !r.Torn && r.last().Epoch >= current.Epoch
}

func (s *Server) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// raiseFence makes the copy take no more records from epochs below e.
func (r *replica) raiseFence(e layout.Epoch) {
	if e > r.fence {
		r.fence, r.early, r.upstream = e, nil, 0
		r.resign()
	}
}

func (r *replica) levelledFor(e layout.Epoch) bool { return r.levelled != nil && r.levelled.Epoch == e }

// resume starts serving a partition, now that the manager has stored the set that this node levelled.
func (s *Server) resume(r *replica, roles layout.Roles) (unsettled []Unsettled) {
	r.beginTerm(roles)
	var out frame
	for _, e := range r.queue {
		if e.pending() {
			unsettled = append(unsettled, r.unsettled(e))
		} else if e.concluded == 0 {
			out.add(r, record{kind: kindOutcome, commit: e.commit, outcome: e.outcome})
		}
	}
	s.publish(&out)
	return unsettled
}

func (r *replica) unsettled(e *entry) Unsettled {
	return Unsettled{
		Partition: r.id, Commit: e.commit, Txn: layout.TxnID{Front: e.commit.Front, Number: e.txn},
		Participants: parseRuns(e.participants), Locks: e.locks, Writes: e.writes,
	}
}

// Orphans lists the unsettled transactions of ended incarnations in the partitions that this node serves as owner.
func (s *Server) Orphans() []Unsettled {
	s.mu.Lock()
	defer s.mu.Unlock()
	var orphans []Unsettled
	for i := range s.replicas {
		r := &s.replicas[i]
		if r.term == nil {
			continue
		}
		for _, e := range r.queue {
			if e.pending() && s.tables.Fate(e.commit.Front) >= layout.Ended {
				orphans = append(orphans, r.unsettled(e))
			}
		}
	}
	return orphans
}

// Absorb takes the manager's digest. It follows Apply of the tables that came with it.
func (s *Server) Absorb(digest layout.Digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if digest.Snapshots.Floor != 0 {
		s.snapshots = digest.Snapshots
	}
	s.raiseDone(digest.Done)
	maps.DeleteFunc(s.done, func(front layout.Incarnation, _ uint64) bool { return s.tables.Fate(front) == layout.Done })
}

func (s *Server) raiseDone(marks []layout.CommitID) {
	for _, mark := range marks {
		s.done[mark.Front] = max(s.done[mark.Front], mark.Number)
	}
}

func (s *Server) doneMarks() []layout.CommitID {
	marks := make([]layout.CommitID, 0, len(s.done))
	for _, front := range slices.Sorted(maps.Keys(s.done)) {
		marks = append(marks, layout.CommitID{Front: front, Number: s.done[front]})
	}
	return marks
}

// isDone reports whether all participants are known to hold the commit's outcome (R6).
func (s *Server) isDone(commit layout.CommitID) bool {
	return commit.Number < s.done[commit.Front] || s.tables != nil && s.tables.Fate(commit.Front) == layout.Done
}

// Report fills in the parts of a heartbeat that concern copies.
func (s *Server) Report() layout.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	report := layout.Report{Stalled: s.watch.stalled}
	for i := range s.replicas {
		r := &s.replicas[i]
		if last := r.last(); !r.Torn && last.Sequence > 0 {
			report.Holding = append(report.Holding, layout.Holding{Partition: r.id, Last: last, Following: r.following})
		}
		if r.levelledFor(r.fence) {
			report.Levelled = append(report.Levelled, layout.Levelled{Partition: r.id, Epoch: r.levelled.Epoch})
		}
	}
	return report
}
