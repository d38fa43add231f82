package mgmt

import (
	"context"
	"slices"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

// follower is what the leader knows of a member beyond the tables.
type follower struct {
	session
	// leaseEnd is when every lease that the node may hold has run out.
	leaseEnd time.Duration
	// placeEnd is when a node that is down loses its place in the target table.
	placeEnd time.Duration
	// shunned keeps a node that has stalled out of all roles, and barred out of new ones.
	shunned, barred penalty
	poke            bell
}

// session is the part of a follower that belongs to one incarnation.
type session struct {
	// incarnation is zero from the moment that the planner decides to end it, so that it gets no further lease.
	incarnation layout.Incarnation
	// last is the newest heartbeat. Its number is zero until the node has reported to this leader.
	last    heartbeat
	applied layout.Version

	// heard is the time of the last heartbeat. Before answerEnd and
	// refusalEnd, a poke that was answered or refused still counts.
	heard, answerEnd, refusalEnd time.Duration

	// handedOver says that a draining node has given up every role that it can,
	// and released that its seat is not needed either.
	handedOver, released bool
}

// meetMembers makes a follower of each member that has none. The caller holds mu, or is alone.
func (m *manager) meetMembers() (met []layout.Node) {
	for _, member := range m.view.Load().Tables.Members {
		if m.followers[member.Node] == nil {
			m.followers[member.Node] = &follower{
				session: session{incarnation: member.Incarnation}, leaseEnd: m.oldLeasesEnd, poke: newBell(),
			}
			met = append(met, member.Node)
		}
	}
	return met
}

func (m *manager) answerHeartbeat(ctx context.Context, req *request) (*reply, error) {
	m.note(req)
	stamp, _, err := m.awaitStamps(ctx, 1)
	if err != nil {
		return nil, err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	f, v, now := m.followers[req.From], m.view.Load(), m.clock()
	if f.incarnation != req.Incarnation {
		return &reply{Refusal: refusedEnded}, nil
	}
	// A node's lease never outlasts the leader's, so the next leader has only one lease to wait out.
	term := max(0, m.leaseLeft(now))
	f.leaseEnd, f.heard = max(f.leaseEnd, now+withMargin(term)), now
	answer := &reply{Grant: &grant{LeaseNanos: int64(term), Digest: m.digest(v, req.From), Released: f.released}}
	answer.Grant.Digest.Now = stamp.Time
	if req.Applied < v.Tables.Version {
		answer.Tables, answer.Peers = &v.Tables, v.peers()
	}
	return answer, nil
}

// note takes in a heartbeat. That needs no lease, so a slow store makes no node look dead.
func (m *manager) note(req *request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f, beat := m.followers[req.From], req.Heartbeat
	if f.incarnation != req.Incarnation || beat.Number <= f.last.Number {
		return
	}
	if req.Applied != f.applied || len(beat.Report.Levelled) > 0 || beat.Draining != f.last.Draining || follows(beat.Report.Holding) {
		m.planNow.ring()
	}
	f.last, f.applied, f.heard, f.refusalEnd = *beat, req.Applied, m.clock(), 0
}

func follows(holding []layout.Holding) bool {
	return slices.ContainsFunc(holding, func(h layout.Holding) bool { return h.Following })
}

// digest sums up the reports for one node. The caller holds mu.
func (m *manager) digest(v *view, to layout.Node) layout.Digest {
	d := layout.Digest{Snapshots: layout.Snapshots{Floor: layout.Latest}}
	for _, member := range v.Tables.Members {
		if !member.Up() {
			continue
		}
		last := &m.followers[member.Node].last
		d.Snapshots.Floor = min(d.Snapshots.Floor, last.Report.Snapshots.Floor)
		d.Snapshots.Long = append(d.Snapshots.Long, last.Report.Snapshots.Long...)
		if last.Number > 0 {
			d.Done = append(d.Done, layout.CommitID{Front: member.Incarnation, Number: last.Report.Done})
		}
		if member.Node != to {
			d.Waits = append(d.Waits, last.Report.Waits...)
		}
	}
	slices.Sort(d.Snapshots.Long)
	d.Snapshots.Long = slices.Compact(d.Snapshots.Long)
	return d
}

func (m *manager) status(ctx context.Context) (*reply, error) {
	v, err := m.leasedView(ctx)
	if err != nil {
		return nil, err
	}
	status := &layout.Status{Tables: v.Tables, Leader: m.agent.id.Node, Seats: m.agent.store.Seats()}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, member := range v.Tables.Members {
		status.Holding = append(status.Holding, m.followers[member.Node].last.Report.Holding)
	}
	return &reply{Status: status}, nil
}
