package mgmt

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoaldb/shoal/mgmt/state"
	"github.com/shoaldb/shoal/partition/layout"
)

// manager is one node's term as leader. After any failure of the store it stops
// for good, and a new one starts from what the store then holds.
type manager struct {
	agent *Agent
	clock func() time.Duration
	log   *slog.Logger

	term  context.Context
	stop  context.CancelCauseFunc
	tasks sync.WaitGroup

	predecessor layout.Node
	// oldLeasesEnd is when the leases of earlier leaders, and all that they granted, have run out.
	oldLeasesEnd time.Duration

	// storing is held during a swap, and guards revision and broken.
	storing  chan struct{}
	revision uint64
	broken   bool
	renewNow bell
	renewal  atomic.Pointer[chan struct{}]

	leaseEnd atomic.Int64
	ceiling  atomic.Uint64
	view     atomic.Pointer[view]
	// lastStamp has a cache line to itself: every core writes it, and only reads the fields around it.
	_         [64]byte
	lastStamp atomic.Uint64
	_         [64]byte

	counters counters

	petitions chan *petition
	planNow   bell

	// mu guards the followers and what is in them. The view changes only under it.
	mu        sync.Mutex
	followers map[layout.Node]*follower
}

// view is the stored record. It is never changed.
type view struct {
	*record
	// own is the leader's own live incarnation.
	own layout.Incarnation
}

// peers has an entry for every node that there has ever been.
func (r *record) peers() []peer {
	peers := make([]peer, r.LastNode)
	for i := range peers {
		peers[i] = tombstone(layout.Node(i + 1))
	}
	for i, m := range r.Tables.Members {
		if e := r.Enrolments[i]; !e.Lost {
			peers[m.Node-1] = peer{Node: m.Node, Run: e.Run, Address: m.PeerAddress}
		}
	}
	return peers
}

func newManager(a *Agent, contents state.Contents) (*manager, error) {
	var old leadership
	if data, ok := contents.Values[leadershipKey]; ok {
		if err := decode(data, &old); err != nil {
			return nil, err
		}
	}
	stored, err := a.loadRecord(contents)
	if err != nil {
		return nil, err
	}
	m := &manager{
		agent: a, clock: a.clock, log: a.log,
		predecessor: old.Holder, oldLeasesEnd: a.clock() + withMargin(leaseTerm) - min(contents.Age, frozenAfter),
		storing: make(chan struct{}, 1), revision: contents.Revision, renewNow: newBell(),
		petitions: make(chan *petition), planNow: newBell(), followers: make(map[layout.Node]*follower),
	}
	if err := m.counters.load(contents.Values); err != nil {
		return nil, err
	}
	m.term, m.stop = context.WithCancelCause(a.life)
	m.lastStamp.Store(uint64(old.Ceiling))
	m.renewal.Store(new(make(chan struct{})))
	m.setView(stored)
	m.meetMembers()
	return m, nil
}

func (m *manager) setView(r *record) {
	self, _ := r.Tables.Member(m.agent.id.Node)
	m.view.Store(&view{r, self.Incarnation})
}

// run returns why the term ended.
func (m *manager) run() error {
	m.tasks.Go(m.keepLease)
	m.tasks.Go(m.keepSeats)
	newPlanner(m).run()
	m.tasks.Wait()
	m.resign()
	return context.Cause(m.term)
}

// keepLease renews the lease, and stores the counters' ceilings as it does.
func (m *manager) keepLease() {
	ticker := time.NewTicker(renewEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-m.renewNow:
		case <-m.term.Done():
			return
		}
		writes, stored := m.counters.collect()
		if m.swap(m.agent.id.Node, writes) != nil {
			return
		}
		stored()
	}
}

// resign stops issuing. If the store still answers, it also spares the next
// leader the wait for this one's lease, and the counters their gaps.
func (m *manager) resign() {
	m.leaseEnd.Store(0)
	m.counters.tighten()
	writes, _ := m.counters.collect()
	if err := m.swap(0, writes); err != nil {
		m.log.Debug("could not store the resignation", "cause", err)
	}
}

// swap stores writes and names the leader. Unless that is nobody, it renews the lease.
func (m *manager) swap(holder layout.Node, writes []state.Write) error {
	m.storing <- struct{}{}
	defer func() { <-m.storing }()
	if m.broken {
		return errNotLeader
	}
	began, ceiling := m.clock(), m.lastStamp.Load()
	if holder != 0 {
		ceiling += timestampHeadroom
	}
	writes = append(writes, state.Write{Key: leadershipKey, Value: encode(&leadership{holder, layout.Timestamp(ceiling)})})

	// The end of the term does not cut a swap short, or its outcome would be unknown to resign.
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	if err := m.agent.store.Swap(ctx, m.revision, writes); err != nil {
		m.broken = true
		m.stop(fmt.Errorf("store: %w", err))
		return err
	}
	m.revision++
	if holder != 0 {
		m.ceiling.Store(ceiling)
		m.leaseEnd.Store(int64(began + leaseTerm))
		close(*m.renewal.Swap(new(make(chan struct{}))))
	}
	return nil
}

func (m *manager) leaseLeft(now time.Duration) time.Duration {
	return time.Duration(m.leaseEnd.Load()) - now
}

func (m *manager) leased() bool { return m.leaseLeft(m.clock()) > 0 }

// leasedView returns the view at a moment when the lease shows it to be the newest.
func (m *manager) leasedView(ctx context.Context) (*view, error) {
	_, v, err := m.awaitStamps(ctx, 0)
	return v, err
}

// nextRenewal returns a channel that the next renewal of the lease closes.
func (m *manager) nextRenewal() <-chan struct{} { return *m.renewal.Load() }

// await waits for an event within the term.
func (m *manager) await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-m.term.Done():
		return errNotLeader
	case <-ctx.Done():
		return ctx.Err()
	}
}

var errMalformed = errors.New("malformed request to the manager")

func (m *manager) answer(ctx context.Context, req *request) (*reply, error) {
	if err := m.checkWitness(req); err != nil {
		return nil, err
	}
	switch {
	case req.Verb == verbStamps:
		return m.answerStamps(ctx, req)
	case req.Verb == verbCount:
		results := make([]counterResult, len(req.Counters))
		return &reply{Counters: results}, m.count(ctx, req.Counters, results)
	case req.Verb == verbHeartbeat && req.Heartbeat != nil:
		return m.answerHeartbeat(ctx, req)
	case req.Verb == verbAdmit && req.Registration != nil:
		return m.admit(ctx, req.Registration)
	case req.Verb == verbRegister && req.Registration != nil:
		return m.register(ctx, req.From, req.Registration)
	case req.Verb == verbLeave:
		return m.leave(ctx, req.From, req.Incarnation)
	case req.Verb == verbStatus:
		return m.status(ctx)
	case req.Verb == verbRemove:
		return m.remove(ctx, req.Subject)
	case req.Verb == verbSetCopies && req.Copies > 0:
		return m.setCopies(ctx, req.Copies)
	default:
		return nil, errMalformed
	}
}

// checkWitness stops the node if the sender of req knows of something that the store has lost (R10).
func (m *manager) checkWitness(req *request) error {
	var holding []layout.Holding
	if req.Heartbeat != nil {
		holding = req.Heartbeat.Report.Holding
	} else if req.Registration != nil {
		holding = req.Registration.Holding
	}
	v := m.view.Load()
	_, member := v.Tables.Member(req.From)
	var lost string
	switch {
	case !member && req.From <= v.LastNode:
		return ErrRemoved
	case !member:
		lost = "its own membership"
	case req.Applied > v.Tables.Version:
		lost = fmt.Sprintf("tables %d", req.Applied)
	case uint64(req.Seen) > m.lastStamp.Load():
		lost = fmt.Sprintf("timestamp %d", req.Seen)
	}
	for _, h := range holding {
		if int(h.Partition) >= v.Tables.Partitions() {
			return errMalformed
		}
		if h.Last.Epoch > v.Tables.Next[h.Partition].Epoch {
			lost = fmt.Sprintf("epoch %d of partition %d", h.Last.Epoch, h.Partition)
		}
	}
	if lost == "" {
		return nil
	}
	// Without the lease, the likely reason is a newer leader.
	if m.leased() {
		m.agent.end(fmt.Errorf("%w: node %d knows of %s", ErrStoreBehind, req.From, lost))
	}
	return errNotLeader
}
