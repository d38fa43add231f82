package mgmt

import (
	"context"

	"github.com/shoaldb/shoal/partition/layout"
)

// timestampHeadroom is how far each swap puts the ceiling above the last
// timestamp: more than can be issued in the lease that the swap earns.
const timestampHeadroom = 1 << 28

// Timestamp returns a timestamp from a request sent after this call began (R4), above
// every one returned before. It retries through changes of leader, and fails only
// when ctx ends, the agent is closed, or the incarnation has ended.
func (a *Agent) Timestamp(ctx context.Context, front layout.Incarnation) (layout.Stamp, error) {
	if m := a.manager.Load(); m != nil {
		if stamp, v, ok := m.issue(1); ok {
			return stamps{stamp, v.own}.pick(0, front)
		}
	}
	issued, place, err := a.stamps.submit(ctx, struct{}{})
	if err != nil {
		return layout.Stamp{}, err
	}
	return issued.pick(place, front)
}

func (s stamps) pick(place int, front layout.Incarnation) (layout.Stamp, error) {
	if front == 0 || front != s.Incarnation {
		return layout.Stamp{}, ErrEnded
	}
	return layout.Stamp{Time: s.First.Time + layout.Timestamp(place), Tables: s.First.Tables}, nil
}

func (a *Agent) fetchStamps(waiters []struct{}) (stamps, error) {
	answer, err := a.ask(a.life, &request{Verb: verbStamps, Stamps: uint64(len(waiters))})
	if err != nil {
		return stamps{}, err
	}
	return answer.Stamps, nil
}

// issue takes count timestamps, if the lease and the ceiling allow (R10).
//
// It reads the view after it has taken them. So they carry tables at least as
// new as any under which a lower timestamp was taken, and an incarnation that is
// live in that view got its timestamps before anyone could learn of its end (R5).
func (m *manager) issue(count uint64) (first layout.Stamp, v *view, ok bool) {
	last := m.lastStamp.Add(count)
	v = m.view.Load()
	first = layout.Stamp{Time: layout.Timestamp(last - count + 1), Tables: v.Tables.Version}
	return first, v, last <= m.ceiling.Load() && m.leased()
}

// awaitStamps is issue, but waits for the lease to be renewed if it must.
func (m *manager) awaitStamps(ctx context.Context, count uint64) (layout.Stamp, *view, error) {
	for {
		renewed := m.nextRenewal()
		if first, v, ok := m.issue(count); ok {
			return first, v, nil
		}
		if err := m.await(ctx, renewed); err != nil {
			return layout.Stamp{}, nil, err
		}
	}
}

func (m *manager) answerStamps(ctx context.Context, req *request) (*reply, error) {
	first, v, err := m.awaitStamps(ctx, req.Stamps)
	if err != nil {
		return nil, err
	}
	asker, _ := v.Tables.Member(req.From)
	return &reply{Stamps: stamps{first, asker.Incarnation}}, nil
}
