package partition

import (
	"sort"
	"sync/atomic"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
	"github.com/shoaldb/shoal/partition/wal"
)

// replica is this node's copy of one partition. A node has one of every
// partition; those that it does not hold are empty. The server's mutex guards all but serving.
type replica struct {
	replicaNote
	id layout.Partition
	// index finds the records after Base in the log.
	index  []extent
	synced layout.Sequence
	dirty  bool

	// ledger has the transactions that the copy remembers, and queue the same in order of sequence.
	ledger map[layout.CommitID]*entry
	queue  []*entry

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
		e.conclude(rows, rec.outcome)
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
func (r *replica) forget(done func(layout.CommitID) bool) {
	for len(r.queue) > 0 {
		e := r.queue[0]
		if e.concluded == 0 || !done(e.commit) || e.batch != nil && !e.batch.Retired() {
			return
		}
		delete(r.ledger, e.commit)
		r.queue[0], r.queue = nil, r.queue[1:]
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
func (r *replica) reset(rows *store.Store, base layout.Position, offset wal.Offset, torn bool) {
	r.cut(rows, r.Base.Sequence)
	r.replicaNote = replicaNote{Torn: torn, Base: base, Flushed: base.Sequence, LogFrom: offset}
	r.index, r.ledger, r.queue, r.early, r.readers = nil, nil, nil, nil, nil
	r.synced, r.following, r.stale, r.resetting = base.Sequence, false, false, true
}
