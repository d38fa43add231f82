package mgmt

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
)

const maxSeats = 5

// heir ends the term of a draining leader.
type heir struct{ node layout.Node }

func (h heir) Error() string { return fmt.Sprintf("handing over to node %d", h.node) }

// keepSeats has the store's seats follow the membership, and lets draining nodes go once they are not needed.
func (m *manager) keepSeats() {
	store, self := m.agent.store, m.agent.id.Node
	var logged []layout.Node
	for sleep(m.term, planEvery) {
		members := m.view.Load().Tables.Members
		seats := store.Seats()
		wanted := chooseSeats(members, seats, self)
		ctx, cancel := context.WithTimeout(m.term, storeTimeout)
		err := store.Reseat(ctx, wanted)
		cancel()
		if err != nil {
			m.log.Debug("could not change the seats", "cause", err)
			continue
		}
		if seats = store.Seats(); !slices.Equal(seats, logged) {
			m.log.Info("the manager's seats", "nodes", seats)
			logged = seats
		}
		m.release(members, seats, wanted)
	}
}

// release lets go the draining nodes that have handed over their roles, unless their seats are about to move.
func (m *manager) release(members []layout.Member, seats, wanted []layout.Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, member := range members {
		n, f := member.Node, m.followers[member.Node]
		if !member.Draining || !f.handedOver || f.released {
			continue
		}
		if n != m.agent.id.Node {
			if f.released = !slices.Contains(seats, n) || slices.Contains(wanted, n); f.released {
				f.poke.ring()
			}
			continue
		}
		for _, other := range members {
			if available(other) && (len(seats) == 0 || slices.Contains(seats, other.Node)) {
				m.stop(heir{other.Node})
				return
			}
		}
	}
}

// chooseSeats returns the nodes that should have a seat: one, three or five, as
// many as there are members for. It prefers nodes that are available, then zones
// with few seats, then nodes that have one. A node that is not available gets no new seat,
// and keeps none if it is being removed.
func chooseSeats(members []layout.Member, seats []layout.Node, leader layout.Node) []layout.Node {
	pool := slices.DeleteFunc(slices.Clone(members), func(m layout.Member) bool {
		return !available(m) && (m.Leaving || !slices.Contains(seats, m.Node))
	})
	inZone := make(map[string]int)
	better := func(a, b layout.Member) int {
		// The leader is alive, even if it has yet to register.
		return cmp.Or(
			trueFirst(available(a) || a.Node == leader && !a.Draining, available(b) || b.Node == leader && !b.Draining),
			inZone[a.Zone]-inZone[b.Zone],
			trueFirst(a.Node == leader, b.Node == leader),
			trueFirst(slices.Contains(seats, a.Node), slices.Contains(seats, b.Node)),
			trueFirst(a.Up(), b.Up()),
		)
	}
	var chosen []layout.Node
	for count := min(len(pool), maxSeats); len(chosen) < count-(count+1)%2; {
		best := slices.MinFunc(pool, better)
		pool = slices.DeleteFunc(pool, func(m layout.Member) bool { return m.Node == best.Node })
		chosen = append(chosen, best.Node)
		if best.Zone != "" {
			inZone[best.Zone]++
		}
	}
	return chosen
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
