package mgmt

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shoaldb/shoal/mgmt/state"
)

// A counter's ceiling is stored a step ahead, and a crash skips at most that many
// values. The step doubles while a counter is busy, and halves when it is not.
const (
	minStep     = 16
	maxStep     = 1 << 16
	busyCounter = time.Second
)

// Reserve returns the first of count consecutive values, all greater than above and
// than any that the counter has issued. With a count of zero it only raises the
// counter, and returns its next value, or the highest if none is left.
func (a *Agent) Reserve(ctx context.Context, counter, count, above uint64) (first uint64, err error) {
	result, err := a.count(ctx, counterOp{Counter: counter, Count: count, Value: above})
	if err == nil && result.Overflow {
		err = ErrOverflow
	}
	return result.First, err
}

// SetCounter makes next the counter's next value, even if that lowers it. Zero drops the counter.
func (a *Agent) SetCounter(ctx context.Context, counter, next uint64) error {
	_, err := a.count(ctx, counterOp{Counter: counter, Value: next, Set: true})
	return err
}

func (a *Agent) count(ctx context.Context, op counterOp) (counterResult, error) {
	if m := a.manager.Load(); m != nil {
		var result [1]counterResult
		if err := m.count(ctx, []counterOp{op}, result[:]); err == nil || ctx.Err() != nil {
			return result[0], err
		}
	}
	results, place, err := a.counters.submit(ctx, op)
	if err != nil {
		return counterResult{}, err
	}
	return results[place], nil
}

func (a *Agent) fetchCounters(ops []counterOp) ([]counterResult, error) {
	answer, err := a.ask(a.life, &request{Verb: verbCount, Counters: ops})
	if err != nil {
		return nil, err
	}
	return answer.Counters, nil
}

// count carries out ops within the lease, and returns once stored ceilings cover them (R10).
func (m *manager) count(ctx context.Context, ops []counterOp, results []counterResult) error {
	c := &m.counters
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		renewed := m.nextRenewal()
		c.mu.Lock()
		now := m.clock()
		if m.leaseLeft(now) <= 0 {
			c.mu.Unlock()
			if err := m.await(ctx, renewed); err != nil {
				return err
			}
			continue
		}
		covered := true
		for i, op := range ops {
			var safe bool
			results[i], safe = c.apply(op, now)
			covered = covered && safe
		}
		stored, dirty := c.nextStore, len(c.dirty) > 0
		c.mu.Unlock()
		if dirty || !covered {
			m.renewNow.ring()
		}
		if covered {
			return nil
		}
		return m.await(ctx, stored)
	}
}

type counter struct {
	// last is the highest value issued, and ceiling what has been or is about to be stored.
	last, ceiling uint64
	// safe is a value that the stored ceiling is at or above, whatever becomes of the writes under way.
	safe   uint64
	step   uint64
	raised time.Duration
}

// counters is the leader's copy of all counters.
type counters struct {
	mu    sync.Mutex
	byID  map[uint64]*counter
	dirty map[uint64]*counter
	// nextStore is closed once all that is now dirty has been stored.
	nextStore chan struct{}
}

func (c *counters) load(values map[string][]byte) error {
	c.byID, c.dirty, c.nextStore = make(map[uint64]*counter), make(map[uint64]*counter), make(chan struct{})
	for key, value := range values {
		name, ok := strings.CutPrefix(key, counterPrefix)
		if !ok {
			continue
		}
		var stored counterCeiling
		id, err := strconv.ParseUint(name, 10, 64)
		if err == nil {
			err = decode(value, &stored)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		c.byID[id] = &counter{last: stored.Ceiling, ceiling: stored.Ceiling, safe: stored.Ceiling}
	}
	return nil
}

// apply carries out op in memory, and reports whether the result may be given out before the next store.
func (c *counters) apply(op counterOp, now time.Duration) (result counterResult, safe bool) {
	n := c.byID[op.Counter]
	if n == nil {
		n = new(counter)
		c.byID[op.Counter] = n
	}
	if op.Set {
		last := max(op.Value, 1) - 1
		*n = counter{last: last, ceiling: last, safe: min(n.safe, last)}
		c.dirty[op.Counter] = n
		return counterResult{}, false
	}

	base := max(n.last, op.Value)
	if op.Count > math.MaxUint64-base {
		return counterResult{Overflow: true}, true
	}
	moved := base+op.Count > n.last
	n.last = base + op.Count
	if moved && n.ceiling < saturatingAdd(n.last, n.step/2) {
		if now-n.raised < busyCounter {
			n.step *= 2
		} else {
			n.step /= 2
		}
		n.step, n.raised = max(minStep, min(n.step, maxStep, n.last)), now
		n.ceiling = max(n.ceiling, saturatingAdd(n.last, n.step))
		c.dirty[op.Counter] = n
	}
	return counterResult{First: saturatingAdd(base, 1)}, n.last <= n.safe
}

// collect returns the ceilings to store, and a function to call once they are stored.
func (c *counters) collect() (writes []state.Write, stored func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ceilings := make(map[uint64]uint64, len(c.dirty))
	for id, n := range c.dirty {
		ceilings[id] = n.ceiling
		w := state.Write{Key: counterPrefix + strconv.FormatUint(id, 10)}
		if n.ceiling > 0 {
			w.Value = encode(&counterCeiling{n.ceiling})
		}
		writes = append(writes, w)
	}
	clear(c.dirty)
	done := c.nextStore
	c.nextStore = make(chan struct{})
	return writes, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		for id, ceiling := range ceilings {
			n := c.byID[id]
			if n.safe = min(ceiling, n.ceiling); n.ceiling == 0 && c.dirty[id] == nil {
				delete(c.byID, id)
			}
		}
		close(done)
	}
}

// tighten lowers every ceiling to the last value issued. It is for a leader that has stopped issuing.
func (c *counters) tighten() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, n := range c.byID {
		if n.ceiling > n.last {
			n.ceiling = n.last
			c.dirty[id] = n
		}
	}
}

func saturatingAdd(a, b uint64) uint64 { return a + min(b, math.MaxUint64-a) }
