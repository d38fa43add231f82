package engine

import (
	"errors"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/txn"
)

// namedLockPrefix starts the keys of GET_LOCK, which are never committed.
const namedLockPrefix = 0x03

// namedLock is held, across the cluster, by a transaction that has written the name's key and stays open.
type namedLock struct {
	tx    *txn.Txn
	holds int64
}

func lockName(ctx *sql.Context, arg any) (string, error) {
	v, err := codec.FromEngine(ctx, arg)
	name := strings.ToLower(v.String())
	if err == nil && (v.IsNull() || name == "" || utf8.RuneCountInString(name) > maxNameLength) {
		err = sqlError(3057, "42000", "Incorrect user-level lock name '%.64s'.", v)
	}
	return name, err
}

// tryLock returns the transaction that holds a name, or nil if another still has it after wait.
func (s *Session) tryLock(ctx *sql.Context, name string, wait time.Duration) (tx *txn.Txn, err error) {
	txns := s.engine.config.Txns
	tx = txns.NewTxn()
	tx.Begin(txn.Options{LockWait: max(wait, time.Millisecond)})
	tx.Statement()
	tx.Put(txn.Key{Partition: layout.Route([]byte(name), txns.Partitions()), Bytes: append([]byte{namedLockPrefix}, name...)}, []byte{1})
	if err = tx.Flush(ctx); err == nil {
		return tx, nil
	}
	tx.Rollback()
	if errors.Is(err, txn.ErrLockWaitTimeout) {
		err = nil
	}
	return nil, err
}

func getLock(ctx *sql.Context, args []any) (any, error) {
	s := sessionOf(ctx)
	name, err := lockName(ctx, args[0])
	if err != nil {
		return nil, err
	}
	if s.namedLocks[name] == nil {
		converted, _, _ := types.Float64.Convert(ctx, args[1])
		seconds, _ := converted.(float64)
		if seconds < 0 || seconds > math.MaxInt32 {
			seconds = math.MaxInt32
		}
		tx, err := s.tryLock(ctx, name, time.Duration(seconds*float64(time.Second)))
		if tx == nil {
			return int64(0), err
		}
		if s.namedLocks == nil {
			s.namedLocks = map[string]*namedLock{}
		}
		s.namedLocks[name] = &namedLock{tx: tx}
	}
	s.namedLocks[name].holds++
	return int64(1), nil
}

func releaseLock(ctx *sql.Context, args []any) (any, error) {
	s := sessionOf(ctx)
	name, _ := lockName(ctx, args[0])
	lock := s.namedLocks[name]
	if lock == nil {
		if free, err := isFreeLock(ctx, args); err != nil || free == int64(1) {
			return nil, err
		}
		return int64(0), nil
	}
	if lock.holds--; lock.holds == 0 {
		lock.tx.Rollback()
		delete(s.namedLocks, name)
	}
	return int64(1), nil
}

func isFreeLock(ctx *sql.Context, args []any) (any, error) {
	name, err := lockName(ctx, args[0])
	if err != nil {
		return nil, err
	}
	tx, err := sessionOf(ctx).tryLock(ctx, name, 0)
	if tx == nil {
		return int64(0), err
	}
	tx.Rollback()
	return int64(1), nil
}

// isUsedLock can name only the caller: connections are numbered by each node for itself.
func isUsedLock(ctx *sql.Context, args []any) (any, error) {
	if name, _ := lockName(ctx, args[0]); sessionOf(ctx).namedLocks[name] != nil {
		return int64(ctx.ID()), nil
	}
	if free, err := isFreeLock(ctx, args); err != nil || free == int64(1) {
		return nil, err
	}
	return int64(0), nil
}

func (s *Session) releaseNamedLocks() (holds int64) {
	for _, lock := range s.namedLocks {
		lock.tx.Rollback()
		holds += lock.holds
	}
	clear(s.namedLocks)
	return holds
}
