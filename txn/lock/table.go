package lock

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/shoaldb/shoal/partition/layout"
)

var (
	// ErrBusy says that the lock was not granted in the time allowed, which may be none.
	ErrBusy = errors.New("the lock is held by another transaction")
	// ErrDeadlock says that the waiter was chosen to break a cycle.
	ErrDeadlock = errors.New("deadlock")
	// ErrReleased says that the holder's locks in the partition were released while it asked for another.
	ErrReleased = errors.New("the transaction has left the partition")
)

// releaseStep is how many locks are released before others get a turn at the table.
const releaseStep = 4096

// Table is safe for concurrent use.
type Table struct {
	mu      sync.Mutex
	holders map[layout.TxnID]*Holder
	rows    map[string]*row
	// inserting orders the rows that are locked for Insert, which a scan of the store would miss.
	inserting *btree.BTreeG[*row]
	// gapped lists the holders that have gaps.
	gapped  []*Holder
	waiters map[*waiter]struct{}
	now     layout.Timestamp
	// sweeps counts the calls of Stale.
	sweeps uint64
}

// Holder is one transaction's presence on this node. The table's mutex guards its fields.
type Holder struct {
	id layout.TxnID
	// tokens are the partitions in which all of the transaction's locks are still here (R3).
	tokens  layout.Set
	rows    []*row
	gaps    map[Scope]*gapSet
	weight  uint64
	waiting *waiter
	seen    uint64

	inlineTokens [2]uint64
	inlineRows   [8]*row
}

type row struct {
	key       string
	partition layout.Partition
	grants    []grant
	queue     []*waiter
	inline    [1]grant
}

type grant struct {
	holder *Holder
	mode   Mode
}

type waiter struct {
	grant
	row    *row
	since  layout.Timestamp
	result chan error
}

// NewTable returns an empty table.
func NewTable() *Table {
	return &Table{
		holders: map[layout.TxnID]*Holder{}, rows: map[string]*row{}, waiters: map[*waiter]struct{}{},
		inserting: btree.NewBTreeGOptions(func(a, b *row) bool { return a.key < b.key }, btree.Options{NoLocks: true}),
	}
}

// Enter gives a transaction tokens for partitions. It returns nil if the transaction has
// had locks in one of them, as known says, and they are not here. Weight is the work that it has done.
func (t *Table) Enter(id layout.TxnID, partitions, known layout.Set, weight uint64) *Holder {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.holders[id]
	for p := range partitions.All() {
		if known.Has(p) && (h == nil || !h.tokens.Has(p)) {
			return nil
		}
	}
	h = t.holder(id)
	h.tokens.AddAll(partitions)
	h.weight, h.seen = max(h.weight, weight), t.sweeps
	return h
}

func (t *Table) holder(id layout.TxnID) *Holder {
	h := t.holders[id]
	if h == nil {
		h = &Holder{id: id, seen: t.sweeps}
		h.tokens, h.rows = h.inlineTokens[:0], h.inlineRows[:0]
		t.holders[id] = h
	}
	return h
}

// Has reports whether a transaction has its tokens for all the partitions.
func (t *Table) Has(id layout.TxnID, partitions layout.Set) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.holders[id]
	return h != nil && h.tokens.Contains(partitions)
}

// Acquire locks a key, waiting at most patience. It reports whether h had no lock on it before.
func (t *Table) Acquire(ctx context.Context, h *Holder, p layout.Partition, key []byte, mode Mode, patience time.Duration) (fresh bool, err error) {
	t.mu.Lock()
	if !h.tokens.Has(p) {
		t.mu.Unlock()
		return false, ErrReleased
	}
	r := t.row(p, key)
	fresh = r.modeOf(h) == 0
	want := grant{h, mode}
	if t.tryGrant(r, want, r.queue) {
		t.mu.Unlock()
		return fresh, nil
	}
	if patience <= 0 {
		t.settle(r)
		t.mu.Unlock()
		return false, ErrBusy
	}
	if h.waiting != nil {
		t.dismiss(h.waiting, ErrReleased) // Its front has given that request up.
		r = t.row(p, key)
	}
	w := &waiter{grant: want, row: r, since: t.now, result: make(chan error, 1)}
	h.waiting, r.queue, t.waiters[w] = w, append(r.queue, w), struct{}{}
	t.settle(r)
	t.breakCycles(w)
	t.mu.Unlock()
	return fresh, t.await(ctx, w, patience)
}

func (t *Table) await(ctx context.Context, w *waiter, patience time.Duration) error {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	reason := ErrBusy
	select {
	case err := <-w.result:
		return err
	case <-timer.C:
	case <-ctx.Done():
		reason = context.Cause(ctx)
	}
	t.mu.Lock()
	if w.holder.waiting == w {
		t.dismiss(w, reason)
	}
	t.mu.Unlock()
	return <-w.result
}

func (t *Table) row(p layout.Partition, key []byte) *row {
	r := t.rows[string(key)]
	if r == nil {
		r = &row{key: string(key), partition: p}
		r.grants = r.inline[:0]
		t.rows[r.key] = r
	}
	return r
}

func (r *row) modeOf(h *Holder) Mode {
	for _, g := range r.grants {
		if g.holder == h {
			return g.mode
		}
	}
	return 0
}

// blockers yields the transactions for which want has to wait, behind the given waiters.
func (t *Table) blockers(r *row, want grant, ahead []*waiter, yield func(*Holder) bool) {
	held, blocked := r.modeOf(want.holder), false
	if held >= want.mode {
		return
	}
	for _, g := range r.grants {
		if g.holder != want.holder && conflict(g.mode, want.mode) {
			if blocked = true; !yield(g.holder) {
				return
			}
		}
	}
	if want.mode == Insert {
		for _, other := range t.gapped {
			if other != want.holder && other.covers(r) {
				if blocked = true; !yield(other) {
					return
				}
			}
		}
	}
	// Those ahead wait for the same holders, so they matter only if none is in the way.
	// A transaction that has the row already goes first, as they may be waiting for it.
	if blocked || held != 0 {
		return
	}
	for _, w := range ahead {
		if conflict(w.mode, want.mode) && !t.waitsForGap(w) && !yield(w.holder) {
			return
		}
	}
}

func conflict(a, b Mode) bool { return a != Shared || b != Shared }

func (t *Table) waitsForGap(w *waiter) bool {
	return w.mode == Insert && slices.ContainsFunc(t.gapped, func(h *Holder) bool { return h != w.holder && h.covers(w.row) })
}

func (t *Table) tryGrant(r *row, want grant, ahead []*waiter) bool {
	free := true
	t.blockers(r, want, ahead, func(*Holder) bool { free = false; return false })
	if free {
		t.grant(r, want)
	}
	return free
}

func (t *Table) grant(r *row, want grant) {
	if want.mode == Insert {
		t.inserting.Set(r)
	}
	for i := range r.grants {
		if g := &r.grants[i]; g.holder == want.holder {
			g.mode = max(g.mode, want.mode)
			return
		}
	}
	r.grants = append(r.grants, want)
	want.holder.rows = append(want.holder.rows, r)
}

// settle grants what can be granted on a row, and drops the row if nobody wants it.
func (t *Table) settle(r *row) {
	still := r.queue[:0]
	for _, w := range r.queue {
		if t.tryGrant(r, w.grant, still) {
			t.answer(w, nil)
		} else {
			still = append(still, w)
		}
	}
	clear(r.queue[len(still):])
	if r.queue = still; len(r.grants) == 0 && len(r.queue) == 0 {
		delete(t.rows, r.key)
	}
}

func (t *Table) answer(w *waiter, err error) {
	w.holder.waiting = nil
	delete(t.waiters, w)
	w.result <- err
}

func (t *Table) dismiss(w *waiter, err error) {
	w.row.queue = slices.DeleteFunc(w.row.queue, func(other *waiter) bool { return other == w })
	t.answer(w, err)
	t.settle(w.row)
}

func (t *Table) revoke(h *Holder, r *row) {
	wasInsert := r.modeOf(h) == Insert
	r.grants = slices.DeleteFunc(r.grants, func(g grant) bool { return g.holder == h })
	if wasInsert && !slices.ContainsFunc(r.grants, func(g grant) bool { return g.mode == Insert }) {
		t.inserting.Delete(r)
	}
	t.settle(r)
}

// Vacate gives up a fresh lock on a key that turned out to have no row. If gap is set, h keeps inserts away from it.
func (t *Table) Vacate(h *Holder, p layout.Partition, key []byte, gap bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := len(h.rows) - 1
	if last < 0 || h.rows[last].key != string(key) {
		return
	}
	r := h.rows[last]
	if h.rows = h.rows[:last]; gap {
		t.addGap(h, Scope(p), r.key, r.key+"\x00")
	}
	t.revoke(h, r)
}

// Release frees a transaction's locks and tokens in some partitions.
func (t *Table) Release(id layout.TxnID, partitions layout.Set) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.holders[id]; h != nil {
		t.release(h, partitions)
	}
}

// Drop frees all locks and tokens in some partitions.
func (t *Table) Drop(partitions layout.Set) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range t.holders {
		t.release(h, partitions)
	}
}

func (t *Table) release(h *Holder, partitions layout.Set) {
	h.tokens.RemoveAll(partitions)
	if w := h.waiting; w != nil && partitions.Has(w.row.partition) {
		t.dismiss(w, ErrReleased)
	}
	freed := make([]*row, 0, 16)
	h.rows = slices.DeleteFunc(h.rows, func(r *row) bool {
		if partitions.Has(r.partition) {
			freed = append(freed, r)
			return true
		}
		return false
	})
	t.releaseGaps(h)
	if h.tokens.Empty() && t.holders[h.id] == h {
		delete(t.holders, h.id)
	}
	for i, r := range freed {
		if t.revoke(h, r); i%releaseStep == releaseStep-1 {
			t.mu.Unlock()
			runtime.Gosched()
			t.mu.Lock()
		}
	}
}

// Stale lists the transactions that have not been heard of since before the previous call.
func (t *Table) Stale() []layout.TxnID {
	t.mu.Lock()
	defer t.mu.Unlock()
	var stale []layout.TxnID
	for id, h := range t.holders {
		if h.seen < t.sweeps {
			stale = append(stale, id)
		}
	}
	t.sweeps++
	return stale
}
