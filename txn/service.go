package txn

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/txn/lock"
)

// Manager is the node's link to the manager.
type Manager interface {
	// Timestamp returns a timestamp from a request sent after this call began (R4). It tries
	// through changes of leader, and fails only when ctx ends or the incarnation has.
	Timestamp(ctx context.Context, front layout.Incarnation) (layout.Stamp, error)
	// Leased reports whether the incarnation's lease is valid now.
	Leased(self layout.Incarnation) bool
	// Nudge asks for a heartbeat now. It does not block.
	Nudge()
	// Silent returns the nodes that seem to be dead, whether or not there is a manager to say so.
	Silent() []layout.Node
}

// Config names what a Service works with.
type Config struct {
	Node     layout.Node
	Replicas *partition.Server
	Manager  Manager
	Network  partition.Network
}

// Service is one node's part in transactions. It is safe for concurrent use.
type Service struct {
	cfg        Config
	evaluator  Evaluator
	everywhere layout.Set
	view       atomic.Pointer[view]
	// deadline ends between maxWait and a second more from now. Sharing it spares each request a timer.
	deadline atomic.Pointer[context.Context]

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	// The front's state.
	snapshots snapshotRegistry
	commits   commitRegistry
	delegates sync.Pool

	// The owner's state. Requests share owning while they check and take tokens.
	owning sync.RWMutex
	locks  *lock.Table
	// lockEpochs holds, per partition, the epoch for which the lock table is complete, or zero.
	lockEpochs []layout.Epoch
	settled    atomic.Uint64
	closed     bool
}

// New starts a service. It runs no transaction before the first Apply.
func New(cfg Config) *Service {
	s := &Service{cfg: cfg, locks: lock.NewTable(), lockEpochs: make([]layout.Epoch, cfg.Replicas.Partitions())}
	s.everywhere = layout.FullSet(s.Partitions())
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.view.Store(&view{changed: make(chan struct{})})
	s.commits.open = map[uint64]struct{}{}
	s.renewDeadline()
	cfg.Replicas.SetHandover(s.handOver)
	s.every(time.Second, s.renewDeadline)
	s.every(confirmInterval, s.confirm)
	s.every(confirmInterval, s.hurryDeadlocks)
	s.every(settleInterval, s.settle)
	s.every(reapInterval, s.reap)
	return s
}

func (s *Service) every(interval time.Duration, work func()) {
	s.workers.Go(func() {
		for partition.Pause(s.ctx, interval) == nil {
			work()
		}
	})
}

// Close fails whatever waits, and returns once the service has left the replicas alone.
func (s *Service) Close() {
	s.owning.Lock()
	s.closed = true
	clear(s.lockEpochs)
	s.owning.Unlock()
	s.stop()
	s.locks.Drop(s.everywhere)
	s.workers.Wait()
}

// enlist counts the caller among the workers, unless the service is closed. The caller calls workers.Done.
func (s *Service) enlist() bool {
	s.owning.RLock()
	defer s.owning.RUnlock()
	if !s.closed {
		s.workers.Add(1)
	}
	return !s.closed
}

// background runs work on a goroutine that Close waits for.
func (s *Service) background(work func()) {
	if s.enlist() {
		go func() {
			defer s.workers.Done()
			work()
		}()
	}
}

// Apply puts newer tables into effect, under the node's current incarnation. Calls must not overlap.
func (s *Service) Apply(tables *layout.Tables, self layout.Incarnation) {
	s.owning.Lock()
	defer s.owning.Unlock()
	if s.closed {
		return
	}
	s.takeOver(tables, s.cfg.Replicas.Apply(tables))
	before := s.view.Load()
	s.view.Store(before.successor(s.ctx, tables, s.cfg.Node, self))
	close(before.changed)
}

// Absorb takes the manager's digest.
func (s *Service) Absorb(digest layout.Digest) {
	s.snapshots.saw(digest.Now)
	s.cfg.Replicas.Absorb(digest)
	s.locks.Detect(digest.Now, digest.Waits)
}

// Report returns what the manager is to hear in the next heartbeat.
func (s *Service) Report() layout.Report {
	report := s.cfg.Replicas.Report()
	report.Snapshots = s.snapshots.report()
	report.Done = s.commits.doneMark()
	report.Settled = layout.Version(s.settled.Load())
	report.Waits = s.locks.Waits()
	return report
}

// hurryDeadlocks speeds up the exchange of waits while one drags on.
func (s *Service) hurryDeadlocks() {
	if v := s.view.Load(); len(v.peers) > 1 && s.locks.Stuck() {
		s.cfg.Manager.Nudge()
	}
}

// Ready returns nil if this node has a lease and every partition has a live owner.
func (s *Service) Ready() error {
	v := s.view.Load()
	if v.tables == nil || !s.cfg.Manager.Leased(v.self) {
		return s.noManager(nil)
	}
	for p := range s.everywhere.All() {
		if v.owner(p) == 0 {
			return v.unavailable(p)
		}
	}
	return nil
}

// Tables returns the newest tables that the node has applied, or nil.
func (s *Service) Tables() *layout.Tables { return s.view.Load().tables }

// Barrier returns tables at least as new as those stored when it was called.
func (s *Service) Barrier(ctx context.Context) (*layout.Tables, error) {
	stamp, err := s.timestamp(ctx, s.view.Load().self)
	if err != nil {
		return nil, err
	}
	v, err := s.viewAt(ctx, stamp.Tables)
	if err != nil {
		return nil, err
	}
	return v.tables, nil
}

// Partitions returns the number of partitions, which is fixed for the cluster's life.
func (s *Service) Partitions() int { return len(s.lockEpochs) }

// Owns reports whether this node is p's owner, as far as it knows.
func (s *Service) Owns(p layout.Partition) bool { return s.cfg.Replicas.Term(p) != 0 }

// Discard frees this node's storage in [start, end). No transaction may use those keys, now or ever again.
func (s *Service) Discard(start, end []byte) error { return s.cfg.Replicas.Rows().Discard(start, end) }

// EstimateBytes tells roughly how much this node stores in [start, end). It is zero if that is not known.
func (s *Service) EstimateBytes(start, end []byte) uint64 {
	return s.cfg.Replicas.Rows().EstimateBytes(start, end)
}

// Receive takes a one-way message from Config.Network. If one is lost or unreadable, confirm and reap make up for it.
func (s *Service) Receive(_ layout.Node, message []byte) {
	if !s.enlist() {
		return
	}
	defer s.workers.Done()
	switch tag, body := partition.SplitTag(message); tag {
	case tagConclude:
		var c conclusion
		if _, err := c.UnmarshalMsg(body); err == nil {
			s.ownerConclude(&c)
		}
	case tagRelease:
		var r releaseRequest
		if _, err := r.UnmarshalMsg(body); err == nil {
			s.locks.Release(r.Txn, r.Partitions)
		}
	}
}

// Serve answers a call from Config.Network.
func (s *Service) Serve(ctx context.Context, _ layout.Node, request []byte) ([]byte, error) {
	if s.Tables() == nil || !s.enlist() {
		return nil, errors.New("the node is starting or stopping")
	}
	defer s.workers.Done()
	switch tag, body := partition.SplitTag(request); tag {
	case tagLock:
		return partition.Answer(body, func(r *lockRequest) (*rowsReply, error) {
			reply := new(rowsReply)
			return reply, s.ownerLock(ctx, r, reply, new(arena))
		})
	case tagRelease:
		return partition.Answer(body, func(r *releaseRequest) (status, error) { return s.ownerRelease(r), nil })
	case tagHold:
		return partition.Answer(body, func(r *holdRequest) (*verdictReply, error) { return s.verdictsOf(s.ownerHold(r)) })
	case tagInquire:
		return partition.Answer(body, func(r *inquiry) (*verdictReply, error) {
			return s.verdictsOf(s.cfg.Replicas.Inquire(r.Commit, r.Partitions))
		})
	case tagConfirm:
		return partition.Answer(body, func(r *confirmRequest) (*verdictReply, error) { return s.verdictsOf(s.ownerConfirm(r)) })
	case tagRead:
		return partition.Answer(body, s.serveRead)
	case tagSum:
		return partition.Answer(body, s.serveSum)
	case tagDetour:
		var d detour
		if _, err := d.UnmarshalMsg(body); err != nil {
			return nil, err
		}
		return s.cfg.Network.Call(ctx, d.To, d.Request)
	case tagDelegate:
		return partition.Answer(body, func(r *delegateRequest) (*delegateReply, error) { return s.serveDelegate(ctx, r), nil })
	case tagOver:
		return partition.Answer(body, func(ids *txnList) (txnList, error) { return s.over(*ids), nil })
	default:
		return nil, fmt.Errorf("unknown tag %d", tag)
	}
}

func (s *Service) verdictsOf(receipt *partition.Receipt) (*verdictReply, error) {
	verdicts, err := receipt.Wait(s.bounded())
	return &verdictReply{Verdicts: verdicts}, err
}
