package e2e

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/shoaldb/shoal/e2e/cluster"
)

func TestTransfersSurviveKillingEveryNode(t *testing.T) {
	c := startCluster(t, 3)
	b := openBank(t, c.pools()[0])
	for _, order := range [][]int{{2, 1, 0}, {1, 0, 2}} {
		work := b.staff(newLoad(t), c.pools())
		work.sustain()
		work.outage.Store(true)
		c.Kill()
		work.stop()

		c.restart(order)
		for _, db := range c.pools() {
			b.audit(t, db)
		}
		t.Logf("%d transfers so far", b.lastID.Load())
		check(t, c.AwaitBalance(t.Context()))
	}
}

// restart starts each node only once the one before it answers, ready or not.
func (c testCluster) restart(order []int) {
	c.t.Helper()
	for _, i := range order {
		n := c.Nodes[i]
		n.Join = nil
		check(c.t, n.Start())
		check(c.t, cluster.Await(c.t.Context(), func(ctx context.Context) error {
			err := n.Get(ctx, "/readyz", io.Discard)
			if _, answered := errors.AsType[*cluster.StatusError](err); answered {
				return nil
			}
			return err
		}, n.Process))
	}
	for _, n := range c.Nodes {
		check(c.t, n.AwaitReady(c.t.Context()))
	}
}
