package txntest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/shoaldb/shoal/node/rpc/memnet"
	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/txn"
)

// The services on the network, as an interceptor sees them.
const (
	Shipping     = "shipping"
	Bulk         = "bulk"
	Transactions = "txn"
)

// Options shape a cluster. Nodes are numbered from 1.
type Options struct {
	Nodes, Partitions int
	// Place gives a partition's first nodes, owner first. By default all nodes hold it, and own in turn.
	Place func(layout.Partition) []layout.Node
	// MemoryBytes is each node's; small values make the log and the recent versions turn over quickly.
	MemoryBytes int64
	// RelayBytes is 1 to have the relay always on.
	RelayBytes int
}

// Cluster is some nodes and their manager. Its methods fail the test rather than return errors.
type Cluster struct {
	Network *memnet.Network
	tb      testing.TB
	opts    Options
	manager manager

	mu    sync.Mutex
	nodes map[layout.Node]*node
	disks map[layout.Node]*vfs.MemFS
}

type node struct {
	replicas *partition.Server
	txns     *txn.Service
	link     *link
	// hung makes the log's syncs wait.
	hung    atomic.Bool
	stop    context.CancelFunc
	beating sync.WaitGroup
}

// Single returns the service of a new cluster of one node.
func Single(tb testing.TB) *txn.Service {
	tb.Helper()
	return New(tb, Options{Nodes: 1, Partitions: 16}).Txns(1)
}

// New starts a cluster, which stops when the test ends.
func New(tb testing.TB, opts Options) *Cluster {
	tb.Helper()
	c := &Cluster{Network: memnet.New(), tb: tb, opts: opts, nodes: map[layout.Node]*node{}, disks: map[layout.Node]*vfs.MemFS{}}
	tables := &layout.Tables{Version: 1}
	var all []layout.Node
	for n := range layout.Node(opts.Nodes) {
		all, tables.Members = append(all, n+1), append(tables.Members, layout.Member{Node: n + 1})
		c.disks[n+1] = vfs.NewCrashableMem()
	}
	for p := range opts.Partitions {
		nodes := slices.Concat(all[p%len(all):], all[:p%len(all)])
		if opts.Place != nil {
			nodes = opts.Place(layout.Partition(p))
		}
		tables.Current, tables.Target = append(tables.Current, layout.Roles{Owner: nodes[0], Backups: nodes[1:]}), append(tables.Target, nodes)
	}
	tables.Next = tables.Current
	c.manager = manager{tables: tables, reports: map[layout.Incarnation]layout.Report{}, links: map[layout.Node]*link{}}
	tb.Cleanup(func() {
		c.Crash(all...)
		c.Network.Close()
	})
	for _, n := range all {
		c.Start(n)
	}
	c.AwaitRoles()
	return c
}

// Txns returns the service of a node's current run, or nil if it has crashed.
func (c *Cluster) Txns(n layout.Node) *txn.Service { return c.running(n).txns }

// Replicas returns the copies of a node's current run, or nil if it has crashed.
func (c *Cluster) Replicas(n layout.Node) *partition.Server { return c.running(n).replicas }

func (c *Cluster) running(n layout.Node) *node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.nodes[n], new(node))
}

// Start runs a node on its disk, as a new incarnation.
func (c *Cluster) Start(n layout.Node) {
	c.tb.Helper()
	l := &link{manager: &c.manager, node: n, nudges: make(chan struct{}, 1)}
	shipping, bulk, transactions := c.Network.Endpoint(n, Shipping), c.Network.Endpoint(n, Bulk), c.Network.Endpoint(n, Transactions)
	run := &node{link: l}
	disk := errorfs.Wrap(c.disks[n], errorfs.InjectorFunc(func(op errorfs.Op) error {
		for op.Kind == errorfs.OpFileSyncData && strings.HasSuffix(op.Path, ".log") && run.hung.Load() {
			time.Sleep(time.Millisecond)
		}
		return nil
	}))
	replicas, err := partition.Open(partition.Config{
		Node: n, Partitions: c.opts.Partitions, FS: disk, Dir: "/", MemoryBytes: cmp.Or(c.opts.MemoryBytes, 32<<20),
		RelayBytes: c.opts.RelayBytes, Network: shipping, Bulk: bulk, Nudge: l.Nudge, Fail: func(err error) { c.tb.Errorf("node %d: %v", n, err) },
		Logger: slog.New(slog.NewTextHandler(c.tb.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})).With("node", n),
	})
	if err != nil {
		c.tb.Fatalf("start node %d: %v", n, err)
	}
	run.replicas, run.txns = replicas, txn.New(txn.Config{Node: n, Replicas: replicas, Manager: l, Network: transactions})
	shipping.Handle(replicas)
	bulk.Handle(replicas)
	transactions.Handle(run.txns)

	c.manager.mu.Lock()
	c.manager.links[n] = l
	c.manager.admit(l)
	c.manager.mu.Unlock()
	applied := run.beat(0)
	var ctx context.Context
	ctx, run.stop = context.WithCancel(context.Background())
	run.beating.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-l.nudges:
			case <-time.After(heartbeatInterval):
			case <-ctx.Done():
			}
			if !l.muted.Load() {
				applied = run.beat(applied)
			}
		}
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[n] = run
}

func (run *node) beat(applied layout.Version) layout.Version {
	tables, self, digest := run.link.manager.heartbeat(run.link, applied, run.txns.Report())
	if tables.Version > applied {
		run.txns.Apply(tables, self)
		run.link.Nudge()
	}
	run.txns.Absorb(digest)
	run.link.leased.Store(uint64(self))
	return tables.Version
}

// Crash cuts the power of nodes, all at once. The manager does not notice. Transactions that
// are running on those nodes fail, and must have returned before their next read of the store.
func (c *Cluster) Crash(nodes ...layout.Node) {
	c.CrashUnder(func() {}, nodes...)
}

// CrashUnder is Crash for nodes with clients: it calls leave once their power is cut, to wait for those.
func (c *Cluster) CrashUnder(leave func(), nodes ...layout.Node) {
	var runs []*node
	c.mu.Lock()
	for _, n := range nodes {
		if run := c.nodes[n]; run != nil {
			runs = append(runs, run)
			run.link.muted.Store(true)
			c.Network.Detach(n)
			delete(c.nodes, n)
		}
	}
	c.mu.Unlock()
	for _, run := range runs {
		c.disks[run.link.node] = c.disks[run.link.node].CrashClone(vfs.CrashCloneCfg{})
	}
	for _, run := range runs {
		run.hung.Store(false)
		run.stop()
		run.beating.Wait()
		run.txns.Close()
	}
	leave()
	for _, run := range runs {
		if err := run.replicas.Close(); err != nil {
			c.tb.Errorf("close node %d: %v", run.link.node, err)
		}
	}
}

// Mute cuts a node off from the manager, or lets it back. Either way it has no lease until its next heartbeat.
func (c *Cluster) Mute(n layout.Node, muted bool) {
	l := c.running(n).link
	l.leased.Store(0)
	l.muted.Store(muted)
}

// Stall holds back a node's timestamps, or lets them go. A commit waits for one once its records are held.
func (c *Cluster) Stall(n layout.Node, stalled bool) { c.running(n).link.stalled.Store(stalled) }

// Hang makes the syncs of a node's log wait, or lets them go.
func (c *Cluster) Hang(n layout.Node, hung bool) { c.running(n).hung.Store(hung) }

// FreezeSets keeps the manager from storing levelled sets, or lets it.
func (c *Cluster) FreezeSets(frozen bool) { c.manager.frozen.Store(frozen) }

// LogBytes returns the size of a node's log.
func (c *Cluster) LogBytes(n layout.Node) (bytes int64) {
	c.tb.Helper()
	names, err := c.disks[n].List("/log")
	if err != nil {
		c.tb.Fatal(err)
	}
	for _, name := range names {
		if info, err := c.disks[n].Stat("/log/" + name); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

// Tables returns what the manager has stored.
func (c *Cluster) Tables() *layout.Tables {
	c.manager.mu.Lock()
	defer c.manager.mu.Unlock()
	return c.manager.tables
}

func (c *Cluster) change(edit func(*layout.Tables)) {
	c.manager.mu.Lock()
	defer c.manager.mu.Unlock()
	c.manager.change(edit)
}

// Expire ends the incarnation of a node that is crashed or muted, and gives its roles to the other members of each set.
func (c *Cluster) Expire(n layout.Node) {
	c.change(func(t *layout.Tables) {
		setIncarnation(t, n, 0)
		for p, current := range t.Current {
			rest := slices.DeleteFunc(current.Nodes(), func(m layout.Node) bool { return !t.Up(m) })
			if len(rest) > 0 && (current.Has(n) || t.Next[p].Has(n)) {
				t.Next[p] = layout.Roles{Epoch: t.Next[p].Epoch + 1, Owner: rest[0], Backups: rest[1:]}
			}
		}
	})
}

// Assign starts a short-term sync of p to the given nodes, owner first.
func (c *Cluster) Assign(p layout.Partition, nodes ...layout.Node) {
	c.change(func(t *layout.Tables) {
		t.Next[p] = layout.Roles{Epoch: t.Next[p].Epoch + 1, Owner: nodes[0], Backups: nodes[1:]}
	})
}

// Aim sets the nodes that should hold p.
func (c *Cluster) Aim(p layout.Partition, nodes ...layout.Node) {
	c.change(func(t *layout.Tables) { t.Target[p] = nodes })
}

// Promote waits until a node follows every partition of which it is a candidate, and makes it a backup there.
func (c *Cluster) Promote(n layout.Node) {
	c.tb.Helper()
	c.AwaitRoles()
	var following layout.Set
	c.Await(fmt.Sprint("node ", n, " follows"), func() bool {
		following = nil
		for _, holding := range c.Replicas(n).Report().Holding {
			if holding.Following {
				following.Add(holding.Partition)
			}
		}
		for p := range layout.FullSet(c.opts.Partitions).All() {
			if c.Tables().IsCandidate(p, n) && !following.Has(p) {
				return false
			}
		}
		return true
	})
	for p := range following.All() {
		c.Assign(p, append(c.Tables().Current[p].Nodes(), n)...)
	}
	c.AwaitRoles()
}

// AwaitRoles waits until no short-term sync is under way, and all nodes that can hear the manager know that.
func (c *Cluster) AwaitRoles() {
	c.tb.Helper()
	c.Await("roles are in effect", func() bool {
		t := c.Tables()
		for _, m := range t.Members {
			if run := c.running(m.Node); run.txns != nil && !run.link.muted.Load() && (run.txns.Tables() != t || !run.link.Leased(m.Incarnation)) {
				return false
			}
		}
		return slices.EqualFunc(t.Current, t.Next, func(a, b layout.Roles) bool { return a.Epoch == b.Epoch })
	})
}

// Await polls until a condition holds, for up to a minute.
func (c *Cluster) Await(what string, condition func() bool) {
	c.tb.Helper()
	for start := time.Now(); !condition(); time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			c.tb.Fatalf("gave up waiting until %s; tables: %+v", what, c.Tables())
		}
	}
}
