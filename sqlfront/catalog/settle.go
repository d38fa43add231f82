package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
)

// settle returns once every incarnation has met the request or is done. One
// that is admitted after the barrier loads the catalog before it serves.
func (c *Catalog) settle(ctx context.Context, request settleRequest) error {
	tables, err := c.config.Txns.Barrier(ctx)
	for err != nil {
		if err := partition.Pause(ctx, retryInterval); err != nil {
			return err
		}
		tables, err = c.config.Txns.Barrier(ctx)
	}
	var group errgroup.Group
	for _, ended := range tables.Ended {
		group.Go(func() error { return c.awaitDone(ctx, ended) })
	}
	for _, member := range tables.Members {
		if member.Up() {
			group.Go(func() error { return c.settleOn(ctx, member, request) })
		}
	}
	return group.Wait()
}

func (c *Catalog) awaitDone(ctx context.Context, i layout.Incarnation) error {
	for c.config.Txns.Tables().Fate(i) != layout.Done {
		if err := partition.Pause(ctx, retryInterval); err != nil {
			return err
		}
	}
	return nil
}

// settleOn asks a member until it answers or its incarnation is done.
func (c *Catalog) settleOn(ctx context.Context, member layout.Member, request settleRequest) error {
	request.Format, request.Incarnation = format, uint64(member.Incarnation)
	asking, stop := context.WithCancel(ctx)
	var watcher errgroup.Group
	watcher.Go(func() error {
		defer stop()
		return c.awaitDone(asking, member.Incarnation)
	})
	for c.ask(asking, member.Node, request) != nil {
		if partition.Pause(asking, retryInterval) != nil {
			return watcher.Wait()
		}
	}
	stop()
	_ = watcher.Wait()
	return nil
}

func (c *Catalog) ask(ctx context.Context, node layout.Node, request settleRequest) error {
	if node == c.config.Node {
		return c.settleHere(ctx, request)
	}
	message, err := request.MarshalMsg(nil)
	if err == nil {
		_, err = c.config.Network.Call(ctx, node, message)
	}
	return err
}

// Serve is the far end of Config.Network.
func (c *Catalog) Serve(ctx context.Context, message []byte) error {
	var request settleRequest
	if _, err := request.UnmarshalMsg(message); err != nil {
		return fmt.Errorf("decode a catalog request: %w", err)
	}
	if request.Format > format {
		return ErrNewerFormat
	}
	return c.settleHere(ctx, request)
}

func (c *Catalog) settleHere(ctx context.Context, request settleRequest) error {
	met := func(l *loaded) bool {
		return l.Version() >= request.Version && l.incarnation == layout.Incarnation(request.Incarnation)
	}
	if !met(c.current.Load()) {
		if err := c.Load(ctx); err != nil {
			return err
		}
	}
	now := c.current.Load()
	if !met(now) {
		return fmt.Errorf("incarnation %d is not running here", request.Incarnation)
	}
	return c.awaitUsers(ctx, func(t *Table) bool {
		named := request.AllTables || slices.Contains(request.Tables, uint32(t.ID))
		return named && (request.Idle || t.Version <= now.Version() && !now.has(t))
	})
}

// awaitUsers waits for the end of the transactions that now hold a matching table.
// It polls, so that ending a transaction signals nobody.
func (c *Catalog) awaitUsers(ctx context.Context, match func(*Table) bool) error {
	c.mu.Lock()
	users := slices.Collect(maps.Keys(c.users))
	c.mu.Unlock()

	waiting := map[*User]uint64{}
	for _, u := range users {
		if transaction, found := u.holds(match); found {
			waiting[u] = transaction
		}
	}
	for pause := time.Millisecond; len(waiting) > 0; pause = min(2*pause, retryInterval) {
		if err := partition.Pause(ctx, pause); err != nil {
			return err
		}
		maps.DeleteFunc(waiting, func(u *User, awaited uint64) bool {
			transaction, found := u.holds(match)
			return !found || transaction != awaited
		})
	}
	return nil
}
