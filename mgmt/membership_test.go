package mgmt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

const threeEven = "[42 43 43] [128 128 128]"

func TestFounding(t *testing.T) {
	onBothStores(t, func(c *cluster) {
		a := c.start("a")
		c.await("the founder has a lease", 100*time.Millisecond, func(*layout.Tables) bool { return a.Leased(a.worker.self) })
		a.kill()

		again := c.start("a")
		c.awaitRest()
		if again.Identity() != a.Identity() || !a.Identity().Founder() {
			c.t.Fatalf("founded as %v, resumed as %v", a.Identity(), again.Identity())
		}
		c.expect("roles", c.tables().Current[0], "{2 1 []}")
	})
}

func TestOneNodeJoinedByTwoSpreadsEvenlyAndStaysQuiet(t *testing.T) {
	onBothStores(t, func(c *cluster) {
		c.grow(1)
		c.start("b", "a")
		c.awaitRest()
		c.expect("spread", c.spread(), "[64 64] [128 128]")
		c.start("c", "nowhere", "c", "b")
		c.awaitRest()
		c.expect("spread", c.spread(), threeEven)
		version := c.tables().Version
		time.Sleep(30 * time.Second)
		status := c.status()
		c.expect("version", status.Tables.Version, fmt.Sprint(version))
		c.expect("leader and holding", fmt.Sprint(status.Leader, len(status.Holding[2])), "1 128")
		if c.shared == nil {
			c.expect("seats", status.Seats, "[1 2 3]")
		}
	})
}

func TestSeatsFollowTheMembers(t *testing.T) {
	onRaft(t, func(c *cluster) {
		nodes := c.grow(1)
		for i, want := range []string{"[1]", "[1 2 3]", "[1 2 3]", "[1 2 3 4 5]", "[1 2 3 4 5]"} {
			nodes = append(nodes, c.start(string(rune('b'+i)), "a"))
			c.awaitRest()
			c.expect("seats", c.status().Seats, want)
		}
		c.expect("spread", c.spread(), "[21 21 21 21 22 22] [64 64 64 64 64 64]")
		nodes[1].kill()
		c.await("failover", 2*time.Second, without(2))
		c.awaitRest()
		c.expect("seats", c.status().Seats, "[1 3 4 5 6]")
	})
}

func TestSeatsSpreadOverZones(t *testing.T) {
	var members []layout.Member
	for i, zone := range []string{"x", "x", "y", "z"} {
		members = append(members, layout.Member{Node: layout.Node(i + 1), Incarnation: 9, Zone: zone})
	}
	if got := chooseSeats(members, []layout.Node{1, 2, 3}, 2); !slices.Equal(got, []layout.Node{2, 3, 4}) {
		t.Fatalf("seats are %v", got)
	}
}

func TestJoiningAndRegisteringSurviveLostReplies(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		c.grow(1)
		c.locked(func() { c.intercept = func(_ *process, req *request) bool { return req.Verb != verbJoin } })
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
		defer cancel()
		if _, err := c.open(ctx, "b", "b", "a"); !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, errRefused) {
			c.t.Fatalf("got %v", err)
		}
		admitted, lost := c.tables().Version, 0
		c.locked(func() {
			c.intercept = func(_ *process, req *request) bool {
				if req.Verb == verbRegister {
					lost++
					return lost > 3
				}
				return true
			}
		})
		b := c.start("b", "a")
		c.awaitRest()
		c.expect("members, node and incarnation", fmt.Sprint(len(c.tables().Members), b.id.Node, b.self()), fmt.Sprint(2, 2, admitted+1))
	})
}

func TestALateRegistrationDoesNotEndALaterRun(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		b := c.grow(2)[1]
		late := &registration{Token: "of an earlier run", Member: b.cfg.member(), Replaces: b.self() - 1}
		answer, err := b.ask(c.t.Context(), &request{Verb: verbRegister, Registration: late})
		c.must(err)
		c.expect("answer", fmt.Sprint(answer.Refusal, new(c.status().Tables).Fate(b.self())), fmt.Sprint(refusedRunning, layout.Live))
	})
}

// The workers check R12 itself: here the node is back before the manager has missed it.
func TestAQuickRestartEndsTheOldRunAndMovesNothing(t *testing.T) {
	onBothStores(t, func(c *cluster) {
		b := c.grow(4)[1]
		before := c.tables()
		b.kill()
		c.startAt("b", "elsewhere")
		c.await("the old run has ended", 200*time.Millisecond, func(t *layout.Tables) bool { return t.Fate(b.worker.self) >= layout.Ended })
		c.awaitRest()
		after := c.tables()
		c.expect("target", after.Target, fmt.Sprint(before.Target))
		c.expect("address", after.Members[1].PeerAddress, "elsewhere")
		for p, roles := range after.Current {
			if old := before.Current[p]; (roles.Epoch > old.Epoch) != old.Has(2) || !slices.Equal(roles.Nodes(), old.Nodes()) {
				c.t.Fatalf("partition %d went from %v to %v", p, old, roles)
			}
		}
	})
}

func TestAfterAFullOutageNodesStartInAnyOrder(t *testing.T) {
	for name, moved := range map[string]string{"same addresses": "", "new addresses": "-new"} {
		t.Run(name, func(t *testing.T) {
			onRaft(t, func(c *cluster) {
				for _, p := range c.grow(3) {
					p.kill()
				}
				before := c.tables()
				var join []string
				if moved != "" {
					join = []string{"c" + moved}
				}
				c.startAt("c", "c"+moved)
				time.Sleep(5 * time.Second)
				c.startAt("b", "b"+moved, join...)
				c.await("a leader", 5*time.Second, func(t *layout.Tables) bool { return t.Version > before.Version })
				time.Sleep(1500 * time.Millisecond)
				if late := c.tables(); !late.Next[0].Has(1) {
					c.t.Fatal("a node that is a little late was dropped")
				}
				c.startAt("a", "a"+moved, join...)
				c.awaitRest()
				c.expect("spread", c.spread(), threeEven)
			})
		})
	}
}

// R11.
func TestAWipedFounderIsAStranger(t *testing.T) {
	onRaft(t, func(c *cluster) {
		nodes := c.grow(3)
		nodes[0].kill()
		c.must(os.RemoveAll(filepath.Join(c.dir, "a")))
		stranger := c.start("a")
		c.await("failover", 10*time.Second, without(1))
		if stranger.id.Cluster == nodes[1].id.Cluster {
			c.t.Fatal("the wiped node passes for the old one")
		}

		// Its vote would give b a majority.
		nodes[2].kill()
		time.Sleep(10 * time.Second)
		if nodes[1].Leased(nodes[1].self()) {
			c.t.Fatal("one seat of three has a quorum")
		}
		status, err := stranger.Status(c.t.Context())
		c.must(err)
		c.expect("the stranger's cluster", fmt.Sprint(len(status.Tables.Members), status.Seats), "1 [1]")

		stranger.kill()
		c.must(os.RemoveAll(filepath.Join(c.dir, "a")))
		c.start("c")
		c.expect("new identity", c.start("a", "b").id.Node, "4")
		c.awaitRest()
		c.expect("seats", c.status().Seats, "[2 3 4]")
	})
}

func TestADirectoryOfAnotherClusterIsRefused(t *testing.T) {
	onRaft(t, func(c *cluster) {
		c.grow(1)
		c.start("x").kill()
		if err := <-c.start("x", "a").result; !errors.Is(err, ErrOtherCluster) {
			c.t.Fatalf("got %v", err)
		}
	})
}

func TestOpenRefusesWhatItCannotUse(t *testing.T) {
	for want, c := range map[string]struct {
		cfg      Config
		identity string
	}{
		"has format 2":       {identity: `{"format": 2}`},
		"is damaged":         {identity: `{"format": `},
		"has lost its share": {identity: `{"format": 1, "node": 2}`},
		"own address":        {cfg: Config{PeerAddress: "a", Join: []string{"a"}}},
		"16384 partitions":   {cfg: Config{Partitions: layout.MaxPartitions + 1}},
		"at least one copy":  {cfg: Config{Copies: -1}},
	} {
		c.cfg.Dir = t.TempDir()
		if c.identity != "" {
			if err := os.WriteFile(filepath.Join(c.cfg.Dir, identityFile), []byte(c.identity), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := Open(t.Context(), c.cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestEachNodeDrainsAndReturns(t *testing.T) {
	for _, size := range []int{2, 3, 4} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			onRaft(t, func(c *cluster) {
				nodes := c.grow(size)
				before, spread := c.tables(), c.spread()
				for i, p := range nodes {
					longestWait := c.takeTimestamps(nodes[(i+1)%size])
					ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
					c.must(p.Drain(ctx))
					cancel()
					p.kill()
					c.await("it has left", 50*time.Millisecond, func(t *layout.Tables) bool { return without(p.id.Node)(t) && !t.Up(p.id.Node) })
					time.Sleep(2 * time.Second)
					nodes[i] = c.start(p.name)
					c.awaitRest()
					if wait := longestWait(); wait > 300*time.Millisecond {
						c.t.Errorf("while %s restarted, a timestamp took %v", p.name, wait)
					}
				}
				c.expect("spread", c.spread(), spread)
				c.expect("target", c.tables().Target, fmt.Sprint(before.Target))
			})
		})
	}
}

func TestAllNodesDrainAtOnce(t *testing.T) {
	onRaft(t, func(c *cluster) {
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
		defer cancel()
		nodes := c.grow(3)
		var all sync.WaitGroup
		for _, p := range nodes {
			all.Go(func() {
				if err := p.Drain(ctx); err != nil {
					c.t.Error(err)
				}
				p.kill()
			})
		}
		all.Wait()
		for _, p := range nodes {
			c.start(p.name)
		}
		c.awaitRest()
		c.expect("spread", c.spread(), threeEven)
	})
}
