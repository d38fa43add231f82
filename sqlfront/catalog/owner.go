package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
)

// patrolInterval is how soon a node notices a step that was not settled, or an owner that is gone.
const patrolInterval = 500 * time.Millisecond

// NewOwner returns an owner that lives until Finish or Abandon, or as long as the node's incarnation.
func (c *Catalog) NewOwner() Owner {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastOwner++
	o := Owner{Incarnation: c.current.Load().incarnation, Number: c.lastOwner}
	c.owners[o] = struct{}{}
	return o
}

// Lives reports whether one of this node's owners still has its incarnation.
func (c *Catalog) Lives(o Owner) bool { return o.Incarnation == c.current.Load().incarnation }

// Abandon ends an owner and leaves its marks to be removed in the background.
func (c *Catalog) Abandon(o Owner) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.owners, o)
}

// Finish ends an owner and removes its marks: it drops the owner's temporary
// tables, and takes the indexes that its job left unpublished down through their
// stages. Whatever an error leaves of that is done in the background.
func (c *Catalog) Finish(ctx context.Context, o Owner, options ChangeOptions) error {
	defer c.Abandon(o)
	options.As = append(slices.Clip(options.As), o)
	for slices.Contains(c.Snapshot().owners(), o) {
		if err := c.Change(ctx, options, func(d *Draft) error { return d.withdraw(o) }); err != nil {
			return err
		}
	}
	return nil
}

// withdraw is one step of Finish.
func (d *Draft) withdraw(o Owner) error {
	for _, t := range d.base.derive().byID {
		if t.Temporary == o {
			d.DropTable(t)
		} else if t.Job == o || t.LockedBy == o {
			if err := d.EditTable(t, func(t *Table) error { t.withdraw(o); return nil }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Table) withdraw(o Owner) {
	if t.LockedBy == o {
		t.LockedBy = Owner{}
	}
	if t.Job != o {
		return
	}
	t.Job, t.Frozen = Owner{}, false
	t.Indexes = slices.DeleteFunc(t.Indexes, func(ix Index) bool { return ix.Stage == DeleteOnly })
	for i := range t.Indexes {
		if ix := &t.Indexes[i]; ix.Stage == WriteOnly {
			ix.Stage, t.Job = DeleteOnly, o
		}
	}
}

// owners lists those who have marks in the snapshot, perhaps more than once.
func (s *Snapshot) owners() (owners []Owner) {
	for _, t := range s.derive().byID {
		for _, o := range [...]Owner{t.Temporary, t.Job, t.LockedBy} {
			if o != (Owner{}) {
				owners = append(owners, o)
			}
		}
	}
	return owners
}

// patrol keeps the node current, and finishes the owners that are gone.
func (c *Catalog) patrol() {
	for partition.Pause(c.lifetime, patrolInterval) == nil {
		if err := c.Load(c.lifetime); err != nil {
			c.config.Logger.Debug("cannot load the catalog for now", "error", err)
			continue
		}
		now := c.current.Load()
		for _, o := range now.owners() {
			if c.adopt(o, now.incarnation) {
				c.inBackground(func() { c.finishAbandoned(o) })
			}
		}
	}
}

// adopt reports whether o is gone, and if so keeps it from being adopted twice.
func (c *Catalog) adopt(o Owner, self layout.Incarnation) bool {
	if o.Incarnation != self && c.config.Txns.Tables().Fate(o.Incarnation) != layout.Done {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, taken := c.owners[o]
	c.owners[o] = struct{}{}
	return !taken
}

func (c *Catalog) finishAbandoned(o Owner) {
	if err := c.Finish(c.lifetime, o, ChangeOptions{As: c.Snapshot().owners()}); err != nil && c.lifetime.Err() == nil {
		c.config.Logger.Warn("cannot yet clean up after an abandoned session or schema change", "error", err)
	}
}
