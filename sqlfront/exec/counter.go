package exec

import (
	"math"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// reservation is a statement's share of a counter.
type reservation struct {
	// used is the highest value that was taken or given explicitly; last is the highest reserved.
	used, last uint64
	// guess is how many values were last asked for without knowing the number of rows.
	guess uint64
}

// take returns the next value that is offset plus a multiple of step.
func (r *reservation) take(e *Env, counter uint64, expectRows int, step, offset uint64) (uint64, error) {
	const largestGuess = 1 << 16
	next := func() uint64 { return r.used + 1 + (offset+step-1-r.used%step)%step }
	if next() > r.last || next() <= r.used {
		count := uint64(expectRows)
		if expectRows <= 0 {
			r.guess = min(max(1, 2*r.guess), largestGuess)
			count = r.guess
		}
		first, err := e.Counters.Reserve(e.ctx, counter, count*step, r.used)
		if err != nil {
			return 0, err
		}
		r.used, r.last = first-1, first-1+count*step
	}
	r.used = next()
	return r.used, nil
}

// NextAutoIncrement returns a new value for t's AUTO_INCREMENT column. If it
// must ask the cluster, it asks for expectRows values, or with zero for a guess.
func (e *Env) NextAutoIncrement(t *Table, expectRows int) (uint64, error) {
	step, offset := max(1, e.Settings.AutoIncrementIncrement), max(1, e.Settings.AutoIncrementOffset)
	if offset > step {
		offset = 1
	}
	id, err := e.writing(t).autoIDs.take(e, t.Desc.AutoIncrementCounter(), expectRows, step, offset)
	if typ := &t.Desc.Columns[t.autoIncrement].Type; typ.IsInteger() {
		// A full column repeats its greatest value, which then is a duplicate.
		_, greatest := typ.IntegerRange()
		id = min(id, greatest)
	}
	return id, err
}

// SawAutoIncrement makes later values of t's AUTO_INCREMENT column greater than v:
// in this statement at once, and in the cluster from Flush on.
func (e *Env) SawAutoIncrement(t *Table, v codec.Value) {
	if v.Kind() == codec.KindFloat {
		v, _ = v.Decimal().Integer()
	}
	if v.IsNumber() && v.Sign() > 0 {
		ids := &e.writing(t).autoIDs
		ids.used = max(ids.used, min(v.Uint(), math.MaxUint64-1))
	}
}

func (e *Env) raiseCounters() error {
	for _, w := range e.written {
		t, ids := w.table, &w.autoIDs
		if ids.used <= ids.last || ids.used <= t.counterFloor.Load() {
			continue
		}
		next, err := e.Counters.Reserve(e.ctx, t.Desc.AutoIncrementCounter(), 0, ids.used)
		if err != nil {
			return err
		}
		t.counterFloor.Store(next - 1)
	}
	return nil
}
