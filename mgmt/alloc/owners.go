package alloc

import (
	"cmp"
	"slices"
)

// owner is a node with the partitions that it is to own.
type owner struct {
	Node
	load int
	// movable lists its posts that another node could take.
	movable []*post
	// settled is set once no chain of moves from this node can even the load.
	settled bool
	// via is the post by which the search numbered visit reached this node.
	via   *post
	visit int
}

// post is the ownership of one partition. With no eligible nodes, it stays where it is.
type post struct {
	owner    *owner
	eligible []*owner
}

func (p *post) give(to *owner) {
	if p.owner != nil {
		p.owner.load--
	}
	p.owner = to
	to.load++
}

// compareTakers puts first the node that should take one more partition.
func compareTakers(a, b *owner) int {
	return cmp.Or(compareUnits(a.load+1, a.Capacity, b.load+1, b.Capacity), breakTie(&a.Node, &b.Node))
}

// evens reports whether moving one partition between two nodes makes the load more even.
func evens(from, to *owner) bool {
	return compareUnits(to.load+1, to.Capacity, from.load, from.Capacity) < 0
}

// evenOut moves posts until the load is as even as their eligible nodes allow.
// Single moves do nearly all of it. What is left needs chains, in which each
// node passes a different partition on to the next.
func evenOut(owners []*owner, posts []post) {
	for i := range posts {
		if p := &posts[i]; len(p.eligible) > 1 {
			if to := slices.MinFunc(p.eligible, compareTakers); evens(p.owner, to) {
				p.give(to)
			}
			p.owner.movable = append(p.owner.movable, p)
		}
	}
	for visit := 1; ; visit++ {
		from := busiest(owners)
		if from == nil {
			return
		}
		for to := findRelief(from, visit); to != nil && to != from; {
			p, giver := to.via, to.via.owner
			giver.movable = slices.DeleteFunc(giver.movable, func(q *post) bool { return q == p })
			to.movable = append(to.movable, p)
			p.give(to)
			to = giver
		}
	}
}

func busiest(owners []*owner) *owner {
	var worst *owner
	for _, o := range owners {
		if !o.settled && len(o.movable) > 0 && (worst == nil || compareUnits(o.load, o.Capacity, worst.load, worst.Capacity) > 0) {
			worst = o
		}
	}
	return worst
}

// findRelief returns the end of a shortest chain that evens the load of the busiest
// node. If there is none, then there is none for the nodes that it reaches either.
func findRelief(from *owner, visit int) *owner {
	from.visit = visit
	reached := []*owner{from}
	for i := 0; i < len(reached); i++ {
		for _, p := range reached[i].movable {
			for _, to := range p.eligible {
				if to.visit == visit || to.settled {
					continue
				}
				to.visit, to.via = visit, p
				if evens(from, to) {
					return to
				}
				reached = append(reached, to)
			}
		}
	}
	for _, o := range reached {
		o.settled = true
	}
	return nil
}
