package mgmt

import (
	"context"
	"slices"
	"time"

	"github.com/shoaldb/shoal/mgmt/ring"
	"github.com/shoaldb/shoal/partition/layout"
)

// statusPatience is how long after its lease a node waits for a manager, before it reports what it knows itself.
const statusPatience = 2 * time.Second

func (a *Agent) newRing() *ring.Ring {
	return ring.New(ring.Config{
		Node: a.id.Node, Run: a.self().Run, Members: a.dir.members,
		Vitals: func() (v layout.Vitals) {
			if a.cfg.Vitals != nil {
				v = a.cfg.Vitals()
			}
			v.Capacity, v.DiskStalled = a.cfg.Capacity, a.diskStalled.Load()
			return v
		},
		Swap: func(ctx context.Context, to layout.Node, list []layout.Pulse) ([]layout.Pulse, error) {
			answer, err := a.call(ctx, to, &request{Verb: verbRing, Pulses: list})
			if err != nil {
				return nil, err
			}
			return answer.Pulses, nil
		},
	})
}

// Silent returns the members that the status ring does not hear from.
func (a *Agent) Silent() []layout.Node {
	living := a.ring.Living()
	return slices.DeleteFunc(a.dir.members(), func(n layout.Node) bool {
		_, heard := living[n]
		return heard || n == a.id.Node
	})
}

// RequestRate returns how many commands clients send to the whole cluster in a second.
func (a *Agent) RequestRate() (rate uint64) {
	for _, v := range a.ring.Living() {
		rate += uint64(v.RequestRate)
	}
	return rate
}

// Status returns the manager's view of the cluster. If no manager answers, it returns
// the last tables that this node has had; only without those does it wait for as long as ctx lasts.
func (a *Agent) Status(ctx context.Context) (layout.Status, error) {
	asking, known := ctx, a.tables.Load()
	if known != nil {
		var cancel context.CancelFunc
		asking, cancel = context.WithTimeout(ctx, max(a.lease.Load().end+statusPatience-a.clock(), probeAfter))
		defer cancel()
	}
	answer, err := a.ask(asking, &request{Verb: verbStatus})
	if err != nil && (known == nil || ctx.Err() != nil || a.life.Err() != nil) {
		return layout.Status{}, err
	} else if err != nil {
		answer = &reply{Status: &layout.Status{Tables: *known, Seats: a.store.Seats()}}
	}
	status, living := *answer.Status, a.ring.Living()
	status.Vitals = make([]*layout.Vitals, len(status.Tables.Members))
	for i, m := range status.Tables.Members {
		if v, heard := living[m.Node]; heard {
			status.Vitals[i] = &v
		}
	}
	return status, nil
}
