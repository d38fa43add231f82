package partition

import (
	"slices"
	"sort"
	"sync/atomic"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
	"github.com/shoaldb/shoal/partition/wal"
)

// shelveBehind is how many transactions wait behind one that is not done before it is shelved.
const shelveBehind = 32

// replica is this node's copy of one partition. A node has one of every
// partition; those that it does not hold are empty. The server's mutex guards all but serving.
type replica struct {
	replicaNote
	id layout.Partition
	// index finds the records after Base in the log.
	index  []extent
	synced layout.Sequence
	dirty  bool

	// ledger has the transactions that the copy remembers, and queue those that are not shelved, in order of sequence.
	ledger map[layout.CommitID]*entry
	queue  []*entry
	// provenHeld is the newest record of a transaction that committed.
	provenHeld layout.Sequence

	// fence is the newest epoch known of. Records of older ones are refused.
	fence layout.Epoch
	// upstream is the owner that waits for acknowledgements.
	upstream layout.Node
	early    map[layout.Sequence][]byte

	// term is set while this node is the owner, and serving is its epoch.
	term    *term
	serving atomic.Uint64
	// levelled is the short-term sync that this node has carried out as next owner.
	levelled *Accession
	// syncing is the newest epoch for which this node has begun one.
	syncing layout.Epoch

	// following says that the copy, as a candidate, keeps up with source.
	following bool
	source    layout.Node
	// stale says that no log can bring the copy up to date.
	stale bool
	// resetting says that the last checkpoint does not know of the copy's reset.
	resetting bool
	// readers are the nodes for which the log is kept.
	readers map[layout.Node]reader
}

type extent struct {
	offset wal.Offset
	epoch  layout.Epoch
	size   uint32
}

// entry is what a copy remembers of one transaction.
type entry struct {
	commit layout.CommitID
	// first is the sequence of its first record.
	first   layout.Sequence
	outcome Outcome
	// concluded is the sequence of its outcome record, or zero if the log has none.
	concluded layout.Sequence

	// These come from the hold record.
	txn          uint64
	participants []byte
	locks        []byte
	writes       store.Writes
	batch        *store.Batch
}

func (r *replica) last() layout.Position {
	return r.at(r.Base.Sequence + layout.Sequence(len(r.index)))
}

// whole reports whether the copy has all rows up to its last record, and will have them after a crash.
func (r *replica) whole() bool { return !r.Torn && !r.stale && !r.resetting }

// at returns the position of a sequence, which must be at or above Base.
func (r *replica) at(s layout.Sequence) layout.Position {
	if s == r.Base.Sequence {
		return r.Base
	}
	return layout.Position{Epoch: r.after(s - 1)[0].epoch, Sequence: s}
}

// after returns the extents of the records that follow a sequence, which must be at or above Base.
func (r *replica) after(s layout.Sequence) []extent { return r.index[s-r.Base.Sequence:] }

// endOf returns the last position whose epoch is at most e, if the log reaches back to it.
func (r *replica) endOf(e layout.Epoch) (layout.Position, bool) {
	n := sort.Search(len(r.index), func(i int) bool { return r.index[i].epoch > e })
	return r.at(r.Base.Sequence + layout.Sequence(n)), r.Base.Epoch <= e
}

// apply takes in the copy's next record, which is in the log at offset. It keeps the record's bytes.
func (r *replica) apply(rows *store.Store, rec *record, offset wal.Offset, size int) {
	if rec.kind == kindCut {
		r.cut(rows, rec.position.Sequence)
		return
	}
	r.index = append(r.index, extent{offset: offset, epoch: rec.position.Epoch, size: uint32(size)})
	if rec.position.Sequence <= r.Flushed {
		return
	}
	switch rec.kind {
	case kindHold:
		e := r.remember(rec)
		e.txn, e.participants, e.locks, e.writes = rec.txn, rec.participants, rec.locks, rec.writes
		if len(rec.writes) > 0 {
			e.batch = rows.Stage(r.id, e.first, rec.floor, rec.writes)
		}
	case kindOutcome:
		e := r.ledger[rec.commit]
		if e == nil {
			e = r.remember(rec)
		}
		e.concluded = rec.position.Sequence
		if e.conclude(rows, rec.outcome); rec.outcome.Decision != Aborted && e.first < e.concluded {
			r.provenHeld = max(r.provenHeld, e.first)
		}
	case kindEpoch, kindCut:
	}
}

func (r *replica) remember(rec *record) *entry {
	if r.ledger == nil {
		r.ledger = map[layout.CommitID]*entry{}
	}
	e := &entry{commit: rec.commit, first: rec.position.Sequence}
	r.ledger[e.commit] = e
	r.queue = append(r.queue, e)
	return e
}

func (e *entry) pending() bool { return e.outcome.Decision == 0 }

// conclude gives the transaction its outcome. The first one wins (R3).
func (e *entry) conclude(rows *store.Store, outcome Outcome) {
	if !e.pending() {
		return
	}
	e.outcome, e.participants, e.locks, e.writes = outcome, nil, nil, nil
	if e.batch == nil {
		return
	}
	if outcome.Decision == Aborted {
		rows.Abort(e.batch)
	} else {
		rows.Commit(e.batch, outcome.Time, outcome.Decision == Committed)
	}
}

// cut drops the records after keep, which were never held.
//
// A transaction whose hold record stays keeps an outcome that it has been given: its writes may be
// in Pebble already, and nobody can decide otherwise. If this copy comes to own, it logs that again.
func (r *replica) cut(rows *store.Store, keep layout.Sequence) {
	r.index = r.index[:keep-r.Base.Sequence]
	r.synced, r.Flushed = min(r.synced, keep), min(r.Flushed, keep)
	for len(r.queue) > 0 && r.queue[len(r.queue)-1].first > keep {
		e := r.queue[len(r.queue)-1]
		r.queue = r.queue[:len(r.queue)-1]
		delete(r.ledger, e.commit)
		e.conclude(rows, Outcome{Decision: Aborted})
	}
	for _, e := range r.queue {
		if e.concluded > keep {
			e.concluded = 0
		}
	}
}

// forget drops the oldest transactions that are done (R6) and whose writes have left the recent versions.
// One that is long in getting done is shelved, or it would keep the log of all that come after it.
func (r *replica) forget(done func(layout.CommitID) bool) {
	r.Shelved = slices.DeleteFunc(r.Shelved, func(s shelved) bool {
		if done(s.Commit) {
			delete(r.ledger, s.Commit)
			return true
		}
		return false
	})
	for len(r.queue) > 0 {
		switch e := r.queue[0]; {
		case e.concluded == 0 || e.batch != nil && !e.batch.Retired():
			return
		case done(e.commit):
			delete(r.ledger, e.commit)
		case e.concluded < r.provenHeld && len(r.queue) > shelveBehind:
			r.Shelved = append(r.Shelved, shelved{e.commit, uint8(e.outcome.Decision), e.outcome.Time})
		default:
			return
		}
		r.queue[0], r.queue = nil, r.queue[1:]
	}
}

// load makes a note the state of a copy that has no records.
func (r *replica) load(n replicaNote) {
	r.replicaNote, r.ledger = n, map[layout.CommitID]*entry{}
	for _, s := range n.Shelved {
		r.ledger[s.Commit] = &entry{commit: s.Commit, outcome: Outcome{Decision(s.Decision), s.Time}}
	}
}

// advanceSynced notes that the log is durable below offset.
func (r *replica) advanceSynced(offset wal.Offset) {
	r.synced = max(r.synced, r.Base.Sequence)
	for _, x := range r.after(r.synced) {
		if x.offset >= offset {
			break
		}
		r.synced++
	}
}

// reset forgets the copy's records. Those in the log below offset will not be replayed.
func (r *replica) reset(rows *store.Store, to replicaNote, offset wal.Offset) {
	r.cut(rows, r.Base.Sequence)
	to.Flushed, to.LogFrom = to.Base.Sequence, offset
	r.load(to)
	r.index, r.queue, r.early, r.readers, r.provenHeld = nil, nil, nil, nil, 0
	r.synced, r.following, r.stale, r.resetting = to.Base.Sequence, false, false, true
}
