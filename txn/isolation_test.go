package txn_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/txn"
	"github.com/shoaldb/shoal/txn/txntest"
)

// everywhere plays a history where all is local, where each node has every partition, and where most reads are remote.
// The history gets three fronts.
func everywhere(t *testing.T, history func(w *world, a, b, c layout.Node)) {
	t.Helper()
	t.Run("one node", func(t *testing.T) {
		play(t, txntest.Options{Nodes: 1}, func(w *world) { history(w, 1, 1, 1) })
	})
	t.Run("three copies", func(t *testing.T) { playOnThree(t, func(w *world) { history(w, 1, 2, 3) }) })
	t.Run("one copy", func(t *testing.T) {
		alone := func(p layout.Partition) []layout.Node { return []layout.Node{layout.Node(p%3) + 1} }
		play(t, txntest.Options{Nodes: 3, Place: alone}, func(w *world) { history(w, 1, 2, 3) })
	})
}

func TestCommitIsVisibleAtOnceAndSnapshotsRepeat(t *testing.T) {
	everywhere(t, func(w *world, a, b, c layout.Node) {
		w.set(a, "x0=1", "y1=1", "z2=1")
		repeatable, committed := w.begin(b), w.beginWith(c, txn.Options{Isolation: txn.ReadCommitted})
		equal(w.t, repeatable.get("x0")+committed.get("x0"), "11")

		w.set(a, "x0=2", "y1=2", "w3=2")
		w.expect("w3=2 x0=2 y1=2 z2=1", a, b, c)
		value, _, err := w.begin(c).GetLatest(w.t.Context(), key("y1"), nil)
		is(w.t, err, nil)
		equal(w.t, string(value), "2")

		time.Sleep(time.Minute)
		repeatable.Statement()
		committed.Statement()
		equal(w.t, repeatable.all(), "x0=1 y1=1 z2=1")
		equal(w.t, committed.all(), "w3=2 x0=2 y1=2 z2=1")

		rows, err := repeatable.Lock(w.t.Context(), []txn.Key{key("y1")}, forUpdate, nil)
		is(w.t, err, nil)
		equal(w.t, string(rows[0].Value), "2")
		equal(w.t, rows[0].Changed, true)
	})
}

func TestWriterWaitsAndSeesTheNewestRow(t *testing.T) {
	everywhere(t, func(w *world, a, b, _ layout.Node) {
		w.set(a, "x2=1")
		first, second := w.begin(a).put("x2=2"), w.begin(b)
		equal(w.t, second.get("x2"), "1")
		waiting := w.blocked(func() error { _, err := second.tryLock("x2", forUpdate); return err })
		first.commit()
		waiting.ends(nil)
		equal(w.t, second.lock("x2"), "2")
	})
}

func TestLockWaitsEnd(t *testing.T) {
	everywhere(t, func(w *world, a, b, _ layout.Node) {
		w.set(a, "x2=1")
		holder, other := w.begin(a).put("x2=2"), w.beginWith(b, txn.Options{LockWait: time.Second}).put("y1=1")
		_, err := other.tryLock("x2", txn.Locking{Mode: txn.Shared, Policy: txn.NoWait})
		is(w.t, err, txn.ErrLocked)
		_, err = other.tryLock("x2", forUpdate)
		is(w.t, err, txn.ErrLockWaitTimeout)

		ctx, cancel := context.WithCancel(w.t.Context())
		waiting := w.blocked(func() error { _, err := other.Lock(ctx, []txn.Key{key("x2")}, forUpdate, nil); return err })
		cancel()
		waiting.ends(context.Canceled)

		other.commit()
		holder.Rollback()
		w.set(a, "x2=3")
		w.expect("x2=3 y1=1", b)
	})
}

func TestLockedRangeAdmitsNoPhantom(t *testing.T) {
	everywhere(t, func(w *world, a, b, c layout.Node) {
		w.set(a, "b0=1", "d1=1", "h2=1")
		reader := w.begin(a)
		equal(w.t, reader.scan(span("a", "f"), txn.ScanOptions{Locking: forUpdate}), "b0=1 d1=1")
		w.set(c, "g4=1")
		writer := w.begin(b)
		waiting := w.blocked(func() error { return writer.tryPut("c5=1") })
		reader.put("c5=2").commit()
		waiting.ends(nil)
	})
}

func TestLockingScanWaitsForAnInsertUnderWay(t *testing.T) {
	everywhere(t, func(w *world, a, b, _ layout.Node) {
		w.set(a, "b0=1", "f0=1")
		writer, reader := w.begin(a).put("c0=1"), w.begin(b)
		var rows string
		waiting := w.blocked(func() (err error) {
			rows, err = reader.tryScan(span("a", "z"), txn.ScanOptions{Locking: forUpdate, Reverse: true})
			return err
		})
		writer.put("e0=1").commit() // The reader has no gap beyond the row that it waits for.
		waiting.ends(nil)
		equal(w.t, rows, "f0=1 e0=1 c0=1 b0=1")
	})
}

func TestGapsAreSharedAndHoldOffInserts(t *testing.T) {
	everywhere(t, func(w *world, a, b, c layout.Node) {
		first, second := w.begin(a), w.begin(b)
		equal(w.t, first.lock("x1")+second.lock("x1"), "")
		waiting := w.blocked(func() error { return first.tryPut("x1=1") })
		is(w.t, second.tryPut("x1=2"), txn.ErrDeadlock)
		second.Rollback()
		waiting.ends(nil)

		w.beginWith(c, txn.Options{Isolation: txn.ReadCommitted}).lock("y1")
		w.set(b, "y1=1")
	})
}

func TestSkipLockedHandsOutOneRowEach(t *testing.T) {
	everywhere(t, func(w *world, a, b, c layout.Node) {
		w.set(a, "j0=a", "j1=b", "j2=c", "j3=d")
		next := txn.ScanOptions{Locking: txn.Locking{Mode: txn.Exclusive, Policy: txn.SkipLocked}, Expect: 1}
		equal(w.t, w.begin(a).scan(span("j", "k"), next), "j0=a")
		equal(w.t, w.begin(b).scan(span("j", "k"), next), "j1=b")
		equal(w.t, w.begin(c).scan(span("j", "k"), next), "j2=c")
	})
}

func TestSecondInsertWaitsAndLearnsTheOutcome(t *testing.T) {
	everywhere(t, func(w *world, a, b, _ layout.Node) {
		first, second := w.begin(a).put("x2=1", "y0=1"), w.begin(b)
		second.Insert(key("w1"), []byte("2"))
		second.Insert(key("x2"), []byte("2"))
		second.Insert(key("y0"), []byte("2"))
		waiting := w.blocked(func() error { return second.Flush(second.ctx) })
		first.commit()
		var duplicate *txn.DuplicateError
		if err := <-waiting.result; !errors.As(err, &duplicate) {
			w.t.Fatalf("got %v, want a duplicate", err)
		}
		equal(w.t, string(duplicate.Key.Bytes), "x2")
	})
}

func TestDeadlockFellsTheLighterTransaction(t *testing.T) {
	everywhere(t, func(w *world, a, b, _ layout.Node) {
		light, heavy := w.begin(a).put("x0=1"), w.begin(b).put("y1=2", "z2=2")
		waiting := w.blocked(func() error { defer light.Rollback(); return light.tryPut("y1=1") })
		heavy.put("x0=2").commit()
		waiting.ends(txn.ErrDeadlock)
		w.expect("x0=2 y1=2 z2=2", a)
	})
}

func TestSerializablePreventsWriteSkew(t *testing.T) {
	everywhere(t, func(w *world, a, b, _ layout.Node) {
		w.set(a, "x0=on", "y1=on")
		first, second := w.beginWith(a, txn.Options{Isolation: txn.Serializable}), w.beginWith(b, txn.Options{Isolation: txn.Serializable})
		equal(w.t, first.all(), second.all())
		waiting := w.blocked(func() error { return first.tryPut("x0=off") })
		is(w.t, second.tryPut("y1=off"), txn.ErrDeadlock)
		second.Rollback()
		waiting.ends(nil)
	})
}

func TestShadowsAreSeenAndNotWritten(t *testing.T) {
	everywhere(t, func(w *world, a, b, _ layout.Node) {
		w.set(a, "x0=1")
		c := w.begin(b).put("z2=1")
		c.Shadow(key("x0"), nil, false)
		c.Shadow(key("y1"), []byte("1"), true)
		c.Shadow(key("z2"), nil, false)
		equal(w.t, c.all(), "y1=1 z2=1")
		equal(w.t, c.scan(span("a", "~"), txn.ScanOptions{Locking: forUpdate}), "x0=1 z2=1")
		c.commit()
		w.expect("x0=1 z2=1", a)
	})
}

// appendProgram appends "+" to the row that the program names, and returns the new value.
func appendProgram(ctx context.Context, tx *txn.Txn, program []byte) ([]byte, error) {
	rows, err := tx.Lock(ctx, []txn.Key{key(string(program))}, forUpdate, nil)
	if err != nil {
		return nil, err
	}
	value := []byte(string(rows[0].Value) + "+")
	tx.Put(key(string(program)), value)
	return value, nil
}

func TestDelegatedProgramCommitsAtItsOwner(t *testing.T) {
	everywhere(t, func(w *world, a, b, c layout.Node) {
		for _, n := range []layout.Node{a, b, c} {
			w.Txns(n).SetEvaluator(appendProgram)
		}
		for i, n := range []layout.Node{a, b, c} {
			result, err := w.Txns(n).Delegate(w.t.Context(), 1, txn.Options{}, []byte("x1"))
			is(w.t, err, nil)
			equal(w.t, string(result), "+++"[:i+1])
		}
		w.expect("x1=+++", a, b, c)

		w.begin(c).lock("x1")
		_, err := w.Txns(a).Delegate(w.t.Context(), 1, txn.Options{LockWait: time.Second}, []byte("x1"))
		is(w.t, err, txn.ErrLockWaitTimeout)
		if _, err = w.Txns(a).Delegate(w.t.Context(), 1, txn.Options{}, []byte("y2")); err == nil {
			w.t.Fatal("a program wrote outside its partition")
		}
		w.expect("x1=+++", a)
	})
}
