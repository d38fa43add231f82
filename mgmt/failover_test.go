package mgmt

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/shoaldb/shoal/mgmt/state"
	"github.com/shoaldb/shoal/partition/layout"
)

// The times in these tests are on the bubble's clock, so they test the protocol and not the machine.

func TestFailover(t *testing.T) {
	for name, test := range map[string]struct {
		victim int
		frozen bool
		within time.Duration
	}{
		"a follower dies":       {2, false, 1200 * time.Millisecond},
		"the leader dies":       {0, false, 2500 * time.Millisecond},
		"a follower is cut off": {2, true, 2 * time.Second},
		"the leader is cut off": {0, true, 2500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, func(c *cluster) {
				nodes := c.grow(3)
				victim, bystander := nodes[test.victim], nodes[1]
				old, kept := victim.self(), bystander.self()
				stop := c.takeTimestamps(nodes...)
				if test.frozen {
					victim.isolate(true)
				} else {
					go victim.kill() // closing takes time, which must count
				}
				limit := test.within
				if c.shared == nil && test.victim == 0 {
					limit += 5 * time.Second // Raft's timers are random, and a vote may split
				}
				c.t.Log("failover took", c.await("failover", limit, without(victim.id.Node)))
				time.Sleep(time.Second)
				c.expect("spread", c.spread(), "[0 64 64] [0 128 128]")

				if test.frozen {
					victim.isolate(false)
					if _, err := victim.Timestamp(c.t.Context(), old); !errors.Is(err, ErrEnded) {
						c.t.Fatalf("an ended incarnation asks for a timestamp, and gets %v", err)
					}
				} else {
					c.must(victim.Close())
					c.start(victim.name)
				}
				c.awaitRest()
				stop()
				c.expect("spread", c.spread(), threeEven)
				// R5, R10: a change of leader ends no incarnation but the one that failed.
				c.expect("fates", fmt.Sprint(c.tables().Fate(old), c.tables().Fate(kept)), fmt.Sprint(layout.Done, layout.Live))
			})
		})
	}
}

func TestCopiesAreMadeAnewOnlyAfterTheGrace(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		c.grow(4)[3].kill()
		time.Sleep(placeGrace)
		c.expect("spread", c.spread(), "[0 42 43 43] [0 96 96 96]")
		time.Sleep(3 * time.Second)
		c.expect("spread", c.spread(), "[0 42 43 43] [0 128 128 128]")
	})
}

// The workers check that no set falls below two.
func TestTwoFailuresAreMendedAtOnceThroughCandidates(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		nodes := c.grow(5)
		nodes[3].kill()
		nodes[4].kill()
		c.await("all partitions can commit", 3*time.Second, func(t *layout.Tables) bool { return without(4)(t) && without(5)(t) })
	})
}

// R9: min-copies rises when a third copy is in, not when a third node joins.
func TestAThirdNodeWithoutDataDoesNotStopAFailover(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		b := c.grow(2)[1]
		c.start("c", "a").editReports(func(r *layout.Report) { r.Holding = nil })
		c.awaitRest()
		b.kill()
		c.await("failover", 2*time.Second, without(2))
		c.expect("spread", c.spread(), "[0 0 128] [0 0 128]")
	})
}

// R9: a report of a levelled set counts only from the next owner, and under the newest epoch.
func TestAStaleReportStoresNoSet(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		nodes := c.grow(3)
		p := layout.Partition(slices.IndexFunc(c.tables().Current, func(r layout.Roles) bool { return r.Owner == 1 }))
		epoch := c.tables().Current[p].Epoch
		nodes[0].editReports(func(r *layout.Report) { r.Levelled = []layout.Levelled{{Partition: p, Epoch: epoch}} })
		nodes[1].editReports(func(r *layout.Report) { r.Levelled = []layout.Levelled{{Partition: p, Epoch: epoch + 1}} })
		nodes[2].kill()
		time.Sleep(3 * time.Second)
		c.expect("current and next epoch", fmt.Sprint(c.tables().Current[p].Epoch, c.tables().Next[p].Epoch), fmt.Sprint(epoch, epoch+1))
	})
}

// R9, R10: the workers check that the dropped copy has stopped serving by the time its set is stored.
func TestACopyThatHasNotSeenItsRemovalCountsUntilItsLeaseEnds(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		nodes := c.grow(3)
		slow, self := nodes[2], nodes[2].self()
		release := slow.holdApply()
		nodes[0].editReports(func(r *layout.Report) { r.Stalled = []layout.Node{3} })
		c.await("eviction", 1500*time.Millisecond, without(3))
		if slow.Leased(self) {
			c.t.Fatal("the node has a lease under tables that it has not applied")
		}
		release()
	})
}

func TestStalledNodesAreEvicted(t *testing.T) {
	for name, complaints := range map[string][3][]layout.Node{
		"its own disk hangs":    {nil, {2}, nil},
		"its link is cut":       {{2}, nil, nil},
		"it reaches nobody":     {nil, {1, 3}, nil},
		"they blame each other": {{2}, {1}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			onSharedStore(t, func(c *cluster) {
				nodes := c.grow(3)
				for i, p := range nodes {
					p.editReports(func(r *layout.Report) { r.Stalled = complaints[i] })
				}
				c.await("eviction", 300*time.Millisecond, without(2))
				for _, p := range nodes {
					p.editReports(nil)
				}
				time.Sleep(minPenalty - time.Second)
				c.expect("spread", c.spread(), "[0 64 64] [0 128 128]")
				time.Sleep(2 * time.Second)
				c.expect("spread", c.spread(), threeEven)
			})
		})
	}
}

func TestASyncThatHangsStartsAgainWithoutItsNewcomer(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		c.grow(2)
		newcomer := c.start("c", "a")
		c.locked(func() { newcomer.worker.unlevelled = true })
		c.await("promotion", time.Second, anySyncing)
		c.await("service", syncPatience+300*time.Millisecond, without(3))
		c.locked(func() { newcomer.worker.unlevelled = false })
		time.Sleep(minPenalty + time.Second)
		c.expect("spread", c.spread(), threeEven)
	})
}

func TestSlownessEndsNoIncarnation(t *testing.T) {
	for name, stall := range map[string]func(c *cluster, nodes []*process){
		"a node is silent past its lease": func(_ *cluster, nodes []*process) {
			nodes[2].isolate(true)
			time.Sleep(1500 * time.Millisecond)
			nodes[2].isolate(false)
		},
		"a worker is busy": func(c *cluster, nodes []*process) {
			defer nodes[2].holdApply()()
			c.start("d", "a")
			time.Sleep(4 * time.Second)
		},
		"the store hangs": func(c *cluster, nodes []*process) {
			for _, p := range nodes {
				defer p.holdStore()()
			}
			time.Sleep(leaseTerm + renewEvery)
			if slices.ContainsFunc(nodes, func(p *process) bool { return p.Leased(p.self()) }) {
				c.t.Fatal("a node's lease outlasts the leader's")
			}
			time.Sleep(10 * time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSharedStore(t, func(c *cluster) {
				nodes := c.grow(3)
				before := c.tables().Members
				stall(c, nodes)
				time.Sleep(3 * time.Second)
				c.awaitRest()
				c.expect("members", c.tables().Members[:3], fmt.Sprint(before))
			})
		})
	}
}

// R6.
func TestAnIncarnationStaysEndedUntilEveryOwnerHasSettled(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		nodes := c.grow(3)
		old, settled := nodes[2].self(), layout.Version(0)
		nodes[1].editReports(func(r *layout.Report) { r.Settled = settled })
		nodes[2].kill()
		c.await("failover", 2*time.Second, without(3))
		for _, step := range []struct {
			settled layout.Version
			want    layout.Fate
		}{{c.tables().Version - 1, layout.Ended}, {c.tables().Version, layout.Done}} {
			c.locked(func() { settled = step.settled })
			time.Sleep(time.Second)
			c.expect("fate", c.tables().Fate(old), fmt.Sprint(step.want))
		}
	})
}

func TestDigest(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		nodes := c.grow(3)
		for i, p := range nodes {
			p.editReports(func(r *layout.Report) {
				r.Snapshots = layout.Snapshots{Floor: layout.Timestamp(20 - i), Long: []layout.Timestamp{layout.Timestamp(5 - i), 9}}
				r.Done, r.Waits = uint64(100+i), []layout.Wait{{Weight: uint64(i)}}
			})
		}
		digest := func() (d layout.Digest) {
			time.Sleep(3 * heartbeatEvery)
			c.locked(func() { d = nodes[1].worker.digest })
			return d
		}
		d := digest()
		c.expect("snapshots", d.Snapshots, "{18 [3 4 5 9]}")
		c.expect("done marks", d.Done, fmt.Sprintf("[c%d.100 c%d.101 c%d.102]", nodes[0].self(), nodes[1].self(), nodes[2].self()))
		c.expect("waits", d.Waits, fmt.Sprint([]layout.Wait{{Weight: 0}, {Weight: 2}}))

		defer c.start("d", "a").holdApply()()
		c.expect("floor, with a node that has not reported", digest().Snapshots.Floor, "0")
	})
}

func TestNewTablesReachEveryNodeAtOnce(t *testing.T) {
	onSharedStore(t, func(c *cluster) {
		nodes := c.grow(3)
		version := c.tables().Version
		time.Sleep(heartbeatEvery / 3)
		c.start("d", "a")
		time.Sleep(10 * latency)
		if slices.ContainsFunc(nodes, func(p *process) bool { return p.applied() <= version }) {
			c.t.Fatal("a node waits for its next heartbeat")
		}
	})
}

// R10.
func TestAManagerStopsIfItsStoreIsBehind(t *testing.T) {
	backUp := func(c *cluster) (restore func()) {
		backup, err := c.shared.Lead(c.t.Context())
		c.must(err)
		return func() {
			now, err := c.shared.Lead(c.t.Context())
			c.must(err)
			var writes []state.Write
			for key := range now.Values {
				writes = append(writes, state.Write{Key: key, Value: backup.Values[key]})
			}
			c.must(c.shared.Swap(c.t.Context(), now.Revision, writes))
		}
	}
	for name, lose := range map[string]func(c *cluster, a *process) *process{
		"tables": func(c *cluster, a *process) *process {
			defer backUp(c)()
			c.start("b", "a").kill()
			time.Sleep(3 * time.Second)
			return a
		},
		"timestamp": func(c *cluster, a *process) *process {
			defer backUp(c)()
			a.manager.Load().lastStamp.Add(2 * timestampHeadroom)
			time.Sleep(time.Second)
			return a
		},
		"epoch": func(c *cluster, a *process) *process {
			a.kill()
			a = c.start("a")
			a.editReports(func(r *layout.Report) { r.Holding = []layout.Holding{{Last: layout.Position{Epoch: 9}}} })
			return a
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSharedStore(t, func(c *cluster) {
				select {
				case err := <-lose(c, c.grow(1)[0]).result:
					if !errors.Is(err, ErrStoreBehind) {
						c.t.Fatalf("got %v", err)
					}
				case <-time.After(5 * time.Second):
					c.t.Fatal("the manager goes on")
				}
			})
		})
	}
}
