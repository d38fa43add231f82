package mgmt

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

// drawRising has two callers on each node draw values until stop is called, which returns the longest wait.
// No value may repeat, and each must be above all that were returned, anywhere, before it was asked for.
func (c *cluster) drawRising(nodes []*process, draw func(context.Context, *process) (uint64, error)) (stop func() time.Duration) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var callers sync.WaitGroup
	var highest uint64
	var longest time.Duration
	seen := make(map[uint64]bool)
	for i := range 2 * len(nodes) {
		callers.Go(func() {
			for sleep(ctx, time.Duration(7+i)*time.Millisecond) {
				var floor uint64
				c.locked(func() { floor = highest })
				asked := time.Now()
				value, err := draw(ctx, nodes[i/2])
				c.locked(func() {
					if longest = max(longest, time.Since(asked)); err != nil {
						return
					}
					if value <= floor || seen[value] {
						c.t.Errorf("%s draws %d, again or after %d", nodes[i/2].name, value, floor)
					}
					highest, seen[value] = max(highest, value), true
				})
			}
		})
	}
	return func() time.Duration {
		cancel()
		if callers.Wait(); len(seen) == 0 {
			c.t.Error("nothing was drawn")
		}
		return longest
	}
}

func (c *cluster) takeTimestamps(nodes ...*process) (stop func() time.Duration) {
	return c.drawRising(nodes, func(ctx context.Context, p *process) (uint64, error) {
		known := c.tables().Version
		stamp, err := p.Timestamp(ctx, p.self())
		if err == nil && stamp.Tables < known {
			c.t.Errorf("a stamp carries tables %d, after a node has applied %d", stamp.Tables, known)
		}
		return uint64(stamp.Time), err
	})
}

func (p *process) reserve(counter, count, above uint64) uint64 {
	p.c.t.Helper()
	first, err := p.Reserve(p.c.t.Context(), counter, count, above)
	p.c.must(err)
	return first
}

// R10: the old leader is alive, and has callers of its own, while the next takes over.
func TestTimestampsAndCountersRiseThroughChangesOfLeader(t *testing.T) {
	onBothStores(t, func(c *cluster) {
		nodes := c.grow(3)
		defer c.takeTimestamps(nodes...)()
		defer c.drawRising(nodes, func(ctx context.Context, p *process) (uint64, error) { return p.Reserve(ctx, 7, 1, 0) })()
		for range 4 {
			leader := nodes[c.status().Leader-1]
			if c.shared != nil {
				release := leader.holdStore()
				time.Sleep(4 * time.Second)
				release()
			} else {
				leader.isolate(true)
				time.Sleep(4 * time.Second)
				leader.isolate(false)
			}
			c.awaitRest()
		}
	})
}

// R4.
func TestATimestampNeverComesFromARequestInFlight(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		nodes := c.grow(2)
		a, b := nodes[0], nodes[1]
		gate, requests := make(chan struct{}), 0
		c.locked(func() {
			c.intercept = func(_ *process, req *request) bool {
				if req.Verb == verbStamps {
					requests++
					<-gate
				}
				return true
			}
		})
		stamps := make(chan layout.Timestamp, 11)
		take := func(p *process) {
			stamp, err := p.Timestamp(c.t.Context(), p.self())
			if err != nil {
				c.t.Error(err)
			}
			stamps <- stamp.Time
		}
		go take(b)
		time.Sleep(5 * latency)
		take(a)
		between := <-stamps
		for range 10 {
			go take(b)
		}
		synctest.Wait()
		close(gate)
		earlier := 0
		for range 11 {
			if <-stamps < between {
				earlier++
			}
		}
		c.expect("earlier timestamps, and requests", fmt.Sprint(earlier, requests), "1 2")
	})
}

func TestCounters(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		ctx := c.t.Context()
		for i, p := range c.grow(2) {
			id := uint64(i)
			c.expect("values", []uint64{
				p.reserve(id, 0, 0), p.reserve(id, 3, 0), p.reserve(id, 1, 2), p.reserve(id, 0, 50), p.reserve(id, 2, 0), p.reserve(id, 1, 99),
			}, "[1 1 4 51 51 100]")
			c.must(p.SetCounter(ctx, id, 10))
			c.expect("after lowering", p.reserve(id, 1, 0), "10")

			if _, err := p.Reserve(ctx, id, 3, math.MaxUint64-2); !errors.Is(err, ErrOverflow) {
				c.t.Fatalf("got %v", err)
			}
			c.expect("after an overflow", p.reserve(id, 1, 0), "11")
			c.expect("the last values", p.reserve(id, 2, math.MaxUint64-2), fmt.Sprint(uint64(math.MaxUint64-1)))
			if _, err := p.Reserve(ctx, id, 1, 0); !errors.Is(err, ErrOverflow) {
				c.t.Fatalf("got %v", err)
			}

			c.must(p.SetCounter(ctx, id, 0))
			contents, err := c.shared.Lead(ctx)
			c.must(err)
			c.expect("stored values after a drop", len(contents.Values), "2")
		}
	})
}

func TestACounterSkipsLittleInACrashAndNothingInAShutdown(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		a := c.grow(1)[0]
		a.reserve(1, 3, 0)
		a.reserve(2, 1000, 0)
		c.must(a.SetCounter(c.t.Context(), 2, 5))
		a.kill()
		a = c.start("a")
		c.expect("after a crash", []uint64{a.reserve(1, 1, 0), a.reserve(2, 1, 0)}, fmt.Sprint([]uint64{4 + minStep, 5}))
		c.must(a.Close())
		a.kill()
		c.expect("after a shutdown", c.start("a").reserve(2, 1, 0), "6")
	})
}

func TestABusyCounterIsStoredAheadOfNeed(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		a, waits := c.grow(1)[0], 0
		for range 2000 {
			began := time.Now()
			if a.reserve(1, 1, 0); time.Since(began) > 0 {
				waits++
			}
			time.Sleep(latency)
		}
		c.expect("waits for the store", waits, "1")
	})
}

func TestHotCallsOnTheLeaderDoNotAllocate(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		a, ctx, clock := c.grow(1)[0], c.t.Context(), systemClock()
		self := a.self()
		a.reserve(1, 1, 0)
		synctest.Wait()
		c.expect("allocations", testing.AllocsPerRun(5, func() {
			_, err := a.Timestamp(ctx, self)
			if err != nil || !a.Leased(self) || a.reserve(1, 1, 0) == 0 || clock() < 0 {
				c.t.Error("refused", err)
			}
		}), "0")
	})
}

func TestCallsFailOnceTheAgentIsClosed(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		a := c.grow(1)[0]
		a.kill()
		c.must(<-a.result)
		_, stamp := a.Timestamp(c.t.Context(), a.self())
		_, count := a.Reserve(c.t.Context(), 1, 1, 0)
		_, status := a.Status(c.t.Context())
		if !errors.Is(stamp, ErrClosed) || !errors.Is(count, ErrClosed) || !errors.Is(status, ErrClosed) || a.Leased(a.self()) {
			c.t.Fatalf("got %v, %v, %v", stamp, count, status)
		}
	})
}
