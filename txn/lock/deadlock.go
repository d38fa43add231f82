package lock

import (
	"cmp"
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
)

// waitsOf returns a transaction's edges on this node.
func (t *Table) waitsOf(id layout.TxnID) (edges []layout.Wait) {
	h := t.holders[id]
	if h == nil || h.waiting == nil {
		return nil
	}
	w := h.waiting
	t.blockers(w.row, w.grant, w.row.queue[:slices.Index(w.row.queue, w)], func(other *Holder) bool {
		edges = append(edges, layout.Wait{Waiter: id, Holder: other.id, Weight: h.weight, Since: w.since})
		return true
	})
	return edges
}

// findCycle returns a path of edges from origin back to it, or nil.
func findCycle(origin layout.TxnID, edgesOf func(layout.TxnID) []layout.Wait) []layout.Wait {
	seen := map[layout.TxnID]bool{}
	var search func(from layout.TxnID) []layout.Wait
	search = func(from layout.TxnID) []layout.Wait {
		seen[from] = true
		for _, edge := range edgesOf(from) {
			if edge.Holder == origin {
				return []layout.Wait{edge}
			}
			if !seen[edge.Holder] {
				if path := search(edge.Holder); path != nil {
					return append(path, edge)
				}
			}
		}
		return nil
	}
	path := search(origin)
	slices.Reverse(path)
	return path
}

// breakCycles ends the deadlocks on this node that a new waiter closes.
// As in InnoDB, the victim is the lightest transaction, and among equals the newcomer.
func (t *Table) breakCycles(w *waiter) {
	h := w.holder
	for h.waiting == w && (len(h.rows) > 0 || len(h.gaps) > 0) {
		cycle := findCycle(h.id, t.waitsOf)
		if cycle == nil {
			return
		}
		victim := slices.MinFunc(cycle, func(a, b layout.Wait) int { return cmp.Compare(a.Weight, b.Weight) })
		t.dismiss(t.holders[victim.Waiter].waiting, ErrDeadlock)
	}
}

// Waits returns this node's part of the wait-for graph.
func (t *Table) Waits() (edges []layout.Wait) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for w := range t.waiters {
		edges = append(edges, t.waitsOf(w.holder.id)...)
	}
	return edges
}

// Stuck reports whether some wait has lasted since before the last call of Detect.
func (t *Table) Stuck() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for w := range t.waiters {
		if w.since < t.now {
			return true
		}
	}
	return false
}

// Detect ends the deadlocks that run through other nodes, given their waits. All nodes rank the waiters
// of a cycle alike, so only the one where the victim waits acts. Now dates the waits that begin after this call.
func (t *Table) Detect(now layout.Timestamp, remote []layout.Wait) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.now = now; len(remote) == 0 {
		return
	}
	elsewhere := map[layout.TxnID][]layout.Wait{}
	for _, edge := range remote {
		elsewhere[edge.Waiter] = append(elsewhere[edge.Waiter], edge)
	}
	for w := range t.waiters {
		rank := layout.Wait{Waiter: w.holder.id, Weight: w.holder.weight, Since: w.since}
		cycle := findCycle(w.holder.id, func(id layout.TxnID) []layout.Wait {
			edges := t.waitsOf(id)
			if edges == nil {
				edges = elsewhere[id]
			}
			if len(edges) > 0 && soonerVictim(edges[0], rank) {
				return nil
			}
			return edges
		})
		if cycle != nil {
			t.dismiss(w, ErrDeadlock)
		}
	}
}

func soonerVictim(a, b layout.Wait) bool {
	return cmp.Or(cmp.Compare(a.Weight, b.Weight), cmp.Compare(b.Since, a.Since), b.Waiter.Compare(a.Waiter)) < 0
}
