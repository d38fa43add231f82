package mgmt

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoaldb/shoal/mgmt/ring"
	"github.com/shoaldb/shoal/mgmt/state"
	"github.com/shoaldb/shoal/partition/layout"
)

// Agent is a node's link to the manager, and runs the manager while the node
// leads. It is safe for concurrent use.
type Agent struct {
	cfg   Config
	id    Identity
	clock func() time.Duration
	log   *slog.Logger
	dir   *directory
	store state.Store
	// raft is the store, if that is embedded.
	raft *state.Raft
	ring *ring.Ring

	// life ends with ErrClosed, or with the fault that stopped the agent.
	life context.Context
	end  context.CancelCauseFunc
	// running is held by Run.
	running    chan struct{}
	closeStore func() error

	// manager is nil unless this node leads.
	manager atomic.Pointer[manager]
	router  router

	tables atomic.Pointer[layout.Tables]
	lease  atomic.Pointer[lease]
	seen   atomic.Uint64
	nudge  bell
	// diskStalled is from the worker's last report.
	diskStalled atomic.Bool

	draining atomic.Bool
	left     chan struct{}

	stamps   batcher[struct{}, stamps]
	counters batcher[counterOp, []counterResult]
}

// Open founds, joins or resumes a cluster. Only joining waits, for as long as ctx lasts.
func Open(ctx context.Context, cfg Config) (*Agent, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	dir, err := openDirectory(cfg.Dir)
	if err != nil {
		return nil, err
	}
	if dir.papers.Load().Node == 0 {
		if err := enrol(ctx, cfg, dir); err != nil {
			return nil, err
		}
	}
	if err := dir.papers.Load().checkStore(cfg.Store); err != nil {
		return nil, err
	}
	err = dir.update(func(p *papers) {
		last, _ := p.peer(p.Node)
		p.put(peer{Node: p.Node, Run: last.Run + 1, Address: cfg.PeerAddress})
	})
	if err != nil {
		return nil, err
	}

	p := dir.papers.Load()
	a := &Agent{
		cfg: cfg, id: Identity{p.Cluster, p.Node, p.Partitions}, clock: cfg.Clock, log: cfg.Logger, dir: dir,
		running: make(chan struct{}, 1), nudge: newBell(), left: make(chan struct{}),
	}
	if cfg.Store != nil {
		a.store = cfg.Store
	} else {
		a.raft, err = state.OpenRaft(state.RaftConfig{
			Dir: filepath.Join(cfg.Dir, raftDir), Node: p.Node, Dial: a.dial, Clock: a.clock, Logger: a.log,
		})
		if err != nil {
			return nil, fmt.Errorf("open the manager's store: %w", err)
		}
		a.store = a.raft
	}
	a.closeStore = sync.OnceValue(a.store.Close)
	a.life, a.end = context.WithCancelCause(context.Background())
	a.lease.Store(new(lease))
	a.router.init(a.life)
	a.ring = a.newRing()
	a.stamps.init(a.life, a.fetchStamps)
	a.counters.init(a.life, a.fetchCounters)
	return a, nil
}

// Identity returns what the node's directory is.
func (a *Agent) Identity() Identity { return a.id }

// Address returns the newest known peer address of a node, also before there are tables.
func (a *Agent) Address(n layout.Node) (string, bool) {
	p, ok := a.dir.papers.Load().peer(n)
	return p.Address, ok && !p.removed()
}

// Run registers this run of the node and drives worker. It returns nil after
// Close, or else a fault that the node cannot go on from.
func (a *Agent) Run(worker Worker) error {
	a.running <- struct{}{}
	defer func() { <-a.running }()
	if err := a.checkJoinAddresses(); err != nil {
		a.end(err)
	}
	var tasks sync.WaitGroup
	for _, task := range []func(){a.campaign, a.findLeaders, a.stamps.run, a.counters.run, func() { a.ring.Run(a.life) }} {
		tasks.Go(task)
	}
	a.beat(worker)
	tasks.Wait()
	if err := context.Cause(a.life); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

// Close ends Run and waits for it, so the worker is not called afterwards.
func (a *Agent) Close() error {
	a.end(ErrClosed)
	a.running <- struct{}{}
	defer func() { <-a.running }()
	a.lease.Store(new(lease))
	return a.closeStore()
}

// learn saves peers' addresses. A node that cannot might not find them after an outage.
func (a *Agent) learn(peers []peer) {
	if a.life.Err() != nil {
		return // the directory may be another process's by now
	}
	if err := a.dir.learn(peers); err != nil {
		a.end(err)
	} else if slices.Contains(peers, tombstone(a.id.Node)) {
		a.end(ErrRemoved)
	}
}

// self returns this run's entry among the peers.
func (a *Agent) self() peer {
	p, _ := a.dir.papers.Load().peer(a.id.Node)
	return p
}
