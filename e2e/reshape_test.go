package e2e

import (
	"database/sql"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// placement lists the copies as "node partition".
func placement(t *testing.T, db *sql.DB) []string {
	copies, err := query(t.Context(), db, "SELECT node, partition_id FROM shoal.replicas")
	check(t, err)
	return copies
}

// wantMoves fails unless the nodes have gained that many copies since before.
func wantMoves(t *testing.T, db *sql.DB, before []string, want int) {
	t.Helper()
	gained := slices.DeleteFunc(placement(t, db), func(c string) bool { return slices.Contains(before, c) })
	if len(gained) != want {
		t.Errorf("%d copies have moved, want %d", len(gained), want)
	}
}

func copiesOn(placement []string, node string) int {
	return len(slices.DeleteFunc(slices.Clone(placement), func(c string) bool { return !strings.HasPrefix(c, node+" ") }))
}

func TestPlannedChangesGiveClientsNoError(t *testing.T) {
	c := startCluster(t, 3)
	db := c.pools()[0]
	loadBallast(t, db)
	b := openBank(t, db)
	b.orderly = true

	for _, newcomer := range []string{"4", "5"} {
		before, work := placement(t, db), b.staff(newLoad(t), c.pools()[:3])
		work.sustain()
		began := time.Now()
		during := work.rateDuring(func() { check(t, c.Grow(t.Context(), 1)) })
		took := time.Since(began).Round(time.Millisecond)
		after := work.rateDuring(work.sustain)
		t.Logf("node %s joined in %v: %.0f steps a second meanwhile, %.0f afterwards; the longest pause was %v",
			newcomer, took, during, after, work.longestPause())
		share := copiesOn(placement(t, db), newcomer)
		if even := len(before) / len(c.Nodes); share != even && share != even+1 {
			t.Errorf("node %s has %d of %d copies", newcomer, share, len(before))
		}
		wantMoves(t, db, before, share)
	}

	before := placement(t, db)
	for i, n := range c.Nodes {
		work := b.staff(newLoad(t), without(c.pools(), i))
		check(t, n.Stop(syscall.SIGTERM))
		work.sustain()
		check(t, n.Start())
		check(t, n.AwaitReady(t.Context()))
		check(t, c.AwaitBalance(t.Context()))
		t.Logf("node %d restarted: the longest pause was %v", i+1, work.longestPause())
	}
	wantMoves(t, db, before, 0)

	leaver, work := c.Nodes[1], b.staff(newLoad(t), without(c.pools(), 1))
	c.remove(leaver)
	check(t, leaver.Wait())
	check(t, c.AwaitBalance(t.Context()))
	t.Logf("node 2 was removed: the longest pause was %v", work.longestPause())
	wantMoves(t, db, before, copiesOn(before, "2"))

	b.audit(t, db)
	c.mustRun(c.Nodes[0], "check")
}

func TestShrinkingToOneNode(t *testing.T) {
	c := startCluster(t, 3)
	last := c.pools()[2]
	b := openBank(t, last)
	work := b.staff(newLoad(t), []*sql.DB{last})

	c.Copies = 2
	c.mustRun(c.Nodes[2], "copies", "2")
	check(t, c.AwaitBalance(t.Context()))
	_ = c.Nodes[0].Stop(os.Kill)
	c.remove(c.Nodes[0])
	c.remove(c.Nodes[0])
	work.sustain()
	work.stop()

	if output, err := c.shoal(c.Nodes[0], "remove", "3"); err == nil {
		t.Errorf("the last node was removed: %s", output)
	}
	_ = c.Nodes[0].Stop(os.Kill)
	c.restart([]int{0})
	wantRows(t, last, "SELECT node, state, is_manager FROM shoal.nodes", "3 up 1")
	b.audit(t, last)
}
