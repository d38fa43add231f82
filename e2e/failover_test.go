package e2e

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shoaldb/shoal/e2e/cluster"
)

func TestEachOfThreeNodesFails(t *testing.T) { failEachNode(startCluster(t, 3)) }

// failEachNode kills and freezes each node in turn, under transfers, and logs for how long the others' clients paused.
func failEachNode(c testCluster) {
	t := c.t
	b := openBank(t, c.pools()[0])
	for _, kind := range []struct {
		name string
		fail func(testCluster, *bank, int, *load)
	}{{"killed", kill}, {"frozen", freeze}} {
		var pauses []time.Duration
		for run := range *runs * len(c.Nodes) {
			pools, victim := c.pools(), run%len(c.Nodes)
			leader := c.leader(pools[0])
			survivors, doomed := b.staff(newLoad(t), without(pools, victim)), b.staff(newLoad(t), pools[victim:victim+1])
			survivors.sustain()
			doomed.outage.Store(true)
			kind.fail(c, b, victim, survivors)
			check(t, c.Nodes[victim].AwaitReady(t.Context()))
			check(t, c.AwaitBalance(t.Context()))
			doomed.stop()
			pauses = append(pauses, survivors.longestPause())
			t.Logf("node %d %s, with node %d as the leader: the longest pause was %v", victim+1, kind.name, leader+1, pauses[run])
			b.audit(t, c.pools()[victim])
			for _, db := range pools {
				check(t, db.Close())
			}
		}
		slices.Sort(pauses)
		t.Logf("%s %d times: median %v, worst %v", kind.name, len(pauses), pauses[len(pauses)/2], slices.Max(pauses))
	}
	c.mustRun(c.Nodes[0], "check")
}

// leader returns the position in c.Nodes of the manager's leader.
func (c testCluster) leader(db *sql.DB) int {
	var address string
	check(c.t, cluster.Await(c.t.Context(), func(ctx context.Context) error {
		return db.QueryRowContext(ctx, "SELECT sql_address FROM shoal.nodes WHERE is_manager = 1").Scan(&address)
	}))
	return slices.IndexFunc(c.Nodes, func(n *cluster.Node) bool { return n.SQL == address })
}

// awaitFailover returns once the others have taken a node for dead, and gone on without it.
func (c testCluster) awaitFailover(victim int, survivors *load) {
	db := without(c.pools(), victim)[0]
	check(c.t, cluster.Await(c.t.Context(), func(ctx context.Context) error {
		return compareRows(ctx, db, fmt.Sprintf("SELECT state FROM shoal.nodes WHERE sql_address = '%s'", c.Nodes[victim].SQL), "down")
	}))
	survivors.sustain()
}

func kill(c testCluster, _ *bank, victim int, survivors *load) {
	_ = c.Nodes[victim].Stop(os.Kill)
	c.awaitFailover(victim, survivors)
	check(c.t, c.Nodes[victim].Start())
}

// freeze has reads for the newest commit wait in the node's sockets, to be the first thing that it sees on waking.
func freeze(c testCluster, b *bank, victim int, survivors *load) {
	t, db := c.t, c.pools()[victim]
	connections := make([]*sql.Conn, 8)
	for i := range connections {
		conn, err := db.Conn(t.Context())
		check(t, err)
		defer conn.Close()
		check(t, findTransfer(t.Context(), conn, b.newestCommit(), i%2 == 0))
		connections[i] = conn
	}
	c.Nodes[victim].Signal(syscall.SIGSTOP)
	c.awaitFailover(victim, survivors)

	var readers sync.WaitGroup
	for i, conn := range connections {
		id := b.newestCommit()
		readers.Go(func() {
			if err := findTransfer(t.Context(), conn, id, i%2 == 0); errors.Is(err, errWrongAnswer) {
				t.Errorf("through the woken node: %v", err)
			}
		})
		time.Sleep(10 * time.Millisecond)
	}
	c.Nodes[victim].Signal(syscall.SIGCONT)
	readers.Wait()
}
