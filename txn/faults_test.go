package txn_test

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/txn"
	"github.com/shoaldb/shoal/txn/txntest"
)

// drop loses the messages of a service that match, until the next call.
func (w *world) drop(service string, match func(from, to layout.Node) bool) {
	w.Network.Intercept(func(from, to layout.Node, s string, _ []byte) bool { return s != service || !match(from, to) })
}

func (w *world) deliverAll() {
	w.Network.Intercept(func(layout.Node, layout.Node, string, []byte) bool { return true })
}

func link(from, to layout.Node) func(layout.Node, layout.Node) bool {
	return func(f, t layout.Node) bool { return f == from && t == to }
}

// fail crashes a node and has the others take over.
func (w *world) fail(n layout.Node) {
	w.Crash(n)
	w.Expire(n)
	w.AwaitRoles()
}

// settled waits until all ended incarnations' transactions have held outcomes.
func (w *world) settled() {
	w.Await("all is settled", func() bool { return len(w.Tables().Ended) == 0 })
}

func (w *world) copiesAgree() {
	w.t.Helper()
	c := w.begin(w.Tables().Current[0].Owner)
	defer c.Rollback()
	differences, err := c.CompareCopies(c.ctx, span("a", "~"))
	if err != nil || len(differences) > 0 {
		w.t.Fatalf("the copies differ: %v, %v", differences, err)
	}
}

// sequence returns the number of records that a node has of partition 0.
func (w *world) sequence(n layout.Node) layout.Sequence {
	return w.Replicas(n).Report().Holding[0].Last.Sequence
}

func TestTransactionReachesABackupAsOneRecordAndNeverInPart(t *testing.T) {
	playOnThree(t, func(w *world) {
		var mu sync.Mutex
		var shipped [][]byte
		var deliver atomic.Bool
		w.Network.Intercept(func(from, to layout.Node, service string, message []byte) bool {
			if from != 1 || to != 3 || service != txntest.Shipping {
				return true
			}
			mu.Lock()
			defer mu.Unlock()
			shipped = append(shipped, message)
			return deliver.Load()
		})
		before := w.sequence(3)

		// Four statements, through another node than the owner. One of them is rolled back.
		c := w.begin(2).put("a0=first").put("b0=second")
		sp := c.Statement()
		c.put("c0=undone").RollbackTo(sp)
		c.put("d0=third")
		time.Sleep(time.Second)
		equal(w.t, w.sequence(3), before)
		equal(w.t, w.sequence(1), before)

		// Node 2 has the record and node 3 has not, so the commit waits. Neither shows any of it.
		w.Stall(2, true)
		committing := w.blocked(c.tryCommit)
		equal(w.t, w.sequence(2), before+1)
		equal(w.t, w.sequence(3), before)
		w.expect("", 3)

		// The front gets no timestamp yet, so no outcome follows the record.
		deliver.Store(true)
		time.Sleep(time.Second)
		equal(w.t, w.sequence(3), before+1)
		mu.Lock()
		for _, message := range shipped {
			for value, want := range map[string]bool{"first": true, "second": true, "undone": false, "third": true} {
				equal(w.t, bytes.Contains(message, []byte(value)), want)
			}
		}
		equal(w.t, len(shipped) > 0, true)
		mu.Unlock()

		w.Stall(2, false)
		committing.ends(nil)
		w.expect("a0=first b0=second d0=third", 3)
	})
}

func TestAllNodesLosePowerAndStartInAnyOrder(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.set(1, "x0=1", "y1=1", "z2=1")
		w.Crash(1, 2, 3) // Nobody has synced the outcome.
		for _, n := range []layout.Node{3, 1, 2} {
			w.Start(n)
			time.Sleep(time.Second)
		}
		w.settled()
		w.expect("x0=1 y1=1 z2=1", 1, 2, 3)
	})
}

func TestFrontDiesWithAllRecordsHeld(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.set(1, "x0=0", "y1=0")
		old, c := w.begin(1), w.begin(3).put("x0=1", "y1=1")
		equal(w.t, old.get("x0"), "0")
		time.Sleep(time.Second)
		w.Stall(3, true)
		committing := w.blocked(c.tryCommit)

		// R5: this snapshot may be older or newer than a timestamp that the front has taken.
		between := w.begin(2)
		reading := w.blocked(func() error { _, _, err := between.Get(between.ctx, key("y1"), nil); return err })
		w.CrashUnder(func() { committing.ends(txn.ErrOutcomeUnknown) }, 3)
		w.Expire(3)
		reading.ends(txn.ErrSnapshotLost)
		w.settled()
		w.expect("x0=1 y1=1", 1, 2)
		equal(w.t, old.all(), "x0=0 y1=0")
	})
}

func TestFrontDiesWithOneRecordMissing(t *testing.T) {
	playOnThree(t, func(w *world) {
		c := w.begin(3).put("x0=1", "y1=1")
		w.Stall(3, true)
		w.drop(txntest.Transactions, func(_, to layout.Node) bool { return to == 2 })
		committing := w.blocked(c.tryCommit)
		w.CrashUnder(func() { committing.ends(txn.ErrOutcomeUnknown) }, 3)
		w.deliverAll()
		w.Expire(3)
		w.settled()
		w.expect("", 1, 2)
		w.set(1, "x0=2", "y1=2")
	})
}

func TestOwnerDiesUnderAnOpenTransaction(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.set(1, "x0=1")
		writer, reader, locker := w.begin(2), w.begin(2), w.begin(2)
		writer.lock("x0")
		reader.lock("y0")
		locker.lock("z0")
		w.fail(1)
		w.set(3, "x0=2")

		is(w.t, writer.put("x0=lost update").tryCommit(), txn.ErrLocksLost)
		is(w.t, reader.tryCommit(), txn.ErrLocksLost)
		_, err := locker.tryLock("w0", forUpdate)
		is(w.t, err, txn.ErrLocksLost)
		w.expect("x0=2", 2, 3)
	})
}

func TestOwnerDiesWhileShipping(t *testing.T) {
	for _, reached := range []layout.Node{0, 2, 3} {
		t.Run(fmt.Sprint("the record reached node ", reached), func(t *testing.T) {
			playOnThree(t, func(w *world) {
				c := w.begin(3).put("x0=1", "y1=1")
				w.drop(txntest.Shipping, func(from, to layout.Node) bool { return from == 1 && to != reached })
				committing := w.blocked(c.tryCommit)
				w.fail(1)
				rows := "x0=1 y1=1"
				if reached == 0 {
					rows = ""
					committing.ends(txn.ErrLocksLost)
				} else {
					committing.ends(nil)
				}
				w.expect(rows, 2, 3)

				// Node 1 returns with a record that may never have been held, and then is the only copy.
				w.deliverAll()
				w.Start(1)
				w.Promote(1)
				w.fail(2)
				w.fail(3)
				w.settled()
				w.expect(rows, 1)
			})
		})
	}
}

func TestNewOwnerKeepsTheLocksOfAnUnsettledTransaction(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.set(1, "read0=1")
		c := w.begin(3)
		c.lock("read0")
		c.lock("missing0")
		c.put("written0=1")
		w.Stall(3, true)
		committing := w.blocked(c.tryCommit)
		w.fail(1)
		for _, name := range []string{"read0", "missing0", "written0"} {
			is(w.t, w.beginWith(2, txn.Options{LockWait: time.Second}).tryPut(name+"=2"), txn.ErrLockWaitTimeout)
		}
		w.Stall(3, false)
		committing.ends(nil)
		w.set(2, "read0=2", "missing0=2", "written0=2")
	})
}

func TestLostOutcomeIsRepeated(t *testing.T) {
	playOnThree(t, func(w *world) {
		c := w.begin(3).put("x0=1")
		w.Stall(3, true)
		committing := w.blocked(c.tryCommit)
		w.drop(txntest.Transactions, func(_, to layout.Node) bool { return to == 1 })
		w.Stall(3, false)
		committing.ends(nil)
		w.fail(1)
		w.expect("x0=1", 2, 3)
		w.set(2, "x0=2")
	})
}

func TestLostReleaseIsMadeUpFor(t *testing.T) {
	playOnThree(t, func(w *world) {
		c := w.begin(3).put("x0=1")
		w.drop(txntest.Transactions, link(3, 1))
		c.Rollback()
		time.Sleep(time.Millisecond)
		w.deliverAll()
		w.beginWith(2, txn.Options{LockWait: time.Second}).put("x0=2").commit()
	})
}

func TestDeposedOwnerAnswersNothingStale(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.set(1, "x0=old")
		early := w.begin(1)
		w.Mute(1, true)
		w.Expire(1)
		w.AwaitRoles()
		w.set(2, "x0=new")

		_, _, err := early.GetLatest(early.ctx, key("x0"), nil)
		is(w.t, err, txn.ErrNoManager)
		_, err = early.tryLock("x0", forUpdate)
		is(w.t, err, txn.ErrNoManager)

		w.Mute(1, false)
		w.Await("node 1 is back", func() bool { return w.Tables().Up(1) })
		w.AwaitRoles()
		_, err = early.tryLock("x0", forUpdate)
		is(w.t, err, txn.ErrLocksLost)
		w.expect("x0=new", 1)
	})
}

func TestUnavailablePartitionIsNamed(t *testing.T) {
	alone := func(p layout.Partition) []layout.Node { return []layout.Node{layout.Node(p%2) + 1} }
	play(t, txntest.Options{Nodes: 2, Place: alone}, func(w *world) {
		w.fail(2)
		c := w.begin(1)
		_, _, readErr := c.Get(c.ctx, key("x3"), nil)
		for _, err := range []error{readErr, c.tryPut("x3=1")} {
			var unavailable *txn.UnavailableError
			equal(w.t, errors.As(err, &unavailable), true)
			equal(w.t, unavailable.Error(), "partition 3 is unavailable: it waits for nodes [2]")
		}
		w.set(1, "x2=1")
	})
}

func TestPlannedMoveKeepsOpenTransactions(t *testing.T) {
	moves := map[string][][]layout.Node{
		"new owner":        {{2, 1, 3}},
		"owner leaves":     {{3, 2}},
		"backup leaves":    {{1, 2}},
		"there and back":   {{2, 1, 3}, {1, 2, 3}},
		"round all owners": {{2, 1, 3}, {3, 1, 2}, {1, 3}},
	}
	for name, steps := range moves {
		t.Run(name, func(t *testing.T) {
			playOnThree(t, func(w *world) {
				w.set(1, "x0=1")
				holder, waiter, inserter := w.begin(2), w.begin(3), w.begin(1)
				equal(w.t, holder.scan(span("a", "y"), txn.ScanOptions{Locking: forUpdate}), "x0=1")
				waiting := w.blocked(func() error { _, err := waiter.tryLock("x0", forUpdate); return err })
				inserting := w.blocked(func() error { return inserter.tryPut("b0=1") })
				for _, nodes := range steps {
					w.Assign(0, nodes...)
					w.Await("the set is stored", func() bool { return !w.Tables().Syncing(0) })
				}
				waiting.stillWaits()
				inserting.stillWaits()
				holder.put("x0=2").commit()
				waiting.ends(nil)
				inserting.ends(nil)
				equal(w.t, waiter.lock("x0"), "2")
			})
		})
	}
}

func TestDelegateDiesBeforeItsRecordIsHeld(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.Txns(1).SetEvaluator(appendProgram)
		w.drop(txntest.Shipping, func(from, _ layout.Node) bool { return from == 1 })
		running := w.blocked(func() error {
			_, err := w.Txns(2).Delegate(w.t.Context(), 0, txn.Options{}, []byte("x0"))
			return err
		})
		w.fail(1)
		running.ends(txn.ErrLocksLost)
		w.expect("", 2, 3)
	})
}

func TestDelegatedCommitOutlivesAPlannedMove(t *testing.T) {
	playOnThree(t, func(w *world) {
		w.Txns(1).SetEvaluator(appendProgram)
		w.Hang(3, true)
		var result []byte
		running := w.blocked(func() (err error) {
			result, err = w.Txns(2).Delegate(w.t.Context(), 0, txn.Options{}, []byte("x0"))
			return err
		})
		w.Assign(0, 2, 1)
		running.ends(nil)
		equal(w.t, string(result), "+")
	})
}

func TestLockWaitOutlastsMovesThatAreFarApart(t *testing.T) {
	playOnThree(t, func(w *world) {
		holder, waiter := w.begin(1).put("x0=1"), w.begin(3)
		waiting := w.blocked(func() error { return waiter.tryPut("x0=2") })
		for _, nodes := range [][]layout.Node{{2, 1, 3}, {1, 2, 3}} {
			w.Assign(0, nodes...)
			time.Sleep(15 * time.Second)
		}
		holder.commit()
		waiting.ends(nil)
	})
}
