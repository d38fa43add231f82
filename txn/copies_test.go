package txn_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
	"github.com/shoaldb/shoal/txn/txntest"
)

// fill writes enough through node 1 to turn a small log over, and returns the rows that it leaves.
func (w *world) fill(round int) string {
	padding := string(bytes.Repeat([]byte{'a' + byte(round)}, 2000))
	for i := range 600 {
		w.set(1, fmt.Sprintf("row%03d=%s", i%200, padding))
		time.Sleep(10 * time.Millisecond)
	}
	c := w.begin(1)
	for i := round; i < 200; i += 7 {
		c.Delete(key(fmt.Sprintf("row%03d", i)))
	}
	c.commit()
	c = w.begin(1)
	defer c.Rollback()
	return c.all()
}

func TestCandidateIsFilledWhileWritesGoOn(t *testing.T) {
	first := func(layout.Partition) []layout.Node { return []layout.Node{1} }
	play(t, txntest.Options{Nodes: 2, Place: first, MemoryBytes: 2 << 20}, func(w *world) {
		w.fill(0)
		var chunks atomic.Int64
		w.Network.Intercept(func(_, _ layout.Node, service string, _ []byte) bool {
			if service == txntest.Bulk && chunks.Add(1) < 10 {
				time.Sleep(time.Second) // Lets rows change between the steps of the copy.
			}
			return true
		})
		for p := range layout.Partition(partitions) {
			w.Aim(p, 1, 2)
		}
		rows := w.fill(1)
		w.Promote(2)

		// What the candidate has joined with must outlast a power cut.
		w.Crash(1, 2)
		w.Start(2)
		w.Expire(1)
		w.settled()
		w.expect(rows, 2)
	})
}

func TestCopyThatMissedTooMuchIsMadeAnew(t *testing.T) {
	play(t, txntest.Options{Nodes: 2, MemoryBytes: 2 << 20}, func(w *world) {
		w.fill(0)
		w.fail(2)
		rows := w.fill(1)
		w.Start(2)
		w.Promote(2)
		w.fail(1)
		w.expect(rows, 2)
	})
}

func TestLongSnapshotIsPinnedAndHoldsNoMemory(t *testing.T) {
	const memory = 2 << 20
	play(t, txntest.Options{Nodes: 1, MemoryBytes: memory}, func(w *world) {
		rows := w.fill(0)
		long := w.begin(1)
		value := long.get("row001")
		for round := range 3 {
			w.fill(1 + round)
		}
		if held := w.Replicas(1).Rows().RecentBytes(); held > memory/2 {
			w.t.Fatalf("recent versions take %d bytes", held)
		}
		equal(w.t, long.all(), rows)
		equal(w.t, long.get("row001"), value)
	})
}

// load commits megabytes of rows through node 1, and waits until they are in Pebble and out of the log.
func (w *world) load(megabytes int) {
	for i := range 100 * megabytes {
		w.set(1, fmt.Sprintf("row%04d=%s", i, strings.Repeat("x", 10_000)))
		time.Sleep(20 * time.Millisecond)
	}
	time.Sleep(5 * time.Second)
}

func TestFillGoesOnWhereItWas(t *testing.T) {
	const megabytes = 12
	for name, crashed := range map[string]layout.Node{"source": 1, "candidate": 3} {
		t.Run("the "+name+" is killed", func(t *testing.T) {
			pair := func(layout.Partition) []layout.Node { return []layout.Node{1, 2} }
			play(t, txntest.Options{Nodes: 3, Place: pair, MemoryBytes: 8 << 20}, func(w *world) {
				w.load(megabytes)
				var chunks atomic.Int64
				w.Network.Intercept(func(_, _ layout.Node, service string, request []byte) bool {
					// Only a request for a chunk has a key in it.
					if service == txntest.Bulk && bytes.Contains(request, []byte("row")) {
						chunks.Add(1)
						time.Sleep(100 * time.Millisecond)
					}
					return true
				})
				for p := range layout.Partition(partitions) {
					w.Aim(p, 1, 2, 3)
				}
				w.Await("most is copied", func() bool { return chunks.Load() >= megabytes*2/3 })
				if w.Crash(crashed); crashed == 3 {
					w.Start(3)
				} else {
					w.Expire(1)
				}
				w.Promote(3)
				w.copiesAgree()
				if n := chunks.Load(); n > megabytes+2 {
					w.t.Fatalf("%d chunks were asked for", n)
				}
			})
		})
	}
}

// A delete that was replayed before its row arrived would bring the row back.
func TestFillReplaysNothingBeforeItsLastChunk(t *testing.T) {
	first := func(layout.Partition) []layout.Node { return []layout.Node{1} }
	play(t, txntest.Options{Nodes: 2, Place: first, MemoryBytes: 8 << 20}, func(w *world) {
		w.load(4)
		held, deleted := make(chan struct{}), make(chan struct{})
		var once sync.Once
		w.Network.Intercept(func(_, _ layout.Node, service string, request []byte) bool {
			if service == txntest.Bulk && bytes.Contains(request, []byte("row")) {
				once.Do(func() { close(held) })
				<-deleted
			}
			return true
		})
		for p := range layout.Partition(partitions) {
			w.Aim(p, 1, 2)
		}
		<-held
		c := w.begin(1)
		for i := range 400 {
			c.Delete(key(fmt.Sprintf("row%04d", i)))
		}
		c.commit()
		time.Sleep(5 * time.Second)
		equal(w.t, w.Replicas(2).Rows().RecentBytes(), 0)
		equal(w.t, slices.ContainsFunc(w.Replicas(2).Report().Holding, func(h layout.Holding) bool { return h.Following }), false)

		close(deleted)
		w.Promote(2)
		w.fail(1)
		w.expect("", 2)
	})
}

func TestFillWaitsForASourceThatRestartsWithoutItsMemtable(t *testing.T) {
	first := func(layout.Partition) []layout.Node { return []layout.Node{1} }
	play(t, txntest.Options{Nodes: 2, Place: first, MemoryBytes: 32 << 20}, func(w *world) {
		w.load(7)
		w.set(1, "unflushed0=1")
		time.Sleep(5 * time.Second)
		var chunks atomic.Int64
		w.Network.Intercept(func(_, _ layout.Node, service string, request []byte) bool {
			return service != txntest.Bulk || !bytes.Contains(request, []byte("row")) || chunks.Add(1) < 3
		})
		w.Aim(0, 1, 2)
		w.Aim(1, 1, 2)
		w.Aim(2, 1, 2)
		w.Await("the copy is under way", func() bool { return chunks.Load() >= 3 })
		w.Crash(1)
		w.deliverAll()
		w.Start(1)
		w.Promote(2)
		w.copiesAgree()
	})
}

func TestCopyThatNoTableGivesIsDeleted(t *testing.T) {
	play(t, txntest.Options{Nodes: 2}, func(w *world) {
		w.set(1, "x0=1", "y1=1")
		time.Sleep(5 * time.Second)
		w.set(1, "z0=1")
		w.Aim(0, 1)
		w.Assign(0, 1)
		w.AwaitRoles()
		time.Sleep(5 * time.Second)
		left, err := w.Replicas(2).Rows().Export(store.FirstCursor, func(layout.Partition, layout.Sequence) bool { return true })
		is(w.t, err, nil)
		rows := slices.Collect(left.Rows.All())
		equal(w.t, len(rows), 1)
		equal(w.t, string(rows[0].Key), "y1")
		w.expect("x0=1 y1=1 z0=1", 2)
	})
}

func TestCompareCopiesFindsARowThatOneLacks(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.set(1, "x0=1", "y1=1", "z1=1")
		w.copiesAgree()
		is(w.t, w.Txns(3).Discard([]byte("y"), []byte("z")), nil)
		differences, err := w.begin(1).CompareCopies(w.t.Context(), span("a", "~"))
		is(w.t, err, nil)
		equal(w.t, len(differences), 1)
		d := differences[0]
		equal(w.t, fmt.Sprint(d.Partition, d.Copies[1].Rows, d.Copies[2].Rows, d.Copies[3].Rows), "1 2 2 1")
	})
}

func TestRelayHalvesWhatTheOwnerSends(t *testing.T) {
	const valueBytes = 1 << 20
	sentBy := func(relayBytes int) *[4]atomic.Int64 {
		sent := new([4]atomic.Int64)
		play(t, txntest.Options{Nodes: 3, RelayBytes: relayBytes}, func(w *world) {
			w.Network.Intercept(func(from, _ layout.Node, _ string, message []byte) bool {
				sent[from].Add(int64(len(message)))
				return true
			})
			w.set(1, "x0="+strings.Repeat("x", valueBytes))
			w.copiesAgree()
		})
		return sent
	}
	direct, relayed := sentBy(1<<30), sentBy(0)
	equal(t, direct[1].Load()/valueBytes, 2)
	equal(t, relayed[1].Load()/valueBytes, 1)
	equal(t, (relayed[2].Load()+relayed[3].Load())/valueBytes, 1)
}

func TestStalledRelayIsPassedBy(t *testing.T) {
	play(t, txntest.Options{Nodes: 3, RelayBytes: 1}, func(w *world) {
		w.drop(txntest.Shipping, func(from, to layout.Node) bool { return from != 1 && to != 1 })
		w.set(1, "x0=1")
		start := time.Now()
		w.set(1, "x0=2")
		equal(w.t, time.Since(start), 0)
	})
}
