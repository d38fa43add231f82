package alloc

import (
	"math/rand/v2"
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
)

// Target returns the target table. Every partition gets all its copies, or one
// on each node if there are fewer nodes, and as few in any one zone as can be.
// Within that, load follows capacity, and equal nodes differ by at most one copy.
//
// It starts from the last target and fixes each node's quota. Then it fills the
// gaps, moves copies straight from nodes above their quota to nodes below it,
// and repairs what that leaves with chains of moves.
func Target(c Cluster) [][]layout.Node {
	sites := sitesOf(c.Nodes)
	if len(sites) == 0 {
		return c.Tables.Target
	}
	t := newPlacer(c, sites)
	setQuotas(sites, len(t.rows), t.copies, t.zoneLimit)
	t.needy = slices.DeleteFunc(slices.Clone(sites), func(s *site) bool { return s.load >= s.quota })

	for size := range t.copies { // the partitions with the fewest copies choose first
		for _, r := range t.rows {
			if len(r.sites) == size {
				t.moveDirectly(r, nil)
			}
		}
	}
	rows := t.mostAlikeFirst()
	t.shed(rows, func(r *row, s *site) bool { return !r.hasData(s) })
	t.shed(rows, func(*row, *site) bool { return true })
	t.repair()

	target := slices.Clone(c.Tables.Target)
	for p, r := range t.rows {
		nodes := make([]layout.Node, len(r.sites))
		for i, s := range r.sites {
			nodes[i] = s.ID
		}
		if slices.Sort(nodes); !slices.Equal(nodes, target[p]) {
			target[p] = nodes
		}
	}
	return target
}

// row is one partition's line of the target table.
type row struct {
	sites []*site
	// stocked lists the sites that have the partition's data, or some of it.
	stocked []*site
	// likeness counts how often its sites are paired in all rows.
	likeness int
}

func (r *row) hasData(s *site) bool { return slices.Contains(r.stocked, s) }

// replace moves a copy. With a nil from, it adds one.
func (r *row) replace(from, to *site) {
	to.load++
	if from == nil {
		r.sites = append(r.sites, to)
		return
	}
	from.load--
	r.sites[slices.Index(r.sites, from)] = to
}

type placer struct {
	sites             []*site
	rows              []*row
	copies, zoneLimit int
	// needy lists the sites that are below their quota.
	needy []*site
	// scatter breaks ties, from a fixed seed.
	scatter *rand.Rand
}

func newPlacer(c Cluster, sites []*site) *placer {
	t := &placer{sites: sites, copies: min(c.Tables.Copies, len(sites)), scatter: rand.New(rand.NewPCG(0, 0))}
	t.zoneLimit = zoneLimit(sites, t.copies)
	byID := make(map[layout.Node]*site, len(sites))
	for _, s := range sites {
		byID[s.ID] = s
	}
	for p, holders := range c.holders() {
		r := new(row)
		stocked := c.Tables.Current[p].Nodes()
		for _, h := range holders {
			stocked = append(stocked, h.node)
		}
		for _, n := range stocked {
			if s := byID[n]; s != nil && !r.hasData(s) {
				r.stocked = append(r.stocked, s)
			}
		}
		for _, n := range c.Tables.Target[p] {
			if s := byID[n]; s != nil && len(r.sites) < t.copies && t.allows(r, nil, s) {
				r.replace(nil, s)
			}
		}
		t.rows = append(t.rows, r)
	}
	return t
}

// allows reports whether r.replace(from, to) keeps the copies apart.
func (t *placer) allows(r *row, from, to *site) bool {
	neighbours := 0
	for _, s := range r.sites {
		if s == to {
			return false
		}
		if s != from && s.zone == to.zone {
			neighbours++
		}
	}
	return neighbours < t.zoneLimit
}

// moveDirectly gives a copy to a site below its quota, if one can take it:
// one that has the data, or else the one that lacks the most.
func (t *placer) moveDirectly(r *row, from *site) {
	to := t.neediest(r, from, r.stocked)
	if to == nil {
		to = t.neediest(r, from, t.needy)
	}
	if to == nil {
		return
	}
	if r.replace(from, to); to.load == to.quota {
		t.needy = slices.DeleteFunc(t.needy, func(s *site) bool { return s == to })
	}
}

func (t *placer) neediest(r *row, from *site, among []*site) (best *site) {
	if len(among) == 0 {
		return nil
	}
	need, start := 0, t.scatter.IntN(len(among))
	for _, part := range [][]*site{among[start:], among[:start]} {
		for _, s := range part {
			if s.quota-s.load > need && t.allows(r, from, s) {
				best, need = s, s.quota-s.load
			}
		}
	}
	return best
}

// mostAlikeFirst orders the rows so that moves part the sites that have most in common. A site can take
// over only the partitions that it lacks, so the failure of its near twin would move other sites' copies too.
func (t *placer) mostAlikeFirst() []*row {
	shared := make(map[[2]*site]int)
	eachPair := func(visit func(*row, [2]*site)) {
		for _, r := range t.rows {
			for _, a := range r.sites {
				for _, b := range r.sites {
					if a.ID < b.ID {
						visit(r, [2]*site{a, b})
					}
				}
			}
		}
	}
	eachPair(func(_ *row, pair [2]*site) { shared[pair]++ })
	eachPair(func(r *row, pair [2]*site) { r.likeness += shared[pair] })
	rows := slices.Clone(t.rows)
	t.scatter.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	slices.SortStableFunc(rows, func(a, b *row) int { return b.likeness - a.likeness })
	return rows
}

// shed moves the chosen copies off sites that are above their quota, the fullest first.
func (t *placer) shed(rows []*row, chosen func(*row, *site) bool) {
	var givers []*site
	for _, r := range rows {
		givers = append(givers[:0], r.sites...)
		slices.SortStableFunc(givers, func(a, b *site) int { return (b.load - b.quota) - (a.load - a.quota) })
		for _, s := range givers {
			if s.load > s.quota && chosen(r, s) {
				t.moveDirectly(r, s)
			}
		}
	}
}
