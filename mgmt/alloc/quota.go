package alloc

import (
	"cmp"
	"container/heap"
)

// zone is a group of nodes that may fail together.
type zone struct {
	quota int
}

// site is a node that can hold copies.
type site struct {
	Node
	zone *zone
	// load is how many copies the site has been given, and quota how many it should end with.
	load, quota int
}

// sitesOf returns the nodes that have a place in the target table.
func sitesOf(nodes []Node) []*site {
	var sites []*site
	zones := make(map[string]*zone)
	for _, n := range nodes {
		if n.Health == Gone {
			continue
		}
		if n.Zone == "" || zones[n.Zone] == nil {
			zones[n.Zone] = new(zone)
		}
		sites = append(sites, &site{Node: n, zone: zones[n.Zone]})
	}
	return sites
}

// zoneLimit returns the fewest copies of one partition that a zone must be allowed to hold.
func zoneLimit(sites []*site, copies int) int {
	for limit := 1; ; limit++ {
		taken, room := make(map[*zone]int), 0
		for _, s := range sites {
			if taken[s.zone] < limit {
				taken[s.zone]++
				room++
			}
		}
		if room >= copies {
			return limit
		}
	}
}

// setQuotas deals out all copies, each to the site that it burdens least and that has room.
// Any quotas within these bounds, of a site and of a zone, can be met.
func setQuotas(sites []*site, partitions, copies, zoneLimit int) {
	queue := append(byBurden(nil), sites...)
	heap.Init(&queue)
	for left := partitions * copies; left > 0; {
		s := queue[0]
		if s.quota == partitions || s.zone.quota == partitions*zoneLimit {
			heap.Pop(&queue)
			continue
		}
		s.quota++
		s.zone.quota++
		left--
		heap.Fix(&queue, 0)
	}
}

// byBurden is a heap. Among equals it prefers a site that has the copy already, so that less data moves.
type byBurden []*site

func (q byBurden) Less(i, j int) bool {
	a, b := q[i], q[j]
	return cmp.Or(
		compareUnits(a.quota+1, a.Capacity, b.quota+1, b.Capacity),
		cmp.Compare(b.load-b.quota, a.load-a.quota),
		breakTie(&a.Node, &b.Node),
	) < 0
}

func (q byBurden) Len() int      { return len(q) }
func (q byBurden) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *byBurden) Push(s any)   { *q = append(*q, s.(*site)) }

func (q *byBurden) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
