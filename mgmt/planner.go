package mgmt

import (
	"slices"
	"time"

	"github.com/shoaldb/shoal/mgmt/alloc"
	"github.com/shoaldb/shoal/mgmt/state"
	"github.com/shoaldb/shoal/partition/layout"
)

// planner is the one goroutine that changes the tables.
type planner struct {
	*manager
	// looked is when the planner last looked at the followers. They have until reportBy for their first report.
	looked, reportBy time.Duration

	syncs []syncProgress
	// currentSince is a version since which Current has not changed, and endedBy one that lists each ended incarnation.
	currentSince layout.Version
	endedBy      map[layout.Incarnation]layout.Version

	// roster and sites are the nodes as each allocator last saw them.
	roster, sites []alloc.Node
	copies        int

	// vitals is what the status ring says. cutSince has when each cut that it tells of was first seen.
	vitals   map[layout.Node]layout.Vitals
	cutSince map[complaint]time.Duration
	// surplusSince is when stored sets came to be larger than their targets, or zero if none is.
	surplusSince time.Duration
}

// draft is the next revision of the record. It shares the role tables with the last until it replaces them.
type draft struct {
	record
	changed bool
	// registered is the node, if any, whose new incarnation the revision admits.
	registered layout.Node
	news       []news
}

// news is a line for the log, once the draft is stored.
type news struct {
	message string
	attrs   []any
}

func newDraft(old *record) *draft {
	d := &draft{record: *old}
	d.Tables.Version++
	d.Tables.Members, d.Tables.Ended = slices.Clone(d.Tables.Members), slices.Clone(d.Tables.Ended)
	d.Guarded, d.Enrolments = d.Guarded.Clone(), slices.Clone(d.Enrolments)
	return d
}

// announce marks the draft as changed, in a way that operators should hear of.
func (d *draft) announce(message string, attrs ...any) {
	d.changed = true
	d.news = append(d.news, news{message, attrs})
}

func newPlanner(m *manager) *planner {
	tables, now := &m.view.Load().Tables, m.clock()
	pl := &planner{manager: m, looked: now, currentSince: tables.Version, endedBy: make(map[layout.Incarnation]layout.Version)}
	pl.syncs = slices.Repeat([]syncProgress{newSync(tables.Version, now, syncPatience)}, tables.Partitions())
	for _, i := range tables.Ended {
		pl.endedBy[i] = tables.Version
	}
	pl.startWatch(tables, now)
	return pl
}

func (pl *planner) run() {
	ticker := time.NewTicker(planEvery)
	defer ticker.Stop()
	for {
		var p *petition
		select {
		case p = <-pl.petitions:
		case <-pl.planNow:
		case <-ticker.C:
		case <-pl.term.Done():
			return
		}
		if pl.revise(p) != nil {
			return
		}
		if p != nil {
			close(p.stored)
		}
	}
}

// revise stores, in one swap, all that there is to change.
func (pl *planner) revise(p *petition) error {
	d := newDraft(pl.view.Load().record)

	pl.vitals = pl.agent.ring.Living()
	pl.mu.Lock()
	now := pl.clock()
	pl.endFailed(d, now)
	pl.noteDraining(d)
	pl.shunStalled(d, now)
	if p != nil {
		p.amend(d)
	}
	renew := pl.advanceSyncs(d, now)
	pl.retireEnded(d)
	pl.advanceRemovals(d)
	roster, sites := pl.survey(d, now)
	retain := pl.snapshotsNeedSurplus(&d.Tables, now)
	pl.mu.Unlock()

	pl.allocate(d, alloc.Cluster{Tables: &d.Tables, Nodes: roster, Guarded: d.Guarded, Retain: retain}, sites, renew, now)
	if d.changed {
		if err := pl.swap(pl.agent.id.Node, []state.Write{{Key: recordKey, Value: encode(&d.record)}}); err != nil {
			return err
		}
		pl.publish(d)
	}
	pl.noteHandovers()
	return nil
}

// allocate runs each allocator whose input has changed.
func (pl *planner) allocate(d *draft, c alloc.Cluster, sites []alloc.Node, renew layout.Set, now time.Duration) {
	t, roster := &d.Tables, c.Nodes
	if !sameNodes(sites, pl.sites) || t.Copies != pl.copies {
		target := alloc.Target(alloc.Cluster{Tables: t, Nodes: sites})
		if !slices.EqualFunc(target, t.Target, slices.Equal) {
			t.Target = target
			d.announce("copies have new targets")
		}
	}
	anyFollows := slices.ContainsFunc(roster, func(n alloc.Node) bool { return follows(n.Holding) })
	if d.changed || anyFollows || !sameNodes(roster, pl.roster) || !renew.Empty() || anySyncing(t) || pl.surplusSince != 0 && !c.Retain {
		pl.startSyncs(d, alloc.Next(c, renew), now)
	}
	pl.roster, pl.sites, pl.copies = roster, sites, t.Copies
}

// surplusGrace is how long copies that are no longer wanted are kept for the sake of snapshots.
const surplusGrace = 5 * time.Minute

// snapshotsNeedSurplus reports whether copies should stay although they have been replaced (R7).
// A new copy can answer for any snapshot but a long one, which its source may have had only as a pin. The caller holds mu.
func (pl *planner) snapshotsNeedSurplus(t *layout.Tables, now time.Duration) bool {
	surplus := false
	for p, roles := range t.Current {
		surplus = surplus || 1+len(roles.Backups) > len(t.Target[p])
	}
	if !surplus {
		pl.surplusSince = 0
	} else if pl.surplusSince == 0 {
		pl.surplusSince = now
	}
	return (!surplus || now-pl.surplusSince < surplusGrace) && slices.ContainsFunc(t.Members, func(m layout.Member) bool {
		return m.Up() && len(pl.followers[m.Node].last.Report.Snapshots.Long) > 0
	})
}

func sameNodes(a, b []alloc.Node) bool {
	return slices.EqualFunc(a, b, func(a, b alloc.Node) bool {
		return a.ID == b.ID && a.Health == b.Health && a.Zone == b.Zone && a.Capacity == b.Capacity
	})
}

// publish lets a stored draft be known: to timestamps first, and then to the nodes.
func (pl *planner) publish(d *draft) {
	pl.mu.Lock()
	pl.setView(&d.record)
	for _, n := range pl.meetMembers() {
		pl.startPoking(n)
	}
	for _, member := range d.Tables.Members {
		f := pl.followers[member.Node]
		if member.Node == d.registered {
			f.incarnation, f.heard = member.Incarnation, pl.clock()
		} else if member.Up() {
			f.poke.ring()
		}
	}
	pl.mu.Unlock()

	pl.agent.learn(pl.view.Load().peers())
	for _, n := range d.news {
		pl.log.Info(n.message, append(n.attrs, "tables", d.Tables.Version)...)
	}
}

func (pl *planner) noteDraining(d *draft) {
	for i := range d.Tables.Members {
		if member := &d.Tables.Members[i]; !member.Draining && pl.followers[member.Node].last.Draining {
			member.Draining = true
			d.announce("node is draining", "node", member.Node)
		}
	}
}

// noteHandovers finds the draining nodes that no sync is about to relieve of anything more.
func (pl *planner) noteHandovers() {
	t := &pl.view.Load().Tables
	for _, member := range t.Members {
		if member.Draining {
			done := !awaitsSync(t, member.Node)
			pl.mu.Lock()
			pl.followers[member.Node].handedOver = done
			pl.mu.Unlock()
		}
	}
}

// retireEnded drops the ended incarnations whose outcomes are all held (R6). Every owner must
// have said so under tables that show both the end and the owners as they now are.
func (pl *planner) retireEnded(d *draft) {
	t := &d.Tables
	if len(t.Ended) == 0 {
		return
	}
	settled := t.Version
	for _, roles := range t.Current {
		settled = min(settled, pl.followers[roles.Owner].last.Report.Settled)
	}
	t.Ended = slices.DeleteFunc(t.Ended, func(i layout.Incarnation) bool {
		if pl.endedBy[i] == 0 {
			pl.endedBy[i] = t.Version
		}
		if settled < max(pl.endedBy[i], pl.currentSince) {
			return false
		}
		delete(pl.endedBy, i)
		d.changed = true
		return true
	})
}
