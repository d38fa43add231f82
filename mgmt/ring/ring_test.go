package ring

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

type link struct{ from, to layout.Node }

// world is eight nodes on a network that counts their swaps.
type world struct {
	t *testing.T

	mu      sync.Mutex
	rings   map[layout.Node]*Ring
	stops   map[layout.Node]context.CancelFunc
	stalled map[layout.Node]bool
	cut     map[link]bool
	swaps   map[link]int
	size    int
	runs    uint64
}

var eight = []layout.Node{1, 2, 3, 4, 5, 6, 7, 8}

func play(t *testing.T, splitSize int, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			t: t, size: splitSize, rings: map[layout.Node]*Ring{}, stops: map[layout.Node]context.CancelFunc{},
			stalled: map[layout.Node]bool{}, cut: map[link]bool{}, swaps: map[link]int{},
		}
		for _, n := range eight {
			w.start(n)
		}
		time.Sleep(silentAfter)
		test(w)
		for _, n := range eight {
			w.kill(n)
		}
		time.Sleep(Interval)
	})
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) start(n layout.Node) {
	w.runs++
	run := w.runs
	r := New(Config{
		Node: n, Run: run, SplitSize: w.size, Members: func() []layout.Node { return eight },
		Vitals: func() (v layout.Vitals) {
			w.locked(func() { v = layout.Vitals{FreeDisk: run, DiskStalled: w.stalled[n]} })
			return v
		},
		Swap: func(_ context.Context, to layout.Node, list []layout.Pulse) ([]layout.Pulse, error) {
			time.Sleep(time.Millisecond)
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.swaps[link{n, to}]++; w.rings[to] == nil || w.cut[link{n, to}] {
				return nil, errors.New("refused")
			}
			return w.rings[to].Merge(list), nil
		},
	})
	ctx, stop := context.WithCancel(w.t.Context())
	w.locked(func() { w.rings[n], w.stops[n] = r, stop })
	go r.Run(ctx)
}

func (w *world) kill(n layout.Node) {
	w.locked(func() {
		w.stops[n]()
		delete(w.rings, n)
	})
}

// watch returns the swaps of the next rounds.
func (w *world) watch(rounds int) (swaps map[link]int) {
	time.Sleep(Interval / 2)
	w.locked(func() { clear(w.swaps) })
	time.Sleep(time.Duration(rounds) * Interval)
	w.locked(func() { swaps = maps.Clone(w.swaps) })
	time.Sleep(Interval / 2)
	return swaps
}

func (w *world) everyoneHears(want ...layout.Node) {
	w.t.Helper()
	for n, r := range w.rings {
		if got := slices.Sorted(maps.Keys(r.Living())); !slices.Equal(got, want) {
			w.t.Fatalf("node %d hears %v, want %v", n, got, want)
		}
	}
}

func (w *world) expect(got any, want string) {
	w.t.Helper()
	if fmt.Sprint(got) != want {
		w.t.Fatalf("got %v, want %s", got, want)
	}
}

func TestEightNodesSplitAtFourAndTheHalvesTakeTurns(t *testing.T) {
	play(t, 4, func(w *world) {
		const rounds = 16
		w.everyoneHears(eight...)
		var inPair, inHalf, across [9]int
		for l, count := range w.watch(rounds) {
			switch from, to := l.from-1, l.to-1; {
			case from/2 == to/2:
				inPair[l.from] += count
			case from/4 == to/4:
				inHalf[l.from] += count
			default:
				across[l.from] += count
			}
		}
		for _, n := range eight {
			w.expect([]int{inPair[n], inHalf[n], across[n]}, fmt.Sprint([]int{rounds, rounds / 2, rounds / 4}))
		}
	})
}

func TestTheLivingHearEachOtherWhoeverDies(t *testing.T) {
	for _, size := range []int{4, 16} {
		for _, dead := range [][]layout.Node{{1}, {3, 4}, {2, 3, 5}, {1, 2, 3, 4}, {1, 3, 5, 7}} {
			play(t, size, func(w *world) {
				for _, n := range dead {
					w.kill(n)
				}
				time.Sleep(2 * silentAfter)
				w.everyoneHears(slices.Sorted(maps.Keys(w.rings))...)
				for _, n := range dead {
					w.start(n)
				}
				time.Sleep(silentAfter)
				w.everyoneHears(eight...)
				// The new run's count is far below the old one's.
				w.expect(w.rings[8].Living()[dead[0]].FreeDisk, "9")
			})
		}
	}
}

func TestAFailingNodeIsSkippedAndStillProbed(t *testing.T) {
	play(t, 16, func(w *world) {
		w.locked(func() { w.cut[link{1, 2}], w.stalled[5] = true, true })
		time.Sleep(silentAfter)
		swaps := w.watch(4)
		w.expect([]int{swaps[link{1, 2}], swaps[link{1, 3}], swaps[link{4, 5}], swaps[link{4, 6}], swaps[link{2, 4}]}, "[4 4 4 4 0]")
		w.everyoneHears(eight...)
		living := w.rings[7].Living()
		w.expect([]any{living[1].Unreachable, living[4].Unreachable}, "[[2] []]")

		w.locked(func() { w.cut[link{1, 2}], w.stalled[5] = false, false })
		time.Sleep(silentAfter)
		w.expect(len(w.watch(4)), "8")
		w.expect(w.rings[7].Living()[1].Unreachable, "[]")
	})
}
