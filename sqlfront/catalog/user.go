package catalog

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/shoaldb/shoal/partition/layout"
)

// ErrStale says that a table changed after Refresh. The statement starts again.
var ErrStale = errors.New("the table's definition has just changed")

// User tracks the descriptors that one session's transaction depends on, as
// MySQL's metadata locks do. It is for one goroutine at a time.
type User struct {
	catalog *Catalog
	// view is base, with the transaction's older descriptors if it has any.
	base, view *Snapshot

	// mu is contended only while a change waits for this node.
	mu     sync.Mutex
	tables []*Table
	// transactions counts the calls of Release that freed something.
	transactions uint64
}

// NewUser returns a user, which the caller must close.
func (c *Catalog) NewUser() *User {
	u := &User{catalog: c}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.users[u] = struct{}{}
	return u
}

// Close releases everything.
func (u *User) Close() {
	u.Release()
	u.catalog.mu.Lock()
	defer u.catalog.mu.Unlock()
	delete(u.catalog.users, u)
}

// Refresh returns the snapshot for the next statement of a transaction that runs under self.
func (u *User) Refresh(ctx context.Context, self layout.Incarnation) (*Snapshot, error) {
	l := u.catalog.current.Load()
	if l.incarnation != self {
		if err := u.catalog.Load(ctx); err != nil {
			return nil, err
		}
		l = u.catalog.current.Load()
	}
	if l.Snapshot != u.base {
		u.base, u.view = l.Snapshot, l.keeping(u.tables)
	}
	return u.view, nil
}

// keeping returns s with the given descriptors in place of their successors.
func (s *Snapshot) keeping(tables []*Table) *Snapshot {
	older := slices.DeleteFunc(slices.Clone(tables), func(t *Table) bool { return s.has(t) || t.IsTemporary() })
	if len(older) == 0 {
		return s
	}
	view := s.fork()
	for _, t := range older {
		if successor := s.TableByID(t.ID); successor != nil {
			view.remove(object{Table: successor}.name())
		}
	}
	for _, t := range older {
		view.put(object{Table: t})
	}
	return view
}

// Use registers a table of the snapshot that Refresh returned, before the transaction touches its rows.
func (u *User) Use(t *Table) error {
	if u.Uses(t) {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	// A change publishes its snapshot before it looks at the users, so one of the two sees the other.
	if now := u.catalog.Snapshot(); now != u.base && !now.has(t) {
		return ErrStale
	}
	u.tables = append(u.tables, t)
	return nil
}

// Uses reports whether the transaction has registered t's table.
func (u *User) Uses(t *Table) bool {
	for _, used := range u.tables {
		if used.ID == t.ID {
			return true
		}
	}
	return false
}

// Held returns how many tables are registered, for ReleaseTo.
func (u *User) Held() int { return len(u.tables) }

// ReleaseTo forgets the tables that were registered after Held returned count.
// The transaction must have no writes in them.
func (u *User) ReleaseTo(count int) {
	if count >= len(u.tables) {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	clear(u.tables[count:])
	u.tables = u.tables[:count]
	if count == 0 {
		u.transactions++
	}
	if u.view != u.base {
		u.base = nil
	}
}

// Release forgets all tables, once the transaction has ended.
func (u *User) Release() { u.ReleaseTo(0) }

// holds reports whether a registered table matches, and in which transaction.
func (u *User) holds(match func(*Table) bool) (transaction uint64, found bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.transactions, slices.ContainsFunc(u.tables, match)
}
