package partition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

const (
	syncRetryDelay = 20 * time.Millisecond
	// syncTimeout bounds one attempt. Each keeps what the one before has fetched.
	syncTimeout = 30 * time.Second
	// leaverTimeout bounds the wait for an old owner, which is only asked so that its clients see no error.
	leaverTimeout = 500 * time.Millisecond
)

// shortSync puts next roles into effect for partitions that have the same nodes, old and new.
// It runs on the next owner: fence, pull, append the epoch record, level, report.
type shortSync struct {
	s    *Server
	asks fenceRequest
	// backups are the next set's. stored says which nodes are in the stored set.
	backups, stored []layout.Node
	// oldOwner is zero if it is down.
	oldOwner layout.Node
}

// startSyncs begins the syncs that new tables ask of this node.
func (s *Server) startSyncs(replicas []*replica) {
	groups := map[string]*shortSync{}
	for _, r := range replicas {
		current, next := s.tables.Current[r.id], s.tables.Next[r.id]
		y := &shortSync{s: s, backups: slices.Sorted(slices.Values(next.Backups)), stored: slices.Sorted(slices.Values(current.Nodes()))}
		if s.tables.Up(current.Owner) {
			y.oldOwner = current.Owner
		}
		key := fmt.Sprint(y.backups, y.stored, y.oldOwner)
		if groups[key] == nil {
			groups[key] = y
		}
		groups[key].asks = append(groups[key].asks, fenceAsk{Partition: r.id, Stored: current.Epoch, Next: next.Epoch})
	}
	for _, y := range groups {
		s.workers.Go(y.run)
	}
}

func (y *shortSync) run() {
	for attempt := 1; y.dropFinished(); attempt++ {
		ctx, cancel := context.WithTimeout(y.s.ctx, syncTimeout)
		err := y.attempt(ctx)
		cancel()
		if err == nil {
			continue
		}
		if attempt%250 == 0 {
			y.s.cfg.Logger.Warn("a change of roles is not getting through", "partitions", len(y.asks), "error", err)
		}
		if Pause(y.s.ctx, syncRetryDelay) != nil {
			return
		}
	}
}

// dropFinished leaves out the partitions that are levelled or have a newer epoch, and reports whether any remain.
func (y *shortSync) dropFinished() bool {
	y.s.mu.Lock()
	defer y.s.mu.Unlock()
	y.asks = slices.DeleteFunc(y.asks, func(ask fenceAsk) bool { return !y.open(ask) })
	return len(y.asks) > 0 && y.s.ctx.Err() == nil
}

// live reports whether the sync still has a partition to level. It needs the mutex.
func (y *shortSync) live() bool { return slices.ContainsFunc(y.asks, y.open) }

func (y *shortSync) open(ask fenceAsk) bool {
	r := &y.s.replicas[ask.Partition]
	return r.fence == ask.Next && !r.levelledFor(ask.Next) && r.term == nil
}

func (y *shortSync) attempt(ctx context.Context) error {
	s := y.s
	replies, err := y.fence(ctx)
	if err != nil {
		return err
	}
	ready, err := y.pull(ctx, replies)
	if err != nil {
		return err
	}
	goals := y.openEpochs(ready)
	levelled, err := y.level(ctx, goals)
	if err != nil {
		return err
	}

	s.mu.Lock()
	for i, ask := range y.asks {
		if r := &s.replicas[ask.Partition]; levelled.Has(r.id) && r.fence == ask.Next {
			r.levelled = &Accession{Partition: r.id, Previous: ask.Stored, Epoch: ask.Next}
			if reply := replies[y.oldOwner]; reply != nil {
				r.levelled.Handover = reply[i].Handover
			}
		}
	}
	s.mu.Unlock()
	if !levelled.Empty() {
		s.cfg.Nudge()
	}
	if missing := len(y.asks) - levelled.Len(); missing > 0 {
		return fmt.Errorf("%d partitions have a copy that cannot be levelled", missing)
	}
	return nil
}

func (y *shortSync) leaves(node layout.Node) bool {
	return node != y.s.cfg.Node && !slices.Contains(y.backups, node)
}

// bound keeps the wait short for a node that the sync can do without.
func (y *shortSync) bound(ctx context.Context, node layout.Node) (context.Context, context.CancelFunc) {
	if y.leaves(node) {
		return context.WithTimeout(ctx, leaverTimeout)
	}
	return ctx, func() {}
}

// expect lets watchProgress know that the sync waits for a backup to take a step, until that has succeeded.
func (y *shortSync) expect(node layout.Node, tag byte) (answered func(succeeded bool)) {
	s, key := y.s, syncStep{y, node, tag}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, waiting := s.watch.steps[key]; !waiting && !y.leaves(node) {
		s.watch.steps[key] = 0
	}
	return func(succeeded bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if succeeded {
			delete(s.watch.steps, key)
		}
	}
}

// fence stops the next set, and the old owner if it answers, from taking records of older epochs.
func (y *shortSync) fence(ctx context.Context) (map[layout.Node]fenceReply, error) {
	self := y.s.cfg.Node
	replies := map[layout.Node]fenceReply{self: y.s.fenceAll(y.asks)}
	nodes := y.backups
	if y.oldOwner != 0 && y.leaves(y.oldOwner) {
		nodes = append(slices.Clone(nodes), y.oldOwner)
	}
	var mu sync.Mutex
	err := each(nodes, func(node layout.Node) error {
		ctx, cancel := y.bound(ctx, node)
		defer cancel()
		var reply fenceReply
		answered := y.expect(node, tagFence)
		if err := Call(ctx, y.s.cfg.Network, node, tagFence, y.asks, &reply); err != nil && !y.leaves(node) {
			return err
		} else if err == nil {
			answered(!slices.ContainsFunc(reply, func(a fenceAnswer) bool { return !a.Fenced }))
			mu.Lock()
			defer mu.Unlock()
			replies[node] = reply
		}
		return nil
	})
	return replies, err
}

// pull makes this node's log the longest of the stored set, and returns the partitions in which it is.
// It has every held record already; the others are commits under way, which need not fail.
func (y *shortSync) pull(ctx context.Context, replies map[layout.Node]fenceReply) (ready layout.Set, err error) {
	self := y.s.cfg.Node
	sources, epochs := map[layout.Node]layout.Set{}, map[layout.Partition]layout.Epoch{}
	for i, ask := range y.asks {
		unfenced := func(node layout.Node) bool { return !replies[node][i].Fenced }
		if unfenced(self) || slices.ContainsFunc(y.backups, unfenced) {
			continue
		}
		best := self
		for _, node := range y.stored {
			if reply := replies[node]; reply != nil && reply[i].Fenced && reply[i].Last.Compare(replies[best][i].Last) > 0 {
				best = node
			}
		}
		set := sources[best]
		set.Add(ask.Partition)
		sources[best], epochs[ask.Partition] = set, ask.Next
	}
	ready = sources[self]
	delete(sources, self)
	for source, partitions := range sources {
		ctx, cancel := y.bound(ctx, source)
		level, err := y.s.catchUp(ctx, source, partitions, epochs)
		if cancel(); err != nil {
			if y.leaves(source) { // Its disk may hang, which is why it leaves.
				y.stored = slices.DeleteFunc(y.stored, func(n layout.Node) bool { return n == source })
			}
			return nil, err
		}
		ready.AddAll(level)
	}
	return ready, nil
}

// catchUp fetches until the copies match source's, as long as each is fenced by its given epoch and by no newer one.
func (s *Server) catchUp(ctx context.Context, source layout.Node, partitions layout.Set, epochs map[layout.Partition]layout.Epoch) (layout.Set, error) {
	for {
		level, more, err := s.fetch(ctx, s.cfg.Network, source, partitions, func(r *replica) bool { return r.fence == epochs[r.id] })
		if err != nil || !more {
			return level, err
		}
	}
}

// openEpochs appends each partition's epoch record, unless an earlier attempt has, and returns their places.
func (y *shortSync) openEpochs(partitions layout.Set) (goals marks) {
	s := y.s
	s.mu.Lock()
	defer s.mu.Unlock()
	var records []byte
	for _, ask := range y.asks {
		r := &s.replicas[ask.Partition]
		if !partitions.Has(r.id) || r.fence != ask.Next {
			continue
		}
		goal := r.last()
		if goal.Epoch < ask.Next {
			goal = layout.Position{Epoch: ask.Next, Sequence: goal.Sequence + 1}
			records = (&record{kind: kindEpoch, partition: r.id, position: goal}).appendTo(records)
		}
		goals = append(goals, mark{Partition: r.id, Position: goal})
	}
	if len(records) > 0 {
		s.commitToLog(records)
	}
	return goals
}

// level returns the partitions whose whole next set has synced up to the epoch record.
func (y *shortSync) level(ctx context.Context, goals marks) (layout.Set, error) {
	if err := y.s.syncLog(); err != nil {
		return nil, err
	}
	levelled := goals.partitions()
	var mu sync.Mutex
	err := each(y.backups, func(node layout.Node) error {
		var reached marks
		answered := y.expect(node, tagLevel)
		err := Call(ctx, y.s.cfg.Network, node, tagLevel, goals, &reached)
		answered(err == nil && len(reached) == len(goals))
		mu.Lock()
		defer mu.Unlock()
		levelled = levelled.Intersection(reached.partitions())
		return err
	})
	return levelled, err
}

// serveFence first lets the node learn of the stored epochs, which it may have come to own.
func (s *Server) serveFence(ctx context.Context, asks fenceRequest) (fenceReply, error) {
	for {
		s.mu.Lock()
		tables, changed := s.tables, s.changed
		s.mu.Unlock()
		if !slices.ContainsFunc(asks, func(ask fenceAsk) bool { return tables.Current[ask.Partition].Epoch < ask.Stored }) {
			return s.fenceAll(asks), nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// fenceAll is a copy's side of the fence.
func (s *Server) fenceAll(asks fenceRequest) fenceReply {
	reply := make(fenceReply, len(asks))
	s.mu.Lock()
	for i, ask := range asks {
		r := &s.replicas[ask.Partition]
		r.raiseFence(ask.Next)
		sound := s.inSync(r) || r.whole() && !s.tables.Current[r.id].Has(s.cfg.Node)
		reply[i] = fenceAnswer{Fenced: sound && r.fence == ask.Next, Last: r.last()}
	}
	s.mu.Unlock()
	for i, ask := range asks {
		if reply[i].Fenced {
			reply[i].Handover = s.handover(ask.Partition, ask.Stored)
		}
	}
	return reply
}

// level is a copy's side of levelling: it fetches from the next owner, syncs, and returns the goals that it has reached.
func (s *Server) level(ctx context.Context, owner layout.Node, goals marks) (marks, error) {
	epochs := map[layout.Partition]layout.Epoch{}
	for _, goal := range goals {
		epochs[goal.Partition] = goal.Position.Epoch
	}
	if _, err := s.catchUp(ctx, owner, goals.partitions(), epochs); err != nil {
		return nil, err
	}
	s.mu.Lock()
	reached := slices.DeleteFunc(goals, func(goal mark) bool { return s.replicas[goal.Partition].last() != goal.Position })
	s.mu.Unlock()
	return reached, s.syncLog()
}

func (s *Server) syncLog() error {
	_, end := s.log.Bounds()
	return s.log.Sync(end)
}

func (ms marks) partitions() layout.Set {
	var set layout.Set
	for _, m := range ms {
		set.Add(m.Partition)
	}
	return set
}

// each calls f for all nodes side by side.
func each(nodes []layout.Node, f func(layout.Node) error) error {
	errs := make([]error, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() { errs[i] = f(node) })
	}
	calls.Wait()
	return errors.Join(errs...)
}
