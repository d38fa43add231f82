package txntest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

const heartbeatInterval = 20 * time.Millisecond

// manager stores tables, issues timestamps and digests reports, as the real one does.
type manager struct {
	mu      sync.Mutex
	tables  *layout.Tables
	now     layout.Timestamp
	reports map[layout.Incarnation]layout.Report
	links   map[layout.Node]*link
	// frozen keeps levelled sets from being stored.
	frozen atomic.Bool
}

// link is one run of a node, as the manager sees it.
type link struct {
	manager *manager
	node    layout.Node
	nudges  chan struct{}
	// muted links get no heartbeats or timestamps, and have no lease. Stalled ones only get no timestamps.
	muted, stalled atomic.Bool
	leased         atomic.Uint64
	// The manager's mutex guards these.
	self    layout.Incarnation
	applied layout.Version
}

func (*link) Silent() []layout.Node { return nil }

func (l *link) Nudge() {
	select {
	case l.nudges <- struct{}{}:
	default:
	}
}

func (l *link) Leased(self layout.Incarnation) bool {
	return !l.muted.Load() && l.leased.Load() == uint64(self)
}

func (l *link) Timestamp(ctx context.Context, front layout.Incarnation) (layout.Stamp, error) {
	for l.muted.Load() || l.stalled.Load() {
		select {
		case <-ctx.Done():
			return layout.Stamp{}, ctx.Err()
		case <-time.After(time.Millisecond):
		}
	}
	m := l.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tables.Fate(front) != layout.Live {
		return layout.Stamp{}, errors.New("the incarnation has ended")
	}
	m.now++
	return layout.Stamp{Time: m.now, Tables: m.tables.Version}, nil
}

// change stores new tables. It needs the mutex.
func (m *manager) change(edit func(*layout.Tables)) {
	t := *m.tables
	t.Version++
	t.Members, t.Ended = slices.Clone(t.Members), slices.Clone(t.Ended)
	t.Current, t.Next, t.Target = slices.Clone(t.Current), slices.Clone(t.Next), slices.Clone(t.Target)
	edit(&t)
	m.tables = &t
	for _, l := range m.links {
		l.Nudge()
	}
}

// setIncarnation ends a node's incarnation, if it has one, and gives it another or none.
func setIncarnation(t *layout.Tables, node layout.Node, next layout.Incarnation) {
	member := &t.Members[node-1]
	if member.Up() {
		t.Ended = append(t.Ended, member.Incarnation)
	}
	member.Incarnation = next
}

// admit starts an incarnation, with a new epoch wherever the node has a role (R12). It needs the mutex.
func (m *manager) admit(l *link) {
	m.change(func(t *layout.Tables) {
		l.self = layout.Incarnation(t.Version)
		setIncarnation(t, l.node, l.self)
		for p := range t.Next {
			if t.Next[p].Has(l.node) || t.Current[p].Has(l.node) {
				t.Next[p].Epoch++
			}
		}
	})
}

// heartbeat takes a report, and returns the tables, if the node lacks them, and a digest.
func (m *manager) heartbeat(l *link, applied layout.Version, report layout.Report) (*layout.Tables, layout.Incarnation, layout.Digest) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tables.Fate(l.self) != layout.Live {
		m.admit(l)
	}
	l.applied, m.reports[l.self] = applied, report
	m.storeLevelled(report.Levelled)
	m.forgetEnded()

	m.now++
	digest := layout.Digest{Now: m.now, Snapshots: layout.Snapshots{Floor: m.now}}
	for _, member := range m.tables.Members {
		if !member.Up() {
			continue
		}
		r := m.reports[member.Incarnation]
		digest.Snapshots.Floor = min(digest.Snapshots.Floor, r.Snapshots.Floor)
		digest.Snapshots.Long = append(digest.Snapshots.Long, r.Snapshots.Long...)
		digest.Done = append(digest.Done, layout.CommitID{Front: member.Incarnation, Number: r.Done})
		if member.Node != l.node {
			digest.Waits = append(digest.Waits, r.Waits...)
		}
	}
	slices.Sort(digest.Snapshots.Long)
	return m.tables, l.self, digest
}

func (m *manager) storeLevelled(levelled []layout.Levelled) {
	t := m.tables
	levelled = slices.DeleteFunc(slices.Clone(levelled), func(l layout.Levelled) bool {
		next := t.Next[l.Partition]
		return !t.Syncing(l.Partition) || next.Epoch != l.Epoch || slices.ContainsFunc(t.Current[l.Partition].Nodes(), func(n layout.Node) bool {
			return !next.Has(n) && t.Up(n) && m.links[n].applied < t.Version && !m.links[n].muted.Load()
		})
	})
	if len(levelled) > 0 && !m.frozen.Load() {
		m.change(func(t *layout.Tables) {
			for _, l := range levelled {
				t.Current[l.Partition] = t.Next[l.Partition]
			}
		})
	}
}

func (m *manager) forgetEnded() {
	t := m.tables
	if len(t.Ended) > 0 && !slices.ContainsFunc(t.Current, func(roles layout.Roles) bool {
		return m.reports[t.Members[roles.Owner-1].Incarnation].Settled != t.Version
	}) {
		m.change(func(t *layout.Tables) { t.Ended = nil })
	}
}
