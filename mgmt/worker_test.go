package mgmt

import (
	"slices"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

const fillTime = 300 * time.Millisecond

// fakeWorker holds no data, but reports as a real one would, and checks every table that it is given.
// The cluster's lock guards it.
type fakeWorker struct {
	p      *process
	tables *layout.Tables
	self   layout.Incarnation
	digest layout.Digest
	// filling is when the worker became a candidate for each partition.
	filling map[layout.Partition]time.Time

	// edit changes each report.
	edit func(*layout.Report)
	// gate, while it is open, holds up Apply.
	gate chan struct{}
	// unlevelled makes every short-term sync that includes this worker hang.
	unlevelled bool
}

func (w *fakeWorker) Apply(t *layout.Tables, self layout.Incarnation) {
	c := w.p.c
	var gate chan struct{}
	if c.locked(func() { gate = w.gate }); gate != nil {
		<-gate
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if w.tables != nil && t.Version <= w.tables.Version || t.Fate(self) != layout.Live {
		c.t.Errorf("%s is given tables %d out of order, or without its incarnation %d", w.p.name, t.Version, self)
	}
	if !w.p.outsider() {
		w.checkEpochs(t, self)
		if c.newest == nil || t.Version > c.newest.Version {
			c.checkSets(t)
			c.newest = t
		}
	}
	filling := make(map[layout.Partition]time.Time)
	for p := range layout.FullSet(t.Partitions()).All() {
		if since, ok := w.filling[p]; ok && t.IsCandidate(p, w.p.id.Node) {
			filling[p] = since
		} else if t.IsCandidate(p, w.p.id.Node) {
			filling[p] = time.Now()
		}
	}
	w.tables, w.self, w.filling = t, self, filling
}

// outsider reports whether p belongs to another cluster than the first process.
func (p *process) outsider() bool { return p.id.Cluster != p.c.processes[0].id.Cluster }

// checkEpochs enforces R12: no epoch is given to two runs of a node.
func (w *fakeWorker) checkEpochs(t *layout.Tables, self layout.Incarnation) {
	c, n := w.p.c, w.p.id.Node
	if c.given[n] == nil {
		c.given[n] = make(map[int]layout.Epoch)
	}
	for p, next := range t.Next {
		if next.Has(n) || t.Current[p].Has(n) {
			if self != w.self && next.Epoch <= c.given[n][p] {
				c.t.Errorf("%s starts with epoch %d of partition %d, which an earlier run had", w.p.name, next.Epoch, p)
			}
			c.given[n][p] = next.Epoch
		}
	}
}

// checkSets enforces R9 on tables that no node has seen before.
func (c *cluster) checkSets(t *layout.Tables) {
	for i, current := range t.Current {
		p, size := layout.Partition(i), len(current.Nodes())
		if wantedCopies(t) < 3 {
			c.guarded = nil
		} else if size >= 3 {
			c.guarded.Add(p)
		}
		if size < 2 && c.guarded.Has(p) || !current.Has(t.Next[p].Owner) {
			c.t.Errorf("partition %d has current %v and next %v", p, current, t.Next[p])
		}
		for _, q := range c.processes {
			if n := q.id.Node; !q.dead && !q.outsider() && !current.Has(n) && q.worker.serves(p) && q.worker.tables.Version < t.Version {
				c.t.Errorf("%s is out of partition %d in tables %d, and still serves it", q.name, p, t.Version)
			}
		}
	}
}

func (w *fakeWorker) serves(p layout.Partition) bool {
	return w.tables != nil && w.tables.Current[p].Has(w.p.id.Node) && !w.tables.Syncing(p) && w.p.Leased(w.self)
}

func (w *fakeWorker) Absorb(d layout.Digest) { w.p.c.locked(func() { w.digest = d }) }

func (w *fakeWorker) Report() (r layout.Report) {
	w.p.c.mu.Lock()
	defer w.p.c.mu.Unlock()
	if t, n := w.tables, w.p.id.Node; t != nil {
		r.Settled, r.Snapshots.Floor = t.Version, w.digest.Now
		for p := range layout.FullSet(t.Partitions()).All() {
			if since, ok := w.filling[p]; ok || t.Current[p].Has(n) {
				r.Holding = append(r.Holding, layout.Holding{Partition: p, Following: ok && time.Since(since) >= fillTime})
			}
			if next := t.Next[p]; t.Syncing(p) && next.Owner == n && w.canLevel(next) {
				r.Levelled = append(r.Levelled, layout.Levelled{Partition: p, Epoch: next.Epoch})
			}
		}
	}
	if w.edit != nil {
		w.edit(&r)
	}
	return r
}

func (w *fakeWorker) canLevel(next layout.Roles) bool {
	return !slices.ContainsFunc(next.Nodes(), func(n layout.Node) bool {
		return !slices.ContainsFunc(w.p.c.processes, func(q *process) bool {
			return q.id.Node == n && !q.outsider() && !q.dead && !q.isolated && !q.worker.unlevelled
		})
	})
}

func (p *process) editReports(edit func(*layout.Report)) { p.c.locked(func() { p.worker.edit = edit }) }

// holdApply makes the worker hang in its next Apply, until the returned function is called.
func (p *process) holdApply() (release func()) {
	gate := make(chan struct{})
	p.c.locked(func() { p.worker.gate = gate })
	return func() { close(gate) }
}

// holdStore does the same for swaps on the shared store.
func (p *process) holdStore() (release func()) {
	gate := make(chan struct{})
	p.c.locked(func() { p.storeGate = gate })
	return func() { close(gate) }
}
