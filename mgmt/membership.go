package mgmt

import (
	"context"
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
)

// petition is a change of membership that waits for the planner. Each gets a
// revision of its own, whose version is then unique to the incarnation that it admits.
type petition struct {
	// amend runs on the planner's goroutine, under mu.
	amend  func(*draft)
	stored chan struct{}
}

// submit returns a view that includes the amendment.
func (m *manager) submit(ctx context.Context, amend func(*draft)) (*view, error) {
	p := &petition{amend, make(chan struct{})}
	select {
	case m.petitions <- p:
	case <-m.term.Done():
		return nil, errNotLeader
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := m.await(ctx, p.stored); err != nil {
		return nil, err
	}
	return m.leasedView(ctx) // if nothing changed, no swap has shown that this node still leads
}

// admit makes a new member, which is down until it registers.
func (m *manager) admit(ctx context.Context, r *registration) (*reply, error) {
	if err := m.agent.dir.papers.Load().checkStoreKind(r.ExternalStore); err != nil {
		return &reply{Objection: err.Error()}, nil //nolint:nilerr // the node that asks reports it
	}
	joined := func(e enrolment) bool { return e.Joined == r.Token }
	v, err := m.submit(ctx, func(d *draft) {
		if slices.ContainsFunc(d.Enrolments, joined) {
			return
		}
		d.LastNode++
		member := r.Member
		member.Node = d.LastNode
		d.Tables.Members = append(d.Tables.Members, member)
		d.Enrolments = append(d.Enrolments, enrolment{Joined: r.Token})
		d.announce("node joined", "node", member.Node, "address", member.PeerAddress)
	})
	if err != nil {
		return nil, err
	}
	node := v.Tables.Members[slices.IndexFunc(v.Enrolments, joined)].Node
	return &reply{Cluster: m.agent.id.Cluster, Node: node, Partitions: v.Tables.Partitions(), Peers: v.peers()}, nil
}

// register gives a node a new incarnation. The same revision ends the old one,
// whose lease needs no waiting out: its process is gone, or is the one that asks.
func (m *manager) register(ctx context.Context, n layout.Node, r *registration) (*reply, error) {
	v, err := m.submit(ctx, func(d *draft) {
		i := d.index(n)
		if i < 0 {
			return
		}
		old := d.Tables.Members[i]
		if old.Up() && (d.Enrolments[i].Registered == r.Token || old.Incarnation != r.Replaces) {
			return
		}
		m.endIncarnation(d, n, "it has restarted")
		member := r.Member
		member.Node, member.Incarnation, member.Leaving = n, layout.Incarnation(d.Tables.Version), old.Leaving
		d.Tables.Members[i] = member
		d.Enrolments[i].Registered, d.Enrolments[i].Run = r.Token, r.Run
		d.registered = n
		m.followers[n].last.Report.Holding = withoutFollowing(r.Holding)
		d.announce("node is up", "node", n, "incarnation", member.Incarnation)
	})
	if err != nil {
		return nil, err
	}
	i := v.index(n)
	if i < 0 {
		return nil, ErrRemoved
	}
	live := v.Tables.Members[i].Incarnation
	if live == 0 || v.Enrolments[i].Registered != r.Token {
		return &reply{Refusal: refusedRunning, Incarnation: live}, nil
	}
	return &reply{Incarnation: live, Tables: &v.Tables, Peers: v.peers()}, nil
}

// withoutFollowing keeps of a registration's holding what tells the second allocator where data lies.
func withoutFollowing(holding []layout.Holding) []layout.Holding {
	holding = slices.Clone(holding)
	for i := range holding {
		holding[i].Following = false
	}
	return holding
}

// leave ends an incarnation that has given up its lease.
func (m *manager) leave(ctx context.Context, n layout.Node, self layout.Incarnation) (*reply, error) {
	v, err := m.submit(ctx, func(d *draft) {
		if member, _ := d.Tables.Member(n); member.Up() && member.Incarnation == self {
			m.endIncarnation(d, n, "it has shut down")
		}
	})
	if err != nil {
		return nil, err
	}
	return &reply{Peers: v.peers()}, nil
}

// endIncarnation ends n's incarnation, if it has one. The caller holds mu, and knows that it has no lease.
func (m *manager) endIncarnation(d *draft, n layout.Node, why string) {
	member := &d.Tables.Members[d.index(n)]
	if !member.Up() {
		return
	}
	d.announce("node is down", "node", n, "incarnation", member.Incarnation, "because", why)
	d.Tables.Ended = append(d.Tables.Ended, member.Incarnation)
	member.Incarnation, member.Draining = 0, false
	f := m.followers[n]
	f.session, f.leaseEnd, f.placeEnd = session{}, 0, m.clock()+placeGrace
}

// index returns a member's place in Tables.Members and Enrolments, or -1.
func (r *record) index(n layout.Node) int {
	return slices.IndexFunc(r.Tables.Members, func(m layout.Member) bool { return m.Node == n })
}
