package txn

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
)

const (
	// lockBatchRows is how many rows a locking scan locks at a time, at most.
	lockBatchRows = 1024
	// exactBatches is how often a locking scan locks no more than was expected, before its batches double.
	exactBatches = 8
)

// ScanOptions say how a span is read.
type ScanOptions struct {
	Reverse bool
	// Locking makes the scan flush, lock rows and gaps, and see the newest rows.
	Locking Locking
	// Expect is how many rows the caller will probably take; zero means all. A locking scan locks that many at a time.
	Expect int
	// AsOf hides the transaction's writes after a savepoint. Zero hides those made after Scan returns.
	AsOf Savepoint
}

// Iterator yields the rows of a span in order. Its key and value are valid until the next call of Next or Close.
type Iterator struct {
	t          *Txn
	ctx        context.Context
	opts       ScanOptions
	partitions layout.Set
	started    bool

	// stored is the next committed row, and own the next of the transaction's writes. Each moves on once it is used.
	stored    *foundRow
	useStored bool
	ownKey    Key
	own       write
	hasOwn    bool
	ownRest   Span

	copies copies
	// A locking scan has locked batch, and has yet to lock unlocked.
	batch    []foundRow
	next     int
	unlocked Span
	batches  int

	key Key
	row Row
	err error
}

// Scan reads a span in key order, under the transaction's own writes. It does no work before the first Next,
// and keeps the span's slices until Close. Many iterators may be open, and the transaction may write meanwhile.
func (t *Txn) Scan(ctx context.Context, span Span, opts ScanOptions) *Iterator {
	var it *Iterator
	if n := len(t.iterators); n > 0 {
		it, t.iterators = t.iterators[n-1], t.iterators[:n-1]
	} else {
		it = &Iterator{t: t}
	}
	if opts.AsOf = cmp.Or(opts.AsOf, t.Savepoint()); t.opts.Isolation == Serializable {
		opts.Locking.Mode = cmp.Or(opts.Locking.Mode, Shared)
	}
	it.ctx, it.opts, it.ownRest, it.unlocked = ctx, opts, span, span
	it.started, it.useStored, it.hasOwn, it.next, it.batches, it.err = false, true, false, 0, 0, nil
	if it.partitions = it.partitions[:0]; span.Routed {
		it.partitions.Add(span.Partition)
	} else {
		it.partitions.AddAll(t.s.everywhere)
	}
	return it
}

// Key returns the current key.
func (it *Iterator) Key() Key { return it.key }

// Value returns the current value.
func (it *Iterator) Value() []byte { return it.row.Value }

// Changed is Row.Changed for the current row of a locking scan.
func (it *Iterator) Changed() bool { return it.row.Changed }

// Err returns what ended the scan, if not the end of its span.
func (it *Iterator) Err() error { return it.err }

// Close must be called exactly once, before the transaction ends.
func (it *Iterator) Close() {
	it.copies.close()
	it.batch, it.stored, it.row = emptied(it.batch), nil, Row{}
	it.t.iterators = append(it.t.iterators, it)
}

func (it *Iterator) locking() bool { return it.opts.Locking.Mode != NoLock }

func (it *Iterator) start() error {
	it.started = true
	if it.opts.AsOf > 1 {
		it.seekOwn()
	}
	if it.locking() {
		return nil
	}
	if _, err := it.t.Snapshot(it.ctx); err != nil {
		return err
	}
	it.copies.start(it.ctx, it.t.s, it.request(it.t.snapshot.stamp, cmp.Or(it.opts.Expect, firstPageRows)))
	return nil
}

func (it *Iterator) request(at layout.Stamp, limit int) readRequest {
	return readRequest{Start: it.unlocked.Start, End: it.unlocked.End, Partitions: it.partitions, At: at, Reverse: it.opts.Reverse, Limit: limit}
}

func (it *Iterator) seekOwn() {
	if it.ownKey, it.own, it.hasOwn = it.t.writes.first(it.ownRest, it.opts.Reverse, it.opts.AsOf, !it.locking()); it.hasOwn {
		it.ownRest = it.ownRest.past(it.ownKey.Bytes, it.opts.Reverse)
	}
}

// Next moves to the next row and reports whether there is one.
func (it *Iterator) Next() bool {
	if !it.started {
		it.err = it.start()
	}
	for it.err == nil {
		if it.useStored {
			if it.locking() {
				it.stored, it.err = it.nextLocked()
			} else {
				it.stored, it.err = it.copies.next()
			}
			if it.useStored = false; it.err != nil {
				break
			}
		}
		if stored := it.stored; stored != nil && (!it.hasOwn || before(stored.Key, it.ownKey.Bytes, it.opts.Reverse)) {
			it.key, it.row, it.useStored = Key{stored.Partition, stored.Key}, Row{Value: stored.Value}, true
			if it.locking() {
				it.row = it.t.locked(it.key, stored, it.opts.Locking.Mode)
			}
			return true
		}
		if !it.hasOwn {
			break
		}
		present := it.own.present()
		it.key, it.row = it.ownKey, Row{Value: it.own.value}
		it.useStored = it.stored != nil && bytes.Equal(it.stored.Key, it.ownKey.Bytes)
		if it.seekOwn(); present {
			return true
		}
	}
	return false
}

func (it *Iterator) nextLocked() (*foundRow, error) {
	for it.next == len(it.batch) {
		if it.unlocked.empty() {
			return nil, nil
		}
		if err := it.lockBatch(); err != nil {
			return nil, err
		}
	}
	it.next++
	return &it.batch[it.next-1], nil
}

// lockBatch locks the next rows. No owner knows how far the first n rows of all partitions
// reach, so the front looks that up without locks, and has each owner lock up to there.
func (it *Iterator) lockBatch() error {
	if err := it.t.Flush(it.ctx); err != nil {
		return err
	}
	n := min(cmp.Or(it.opts.Expect, lockBatchRows), lockBatchRows)
	if it.batches++; it.batches > exactBatches && it.opts.Locking.Policy != SkipLocked {
		n = min(n<<min(it.batches-exactBatches, 10), lockBatchRows)
	}
	last, err := it.peek(n)
	if err != nil {
		return err
	}
	span, reverse := it.unlocked, it.opts.Reverse
	switch {
	case last == nil:
		it.unlocked = Span{}
	case reverse:
		it.unlocked, span.Start = span.past(last, reverse), last
	default:
		it.unlocked = span.past(last, reverse)
		span.End = it.unlocked.Start
	}
	it.next = 0
	it.batch, err = it.t.lockSpan(it.ctx, span, it.partitions, it.opts.Locking, it.batch[:0])
	slices.SortFunc(it.batch, func(a, b foundRow) int { return bytes.Compare(a.Key, b.Key) })
	if reverse {
		slices.Reverse(it.batch)
	}
	return err
}

// peek returns the key of the nth unlocked row, or nil if there are fewer.
func (it *Iterator) peek(n int) ([]byte, error) {
	it.copies.start(it.ctx, it.t.s, it.request(latest, n))
	defer it.copies.close()
	for {
		row, err := it.copies.next()
		if row == nil {
			return nil, err
		}
		if n--; n == 0 {
			return it.t.writes.memory.copy(row.Key), nil
		}
	}
}
