package txn_test

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/txn"
	"github.com/shoaldb/shoal/txn/txntest"
)

// Each test here plays a history that goes wrong without the rule in its name (docs/architecture.md).

// capture keeps, and unless told to deliver loses, the next request that has the marker in it.
func (w *world) capture(marker string, deliver bool) *atomic.Pointer[[]byte] {
	captured := new(atomic.Pointer[[]byte])
	w.Network.Intercept(func(_, _ layout.Node, service string, request []byte) bool {
		return service != txntest.Transactions || !bytes.Contains(request, []byte(marker)) || !captured.CompareAndSwap(nil, &request) || deliver
	})
	return captured
}

// verdict waits a little for a receipt's only verdict.
func (w *world) verdict(receipt *partition.Receipt) partition.Verdict {
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Second)
	defer cancel()
	if verdicts, err := receipt.Wait(ctx); err == nil {
		return verdicts[0]
	}
	return partition.Unknown
}

// firstCommit names the first commit of a node's current incarnation.
func (w *world) firstCommit(n layout.Node) layout.CommitID {
	member, _ := w.Tables().Member(n)
	return layout.CommitID{Front: member.Incarnation}
}

func TestR1LogIsKeptBehindAnUnsettledTransaction(t *testing.T) {
	play(t, txntest.Options{Nodes: 2, MemoryBytes: 2 << 20}, func(w *world) {
		w.set(1, "k0=1")
		w.Stall(2, true)
		committing := w.blocked(w.begin(2).put("unsettled0=1").tryCommit)
		w.set(1, "k0=2")
		for i := range 300 {
			w.set(1, fmt.Sprintf("a%d=%2000d", i%10, i))
			time.Sleep(20 * time.Millisecond)
		}
		w.CrashUnder(func() { committing.ends(txn.ErrOutcomeUnknown) }, 1, 2)
		w.Start(1)
		w.Start(2)
		w.settled()
		equal(w.t, w.begin(1).scan(span("k", "~"), txn.ScanOptions{}), "k0=2 unsettled0=1")
	})
}

func TestR2RecordThatComesAgainIsNotAppliedAgain(t *testing.T) {
	playOnThree(t, func(w *world) {
		hold := w.capture("first", true)
		w.set(2, "x0=first")
		w.set(3, "x0=second")
		time.Sleep(time.Minute)
		before := w.sequence(1)
		_, err := w.Txns(1).Serve(w.t.Context(), 2, *hold.Load())
		is(w.t, err, nil)
		equal(w.t, w.sequence(1), before)
		w.expect("x0=second", 1, 2, 3)
	})
}

func TestR3DeposedOwnerCannotRefuse(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.Mute(1, true)
		w.Expire(1)
		w.AwaitRoles()
		w.Stall(3, true)
		committing := w.blocked(w.begin(3).put("x0=1", "y1=1").tryCommit)
		equal(w.t, w.verdict(w.Replicas(1).Inquire(w.firstCommit(3), layout.SetOf(0))), partition.Unknown)
		w.Stall(3, false)
		committing.ends(nil)
		w.expect("x0=1 y1=1", 2, 3)
	})
}

func TestR3RefusalOutlivesItsOwner(t *testing.T) {
	playOnThree(t, func(w *world) {
		// The transaction keeps its tokens through a planned move, so only the refusal stops its late record.
		c := w.begin(3).put("x0=late")
		commit := w.firstCommit(3)
		equal(w.t, w.verdict(w.Replicas(1).Inquire(commit, layout.SetOf(0))), partition.Refused)
		w.Assign(0, 2, 3)
		w.AwaitRoles()
		is(w.t, c.tryCommit(), txn.ErrLocksLost)
		w.expect("", 2)
	})
}

func TestR3ForgottenSettlesNothing(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.set(3, "x0=1", "y1=1")
		time.Sleep(time.Minute)
		equal(w.t, w.verdict(w.Replicas(2).Inquire(w.firstCommit(3), layout.SetOf(1))), partition.Forgotten)
	})
}

func TestR3NoRecordIsMadeWhileALockIsAwaited(t *testing.T) {
	playOnThree(t, func(w *world) {
		holder, c := w.begin(3).put("y1=held"), w.begin(1).put("x0=1")
		c.Put(key("y1"), []byte("1"))
		committing := w.blocked(c.tryCommit)
		equal(w.t, holder.get("x0"), "")
		holder.commit()
		committing.ends(nil)
	})
}

func TestR5OnlyALiveFrontSettles(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.Stall(3, true)
		committing := w.blocked(w.begin(3).put("x0=1", "y1=1").tryCommit)
		w.Crash(2) // Another incarnation ends, which sets the owners settling.
		w.Start(2)
		w.settled()
		reader := w.begin(1)
		reading := w.blocked(func() error { _, _, err := reader.Get(reader.ctx, key("x0"), nil); return err })
		w.Stall(3, false)
		committing.ends(nil)
		reading.ends(nil)
		equal(w.t, reader.all(), "")
	})
}

func TestR5LapsedLeaseOnlySuspends(t *testing.T) {
	playOnThree(t, func(w *world) {
		c := w.begin(3).put("x0=1")
		mute := func(muted bool) {
			for n := range layout.Node(3) {
				w.Mute(n+1, muted)
			}
		}
		mute(true)
		locking := w.blocked(func() error { return c.tryPut("y1=1") })
		time.Sleep(3 * time.Second)
		mute(false)
		locking.ends(nil)
		c.commit()
	})
}

func TestR7ForgottenSnapshotDoesNotReadTheFuture(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.set(1, "x0=old")
		paused := w.begin(3)
		equal(w.t, paused.get("x0"), "old")
		w.Mute(3, true)
		w.Expire(3)
		w.AwaitRoles()
		w.set(1, "x0=new")
		time.Sleep(time.Minute)
		w.Mute(3, false)
		w.Await("node 3 is back", func() bool { return w.Tables().Up(3) })
		w.AwaitRoles()
		_, _, err := paused.Get(paused.ctx, key("x0"), nil)
		is(w.t, err, txn.ErrSnapshotLost)
	})
}

func TestR7CopyThatLeavesSendsItsReadersElsewhere(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.set(1, "x0=old")
		w.Stall(2, true)
		committing := w.blocked(w.begin(2).put("x0=new").tryCommit)
		reader := w.begin(3)
		reading := w.blocked(func() error { _, err := reader.tryScan(span("a", "~"), txn.ScanOptions{}); return err })
		w.Network.Intercept(func(from, _ layout.Node, service string, _ []byte) bool { return from != 3 || service != txntest.Bulk })
		w.Assign(0, 1, 2)
		w.AwaitRoles()
		start := time.Now()
		w.Stall(2, false)
		committing.ends(nil)
		reading.ends(nil)
		equal(w.t, time.Since(start) < time.Second, true)
		equal(w.t, reader.all(), "x0=old")
	})
}

func TestR9NoCommitBeforeTheSetIsStored(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.FreezeSets(true)
		w.Assign(0, 2)
		w.Await("node 2 has levelled", func() bool { return len(w.Replicas(2).Report().Levelled) > 0 })
		equal(w.t, w.Txns(2).Owns(0), false)
		c := w.begin(2)
		writing := w.blocked(func() error { return c.tryPut("x0=1") })
		w.FreezeSets(false)
		writing.ends(nil)
	})
}

func TestR9CandidateIsLevelledWhateverItReported(t *testing.T) {
	pair := func(layout.Partition) []layout.Node { return []layout.Node{1, 2} }
	play(t, txntest.Options{Nodes: 3, Place: pair}, func(w *world) {
		w.Aim(0, 1, 2, 3)
		time.Sleep(time.Second)
		w.drop(txntest.Bulk, func(from, _ layout.Node) bool { return from == 3 })
		w.fail(1)
		w.set(2, "x0=1")
		w.Assign(0, 2, 3)
		w.AwaitRoles()
		w.fail(2)
		w.Await("the commit is settled", func() bool { return len(w.Replicas(3).Orphans()) == 0 })
		equal(w.t, w.begin(3).get("x0"), "1")
	})
}

func TestR9LackOfProgressIsReported(t *testing.T) {
	for name, fault := range map[string]func(*world){
		"[3] []":  func(w *world) { w.drop(txntest.Shipping, link(1, 3)) },
		"[3] [3]": func(w *world) { w.Hang(3, true) },
	} {
		t.Run(name, func(t *testing.T) {
			playOnThree(t, func(w *world) {
				fault(w)
				committing := w.blocked(w.begin(1).put("x0=1").tryCommit)
				time.Sleep(2 * time.Second)
				equal(w.t, fmt.Sprint(w.Replicas(1).Report().Stalled, w.Replicas(3).Report().Stalled), name)
				w.Assign(0, 1, 2)
				committing.ends(nil)
			})
		})
	}
}

func TestR12RestartedOwnerDoesNotReuseASequence(t *testing.T) {
	play(t, txntest.Options{Nodes: 2}, func(w *world) {
		w.Hang(1, true)
		committing := w.blocked(w.begin(1).put("u0=1").tryCommit)
		w.CrashUnder(func() { committing.ends(txn.ErrOutcomeUnknown) }, 1)
		w.Start(1)
		w.settled()
		w.set(1, "t0=1")
		w.fail(1)
		w.settled()
		w.expect("t0=1 u0=1", 2)
	})
}

func TestR12FenceDiscardsEarlyRecords(t *testing.T) {
	playOnThree(t, func(w *world) {
		// Node 3 gets the third of three records and no other; node 2 gets none.
		w.Network.Intercept(func(from, to layout.Node, service string, message []byte) bool {
			early := to == 3 && bytes.Contains(message, []byte("c0")) && !bytes.Contains(message, []byte("a0"))
			return from != 1 || service != txntest.Shipping || early
		})
		var commits []pending
		for _, pair := range []string{"a0=lost", "b0=lost", "c0=lost"} {
			commits = append(commits, w.blocked(w.begin(1).put(pair).tryCommit))
		}
		w.CrashUnder(func() {
			for _, committing := range commits {
				committing.ends(txn.ErrOutcomeUnknown)
			}
		}, 1)
		w.Expire(1)
		w.settled()
		w.set(2, "d0=1")
		w.set(2, "e0=1")
		w.expect("d0=1 e0=1", 2, 3)
	})
}

func TestLongTermSyncCarriesWhatIsRemembered(t *testing.T) {
	apart := func(p layout.Partition) []layout.Node { return []layout.Node{layout.Node(p%2) + 1} }
	play(t, txntest.Options{Nodes: 4, Place: apart, MemoryBytes: 2 << 20}, func(w *world) {
		for i := range 300 { // Turns the log over, so that rows are copied.
			w.set(1, fmt.Sprintf("a%d0=%2000d", i%10, i))
			time.Sleep(20 * time.Millisecond)
		}
		// Partition 0 gets the outcome and writes it out. In partition 1 the transaction stays pending.
		w.Stall(4, true)
		committing := w.blocked(w.begin(4).put("x0=1", "y1=1").tryCommit)
		w.drop(txntest.Transactions, func(_, to layout.Node) bool { return to == 2 })
		w.Stall(4, false)
		committing.ends(nil)
		time.Sleep(5 * time.Second)

		w.Aim(0, 1, 3)
		w.Promote(3)
		w.Assign(0, 3)
		w.AwaitRoles()
		w.fail(4)
		w.deliverAll()
		w.settled()
		equal(w.t, w.begin(3).scan(span("x", "~"), txn.ScanOptions{}), "x0=1 y1=1")
	})
}

func TestR9CutDuringASyncIsReported(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.Network.Cut(2, 3)
		w.Assign(0, 2, 1, 3)
		time.Sleep(3 * time.Second)
		equal(w.t, fmt.Sprint(w.Replicas(2).Report().Stalled), "[3]")
		w.Assign(0, 2, 1)
		w.AwaitRoles()
		time.Sleep(time.Second)
		equal(w.t, fmt.Sprint(w.Replicas(2).Report().Stalled), "[]")
	})
}

func TestR9OwnerWithAHungDiskIsLeftBehind(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.Hang(1, true)
		w.Network.Intercept(func(from, _ layout.Node, _ string, message []byte) bool {
			return from != 1 || !bytes.Contains(message, []byte("unshipped"))
		})
		committing := w.blocked(w.begin(2).put("x0=unshipped").tryCommit)
		w.Assign(0, 2, 3)
		w.AwaitRoles()
		committing.ends(txn.ErrLocksLost)
		w.set(2, "x0=1")
	})
}

func TestR6OutcomeGoesRoundACut(t *testing.T) {
	pair := func(layout.Partition) []layout.Node { return []layout.Node{1, 2} }
	play(t, txntest.Options{Nodes: 3, Place: pair}, func(w *world) {
		abandoned := w.begin(3).put("y0=1")
		w.Stall(3, true)
		committing := w.blocked(w.begin(3).put("x0=1").tryCommit)
		w.Network.Cut(3, 1)
		w.Network.Cut(1, 3)
		w.Stall(3, false)
		committing.ends(nil)
		abandoned.Rollback()
		w.expect("x0=1", 2)
		w.set(2, "x0=2", "y0=2")
	})
}

func TestR6TransactionThatIsNotDoneIsRememberedWithoutItsLog(t *testing.T) {
	apart := func(p layout.Partition) []layout.Node { return []layout.Node{layout.Node(p%2) + 1} }
	play(t, txntest.Options{Nodes: 4, Place: apart, MemoryBytes: 2 << 20}, func(w *world) {
		// Partition 1 stays pending and then unavailable, so partition 0 may not forget.
		w.Stall(4, true)
		committing := w.blocked(w.begin(4).put("x0=1", "y1=1").tryCommit)
		w.drop(txntest.Transactions, func(_, to layout.Node) bool { return to == 2 })
		w.Stall(4, false)
		committing.ends(nil)
		w.fail(2)
		w.fail(4)
		w.deliverAll()
		for i := range 1000 {
			w.set(1, fmt.Sprintf("a%d0=%4000d", i%10, i))
			time.Sleep(20 * time.Millisecond)
		}
		if bytes := w.LogBytes(1); bytes > 1<<20 {
			w.t.Fatalf("the log takes %d bytes", bytes)
		}

		// The memory lasts through a restart, and reaches a new copy.
		w.Crash(1)
		w.Start(1)
		w.Aim(0, 1, 3)
		w.Promote(3)
		w.Assign(0, 3)
		w.AwaitRoles()
		w.Start(2)
		w.settled()
		equal(w.t, w.begin(3).scan(span("x", "~"), txn.ScanOptions{}), "x0=1 y1=1")
	})
}
