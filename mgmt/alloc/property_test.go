package alloc

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/shoaldb/shoal/partition/layout"
)

// checkTarget holds the target table to its promises. Where load is uneven, a zone or a full node must be the reason.
func checkTarget(t rapid.TB, w *world) {
	t.Helper()
	zoneOf := func(n Node) string {
		if n.Zone == "" {
			return fmt.Sprint("alone ", n.ID)
		}
		return n.Zone
	}
	sites := slices.DeleteFunc(slices.Clone(w.Nodes), func(n Node) bool { return n.Health == Gone })
	copies, partitions, loads := min(w.Tables.Copies, len(sites)), w.Tables.Partitions(), w.copies()
	zoneSize, zoneLoad := make(map[string]int), make(map[string]int)
	for _, n := range sites {
		zoneSize[zoneOf(n)]++
		zoneLoad[zoneOf(n)] += loads[n.ID-1]
	}
	limit := 0
	for room := 0; room < copies; limit++ {
		for _, size := range zoneSize {
			if size > limit {
				room++
			}
		}
	}

	for p, row := range w.Tables.Target {
		if len(row) != copies || len(slices.Compact(slices.Clone(row))) != copies {
			t.Fatalf("partition %d has targets %v, want %d different ones", p, row, copies)
		}
		inZone := make(map[string]int)
		for _, n := range row {
			zone := zoneOf(*w.node(n))
			if inZone[zone]++; inZone[zone] > limit || w.node(n).Health == Gone {
				t.Fatalf("partition %d has targets %v: node %d is gone, or its zone has over %d", p, row, n, limit)
			}
		}
	}
	for _, b := range sites {
		zoneFull := zoneLoad[zoneOf(b)] == partitions*limit
		for _, a := range sites {
			from, to := loads[a.ID-1], loads[b.ID-1]
			room := to < partitions && (!zoneFull || a.Zone != "" && a.Zone == b.Zone)
			if room && (2*to+1)*int(a.Capacity) < (2*from-1)*int(b.Capacity) {
				t.Fatalf("node %d has %d copies and node %d has %d: one should move", a.ID, from, b.ID, to)
			}
		}
	}
	if again := Target(w.Cluster); !reflect.DeepEqual(again, w.Tables.Target) {
		t.Fatalf("the target does not come to rest")
	}
}

// checkStep holds one run of the first allocator to the rules of a short-term sync.
func checkStep(t rapid.TB, w *world) {
	t.Helper()
	for i, next := range w.Tables.Next {
		p, current := layout.Partition(i), w.Tables.Current[i]
		if !w.Tables.Syncing(p) {
			continue
		}
		if !current.Has(next.Owner) || len(next.Nodes()) < w.MinCopies(p) {
			t.Fatalf("partition %d goes from %v to %v", p, current, next)
		}
		for _, n := range next.Nodes() {
			if !w.node(n).Health.up() || !current.Has(n) && !slices.Contains(w.node(n).Holding, layout.Holding{Partition: p, Following: true}) {
				t.Fatalf("partition %d goes from %v to %v, though node %d is down or lacks the data", p, current, next, n)
			}
		}
	}
}

// checkOwners requires that no chain of moves could make the owners more even.
func checkOwners(t rapid.TB, w *world) {
	t.Helper()
	owned, backups := w.owned(), make(map[layout.Node][]layout.Node)
	for _, roles := range w.Tables.Current {
		backups[roles.Owner] = append(backups[roles.Owner], roles.Backups...)
	}
	for _, a := range w.Nodes {
		reached := []layout.Node{a.ID}
		for i := 0; i < len(reached); i++ {
			b := w.node(reached[i])
			if (2*owned[b.ID-1]+1)*int(a.Capacity) < (2*owned[a.ID-1]-1)*int(b.Capacity) {
				t.Fatalf("owners are %v, though node %d could pass one on to node %d", owned, a.ID, b.ID)
			}
			for _, n := range backups[b.ID] {
				if !slices.Contains(reached, n) {
					reached = append(reached, n)
				}
			}
		}
	}
}

func checkSettles(t rapid.TB, w *world) {
	t.Helper()
	if !w.settle() {
		t.Fatalf("the roles do not come to rest")
	}
	for p, set := range w.sets() {
		if slices.Sort(set); !slices.Equal(set, w.Tables.Target[p]) {
			t.Fatalf("partition %d rests on %v, with targets %v", p, set, w.Tables.Target[p])
		}
	}
}

// moved counts the copies that the target table asks to have made.
func (w *world) moved() (count int) {
	for p, row := range w.Tables.Target {
		count += len(filter(row, func(n layout.Node) bool { return !w.Tables.Current[p].Has(n) }))
	}
	return count
}

func TestPromisesHoldThroughAnyHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := founded(rapid.IntRange(1, 96).Draw(t, "partitions"), rapid.IntRange(1, 5).Draw(t, "copies"))
		zones := rapid.SampledFrom([]string{"", "x", "y", "z", "w"}[:rapid.IntRange(1, 5).Draw(t, "zones")])
		capacities := rapid.Uint32Range(1, rapid.Uint32Range(1, 5).Draw(t, "top capacity"))
		for range rapid.IntRange(1, 12).Draw(t, "steps") {
			for range rapid.IntRange(0, 3).Draw(t, "joins") {
				w.add(zones.Draw(t, "zone"), capacities.Draw(t, "capacity"))
			}
			// One failure loses nothing if every partition has a second copy, and can be mended if a third node is there.
			n := rapid.IntRange(0, 2*len(w.Nodes)).Draw(t, "failure")
			if n < len(w.Nodes) && len(w.Tables.Current[0].Backups) > 0 && len(sitesOf(w.Nodes)) > 2 {
				w.Nodes[n].Health = Gone
			}
			w.retarget()
			checkTarget(t, w)
			w.fill()
			w.plan()
			checkStep(t, w)
			w.commit()
			checkSettles(t, w)
			checkOwners(t, w)
		}
	})
}

func TestJoiningMovesOnlyTheNewNodesShare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := founded(rapid.IntRange(1, 256).Draw(t, "partitions"), rapid.IntRange(1, 4).Draw(t, "copies"))
		for range rapid.IntRange(1, 8).Draw(t, "rounds") {
			old := len(w.Nodes)
			for range rapid.IntRange(1, 3).Draw(t, "joins") {
				w.add("", 1)
				w.retarget()
			}
			share := 0
			for _, load := range w.copies()[old:] {
				share += load
			}
			if w.moved() != share {
				t.Fatalf("%d copies move, for a share of %d", w.moved(), share)
			}
			w.settle()
		}
	})
}

func TestAFailureMovesOnlyTheLostCopies(t *testing.T) {
	for nodes := 4; nodes <= 12; nodes++ {
		for failed := range nodes {
			w := founded(128, 3)
			for len(w.Nodes) < nodes {
				w.add("", 1)
				w.settle()
			}
			lost := w.copies()[failed]
			w.Nodes[failed].Health = Gone
			if w.retarget(); w.moved() != lost {
				t.Errorf("of %d nodes, number %d fails with %d copies, and %d move", nodes, failed+1, lost, w.moved())
			}
		}
	}
}

func TestLargestCluster(t *testing.T) {
	for _, zones := range [][]string{{""}, {"x", "y", "z"}, {"w", "w", "x", "y", "z"}} {
		w := founded(layout.MaxPartitions, 3)
		w.node(nodeA).Zone = zones[0]
		rebalance := func(after string) {
			began := time.Now()
			w.retarget()
			t.Logf("zones %q, after %s: %d copies move, planned in %v", zones, after, w.moved(), time.Since(began))
			checkTarget(t, w)
			checkSettles(t, w)
		}
		for i := 1; i < 999; i++ {
			w.add(zones[i%len(zones)], uint32(1+i%7/6))
		}
		rebalance("growth")
		w.add(zones[0], 1)
		rebalance("a join")
		w.node(nodeC).Health = Gone
		rebalance("a failure")
	}
}
