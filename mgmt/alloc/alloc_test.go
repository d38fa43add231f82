package alloc

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shoaldb/shoal/partition/layout"
)

const (
	nodeA layout.Node = iota + 1
	nodeB
	nodeC
	nodeD
)

// world plays the manager and the nodes around the allocators.
type world struct{ Cluster }

// newWorld makes a cluster from rows such as "AB": owner first, then backups.
func newWorld(copies, nodes int, rows ...string) *world {
	w := &world{Cluster{Tables: &layout.Tables{Copies: copies}}}
	for range nodes {
		w.add("", 1)
	}
	for _, row := range rows {
		var set []layout.Node
		for _, letter := range row {
			set = append(set, layout.Node(letter-'A'+1))
		}
		w.Tables.Current = append(w.Tables.Current, layout.Roles{Epoch: 1, Owner: set[0], Backups: set[1:]})
		w.Tables.Target = append(w.Tables.Target, slices.Sorted(slices.Values(set)))
	}
	w.Tables.Next = w.Tables.Current
	w.commit()
	return w
}

func founded(partitions, copies int) *world {
	return newWorld(copies, 1, slices.Repeat([]string{"A"}, partitions)...)
}

func (w *world) add(zone string, capacity uint32) {
	w.Nodes = append(w.Nodes, Node{ID: layout.Node(len(w.Nodes) + 1), Zone: zone, Capacity: capacity})
}

func (w *world) node(n layout.Node) *Node { return &w.Nodes[n-1] }
func (w *world) retarget()                { w.Tables.Target = Target(w.Cluster) }
func (w *world) plan()                    { w.Tables.Next = Next(w.Cluster, nil) }

// commit finishes the short-term syncs.
func (w *world) commit() {
	w.Tables.Current = w.Tables.Next
	for p, roles := range w.Tables.Current {
		if len(roles.Backups) >= 2 {
			w.Guarded.Add(layout.Partition(p))
		}
	}
}

// fill finishes the long-term syncs.
func (w *world) fill() {
	for i := range w.Nodes {
		w.Nodes[i].Holding = nil
	}
	for i, target := range w.Tables.Target {
		for _, n := range target {
			if p := layout.Partition(i); w.node(n).Health.up() {
				w.node(n).Holding = append(w.node(n).Holding, layout.Holding{Partition: p, Following: w.Tables.IsCandidate(p, n)})
			}
		}
	}
}

// settle runs both syncs until nothing changes, and reports whether that comes about.
func (w *world) settle() bool {
	w.retarget()
	for range 4 {
		w.fill()
		if w.plan(); slices.EqualFunc(w.Tables.Next, w.Tables.Current, func(a, b layout.Roles) bool { return a.Epoch == b.Epoch }) {
			return true
		}
		w.commit()
	}
	return false
}

func (w *world) sets() (sets [][]layout.Node) {
	for _, roles := range w.Tables.Next {
		sets = append(sets, roles.Nodes())
	}
	return sets
}

// loads counts, for each node, the rows that name it in their first so many places.
func (w *world) loads(rows [][]layout.Node, places int) []int {
	loads := make([]int, len(w.Nodes))
	for _, row := range rows {
		for _, n := range row[:min(places, len(row))] {
			loads[n-1]++
		}
	}
	return loads
}

func (w *world) owned() []int  { return w.loads(w.sets(), 1) }
func (w *world) copies() []int { return w.loads(w.Tables.Target, w.Tables.Copies) }

func spell(rows [][]layout.Node) string {
	words := make([]string, len(rows))
	for i, row := range rows {
		for _, n := range row {
			words[i] += string(rune('A' + n - 1))
		}
	}
	return strings.Join(words, " ")
}

func expect(t *testing.T, what string, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Fatalf("%s is %v, want %s", what, got, want)
	}
}

func TestWorkedExample(t *testing.T) {
	w := newWorld(2, 3, "AB", "BC", "CA")
	w.settle()
	expect(t, "next at the start", spell(w.sets()), "AB BC CA")

	w.node(nodeC).Health = Gone
	w.retarget()
	w.plan()
	expect(t, "next after C fails", spell(w.sets()), "AB B A")
	expect(t, "target after C fails", w.Tables.Target, "[[1 2] [1 2] [1 2]]")
	w.commit()
	w.settle()
	expect(t, "next after the long-term sync", spell(w.sets()), "AB BA AB")

	w.add("", 1)
	w.retarget()
	w.plan()
	expect(t, "next after D joins", spell(w.sets()), "AB BA AB")
	expect(t, "copies targeted", w.copies(), "[2 2 0 2]")
	w.settle()
	expect(t, "copies held", w.loads(w.sets(), 2), "[2 2 0 2]")
	expect(t, "partitions owned", w.owned(), "[1 1 0 1]")
}

func TestGrowth(t *testing.T) {
	w := founded(128, 3)
	for _, want := range []struct{ copies, owned string }{
		{"[128 128]", "[64 64]"},
		{"[128 128 128]", "[42 43 43]"},
		{"[96 96 96 96]", "[32 32 32 32]"},
		{"[76 77 77 77 77]", "[25 25 26 26 26]"},
	} {
		w.add("", 1)
		w.settle()
		expect(t, "copies", slices.Sorted(slices.Values(w.loads(w.sets(), 9))), want.copies)
		expect(t, "owners", slices.Sorted(slices.Values(w.owned())), want.owned)
	}
}

func TestNext(t *testing.T) {
	holds := func(n layout.Node, sequence layout.Sequence, following bool) func(*world) {
		return func(w *world) {
			w.node(n).Holding = []layout.Holding{{Last: layout.Position{Epoch: 1, Sequence: sequence}, Following: following}}
		}
	}
	is := func(n layout.Node, h Health) func(*world) { return func(w *world) { w.node(n).Health = h } }
	targets := func(nodes ...layout.Node) func(*world) { return func(w *world) { w.Tables.Target[0] = nodes } }
	toD, plan := targets(nodeA, nodeB, nodeD), (*world).plan
	type steps = []func(*world)

	for _, c := range []struct {
		name, current string
		steps         steps
		want          string
	}{
		{"the copy that is furthest on succeeds", "ABC", steps{is(nodeA, Away), holds(nodeB, 5, false), holds(nodeC, 6, false)}, "CB@2"},
		{"a working owner stays, though it seems behind", "ABC", steps{holds(nodeA, 5, false), holds(nodeB, 6, false)}, "ABC@1"},
		{"a set of two may shrink to one", "AB", steps{is(nodeA, Away)}, "B@2"},
		{"a set that has had three does not", "ABC", steps{is(nodeA, Away), is(nodeB, Away)}, "ABC@1"},
		{"a candidate makes up min-copies", "ABC", steps{is(nodeA, Away), is(nodeB, Away), targets(nodeC, nodeD), holds(nodeD, 0, true)}, "CD@2"},
		{"a candidate never becomes the owner", "A", steps{is(nodeA, Gone), targets(nodeD), holds(nodeD, 9, true)}, "A@1"},
		{"a replaced copy stays for now", "ABC", steps{toD, holds(nodeD, 0, false)}, "ABC@1"},
		{"a replaced copy leaves as its replacement joins", "ABC", steps{toD, holds(nodeD, 0, true)}, "ABD@2"},
		{"a sole copy stays to level its replacement", "A", steps{targets(nodeD), holds(nodeD, 0, true)}, "AD@2"},
		{"a candidate that lags waits", "ABC", steps{toD, holds(nodeA, maxLag+1, false), holds(nodeD, 0, true)}, "ABC@1"},
		{"a barred candidate waits", "ABC", steps{toD, holds(nodeD, 0, true), is(nodeD, Barred)}, "ABC@1"},
		{"a sync under way is left alone", "ABC", steps{toD, holds(nodeD, 0, true), plan}, "ABD@2"},
		{"a sync starts again without a newcomer that drops out", "ABC", steps{toD, holds(nodeD, 0, true), plan, holds(nodeD, 0, false)}, "ABC@3"},
		{"an unfit owner leaves", "ABC", steps{is(nodeA, Unfit)}, "BC@2"},
		{"an unfit owner that cannot be spared steps down", "ABC", steps{is(nodeA, Unfit), is(nodeC, Away)}, "BA@2"},
		{"if all are unfit, all stay", "ABC", steps{is(nodeA, Unfit), is(nodeB, Unfit), is(nodeC, Unfit)}, "ABC@1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(3, 4, c.current)
			for _, step := range c.steps {
				step(w)
			}
			w.plan()
			expect(t, "next", fmt.Sprintf("%s@%d", spell(w.sets()), w.Tables.Next[0].Epoch), c.want)
		})
	}
}

func TestRenewGivesAnEpochEvenToASetThatMustWait(t *testing.T) {
	w := newWorld(3, 3, "ABC", "ABC")
	w.node(nodeA).Health, w.node(nodeB).Health = Away, Away
	w.Tables.Next = Next(w.Cluster, layout.SetOf(0))
	expect(t, "next", w.Tables.Next, "[{2 3 [1 2]} {1 1 [2 3]}]")
}

func TestANodeThatIsAwayKeepsItsPlace(t *testing.T) {
	w := newWorld(2, 3, "AB", "BC", "CA")
	w.node(nodeC).Health = Away
	w.retarget()
	expect(t, "target", spell(w.Tables.Target), "AB BC AC")
}
