package mgmt

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

// remove asks through via until n is gone.
func (c *cluster) remove(via *process, n layout.Node) {
	c.t.Helper()
	for began := time.Now(); time.Since(began) < 20*time.Second; time.Sleep(100 * time.Millisecond) {
		_, done, err := via.Remove(c.t.Context(), n)
		if c.must(err); done {
			return
		}
	}
	c.t.Fatalf("node %d is still a member", n)
}

func (c *cluster) awaitEnd(p *process, want error) {
	c.t.Helper()
	select {
	case err := <-p.result:
		if !errors.Is(err, want) {
			c.t.Fatalf("%s ends with %v, want %v", p.name, err, want)
		}
		p.kill()
	case <-time.After(5 * time.Second):
		c.t.Fatalf("%s goes on", p.name)
	}
}

func (c *cluster) refused(err error, reason string) {
	c.t.Helper()
	if err == nil || !strings.Contains(err.Error(), reason) {
		c.t.Fatalf("got %v, want %q", err, reason)
	}
}

func TestLeadersRemoveThemselvesDownToOneNode(t *testing.T) {
	onBothStores(t, func(c *cluster) {
		nodes := c.grow(5)
		for _, want := range []string{"[32 32 32 32] [96 96 96 96]", threeEven, "[64 64] [128 128]", "[128] [128]"} {
			leader := nodes[c.status().Leader-1]
			c.remove(leader, leader.id.Node)
			c.awaitEnd(leader, ErrRemoved)
			c.awaitRest()
			c.expect("spread", c.spread(), want)
		}
		last := c.running()[0]
		if c.shared == nil {
			c.expect("seats", c.status().Seats, fmt.Sprint([]layout.Node{last.id.Node}))
		}
		_, _, err := last.Remove(c.t.Context(), last.id.Node)
		c.refused(err, "no other node")
		_, _, err = last.Remove(c.t.Context(), 6)
		c.refused(err, "has no node 6")
	})
}

func TestADeadNodeIsRemovedAndCannotReturn(t *testing.T) {
	for dead := range 3 {
		onBothStores(t, func(c *cluster) {
			nodes := c.grow(3)
			nodes[dead].kill()
			c.remove(nodes[(dead+1)%3], nodes[dead].id.Node)
			c.awaitRest()
			c.expect("spread", c.spread(), "[64 64] [128 128]")
			c.awaitEnd(c.start(nodes[dead].name), ErrRemoved)

			c.start("d", c.running()[0].name)
			c.awaitRest()
			c.expect("spread", c.spread(), threeEven)
			if c.shared == nil {
				c.expect("seats", len(c.status().Seats), "3")
			}
		})
	}
}

func TestTheLastCopyIsNotRemovedWithItsDeadNode(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		nodes := c.grow(2)
		c.must(nodes[0].SetCopies(c.t.Context(), 1))
		c.awaitRest()
		nodes[1].kill()
		time.Sleep(3 * time.Second)
		_, _, err := nodes[0].Remove(c.t.Context(), 2)
		c.refused(err, "first start one of nodes [2]")
	})
}

func TestTheNumberOfCopiesChanges(t *testing.T) {
	onRaft(t, func(c *cluster) {
		a := c.grow(4)[0]
		for _, step := range []struct {
			copies int
			held   string
		}{{1, "[32 32 32 32]"}, {4, "[128 128 128 128]"}, {2, "[64 64 64 64]"}} {
			c.must(a.SetCopies(c.t.Context(), step.copies))
			c.awaitRest()
			c.expect("spread", c.spread(), "[32 32 32 32] "+step.held)
		}
	})
}

func TestReplacedCopiesStayForALongSnapshotUpToACap(t *testing.T) {
	for _, snapshotEnds := range []bool{true, false} {
		onSharedStore(t, func(c *cluster) {
			nodes := c.grow(3)
			nodes[1].editReports(func(r *layout.Report) { r.Snapshots.Long = []layout.Timestamp{1} })
			time.Sleep(time.Second)
			c.start("d", "a")
			c.awaitRest()
			c.expect("spread", c.spread(), "[32 32 32 32] [96 128 128 128]")
			if snapshotEnds {
				nodes[1].editReports(nil)
			} else {
				time.Sleep(surplusGrace)
			}
			c.awaitRest()
			c.expect("spread", c.spread(), "[32 32 32 32] [96 96 96 96]")
		})
	}
}

func TestACutThatOnlyTheRingSeesKeepsOneSideOut(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		nodes := c.grow(3)
		c.locked(func() { nodes[1].cutFrom = nodes[2] })
		c.await("eviction", 6*time.Second, without(3))
		version := c.tables().Version
		time.Sleep(3 * minPenalty)
		c.expect("changes", c.tables().Version-version, "0")
		c.locked(func() { nodes[1].cutFrom = nil })
		time.Sleep(minPenalty + 2*time.Second)
		c.expect("spread", c.spread(), threeEven)
	})
}

func TestStatusAnswersWithoutAManager(t *testing.T) {
	onRaft(t, func(c *cluster) {
		nodes := c.grow(3)
		nodes[0].kill()
		nodes[2].kill()
		time.Sleep(4 * time.Second)
		status := c.status()
		c.expect("leader, seats and the silent", []any{status.Leader, status.Seats, nodes[1].Silent()}, "[0 [1 2 3] [1 3]]")
		c.expect("heard", []bool{status.Vitals[0] != nil, status.Vitals[1] != nil}, "[false true]")
	})
}

func TestRecoveryAfterMostSeatsAreLost(t *testing.T) {
	onRaft(t, func(c *cluster) {
		nodes := c.grow(5)
		c.must(nodes[0].SetCopies(c.t.Context(), 4))
		c.awaitRest()
		before, err := nodes[0].Timestamp(c.t.Context(), nodes[0].self())
		c.must(err)
		for _, p := range nodes[:4] {
			p.kill()
		}
		plan := func(lost ...layout.Node) (*Recovery, error) {
			return PlanRecovery(c.t.Context(), filepath.Join(c.dir, "d"), nil, lost)
		}
		_, err = plan(1, 2)
		c.refused(err, "are most of the manager's seats")
		recovery, err := plan(1, 2, 3)
		c.must(err)
		c.expect("stranded partitions", recovery.Stranded.Len(), "0")
		c.must(recovery.Apply())

		// The other survivor has run all along.
		d := c.start("d")
		c.await("two members", 20*time.Second, func(t *layout.Tables) bool { return len(t.Members) == 2 })
		c.awaitRest()
		c.expect("spread", c.spread(), "[64 64] [128 128]")
		after, err := d.Timestamp(c.t.Context(), d.self())
		c.must(err)
		c.expect("timestamps rise", after.Time > before.Time, "true")

		for _, p := range []*process{c.start("a"), c.start("b"), c.start("c")} {
			c.awaitEnd(p, ErrRemoved)
		}
		c.start("f", "d")
		c.awaitRest()
		c.expect("seats", c.status().Seats, "[4 5 6]")
		d.kill()
		c.await("failover", 5*time.Second, without(4))
	})
}

func TestAStoreOfAnotherClusterIsRefused(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		c.grow(1)
		_, err := c.open(c.t.Context(), "wiped", "wiped")
		c.refused(err, "has a cluster already")
		c.shared = nil
		_, err = c.open(c.t.Context(), "b", "b", "a")
		c.refused(err, "each node needs --manager-store")
	})
}
