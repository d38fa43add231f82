package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/txn"
)

// ErrUnsettled is wrapped by the error of a change that did commit, but whose
// wait for the other nodes and for older transactions was cut short.
var ErrUnsettled = errors.New("the change is stored but has not settled")

// firstPatience is how long a step waits for transactions while it holds the head's lock.
const firstPatience = 100 * time.Millisecond

// ChangeOptions says who makes a change and how it waits.
type ChangeOptions struct {
	// As lists the owners whose marks on a table do not hold the change up.
	As []Owner
	// Idle has the change wait first for the transactions that now use its tables, as DDL does in MySQL.
	Idle bool
	// Wait bounds each wait, which then fails with txn.ErrLockWaitTimeout. Zero means no bound.
	Wait time.Duration
}

// Change makes one step, as the package's comment describes. It may call edit
// several times, each with a new draft, and stores only the last. An error from
// edit, or a draft without edits, changes nothing.
func (c *Catalog) Change(ctx context.Context, options ChangeOptions, edit func(*Draft) error) error {
	s := step{Catalog: c, ChangeOptions: options, edit: edit, patience: firstPatience}
	for {
		d, obstacle, err := s.try(ctx)
		switch {
		case errors.Is(err, txn.ErrAborted):
			err = partition.Pause(ctx, retryInterval)
		case err == nil && obstacle != nil:
			err = s.bounded(ctx, obstacle)
		case err == nil && len(d.changed) == 0:
			return nil
		case err == nil:
			return s.spread(ctx, d)
		}
		if err != nil {
			return err
		}
	}
}

type step struct {
	*Catalog
	ChangeOptions
	edit     func(*Draft) error
	patience time.Duration
}

// try commits the step, or returns what to wait for without the head's lock, which all other DDL needs.
func (s *step) try(ctx context.Context) (d *Draft, obstacle func(context.Context) error, err error) {
	tx := s.config.Txns.NewTxn()
	tx.Begin(txn.Options{LockWait: s.Wait})
	defer tx.Rollback()
	base, err := s.lockHead(ctx, tx)
	if err != nil {
		return nil, nil, err
	}
	d = s.newDraft(base)
	if err := s.edit(d); err != nil || len(d.changed) == 0 {
		return d, nil, err
	}
	if slices.ContainsFunc(d.replacedTables(), s.heldByOther) {
		return nil, func(ctx context.Context) error { return s.AwaitNewer(ctx, base.Version()) }, nil
	}

	if before := d.settleRequest(base); len(before.Tables) > 0 {
		before.Idle, s.Idle = s.Idle, false
		briefly, cancel := context.WithTimeout(ctx, s.patience)
		defer cancel()
		if s.settle(briefly, before) != nil {
			s.patience *= 2
			return nil, func(ctx context.Context) error { return s.settle(ctx, before) }, nil
		}
	}
	if err := d.write(tx); err != nil {
		return nil, nil, err
	}
	return d, nil, tx.Commit(ctx)
}

// lockHead returns the newest version, which stays so until tx ends.
func (c *Catalog) lockHead(ctx context.Context, tx *txn.Txn) (*Snapshot, error) {
	rows, err := tx.Lock(ctx, []txn.Key{headKey}, txn.Locking{Mode: txn.Exclusive}, nil)
	if err != nil {
		return nil, err
	}
	var h head
	if rows[0].Found {
		err = json.Unmarshal(rows[0].Value, &h)
	}
	if err == nil && h.Version != c.Snapshot().Version() {
		err = c.Load(ctx)
	}
	if err != nil {
		return nil, err
	}
	base := c.Snapshot()
	if base.Version() != h.Version {
		return nil, txn.ErrLocksLost
	}
	return base, nil
}

func (s *step) heldByOther(t *Table) bool {
	other := func(o Owner) bool { return o != Owner{} && !slices.Contains(s.As, o) }
	return other(t.Job) || other(t.LockedBy)
}

// settleRequest names the tables that the draft replaces. Nobody but its owner uses a temporary one.
func (d *Draft) settleRequest(at *Snapshot) settleRequest {
	request := settleRequest{Version: at.Version()}
	for _, t := range d.replacedTables() {
		if !t.IsTemporary() {
			request.Tables = append(request.Tables, uint32(t.ID))
		}
	}
	return request
}

// spread settles a committed draft, and frees the counters of the tables that it dropped.
func (s *step) spread(ctx context.Context, d *Draft) error {
	// Even an interrupted session must see its own change.
	err := s.Load(s.lifetime)
	shared := slices.ContainsFunc(d.changedNames(), func(n name) bool { return n.Owner == Owner{} })
	if shared || err != nil {
		err = s.bounded(ctx, func(ctx context.Context) error { return s.settle(ctx, d.settleRequest(d.Snapshot)) })
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnsettled, err)
	}
	for _, t := range d.replacedTables() {
		if d.TableByID(t.ID) == nil {
			s.dropCounters(ctx, t)
		}
	}
	return nil
}

func (c *Catalog) dropCounters(ctx context.Context, t *Table) {
	var err error
	if t.AutoIncrementColumn() != nil {
		err = c.config.DropCounter(ctx, t.AutoIncrementCounter())
	}
	if t.HasHiddenKey() {
		err = errors.Join(err, c.config.DropCounter(ctx, t.HiddenKeyCounter()))
	}
	if err != nil {
		c.config.Logger.Warn("a dropped table keeps its counters", "table", t.ID, "error", err)
	}
}

func (s *step) bounded(ctx context.Context, wait func(context.Context) error) error {
	if s.Wait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, s.Wait, txn.ErrLockWaitTimeout)
		defer cancel()
	}
	return wait(ctx)
}
