package txn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
)

const (
	// maxWait is how long a request waits for a partition or for the manager.
	maxWait = 10 * time.Second
	// retryDelay is the longest pause between two attempts. New tables cut it short.
	retryDelay = 10 * time.Millisecond
)

var errDeadline = errors.New("waited too long for the cluster")

// view is the cluster as the node knows it. It is replaced, never changed.
type view struct {
	tables *layout.Tables
	self   layout.Incarnation
	// peers has the nodes that are up.
	peers map[layout.Node]*peer
	// owned are the partitions that this node serves as owner, and inSync those of which it is in the stored set.
	owned, inSync layout.Set
	// changed is closed when the view has been replaced.
	changed chan struct{}
}

// peer is a live incarnation. Its context ends with it, and so do the calls to it.
type peer struct {
	incarnation layout.Incarnation
	ctx         context.Context
	end         context.CancelFunc
	// detours counts the failures of callAnyhow, and so picks its route.
	detours atomic.Uint32
}

func (v *view) successor(ctx context.Context, tables *layout.Tables, node layout.Node, self layout.Incarnation) *view {
	next := &view{tables: tables, self: self, peers: map[layout.Node]*peer{}, changed: make(chan struct{})}
	for _, m := range tables.Members {
		if p := v.peers[m.Node]; p != nil && p.incarnation == m.Incarnation {
			next.peers[m.Node] = p
		} else if m.Up() {
			p = &peer{incarnation: m.Incarnation}
			p.ctx, p.end = context.WithCancel(ctx)
			next.peers[m.Node] = p
		}
	}
	for n, p := range v.peers {
		if next.peers[n] != p {
			p.end()
		}
	}
	for p := range layout.FullSet(tables.Partitions()).All() {
		if next.owner(p) == node {
			next.owned.Add(p)
		}
		if tables.Current[p].Has(node) {
			next.inSync.Add(p)
		}
	}
	return next
}

// owner returns the node that serves p, or zero if none does now.
func (v *view) owner(p layout.Partition) layout.Node {
	if v.tables == nil || v.tables.Syncing(p) || v.peers[v.tables.Current[p].Owner] == nil {
		return 0
	}
	return v.tables.Current[p].Owner
}

// firstOwned returns the lowest node that owns any of the partitions, and puts its share of
// them into here. Taking locks in that order keeps two equal statements from deadlocking.
// The node is zero if some partitions have no owner, and here then has those.
func (v *view) firstOwned(partitions layout.Set, here *layout.Set) layout.Node {
	first := ^layout.Node(0)
	for p := range partitions.All() {
		node := v.owner(p)
		if node < first {
			first, *here = node, (*here)[:0]
		}
		if node == first {
			here.Add(p)
		}
	}
	return first
}

// byOwner groups partitions by owner. Those without one are under zero.
func (v *view) byOwner(partitions layout.Set) map[layout.Node]layout.Set {
	groups := map[layout.Node]layout.Set{}
	for p := range partitions.All() {
		node := v.owner(p)
		group := groups[node]
		group.Add(p)
		groups[node] = group
	}
	return groups
}

func (v *view) unavailable(p layout.Partition) error {
	if v.tables == nil {
		return ErrNoManager
	}
	nodes := append(v.tables.Current[p].Nodes(), v.tables.Next[p].Nodes()...)
	slices.Sort(nodes)
	nodes = slices.Compact(nodes)
	if down := slices.DeleteFunc(slices.Clone(nodes), v.tables.Up); len(down) > 0 {
		nodes = down
	}
	return &UnavailableError{Partition: p, Nodes: nodes}
}

func (s *Service) renewDeadline() {
	ctx, cancel := context.WithCancelCause(s.ctx)
	time.AfterFunc(maxWait+time.Second, func() { cancel(errDeadline) })
	s.deadline.Store(&ctx)
}

// bounded returns a context that ends in about maxWait, or with the service.
func (s *Service) bounded() context.Context { return *s.deadline.Load() }

// patience paces the attempts of one request, and ends them after maxWait. Its zero value is ready.
type patience struct{ deadline context.Context }

// pause waits until another attempt is worthwhile, after one under v has failed for the given partitions.
func (s *Service) pause(ctx context.Context, p *patience, v *view, partitions layout.Set) error {
	if p.deadline == nil {
		p.deadline = s.bounded()
	}
	timer := time.NewTimer(retryDelay)
	defer timer.Stop()
	select {
	case <-v.changed:
	case <-timer.C:
	case <-ctx.Done():
	}
	if err := context.Cause(ctx); err != nil && !errors.Is(err, errDeadline) {
		return err
	} else if err == nil && p.deadline.Err() == nil {
		return nil
	}
	if partitions.Empty() || !s.cfg.Manager.Leased(v.self) {
		return s.noManager(partitions)
	}
	return v.unavailable(partitions.First())
}

// noManager is the error of a request that has no timestamp or lease. It names one of the partitions, if there are any.
func (s *Service) noManager(partitions layout.Set) error {
	stuck, cause := "no partition can be served", "it waits for its store"
	if !partitions.Empty() {
		stuck = fmt.Sprintf("partition %d cannot be served", partitions.First())
	}
	if silent := s.cfg.Manager.Silent(); len(silent) > 0 {
		cause = fmt.Sprint("it waits for nodes ", silent)
	}
	return fmt.Errorf("%s, as %w: %s", stuck, ErrNoManager, cause)
}

// viewAt waits until the node has applied a version of the tables.
func (s *Service) viewAt(ctx context.Context, version layout.Version) (*view, error) {
	var p patience
	for {
		v := s.view.Load()
		if v.tables != nil && v.tables.Version >= version {
			return v, nil
		}
		s.cfg.Manager.Nudge()
		if err := s.pause(ctx, &p, v, nil); err != nil {
			return nil, err
		}
	}
}

// call asks another node, and gives up when the view says that its incarnation has ended.
func (s *Service) call(ctx context.Context, v *view, to layout.Node, tag byte, request msgp.MarshalSizer, reply msgp.Unmarshaler) error {
	peer := v.peers[to]
	if peer == nil {
		return errBounced
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(peer.ctx, cancel)()
	return partition.Call(ctx, s.cfg.Network, to, tag, request, reply)
}

// callAnyhow is call for requests that may be repeated, and without which locks would stay. After a
// failure it goes through the next of the other nodes, so a cut between two live nodes holds up nobody else.
func (s *Service) callAnyhow(ctx context.Context, v *view, to layout.Node, tag byte, request msgp.MarshalSizer, reply msgp.Unmarshaler) (err error) {
	peer := v.peers[to]
	if peer == nil {
		return errBounced
	}
	via, detours := to, peer.detours.Load()
	if detours > 0 {
		nodes := slices.DeleteFunc(slices.Sorted(maps.Keys(v.peers)), func(n layout.Node) bool { return n == s.cfg.Node })
		via = nodes[(slices.Index(nodes, to)+int(detours))%len(nodes)]
	}
	if via == to {
		err = s.call(ctx, v, to, tag, request, reply)
	} else {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(peer.ctx, cancel)()
		err = s.call(ctx, v, via, tagDetour, &detour{To: to, Request: partition.Encode(tag, request)}, reply)
	}
	if err != nil {
		peer.detours.CompareAndSwap(detours, detours+1)
	}
	return err
}

// timestamp takes a timestamp for an incarnation of this node.
func (s *Service) timestamp(ctx context.Context, self layout.Incarnation) (layout.Stamp, error) {
	stamp, err := s.cfg.Manager.Timestamp(ctx, self)
	switch cause := context.Cause(ctx); {
	case err == nil:
		s.snapshots.saw(stamp.Time)
		return stamp, nil
	case cause == nil:
		return stamp, ErrLocksLost
	case errors.Is(cause, errDeadline):
		return stamp, s.noManager(nil)
	default:
		return stamp, cause
	}
}
