package txn

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/txn/lock"
)

// LockMode is the lock that a read takes.
type LockMode uint8

const (
	// NoLock reads the snapshot.
	NoLock LockMode = 0
	// Shared is FOR SHARE.
	Shared = LockMode(lock.Shared)
	// Exclusive is FOR UPDATE.
	Exclusive = LockMode(lock.Exclusive)
)

// WaitPolicy says what a locking read does about a row that is locked.
type WaitPolicy uint8

const (
	// Wait waits for up to Options.LockWait.
	Wait WaitPolicy = iota
	// NoWait fails with ErrLocked.
	NoWait
	// SkipLocked leaves the row out.
	SkipLocked
)

// Locking is how a read locks.
type Locking struct {
	Mode   LockMode
	Policy WaitPolicy
}

// Row is the answer to a locking read. Its value stays valid until the transaction ends.
type Row struct {
	Value []byte
	// Found is also false for a row that was skipped.
	Found bool
	// Changed says that the row may differ from what the transaction's snapshot shows.
	Changed bool
}

// wantedLock is a lock to ask for, on behalf of the write or the result at index.
type wantedLock struct {
	keyLock
	index    int
	answered bool
	row      foundRow
}

// Lock flushes, locks keys with one message for each owner, and appends their
// newest rows, under the transaction's own writes, to rows. A missing key gets a gap lock.
func (t *Txn) Lock(ctx context.Context, keys []Key, how Locking, rows []Row) ([]Row, error) {
	if err := t.Flush(ctx); err != nil {
		return rows, err
	}
	t.wanted = t.wanted[:0]
	for _, key := range keys {
		if own := t.writes.own(key.Bytes, false); own != nil {
			rows = append(rows, Row{Value: own.value, Found: own.present()})
			continue
		}
		k := keyLock{Partition: key.Partition, Key: key.Bytes, Mode: lock.Mode(how.Mode), Then: thenRead}
		t.wanted, rows = append(t.wanted, wantedLock{keyLock: k, index: len(rows)}), append(rows, Row{})
	}
	if err := t.lockWanted(ctx, how.Policy); err != nil {
		return rows, err
	}
	for i := range t.wanted {
		w := &t.wanted[i]
		rows[w.index] = t.locked(Key{w.Partition, w.Key}, &w.row, how.Mode)
	}
	return rows, nil
}

// locked notes an owner's answer, so that writing the row needs no further message.
func (t *Txn) locked(key Key, row *foundRow, mode LockMode) Row {
	if row.Found && mode == Exclusive {
		i := t.writes.slotOf(key)
		s := &t.writes.slots[i]
		s.held, s.known, s.committed = max(s.held, lock.Exclusive), true, true
	}
	snapshot := t.snapshot.stamp.Time
	return Row{Value: row.Value, Found: row.Found, Changed: snapshot != 0 && row.Written > snapshot}
}

// Flush takes the locks and makes the checks of the writes so far, with one message for each owner.
// Call it at the end of each statement that writes; after an error, roll back to before those writes.
// Of several failed inserts, it reports the earliest.
func (t *Txn) Flush(ctx context.Context) error {
	ws := &t.writes
	if ws.flushed == len(ws.log) {
		return nil
	}
	if ws.bytes() > MaxWriteBytes {
		return ErrTooLarge
	}
	duplicate := len(ws.log)
	t.wanted = t.wanted[:0]
	for i := ws.flushed; i < duplicate; i++ {
		w := &ws.log[i]
		s := &ws.slots[w.slot]
		k := keyLock{Partition: s.key.Partition, Key: s.key.Bytes, Mode: lock.Insert}
		switch {
		case w.shadow():
			continue
		case w.kind == kindDuplicate || w.kind == kindInsert && s.committed:
			duplicate = i
			continue
		case w.kind == kindInsert && !s.known:
			k.Then = thenExpectNone
		case w.kind == kindDelete || s.committed:
			k.Mode = lock.Exclusive
		}
		if s.held < k.Mode || k.Then != thenNothing {
			t.wanted = append(t.wanted, wantedLock{keyLock: k, index: i})
		}
	}
	if err := t.lockWanted(ctx, Wait); err != nil {
		return err
	}
	for i := range t.wanted {
		if w := &t.wanted[i]; w.answered {
			s := &ws.slots[ws.log[w.index].slot]
			if s.held = max(s.held, w.Mode); w.Then == thenExpectNone {
				s.known, s.committed = true, w.row.Found
			}
			if w.row.Found {
				duplicate = min(duplicate, w.index)
			}
		}
	}
	if duplicate < len(ws.log) {
		w := &ws.log[duplicate]
		key := ws.slots[w.slot].key
		return &DuplicateError{Key: Key{key.Partition, bytes.Clone(key.Bytes)}, Value: bytes.Clone(w.value)}
	}
	ws.flushed = len(ws.log)
	return nil
}

// lockWanted asks the owners for t.wanted, and fills in their answers.
func (t *Txn) lockWanted(ctx context.Context, policy WaitPolicy) error {
	t.remaining = t.remaining[:0]
	for i := range t.wanted {
		t.remaining.Add(t.wanted[i].Partition)
	}
	return t.atOwners(ctx, func(v *view, owner layout.Node) error {
		t.request.Keys, t.request.Span = t.request.Keys[:0], nil
		for i := range t.wanted {
			if w := &t.wanted[i]; t.here.Has(w.Partition) {
				t.request.Keys = append(t.request.Keys, w.keyLock)
			}
		}
		if err := t.askLocks(ctx, v, owner, policy); err != nil {
			return err
		}
		rows := t.reply.Rows
		for i := 0; len(rows) > 0; i++ {
			if w := &t.wanted[i]; t.here.Has(w.Partition) {
				w.answered, w.row, rows = true, rows[0], rows[1:]
			}
		}
		return nil
	})
}

// lockSpan locks a span at its owners, and appends its newest rows in no order.
func (t *Txn) lockSpan(ctx context.Context, span Span, partitions layout.Set, how Locking, rows []foundRow) ([]foundRow, error) {
	t.remaining = append(t.remaining[:0], partitions...)
	locked := &spanLock{Start: span.Start, End: span.End, Routed: span.Routed, Mode: lock.Mode(how.Mode)}
	err := t.atOwners(ctx, func(v *view, owner layout.Node) error {
		t.request.Keys, t.request.Span = t.request.Keys[:0], locked
		err := t.askLocks(ctx, v, owner, how.Policy)
		if err == nil {
			rows = append(rows, t.reply.Rows...)
		}
		return err
	})
	return rows, err
}

// atOwners calls ask for one owner after another, with its share of t.remaining in t.here,
// until none remain. It tries again, for a bounded time, where ask returns errBounced.
func (t *Txn) atOwners(ctx context.Context, ask func(v *view, owner layout.Node) error) error {
	var p patience
	var firstBounce, lastBounce time.Time
	for !t.remaining.Empty() {
		v := t.s.view.Load()
		err := errBounced
		if owner := v.firstOwned(t.remaining, &t.here); owner != 0 {
			err = ask(v, owner)
		}
		if err == nil {
			t.remaining.RemoveAll(t.here)
			p, firstBounce = patience{}, time.Time{}
		} else if errors.Is(err, errBounced) {
			// An attempt that took long was waiting for a lock, not for the partition.
			if now := time.Now(); firstBounce.IsZero() {
				firstBounce = now
			} else if now.Sub(lastBounce) > time.Second && now.Sub(firstBounce) < t.opts.LockWait {
				p = patience{}
			}
			err, lastBounce = t.s.pause(ctx, &p, v, t.here), time.Now()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// askLocks sends t.request to the owner of t.here, and leaves the answer in t.reply.
func (t *Txn) askLocks(ctx context.Context, v *view, owner layout.Node, policy WaitPolicy) error {
	s, r := t.s, &t.request
	if t.id.Number == 0 {
		t.id = layout.TxnID{Front: t.self, Number: s.commits.openTxn()}
	}
	r.Txn, r.Partitions, r.Tokens, r.Weight = t.id, t.here, t.tokens, uint64(t.writes.flushed)
	r.Patience, r.Policy, r.Gaps = t.opts.LockWait, policy, t.opts.Isolation != ReadCommitted
	t.asked.AddAll(t.here)
	if owner == s.cfg.Node {
		if err := s.ownerLock(ctx, r, &t.reply, &t.writes.memory); err != nil {
			return err
		}
	} else {
		t.reply = rowsReply{} // Decoding would write over the rows of earlier replies.
		if err := s.call(ctx, v, owner, tagLock, r, &t.reply); err != nil {
			return errBounced
		}
	}
	if t.reply.Status == statusOK {
		t.tokens.AddAll(t.here)
	}
	return t.reply.Status.err()
}
