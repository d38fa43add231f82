package partition

import (
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
)

// term is one epoch of owning a partition: it tracks how far the records are held.
type term struct {
	epoch          layout.Epoch
	appended, held layout.Sequence
	backups        []backup
	relayRoute     []layout.Node
	// waiters is in order of sequence.
	waiters []waiter
}

type backup struct {
	node  layout.Node
	acked layout.Sequence
	// idle counts the rounds of watchProgress for which acked has been behind and stood still,
	// and resent is what it was when records were last sent again.
	idle, resent int
}

// beginTerm follows a short-term sync, so all that the copy has is held.
func (r *replica) beginTerm(roles layout.Roles) {
	last := r.last().Sequence
	r.term = &term{epoch: roles.Epoch, appended: last, held: last, relayRoute: relayRoute(r.id, roles.Backups)}
	for _, node := range roles.Backups {
		r.term.backups = append(r.term.backups, backup{node: node, acked: last})
	}
	r.serving.Store(uint64(roles.Epoch))
}

// resign ends the term, if there is one. Whoever waits for a verdict must ask the next owner.
func (r *replica) resign() {
	if r.term == nil {
		return
	}
	r.serving.Store(0)
	for _, w := range r.term.waiters {
		w.receipt.verdicts[w.slot] = Unknown
		w.receipt.arrive()
	}
	r.term = nil
}

// advance gives the verdicts that stand now that the owner has synced up to a sequence, or a backup has.
func (t *term) advance(synced layout.Sequence) {
	for _, b := range t.backups {
		synced = min(synced, b.acked)
	}
	t.held = max(t.held, synced)
	n := 0
	for ; n < len(t.waiters) && t.waiters[n].sequence <= t.held; n++ {
		t.waiters[n].receipt.arrive()
	}
	t.waiters = slices.Delete(t.waiters, 0, n)
}
