package catalog

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/txn"
)

// ErrNewerFormat says that a newer program wrote the catalog.
var ErrNewerFormat = errors.New("the catalog's format is too new")

// retryInterval separates attempts to reach a node, the manager or a partition.
const retryInterval = 20 * time.Millisecond

// Config joins a catalog to its node.
type Config struct {
	Node    layout.Node
	Txns    *txn.Service
	Network partition.Network
	// Compile derives Table.Compiled from a descriptor, or says what is wrong with it.
	Compile func(*Table) (any, error)
	// DropCounter frees one of the cluster's counters.
	DropCounter func(ctx context.Context, counter uint64) error
	Logger      *slog.Logger
}

// Catalog is one node's part in keeping the catalog. Safe for concurrent use.
type Catalog struct {
	config Config

	current atomic.Pointer[loaded]
	// loading admits one load at a time, so that versions are published in order.
	loading chan struct{}

	mu        sync.Mutex
	users     map[*User]struct{}
	owners    map[Owner]struct{} // this node's, while they live or are being finished
	lastOwner uint64

	lifetime   context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// loaded is the node's newest snapshot.
type loaded struct {
	*Snapshot
	// incarnation read it. Another one may have missed steps, which did not wait for it.
	incarnation layout.Incarnation
	replaced    chan struct{}
}

// New returns an empty catalog. It touches no data.
func New(config Config) *Catalog {
	c := &Catalog{config: config, loading: make(chan struct{}, 1), users: map[*User]struct{}{}, owners: map[Owner]struct{}{}}
	empty := &Snapshot{objects: map[name]object{}}
	empty.derive()
	c.current.Store(&loaded{Snapshot: empty, replaced: make(chan struct{})})
	c.lifetime, c.stop = context.WithCancel(context.Background())
	return c
}

// Start loads the catalog, waiting for the cluster as long as ctx allows. If
// there is none yet, found makes its first version; if found is nil, another node must.
func (c *Catalog) Start(ctx context.Context, found func(*Draft) error) error {
	for attempt := 1; ; attempt++ {
		err := c.Load(ctx)
		if errors.Is(err, errEmpty) && found != nil {
			err = c.Change(ctx, ChangeOptions{}, func(d *Draft) error {
				if d.Base().Version() > 0 {
					return nil
				}
				return found(d)
			})
		}
		if err == nil {
			c.background.Go(c.patrol)
			return nil
		}
		if errors.Is(err, ErrNewerFormat) || partition.Pause(ctx, retryInterval) != nil {
			return errors.Join(err, ctx.Err())
		}
		if attempt%250 == 0 {
			c.config.Logger.Warn("still waiting for the catalog", "error", err)
		}
	}
}

// Close stops the work in the background.
func (c *Catalog) Close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.background.Wait()
}

// Snapshot returns the newest version that the node has loaded.
func (c *Catalog) Snapshot() *Snapshot { return c.current.Load().Snapshot }

// Load brings the node up to date with all steps committed so far.
func (c *Catalog) Load(ctx context.Context) error {
	select {
	case c.loading <- struct{}{}:
		defer func() { <-c.loading }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	tx := c.config.Txns.NewTxn()
	tx.Begin(txn.Options{})
	defer tx.Rollback()

	old := c.current.Load()
	s, err := c.read(ctx, tx, old.Snapshot)
	if err != nil || s == old.Snapshot && tx.Incarnation() == old.incarnation {
		return err
	}
	c.current.Store(&loaded{Snapshot: s, incarnation: tx.Incarnation(), replaced: make(chan struct{})})
	close(old.replaced)
	c.freeDropped(old.Snapshot, s)
	return nil
}

// AwaitNewer returns once the node has loaded a version above the given one.
func (c *Catalog) AwaitNewer(ctx context.Context, version uint64) error {
	for {
		l := c.current.Load()
		if l.Version() > version {
			return nil
		}
		select {
		case <-l.replaced:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// inBackground runs work unless the catalog is closed.
func (c *Catalog) inBackground(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lifetime.Err() == nil {
		c.background.Go(work)
	}
}
