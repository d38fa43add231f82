package exec

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/txn"
)

// Settings are the session's variables that change what a statement does.
type Settings struct {
	Strict                 bool
	NoZeroDate             bool
	NoZeroInDate           bool
	ErrorForDivisionByZero bool
	NoAutoValueOnZero      bool
	// FoundRows makes an UPDATE count the rows that it matched, not those that it changed.
	FoundRows bool
	// Zone is the session's time zone; nil is UTC.
	Zone *time.Location
	// Zero stands for one in both.
	AutoIncrementIncrement, AutoIncrementOffset uint64
}

// Counters are the cluster's counters.
type Counters interface {
	// Reserve returns the first of count consecutive values, all greater than above and than any
	// issued before. With a count of zero it only raises the counter, and returns its next value.
	Reserve(ctx context.Context, counter, count, above uint64) (first uint64, err error)
}

// Env is what one connection's statements run in. It keeps its buffers between them.
type Env struct {
	Txn      *txn.Txn
	Counters Counters
	Settings Settings
	// Ignore turns bad values into warnings, until the next Begin.
	Ignore bool
	// Warn and Note, which may be nil, take a statement's diagnostics of those levels.
	Warn, Note func(code int, message string)
	// Engine returns the context in which the engine's functions are called.
	Engine func() *sql.Context

	ctx      context.Context
	steps    uint
	warnings int
	// Values and bytes last until the next Begin.
	valueArena arena[codec.Value]
	byteArena  arena[byte]
	// scratch is for one value's text, between evaluations.
	scratch []byte
	cursors []*Cursor

	writeState
	runState
}

// keptBytes bounds each buffer that an idle connection holds on to.
const keptBytes = 64 << 10

// Begin starts a statement. It ends the life of every value that the last one was given.
func (e *Env) Begin(ctx context.Context) {
	e.ctx, e.Ignore, e.warnings = ctx, false, 0
	clear(e.valueArena.chunk)
	e.valueArena.reset()
	e.byteArena.reset()
	e.scratch = trimmed(e.scratch)
	e.writeState.reset()
	e.runState.reset()
}

// trimmed empties a buffer, and lets go of it if it is large.
func trimmed(buf []byte) []byte {
	if cap(buf) > keptBytes {
		return nil
	}
	return buf[:0]
}

// Flush takes the locks and makes the checks that the statement's writes still need.
func (e *Env) Flush() error {
	if err := e.Txn.Flush(e.ctx); err != nil {
		return e.explain(err)
	}
	return e.raiseCounters()
}

// explain turns the transaction's report of a duplicate into MySQL's.
func (e *Env) explain(err error) error {
	if duplicate, ok := errors.AsType[*txn.DuplicateError](err); ok {
		for _, w := range e.written {
			for _, ix := range w.table.Indexes {
				if !bytes.HasPrefix(duplicate.Key.Bytes, ix.prefix) {
					continue
				}
				row := e.newRow(len(w.table.Desc.Columns))
				if err := ix.entry.Decode(duplicate.Value, row); err != nil {
					return err
				}
				return e.duplicateError(ix, row)
			}
		}
	}
	return err
}

// step is called once a round by every loop that may be long.
func (e *Env) step() error {
	if e.steps++; e.steps%256 != 0 {
		return nil
	}
	return e.ctx.Err()
}

func (e *Env) warn(err *mysql.SQLError) { e.report(e.Warn, err) }

func (e *Env) note(err *mysql.SQLError) { e.report(e.Note, err) }

func (e *Env) report(to func(int, string), err *mysql.SQLError) {
	if e.warnings++; to != nil {
		to(err.Num, err.Message)
	}
}

func (e *Env) strict() bool { return e.Settings.Strict && !e.Ignore }

// reject fails with err in strict mode, and otherwise only warns.
func (e *Env) reject(err *mysql.SQLError) error { return e.rejectOr(err, err) }

func (e *Env) rejectOr(err, warning *mysql.SQLError) error {
	if e.strict() {
		return err
	}
	e.warn(warning)
	return nil
}

// arena hands out slices of one chunk. A full chunk is left to the garbage
// collector, so a long statement holds only what it still points to.
type arena[T any] struct{ chunk []T }

func (a *arena[T]) take(n, largestChunk int) []T {
	if n > cap(a.chunk)-len(a.chunk) {
		if n > largestChunk/2 {
			return make([]T, n)
		}
		a.chunk = make([]T, 0, min(largestChunk, max(2*cap(a.chunk), 4*n)))
	}
	start := len(a.chunk)
	a.chunk = a.chunk[:start+n]
	return a.chunk[start : start+n : start+n]
}

func (a *arena[T]) reset() { a.chunk = a.chunk[:0] }

// newRow returns n NULLs.
func (e *Env) newRow(n int) []codec.Value { return e.valueArena.take(n, 2048) }

func (e *Env) keepBytes(b []byte) []byte {
	kept := e.byteArena.take(len(b), keptBytes)
	copy(kept, b)
	return kept
}

// keep returns a copy of v that lasts for the statement.
func (e *Env) keep(v codec.Value) codec.Value {
	if size := len(v.Str()); size > 0 {
		v, _ = v.CloneInto(e.byteArena.take(size, keptBytes)[:0])
	}
	return v
}
