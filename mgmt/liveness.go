package mgmt

import (
	"context"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

// No incarnation is ended while it may hold a lease. How much longer the leader
// waits depends on what becomes of its pokes. If they are refused, the process is
// dead, and it does not wait at all. If they go unanswered, the node is frozen or
// cut off, or very busy. If they are answered, it is alive, and probably only busy.
const (
	probeAfter  = 3 * heartbeatEvery
	refusalTerm = 4 * planEvery
	frozenAfter = 1800 * time.Millisecond
	stuckAfter  = 5 * time.Second

	// reportWindow is how long a new leader lets nodes report (R10). If it has only
	// just started itself, the others may be starting too, and get startWindow.
	reportWindow = 300 * time.Millisecond
	startWindow  = 3 * time.Second

	// leaderStall is a gap in the leader's own watch. It is not held against the
	// nodes, and nor is time in which the leader has no lease and cannot answer them.
	leaderStall = 400 * time.Millisecond
)

// startWatch announces the new leader to all members, and starts their clocks.
func (pl *planner) startWatch(t *layout.Tables, now time.Duration) {
	pl.reportBy = now + reportWindow
	if pl.agent.applied() == 0 {
		pl.reportBy = now + startWindow
	}
	pl.mu.Lock()
	defer pl.mu.Unlock()
	for n, f := range pl.followers {
		if n != pl.predecessor || n == pl.agent.id.Node {
			f.heard = now
		} else if f.last.Number == 0 {
			f.heard = pl.oldLeasesEnd - withMargin(leaseTerm) // its last renewal
		}
		pl.startPoking(n)
		f.poke.ring()
	}
	for _, nodes := range t.Target {
		for _, n := range nodes {
			pl.followers[n].placeEnd = now + placeGrace
		}
	}
}

// startPoking starts the goroutine that pokes n when its bell rings. The caller holds mu.
func (m *manager) startPoking(n layout.Node) {
	f := m.followers[n]
	m.tasks.Go(func() {
		for m.await(m.term, f.poke) == nil {
			// A poke claims the leadership, which a deposed leader must not do.
			if _, err := m.leasedView(m.term); err != nil {
				return
			}
			ctx, cancel := context.WithTimeout(m.term, probeTimeout)
			_, err := m.agent.call(ctx, n, &request{Verb: verbPoke, Peers: []peer{m.agent.self()}})
			m.mu.Lock()
			if err == nil {
				f.answerEnd, f.refusalEnd = m.clock()+frozenAfter, 0
			} else if ctx.Err() == nil {
				f.refusalEnd = m.clock() + refusalTerm
			}
			m.mu.Unlock()
			cancel()
		}
	})
}

// endFailed ends the incarnations of nodes that have failed. The caller holds mu.
func (pl *planner) endFailed(d *draft, now time.Duration) {
	gap := now - pl.looked
	pl.looked = now
	blind := gap > leaderStall || pl.leaseLeft(now) <= 0
	for _, member := range d.Tables.Members {
		if !member.Up() {
			continue
		}
		f := pl.followers[member.Node]
		if blind {
			f.heard = min(now, f.heard+gap)
		}
		silence := now - f.heard
		if silence > probeAfter {
			f.poke.ring()
		}
		switch {
		case now < f.leaseEnd || silence <= probeAfter || f.last.Number == 0 && now < pl.reportBy:
		case now < f.refusalEnd:
			pl.endIncarnation(d, member.Node, "it cannot be reached")
		case silence > frozenAfter && now >= f.answerEnd:
			pl.endIncarnation(d, member.Node, "it does not answer")
		case silence > stuckAfter:
			pl.endIncarnation(d, member.Node, "it sends no heartbeats")
		}
	}
}
