package alloc

import "slices"

// move is one link in a chain: a copy goes to a site, which makes room by the next link.
type move struct {
	row      *row
	from, to *site
	previous *move
}

// repairer finds chains that lead from a gap in a row, or from a site above
// its quota, to a site below its quota. They are the augmenting paths of a flow.
type repairer struct {
	*placer
	rowsAt map[*site][]*row
	// unreached lists, by zone, the sites that the running search has yet to reach.
	unreached [][]*site
	// cheap and dear queue the moves to go on from. Dear ones take data off the site that they reach.
	cheap, dear []*move
}

// repair meets every quota and fills every row.
func (t *placer) repair() {
	if len(t.needy) == 0 {
		return
	}
	r := repairer{placer: t, rowsAt: make(map[*site][]*row)}
	for _, row := range t.rows {
		for _, s := range row.sites {
			r.rowsAt[s] = append(r.rowsAt[s], row)
		}
	}
	for _, row := range t.rows {
		for len(row.sites) < t.copies {
			r.shift(row, nil)
		}
	}
	for _, s := range t.sites {
		for s.load > s.quota {
			r.shift(nil, s)
		}
	}
}

// shift carries out one chain, which fills a gap in a row or relieves a site.
func (r *repairer) shift(gap *row, full *site) {
	for m := r.search(gap, full); m != nil && m.row != nil; m = m.previous {
		m.row.replace(m.from, m.to)
		r.rowsAt[m.to] = append(r.rowsAt[m.to], m.row)
		if m.from != nil {
			r.rowsAt[m.from] = slices.DeleteFunc(r.rowsAt[m.from], func(other *row) bool { return other == m.row })
		}
	}
}

// search returns the last move of a chain. It prefers chains that only redirect
// copies that have not been made yet, since those move no further data.
func (r *repairer) search(gap *row, full *site) *move {
	r.unreached, r.cheap, r.dear = groupByZone(r.sites, full), nil, nil
	var last *move
	if gap != nil {
		last = r.offer(gap, nil, nil)
	} else {
		r.cheap = append(r.cheap, &move{to: full})
	}
	for last == nil {
		var m *move
		stocked := len(r.cheap) == 0
		if stocked {
			m, r.dear = r.dear[0], r.dear[1:] // quotas can always be met, so the search never runs dry
		} else {
			m, r.cheap, r.dear = r.cheap[0], r.cheap[1:], append(r.dear, r.cheap[0])
		}
		for _, row := range r.rowsAt[m.to] {
			if last == nil && row.hasData(m.to) == stocked {
				last = r.offer(row, m.to, m)
			}
		}
	}
	return last
}

// offer tries a copy on every site not yet reached, and returns the move if one has room for it.
func (r *repairer) offer(row *row, from *site, previous *move) *move {
	for z, sites := range r.unreached {
		kept := sites[:0]
		for i, to := range sites {
			if slices.Contains(row.sites, to) {
				kept = append(kept, to)
				continue
			}
			if !r.allows(row, from, to) {
				kept = append(kept, sites[i:]...) // the zone is full
				break
			}
			m := &move{row, from, to, previous}
			if to.load < to.quota {
				return m
			}
			r.cheap = append(r.cheap, m)
		}
		r.unreached[z] = kept
	}
	r.unreached = slices.DeleteFunc(r.unreached, func(sites []*site) bool { return len(sites) == 0 })
	return nil
}

func groupByZone(sites []*site, except *site) [][]*site {
	var groups [][]*site
	index := make(map[*zone]int)
	for _, s := range sites {
		if _, ok := index[s.zone]; !ok {
			index[s.zone] = len(groups)
			groups = append(groups, nil)
		}
		if s != except {
			groups[index[s.zone]] = append(groups[index[s.zone]], s)
		}
	}
	return groups
}
