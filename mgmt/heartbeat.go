package mgmt

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

// drainPatience is how long Drain waits without a manager.
const drainPatience = 2 * time.Second

// lease is an incarnation's right to answer, until a reading of the clock.
type lease struct {
	holder layout.Incarnation
	end    time.Duration
}

// Leased reports whether the incarnation's lease is valid now.
func (a *Agent) Leased(self layout.Incarnation) bool {
	l := a.lease.Load()
	return l.holder == self && a.clock() < l.end
}

// Nudge asks for a heartbeat now. It does not block.
func (a *Agent) Nudge() { a.nudge.ring() }

func (a *Agent) applied() layout.Version {
	if tables := a.tables.Load(); tables != nil {
		return tables.Version
	}
	return 0
}

// beat is the only caller of the worker. It registers again each time that an incarnation is ended.
func (a *Agent) beat(worker Worker) {
	for {
		self, err := a.register(worker)
		if err != nil {
			return
		}
		released := a.sustain(worker, self)
		a.lease.Store(new(lease))
		if a.life.Err() != nil {
			return
		}
		if released {
			if answer, err := a.ask(a.life, &request{Verb: verbLeave, Incarnation: self}); err == nil {
				a.learn(answer.Peers)
			}
			if a.draining.Load() {
				close(a.left)
				return
			}
			continue // It is being removed, and learns of the end when it registers.
		}
		a.log.Warn("the manager took this node for dead; registering anew", "incarnation", self)
	}
}

func (a *Agent) register(worker Worker) (layout.Incarnation, error) {
	if err := a.life.Err(); err != nil {
		return 0, err
	}
	r := &registration{Token: rand.Text(), Member: a.cfg.member(), Run: a.self().Run, Holding: worker.Report().Holding}
	for {
		answer, err := a.ask(a.life, &request{Verb: verbRegister, Registration: r})
		if err != nil {
			return 0, err
		}
		if answer.Refusal == accepted {
			a.apply(worker, answer, answer.Incarnation)
			return answer.Incarnation, nil
		}
		r.Replaces = answer.Incarnation
	}
}

// sustain sends heartbeats until the incarnation or the agent ends, or the manager releases a draining node.
func (a *Agent) sustain(worker Worker, self layout.Incarnation) (released bool) {
	ticker := time.NewTicker(heartbeatEvery)
	defer ticker.Stop()
	for number := uint64(1); ; number++ {
		via, err := a.router.await(a.life)
		if err != nil {
			return false
		}
		beat := &heartbeat{Number: number, Draining: a.draining.Load(), Report: worker.Report()}
		a.diskStalled.Store(slices.Contains(beat.Report.Stalled, a.id.Node))
		sent := a.clock()
		answer := a.try(a.life, via, &request{Verb: verbHeartbeat, Incarnation: self, Heartbeat: beat})
		if answer == nil {
			continue
		}
		if answer.Refusal == refusedEnded || answer.Grant.Released {
			return answer.Refusal == accepted
		}
		if answer.Tables != nil {
			a.apply(worker, answer, self)
			a.Nudge() // paused partitions may be waiting to hear that this node has the tables
		}
		a.seen.Store(uint64(answer.Grant.Digest.Now))
		worker.Absorb(answer.Grant.Digest)
		// Only now, with the tables in effect, does the lease count (R10).
		a.lease.Store(&lease{self, sent + time.Duration(answer.Grant.LeaseNanos)})

		select {
		case <-ticker.C:
		case <-a.nudge:
		case <-a.life.Done():
		}
	}
}

func (a *Agent) apply(worker Worker, answer *reply, self layout.Incarnation) {
	a.learn(answer.Peers)
	worker.Apply(answer.Tables, self)
	a.tables.Store(answer.Tables)
}

// Drain prepares the node to stop. It hands over the partitions that it owns,
// leaves the sets that can spare it, passes on the leadership, and ends its
// incarnation. Drain returns early if no other node or no manager is there to help.
func (a *Agent) Drain(ctx context.Context) error {
	a.draining.Store(true)
	a.Nudge()
	ticker := time.NewTicker(retryPause)
	defer ticker.Stop()
	for deadline := a.clock() + drainPatience; a.hasHeir() && a.clock() < deadline; {
		select {
		case <-a.left:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-a.life.Done():
			return ErrClosed
		case <-ticker.C:
			deadline = max(deadline, a.lease.Load().end-leaseTerm+drainPatience)
		}
	}
	return nil
}

func (a *Agent) hasHeir() bool {
	tables := a.tables.Load()
	return tables != nil && slices.ContainsFunc(tables.Members, func(m layout.Member) bool {
		return m.Node != a.id.Node && available(m)
	})
}

func available(m layout.Member) bool { return m.Up() && !m.Draining }
