package alloc

import (
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
)

// maxLag is how many records a candidate may lack and still be promoted. The
// short-term sync sends them while the partition is paused.
const maxLag = 4096

// Next returns the next table. In order of priority, every partition gets an
// owner, every partition gets its backups, and owners are spread by capacity.
//
// A partition whose roles change gets a new epoch, and so does each in renew.
// One that cannot muster its min-copies, with a member of its stored set among
// them, waits as it is (R9).
func Next(c Cluster, renew layout.Set) []layout.Roles {
	r := roleAllocator{Cluster: c, holders: c.holders(), nodes: make(map[layout.Node]*owner, len(c.Nodes))}
	owners := make([]*owner, len(c.Nodes))
	for i, n := range c.Nodes {
		owners[i] = &owner{Node: n}
		r.nodes[n.ID] = owners[i]
	}

	sets := make([][]layout.Node, c.Tables.Partitions())
	posts := make([]post, len(sets))
	for i := range sets {
		p := layout.Partition(i)
		sets[p], posts[p] = r.plan(p, renew.Has(p))
		if posts[p].owner != nil {
			posts[p].owner.load++
		}
	}
	for p := range posts {
		if posts[p].owner == nil {
			posts[p].give(r.successor(layout.Partition(p), posts[p].eligible))
		}
	}
	evenOut(owners, posts)

	next := slices.Clone(c.Tables.Next)
	for p, old := range next {
		set, id := sets[p], posts[p].owner.ID
		same := id == old.Owner && len(set) == 1+len(old.Backups) && all(set, old.Has)
		if !same || renew.Has(layout.Partition(p)) {
			backups := filter(set, func(n layout.Node) bool { return n != id })
			slices.Sort(backups)
			next[p] = layout.Roles{Epoch: old.Epoch + 1, Owner: id, Backups: backups}
		}
	}
	return next
}

type roleAllocator struct {
	Cluster
	nodes   map[layout.Node]*owner
	holders [][]holder
}

// plan chooses p's set and who may own it. It names the owner if one is in place.
func (r *roleAllocator) plan(p layout.Partition, renew bool) ([]layout.Node, post) {
	current, next := r.Tables.Current[p], r.Tables.Next[p]
	sound := func(n layout.Node) bool { return r.willing(n) && (current.Has(n) || r.follows(p, n)) }
	if r.Tables.Syncing(p) && !renew && all(next.Nodes(), sound) {
		return next.Nodes(), post{owner: r.nodes[next.Owner]}
	}

	set := r.muster(p)
	if set == nil {
		if !renew {
			return next.Nodes(), post{owner: r.nodes[next.Owner]}
		}
		set = current.Nodes()
	}
	inSync := filter(set, current.Has)
	eligible := filter(inSync, r.willing)
	if len(eligible) == 0 {
		eligible = filter(inSync, r.up)
		if len(eligible) == 0 || slices.Contains(eligible, current.Owner) {
			return set, post{owner: r.nodes[current.Owner]}
		}
		return set, post{owner: r.nodes[eligible[0]]}
	}
	var result post
	for _, n := range eligible {
		result.eligible = append(result.eligible, r.nodes[n])
	}
	for _, n := range []layout.Node{next.Owner, current.Owner} {
		if slices.Contains(eligible, n) {
			result.owner = r.nodes[n]
		}
	}
	return set, result
}

// muster returns the nodes that should be in sync for p, or nil if too few can be.
func (r *roleAllocator) muster(p layout.Partition) []layout.Node {
	current, target := r.Tables.Current[p], r.Tables.Target[p]
	live := filter(current.Nodes(), r.up)
	if len(live) == 0 {
		return nil
	}
	set := filter(target, func(n layout.Node) bool {
		if current.Has(n) {
			return r.willing(n)
		}
		return r.follows(p, n) && r.near(p, n)
	})
	// fill adds live members, the owner first, up to a size and until one of them can be owner.
	fill := func(size int, from []layout.Node) {
		for _, n := range from {
			if !slices.Contains(set, n) && (len(set) < size || !slices.ContainsFunc(set, current.Has)) {
				set = append(set, n)
			}
		}
	}
	// A copy that has been replaced in the target stays until its replacement is in.
	fill(max(len(target), r.MinCopies(p)), filter(live, r.willing))
	if r.Retain {
		fill(len(set)+len(live), filter(live, r.willing))
	}
	if slices.ContainsFunc(live, r.willing) {
		fill(r.MinCopies(p), live)
	} else {
		fill(len(set)+len(live), live) // all are unfit, so there is no side to take
	}
	if len(set) < r.MinCopies(p) {
		return nil
	}
	return set
}

// successor picks the least loaded of the eligible copies that are furthest on.
func (r *roleAllocator) successor(p layout.Partition, eligible []*owner) *owner {
	return slices.MinFunc(eligible, func(a, b *owner) int {
		if order := r.holding(p, b.ID).Last.Compare(r.holding(p, a.ID).Last); order != 0 {
			return order
		}
		return compareTakers(a, b)
	})
}

func (r *roleAllocator) up(n layout.Node) bool      { return r.nodes[n].Health.up() }
func (r *roleAllocator) willing(n layout.Node) bool { return r.nodes[n].Health < Unfit }

func (r *roleAllocator) follows(p layout.Partition, n layout.Node) bool {
	return r.nodes[n].Health == Fit && r.holding(p, n).Following
}

// near reports whether n is within maxLag of every member of p's stored set.
func (r *roleAllocator) near(p layout.Partition, n layout.Node) bool {
	reach := r.holding(p, n).Last.Sequence + maxLag
	return !slices.ContainsFunc(r.holders[p], func(h holder) bool {
		return h.Last.Sequence > reach && r.Tables.Current[p].Has(h.node)
	})
}

func (r *roleAllocator) holding(p layout.Partition, n layout.Node) layout.Holding {
	for _, h := range r.holders[p] {
		if h.node == n {
			return h.Holding
		}
	}
	return layout.Holding{}
}

func filter(nodes []layout.Node, keep func(layout.Node) bool) []layout.Node {
	var kept []layout.Node
	for _, n := range nodes {
		if keep(n) {
			kept = append(kept, n)
		}
	}
	return kept
}

func all(nodes []layout.Node, holds func(layout.Node) bool) bool {
	return !slices.ContainsFunc(nodes, func(n layout.Node) bool { return !holds(n) })
}
