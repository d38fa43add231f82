package txn

import (
	"cmp"
	"time"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
)

// Isolation is a transaction's isolation level.
type Isolation uint8

const (
	// RepeatableRead reads one snapshot, and its locking reads lock gaps.
	RepeatableRead Isolation = iota
	// ReadCommitted takes a snapshot for each statement and locks no gaps.
	ReadCommitted
	// Serializable makes Get and Scan shared locking reads.
	Serializable
)

const defaultLockWait = 50 * time.Second

// Options are fixed when a transaction begins.
type Options struct {
	Isolation Isolation
	// LockWait bounds the wait for each lock. Zero means 50 s.
	LockWait time.Duration
}

// Txn is the front's side of a transaction. One goroutine uses it at a time.
// After Commit or Rollback, Begin uses it and its buffers again.
type Txn struct {
	s    *Service
	opts Options
	// self is the incarnation under which the transaction began.
	self     layout.Incarnation
	snapshot snapshot
	writes   writeSet

	// id has a number from the first lock on.
	id layout.TxnID
	// delegated says that id is another front's.
	delegated bool
	// tokens are the partitions that have granted locks. asked also has those that may have.
	tokens, asked layout.Set

	// The rest is scratch space.
	request         lockRequest
	reply           rowsReply
	wanted          []wantedLock
	remaining, here layout.Set
	shares          []share
	iterators       []*Iterator
}

// NewTxn returns a transaction that has yet to begin.
func (s *Service) NewTxn() *Txn { return &Txn{s: s} }

// Begin starts a transaction under the node's current incarnation. It costs
// nothing: the snapshot and locks are taken when they are needed.
func (t *Txn) Begin(opts Options) {
	t.Rollback()
	t.opts, t.self = opts, t.s.view.Load().self
	t.SetLockWait(opts.LockWait)
}

// Incarnation returns the incarnation under which the transaction began. If that ends, so does the transaction.
func (t *Txn) Incarnation() layout.Incarnation { return t.self }

// SetLockWait changes Options.LockWait.
func (t *Txn) SetLockWait(d time.Duration) { t.opts.LockWait = cmp.Or(d, defaultLockWait) }

// Statement starts a statement, and returns the savepoint that undoes it.
func (t *Txn) Statement() Savepoint {
	if t.opts.Isolation == ReadCommitted {
		t.dropSnapshot()
	}
	return t.Savepoint()
}

// Rollback drops the transaction's writes and releases its locks. It may be called at any time, also again.
func (t *Txn) Rollback() {
	if t.id.Number != 0 {
		t.release(t.asked)
		if !t.delegated {
			t.s.commits.closeTxn(t.id.Number)
		}
	}
	t.reset()
}

// release frees locks without waiting. An owner that misses this finds out when it reaps.
func (t *Txn) release(partitions layout.Set) {
	s, v := t.s, t.s.view.Load()
	s.locks.Release(t.id, partitions)
	if len(v.peers) == 1 {
		return
	}
	for node, here := range v.byOwner(partitions) {
		if node != 0 && node != s.cfg.Node {
			s.cfg.Network.Send(node, partition.Encode(tagRelease, &releaseRequest{Txn: t.id, Partitions: here}))
		}
	}
}

func (t *Txn) reset() {
	t.dropSnapshot()
	if t.id.Number == 0 && t.writes.empty() {
		return
	}
	t.id, t.delegated, t.tokens, t.asked = layout.TxnID{}, false, t.tokens[:0], t.asked[:0]
	t.writes.reset()
	t.request.Keys, t.reply.Rows, t.wanted = emptied(t.request.Keys), emptied(t.reply.Rows), emptied(t.wanted)
}

// maxKeptItems bounds the scratch space that a transaction leaves to the next.
const maxKeptItems = 256

// emptied returns s without items and without what they referred to, and without its storage if that is large.
func emptied[T any](s []T) []T {
	if cap(s) > maxKeptItems {
		return nil
	}
	clear(s)
	return s[:0]
}
