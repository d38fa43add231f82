package e2e

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoaldb/shoal/e2e/cluster"
)

// load is a set of workers that each repeat a step until it fails.
type load struct {
	t       *testing.T
	workers sync.WaitGroup
	steps   []*atomic.Int64
	stopped atomic.Bool
	outage  atomic.Bool // once set, any error but a wrong answer is expected

	mu      sync.Mutex
	longest time.Duration // of all steps
}

func newLoad(t *testing.T) *load {
	l := &load{t: t}
	t.Cleanup(l.stop)
	return l
}

func (l *load) repeat(step func(context.Context) error) {
	steps := new(atomic.Int64)
	l.steps = append(l.steps, steps)
	l.workers.Go(func() {
		for !l.stopped.Load() {
			began := time.Now()
			if err := step(l.t.Context()); err != nil {
				if excused := l.outage.Load() || l.t.Context().Err() != nil; !excused || errors.Is(err, errWrongAnswer) {
					l.t.Error(err)
				}
				return
			}
			steps.Add(1)
			l.mu.Lock()
			l.longest = max(l.longest, time.Since(began))
			l.mu.Unlock()
		}
	})
}

// longestPause stops the load, and returns the longest that a worker needed for a step.
func (l *load) longestPause() time.Duration {
	l.stop()
	return l.longest.Round(time.Millisecond)
}

// rateDuring returns the steps in a second, of all workers, while do runs.
func (l *load) rateDuring(do func()) float64 {
	total := func() (sum int64) {
		for _, steps := range l.steps {
			sum += steps.Load()
		}
		return sum
	}
	began, before := time.Now(), total()
	do()
	return float64(total()-before) / time.Since(began).Seconds()
}

// sustain returns after the time given by -load, once every worker has taken a step in it.
func (l *load) sustain() {
	l.t.Helper()
	var before []int64
	for _, steps := range l.steps {
		before = append(before, steps.Load())
	}
	time.Sleep(*loadTime)
	check(l.t, cluster.Await(l.t.Context(), func(context.Context) error {
		for i, steps := range l.steps {
			if steps.Load() == before[i] && !l.t.Failed() {
				return fmt.Errorf("worker %d makes no progress", i)
			}
		}
		return nil
	}))
	if l.t.Failed() {
		l.t.FailNow()
	}
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.workers.Wait()
}
