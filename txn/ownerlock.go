package txn

import (
	"bytes"
	"context"
	"errors"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
	"github.com/shoaldb/shoal/txn/lock"
)

// locker runs one lockRequest on the owner.
type locker struct {
	s       *Service
	ctx     context.Context
	request *lockRequest
	reply   *rowsReply
	memory  *arena
	holder  *lock.Holder
}

// ownerLock takes locks and answers with the newest rows, whose bytes it puts into memory.
// A request may be repeated, here or at another owner.
func (s *Service) ownerLock(ctx context.Context, request *lockRequest, reply *rowsReply, memory *arena) (err error) {
	l := locker{s: s, ctx: ctx, request: request, reply: reply, memory: memory}
	reply.Rows = reply.Rows[:0]

	s.owning.RLock()
	v := s.view.Load()
	if reply.Status = s.admits(v, request.Txn.Front, request.Partitions); reply.Status == statusOK {
		if l.holder = s.locks.Enter(request.Txn, request.Partitions, request.Tokens, request.Weight); l.holder == nil {
			reply.Status = statusLocksLost
		}
	}
	s.owning.RUnlock()
	if reply.Status != statusOK {
		return nil
	}

	if request.Span != nil {
		err = l.lockSpan(*request.Span)
	} else {
		err = l.lockKeys()
	}
	if reply.Status, err = statusOf(err); err != nil {
		return err
	}

	// A lock counts only if a handover would have carried it, and a row only under a lease (R3).
	s.owning.RLock()
	defer s.owning.RUnlock()
	now := s.view.Load()
	if !s.serves(request.Partitions) || now != v && !sameEpochs(v, now, request.Partitions) || !s.cfg.Manager.Leased(now.self) {
		reply.Status = statusBounced
	}
	return nil
}

func sameEpochs(a, b *view, partitions layout.Set) bool {
	for p := range partitions.All() {
		if a.tables.Current[p].Epoch != b.tables.Current[p].Epoch {
			return false
		}
	}
	return true
}

func (l *locker) lockKeys() error {
	for _, k := range l.request.Keys {
		row, err := l.lockKey(k)
		if err != nil {
			return err
		}
		l.reply.Rows = append(l.reply.Rows, row)
		if row.Found && k.Then == thenExpectNone {
			break
		}
	}
	return nil
}

func (l *locker) lockKey(k keyLock) (foundRow, error) {
	patience := l.request.Patience
	if l.request.Policy != Wait {
		patience = 0
	}
	fresh, err := l.s.locks.Acquire(l.ctx, l.holder, k.Partition, k.Key, k.Mode, patience)
	switch {
	case err == nil:
	case errors.Is(err, lock.ErrDeadlock):
		return foundRow{}, ErrDeadlock
	case errors.Is(err, lock.ErrReleased):
		return foundRow{}, errBounced
	case !errors.Is(err, lock.ErrBusy):
		return foundRow{}, err
	case l.request.Policy == Wait:
		return foundRow{}, ErrLockWaitTimeout
	case l.request.Policy == NoWait:
		return foundRow{}, ErrLocked
	default:
		return foundRow{}, nil
	}
	if k.Then == thenNothing {
		return foundRow{}, nil
	}
	row, err := l.s.cfg.Replicas.Rows().Get(l.s.bounded(), k.Partition, k.Key, layout.Latest, l.memory.room())
	if err != nil {
		return foundRow{}, readError(err)
	}
	if !row.Found && fresh && k.Then == thenRead {
		l.s.locks.Vacate(l.holder, k.Partition, k.Key, l.request.Gaps)
	}
	return foundRow{Partition: k.Partition, Value: l.memory.keep(row.Value), Found: row.Found, Written: row.Written}, nil
}

// lockSpan locks the rows that it sees in the span, from one obstacle to the next, and reads each stretch again once it is locked.
func (l *locker) lockSpan(span spanLock) error {
	sweep := lock.Sweep{
		Start: span.Start, End: span.End, Partitions: l.request.Partitions,
		Scope: lock.Everywhere, Mode: span.Mode, Gaps: l.request.Gaps,
	}
	if span.Routed {
		sweep.Scope = lock.Scope(l.request.Partitions.First())
	}
	var keys []lock.Key
	err := l.scan(span.Start, span.End, func(rows *store.Scanner) error {
		keys = append(keys, lock.Key{Partition: rows.Partition(), Bytes: l.memory.copy(rows.Key())})
		return nil
	})
	for err == nil {
		var locked int
		var obstacle lock.Key
		if locked, obstacle, err = l.s.locks.Sweep(l.holder, sweep, keys); err != nil {
			return errBounced
		}
		if obstacle.Bytes == nil {
			return l.readLocked(sweep.Start, span.End, keys, span.Mode)
		}
		if err = l.readLocked(sweep.Start, obstacle.Bytes, keys[:locked], span.Mode); err == nil {
			err = l.lockInSpan(obstacle, span.Mode)
		}
		if keys = keys[locked:]; len(keys) > 0 && bytes.Equal(keys[0].Bytes, obstacle.Bytes) {
			keys = keys[1:]
		}
		sweep.Start = successor(obstacle.Bytes)
	}
	return err
}

// readLocked answers with the rows of a stretch in which the given keys are locked. Other rows came before its gaps were.
func (l *locker) readLocked(start, end []byte, locked []lock.Key, mode lock.Mode) error {
	return l.scan(start, end, func(rows *store.Scanner) error {
		for len(locked) > 0 && bytes.Compare(locked[0].Bytes, rows.Key()) < 0 {
			locked = locked[1:]
		}
		if len(locked) == 0 || !bytes.Equal(locked[0].Bytes, rows.Key()) {
			return l.lockInSpan(lock.Key{Partition: rows.Partition(), Bytes: l.memory.copy(rows.Key())}, mode)
		}
		row := rows.Row()
		l.reply.Rows = append(l.reply.Rows, foundRow{
			Partition: rows.Partition(), Key: locked[0].Bytes, Value: l.memory.copy(row.Value), Found: true, Written: row.Written,
		})
		return nil
	})
}

func (l *locker) lockInSpan(key lock.Key, mode lock.Mode) error {
	row, err := l.lockKey(keyLock{Partition: key.Partition, Key: key.Bytes, Mode: mode, Then: thenRead})
	if row.Found {
		row.Key = key.Bytes
		l.reply.Rows = append(l.reply.Rows, row)
	}
	return err
}

func (l *locker) scan(start, end []byte, visit func(*store.Scanner) error) error {
	var rows store.Scanner
	l.s.cfg.Replicas.Rows().Scan(l.s.bounded(), store.Range{Start: start, End: end, Partitions: l.request.Partitions, At: layout.Latest}, &rows)
	defer rows.Close()
	for rows.Next() {
		if err := visit(&rows); err != nil {
			return err
		}
	}
	return readError(rows.Err())
}
