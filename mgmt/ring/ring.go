package ring

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

const (
	// Interval is the time between rounds.
	Interval = 250 * time.Millisecond
	// silentAfter is how long an entry may stand still before its node counts as silent.
	silentAfter = 3 * time.Second
	swapTimeout = 2 * Interval

	defaultPatience  = 3
	defaultSplitSize = 16
)

// Config describes one node's place in the ring.
type Config struct {
	Node layout.Node
	// Run rises with each start of the node.
	Run uint64
	// Members returns all nodes in rising order, this one included.
	Members func() []layout.Node
	// Vitals describes this node. The ring fills in Unreachable.
	Vitals func() layout.Vitals
	// Swap returns what the peer's Merge returns.
	Swap func(ctx context.Context, to layout.Node, list []layout.Pulse) ([]layout.Pulse, error)
	// Patience is how many missed or unhealthy answers make a node be skipped.
	// SplitSize is the size, of three or more, at which a ring splits. Zero means 3 and 16.
	Patience, SplitSize int
}

// Ring is one node's list of entries. It is safe for concurrent use.
type Ring struct {
	cfg Config

	mu      sync.Mutex
	round   uint64
	entries map[layout.Node]entry
	// faults has the peers whose last answer was missed or unhealthy.
	faults map[layout.Node]fault
}

type entry struct {
	layout.Pulse
	// advanced is when the entry was last replaced, by this node's clock.
	advanced time.Time
}

// fault counts a peer's answers in a row.
type fault struct{ bad, missed int }

// New returns a ring that has heard of nobody.
func New(cfg Config) *Ring {
	cfg.Patience, cfg.SplitSize = cmp.Or(cfg.Patience, defaultPatience), cmp.Or(cfg.SplitSize, defaultSplitSize)
	return &Ring{cfg: cfg, entries: map[layout.Node]entry{}, faults: map[layout.Node]fault{}}
}

// Run makes rounds until ctx ends.
func (r *Ring) Run(ctx context.Context) {
	ticker := time.NewTicker(Interval)
	defer ticker.Stop()
	var swaps sync.WaitGroup
	defer swaps.Wait()
	for {
		list, partners := r.beginRound()
		for _, n := range partners {
			swaps.Go(func() { r.swap(ctx, n, list) })
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (r *Ring) beginRound() (list []layout.Pulse, partners []layout.Node) {
	members, vitals := r.cfg.Members(), r.cfg.Vitals()
	stranger := func(n layout.Node) bool {
		_, found := slices.BinarySearch(members, n)
		return !found
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.round++
	partners = r.partners(members)
	maps.DeleteFunc(r.entries, func(n layout.Node, _ entry) bool { return stranger(n) })
	// What is no longer probed can no longer be vouched for.
	maps.DeleteFunc(r.faults, func(n layout.Node, _ fault) bool { return !slices.Contains(partners, n) })
	for _, n := range partners {
		if r.faults[n].missed >= r.cfg.Patience {
			vitals.Unreachable = append(vitals.Unreachable, n)
		}
	}
	r.entries[r.cfg.Node] = entry{layout.Pulse{Node: r.cfg.Node, Run: r.cfg.Run, Count: r.round, Vitals: vitals}, time.Now()}
	return r.list(), partners
}

// partners returns whom to swap with in this round: one of the other half at each
// split if it is this node's turn, and then its successors up to the first that is not skipped.
func (r *Ring) partners(ring []layout.Node) (partners []layout.Node) {
	place, found := slices.BinarySearch(ring, r.cfg.Node)
	if !found {
		return nil
	}
	for len(ring) >= r.cfg.SplitSize {
		own, other := ring[:len(ring)/2], ring[len(ring)/2:]
		if place >= len(own) {
			place, own, other = place-len(own), other, own
		}
		if turn := int(r.round) + place; turn%len(own) == 0 {
			partners = append(partners, other[(turn/len(own)+place)%len(other)])
		}
		ring = own
	}
	for step := 1; step < len(ring); step++ {
		next := ring[(place+step)%len(ring)]
		if partners = append(partners, next); r.faults[next].bad < r.cfg.Patience {
			break
		}
	}
	return partners
}

func (r *Ring) swap(ctx context.Context, with layout.Node, list []layout.Pulse) {
	ctx, cancel := context.WithTimeout(ctx, swapTimeout)
	defer cancel()
	theirs, err := r.cfg.Swap(ctx, with, list)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.absorb(theirs)
	switch f := r.faults[with]; {
	case err != nil:
		r.faults[with] = fault{f.bad + 1, f.missed + 1}
	case r.entries[with].Vitals.DiskStalled:
		r.faults[with] = fault{bad: f.bad + 1}
	default:
		delete(r.faults, with)
	}
}

// Merge takes a peer's list, and returns this node's.
func (r *Ring) Merge(list []layout.Pulse) []layout.Pulse {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.absorb(list)
	return r.list()
}

func (r *Ring) absorb(list []layout.Pulse) {
	now := time.Now()
	for _, p := range list {
		known := r.entries[p.Node]
		if p.Node != r.cfg.Node && cmp.Or(cmp.Compare(p.Run, known.Run), cmp.Compare(p.Count, known.Count)) > 0 {
			r.entries[p.Node] = entry{p, now}
		}
	}
}

// list leaves out the silent nodes, or a newcomer would take their last entries for news.
func (r *Ring) list() []layout.Pulse {
	list := make([]layout.Pulse, 0, len(r.entries))
	for _, e := range r.entries {
		if time.Since(e.advanced) < silentAfter {
			list = append(list, e.Pulse)
		}
	}
	return list
}

// Living returns the vital signs of the nodes that are not silent.
func (r *Ring) Living() map[layout.Node]layout.Vitals {
	r.mu.Lock()
	defer r.mu.Unlock()
	living := make(map[layout.Node]layout.Vitals, len(r.entries))
	for _, p := range r.list() {
		living[p.Node] = p.Vitals
	}
	return living
}
