package mgmt

import (
	"slices"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

// A short-term sync that takes longer than its patience starts again under a new
// epoch, without its newcomers, and with twice the patience in case it is only slow.
const (
	syncPatience    = 5 * time.Second
	maxSyncPatience = 2 * time.Minute
)

// guardedCopies is the size of set from which a partition keeps a min-copies of two (R9).
const guardedCopies = 3

// syncProgress follows one partition's short-term sync.
type syncProgress struct {
	// shownBy is a version of the tables that shows the sync's epoch.
	shownBy            layout.Version
	deadline, patience time.Duration
}

func newSync(shownBy layout.Version, now, patience time.Duration) syncProgress {
	return syncProgress{shownBy, now + patience, patience}
}

// startSyncs puts a next table into the draft.
func (pl *planner) startSyncs(d *draft, next []layout.Roles, now time.Duration) {
	started := 0
	for p := range next {
		if next[p].Epoch != d.Tables.Next[p].Epoch {
			pl.syncs[p] = newSync(d.Tables.Version, now, pl.syncs[p].patience)
			started++
		}
	}
	if started > 0 {
		d.Tables.Next = next
		d.announce("short-term sync started", "partitions", started)
	}
}

// advanceSyncs makes current the sets that are ready, and returns the
// partitions that need a new epoch whatever their roles. The caller holds mu.
func (pl *planner) advanceSyncs(d *draft, now time.Duration) (renew layout.Set) {
	t := &d.Tables
	levelled := pl.levelled(t)
	finished := 0
	for i, next := range t.Next {
		p := layout.Partition(i)
		switch progress := &pl.syncs[p]; {
		case !t.Syncing(p):
		case levelled.Has(p):
			if !pl.leaversGone(t, p, now) {
				break
			}
			if finished++; finished == 1 {
				t.Current = slices.Clone(t.Current)
			}
			t.Current[p], progress.patience = next, syncPatience
			if min(len(next.Nodes()), wantedCopies(t)) >= guardedCopies {
				d.Guarded.Add(p)
			}
		case !allUp(t, next):
			progress.deadline = now + progress.patience // a new epoch would not help
		case now >= progress.deadline:
			renew.Add(p)
			progress.patience = min(2*progress.patience, maxSyncPatience)
			pl.barNewcomers(t, p, now)
		}
		// An epoch is given to one run of a node (R12).
		if d.registered != 0 && (t.Current[p].Has(d.registered) || next.Has(d.registered)) {
			renew.Add(p)
		}
	}
	if finished > 0 {
		pl.currentSince = t.Version
		d.announce("short-term sync finished", "partitions", finished)
	}
	return renew
}

// levelled returns the partitions whose next owner has reported its work done under the newest epoch.
func (pl *planner) levelled(t *layout.Tables) (done layout.Set) {
	for n, f := range pl.followers {
		for _, l := range f.last.Report.Levelled {
			if int(l.Partition) < t.Partitions() && t.Next[l.Partition].Epoch == l.Epoch && t.Next[l.Partition].Owner == n {
				done.Add(l.Partition)
			}
		}
	}
	return done
}

// leaversGone reports whether every copy that p's next set leaves out has stopped answering for it (R9).
// Any lease that such a copy gets from now on comes with tables that tell it so.
func (pl *planner) leaversGone(t *layout.Tables, p layout.Partition, now time.Duration) bool {
	return !slices.ContainsFunc(t.Current[p].Nodes(), func(n layout.Node) bool {
		f := pl.followers[n]
		return !t.Next[p].Has(n) && f.applied < pl.syncs[p].shownBy && now < f.leaseEnd
	})
}

func (pl *planner) barNewcomers(t *layout.Tables, p layout.Partition, now time.Duration) {
	for _, n := range t.Next[p].Backups {
		if !t.Current[p].Has(n) {
			pl.followers[n].barred.impose(now)
		}
	}
}

func allUp(t *layout.Tables, roles layout.Roles) bool {
	return t.Up(roles.Owner) && !slices.ContainsFunc(roles.Backups, func(n layout.Node) bool { return !t.Up(n) })
}

func anySyncing(t *layout.Tables) bool {
	return !slices.EqualFunc(t.Current, t.Next, func(a, b layout.Roles) bool { return a.Epoch == b.Epoch })
}

// awaitsSync reports whether n has a part in a sync that can finish.
func awaitsSync(t *layout.Tables, n layout.Node) bool {
	for p, next := range t.Next {
		if t.Syncing(layout.Partition(p)) && (t.Current[p].Has(n) || next.Has(n)) && allUp(t, next) {
			return true
		}
	}
	return false
}
