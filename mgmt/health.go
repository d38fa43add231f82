package mgmt

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/shoaldb/shoal/mgmt/alloc"
	"github.com/shoaldb/shoal/partition/layout"
)

const (
	// placeGrace is how long a node that is down keeps its place in the target table, so that a restart moves no data.
	placeGrace = time.Minute

	// cutPatience is how long the status ring must tell of a cut between two live nodes before it counts.
	cutPatience = 3 * time.Second
	// lowDisk is the free space below which a node is given no further copies.
	lowDisk = 64 << 20

	minPenalty = 10 * time.Second
	maxPenalty = 5 * time.Minute
)

// penalty keeps a node out for a while. A fault often shows only while the node
// has a role, so each relapse doubles the time, or it would stall the cluster over and over.
type penalty struct {
	since, end, length time.Duration
}

func (p *penalty) holds(now time.Duration) bool { return now < p.end }

func (p *penalty) impose(now time.Duration) {
	if !p.holds(now) {
		if now-p.end > maxPenalty {
			p.length = 0
		}
		p.since, p.length = now, min(max(2*p.length, minPenalty), maxPenalty)
	}
	p.end = now + p.length
}

// complaint is one node's report that another, or its own disk, makes no progress.
type complaint struct{ by, about layout.Node }

// shunStalled evicts one side of every complaint (R9). The caller holds mu.
func (pl *planner) shunStalled(d *draft, now time.Duration) {
	open := pl.lastingCuts(&d.Tables, now)
	for n, f := range pl.followers {
		for _, about := range f.last.Report.Stalled {
			// A complaint from before a node's restart is about its earlier run.
			if member, _ := d.Tables.Member(about); member.Up() && layout.Version(member.Incarnation) <= f.applied {
				open = append(open, complaint{n, about})
			}
		}
	}
	for len(open) > 0 {
		culprit := pl.blame(open, now)
		shunned := &pl.followers[culprit].shunned
		if !shunned.holds(now) {
			pl.log.Warn("evicting a node that makes no progress", "node", culprit)
		}
		shunned.impose(now)
		open = slices.DeleteFunc(open, func(c complaint) bool { return c.by == culprit || c.about == culprit })
	}
}

// lastingCuts returns the status ring's complaints. Unlike those about shipping,
// they go on while a node is evicted, so it stays out until the cut is mended.
func (pl *planner) lastingCuts(t *layout.Tables, now time.Duration) (cuts []complaint) {
	reports := func(n layout.Node) bool { return t.Up(n) && now-pl.followers[n].heard < leaseTerm }
	since := make(map[complaint]time.Duration)
	for n, vitals := range pl.vitals {
		for _, about := range vitals.Unreachable {
			if c := (complaint{n, about}); reports(n) && reports(about) {
				if since[c] = cmp.Or(pl.cutSince[c], now); now-since[c] >= cutPatience {
					cuts = append(cuts, c)
				}
			}
		}
	}
	pl.cutSince = since
	return cuts
}

// blame picks the node whose eviction answers complaints best: one that accuses itself, else one
// that is out already, else the one with a part in the most, else the one most complained about.
func (pl *planner) blame(complaints []complaint, now time.Duration) layout.Node {
	type evidence struct{ confessed, out, parts, accusers int }
	against := make(map[layout.Node]*evidence)
	for _, c := range complaints {
		for _, n := range []layout.Node{c.by, c.about} {
			if against[n] == nil {
				against[n] = new(evidence)
			}
			against[n].parts++
			if pl.followers[n].shunned.holds(now) {
				against[n].out = 1
			}
		}
		against[c.about].accusers++
		if c.by == c.about {
			against[c.by].confessed = 1
		}
	}
	return slices.MaxFunc(slices.Collect(maps.Keys(against)), func(m, n layout.Node) int {
		a, b := against[m], against[n]
		return cmp.Or(a.confessed-b.confessed, a.out-b.out, a.parts-b.parts, a.accusers-b.accusers, cmp.Compare(m, n))
	})
}

// survey describes the members to the first allocator and to the second. The caller holds mu.
func (pl *planner) survey(d *draft, now time.Duration) (roster, sites []alloc.Node) {
	pl.forfeitPlaces(d, now)
	fit := 0
	for _, member := range d.Tables.Members {
		n := alloc.Node{ID: member.Node, Health: alloc.Gone, Zone: member.Zone, Capacity: max(member.Capacity, 1)}
		if f := pl.followers[member.Node]; f != nil {
			n.Health, n.Holding = f.health(member, now), f.last.Report.Holding
		}
		vitals := pl.vitals[member.Node]
		if n.Requests = vitals.RequestRate; vitals.FreeDisk > 0 && vitals.FreeDisk < lowDisk {
			n.Health = max(n.Health, alloc.Barred)
		}
		if n.Health < alloc.Unfit && !member.Leaving {
			fit++
		}
		roster = append(roster, n)
	}
	sites = slices.Clone(roster)
	for i, n := range sites {
		if n.Health == alloc.Gone || d.Tables.Members[i].Leaving {
			sites[i].Health = alloc.Gone
			continue
		}
		// A node that stays stalled is as good as down, if others can take its copies.
		if shunned := pl.followers[n.ID].shunned; shunned.holds(now) && now-shunned.since > placeGrace && fit >= d.Tables.Copies {
			sites[i].Health = alloc.Gone
		}
	}
	return roster, sites
}

func (f *follower) health(member layout.Member, now time.Duration) alloc.Health {
	switch {
	case !member.Up() && now < f.placeEnd:
		return alloc.Away
	case !member.Up():
		return alloc.Gone
	case member.Draining || f.shunned.holds(now):
		return alloc.Unfit
	case f.barred.holds(now):
		return alloc.Barred
	default:
		return alloc.Fit
	}
}

// forfeitPlaces cuts short the grace of down nodes that leave a partition unable
// to commit. Only a new copy, made from the one that lives, can get it going without them.
func (pl *planner) forfeitPlaces(d *draft, now time.Duration) {
	t := &d.Tables
	away := func(m layout.Member) bool {
		f := pl.followers[m.Node]
		return f != nil && f.health(m, now) == alloc.Away
	}
	if !slices.ContainsFunc(t.Members, away) {
		return
	}
	cluster := alloc.Cluster{Guarded: d.Guarded}
	for p, roles := range t.Current {
		down := slices.DeleteFunc(roles.Nodes(), t.Up)
		if live := 1 + len(roles.Backups) - len(down); live > 0 && live < cluster.MinCopies(layout.Partition(p)) {
			for _, n := range t.Target[p] {
				if !t.Up(n) {
					pl.followers[n].placeEnd = now
				}
			}
		}
	}
}
