package mgmt

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoaldb/shoal/mgmt/state"
	"github.com/shoaldb/shoal/partition/layout"
)

const latency = time.Millisecond

var errRefused = errors.New("connection refused")

// cluster is real agents, on real Raft or a shared store, with a simulated network and workers.
type cluster struct {
	t   *testing.T
	dir string
	// shared is nil in a cluster that runs Raft.
	shared *state.Memory

	mu        sync.Mutex
	processes []*process
	// intercept sees each reply before its caller does. It may block, or return false to lose it.
	intercept func(from *process, req *request) bool
	// given holds the newest epoch that each node has been given a role in, per partition.
	given   map[layout.Node]map[int]layout.Epoch
	guarded layout.Set
	newest  *layout.Tables
}

// process is one run of a node.
type process struct {
	*Agent
	c       *cluster
	name    string
	address string
	result  chan error

	// The cluster's lock guards the rest.
	dead bool
	// isolated makes all traffic hang, to and from the process.
	isolated bool
	// cutFrom is a process that this one's calls do not reach.
	cutFrom *process
	// storeGate, while it is open, holds up swaps on the shared store.
	storeGate chan struct{}
	conns     []net.Conn
	worker    fakeWorker
}

func onRaft(t *testing.T, test func(*cluster)) { inBubble(t, nil, test) }

func onSharedStore(t *testing.T, test func(*cluster)) { inBubble(t, new(state.Memory), test) }

func onBothStores(t *testing.T, test func(*cluster)) {
	t.Run("raft", func(t *testing.T) { onRaft(t, test) })
	t.Run("shared", func(t *testing.T) { onSharedStore(t, test) })
}

func inBubble(t *testing.T, shared *state.Memory, test func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, dir: t.TempDir(), shared: shared, given: make(map[layout.Node]map[int]layout.Epoch)}
		defer func() {
			for _, p := range c.running() {
				p.kill()
			}
			time.Sleep(time.Minute)
		}()
		test(c)
	})
}

func (c *cluster) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) expect(what string, got any, want string) {
	c.t.Helper()
	if fmt.Sprint(got) != want {
		c.t.Fatalf("%s: got %v, want %s", what, got, want)
	}
}

func (c *cluster) running() (live []*process) {
	c.locked(func() { live = slices.DeleteFunc(slices.Clone(c.processes), func(p *process) bool { return p.dead }) })
	return live
}

func (c *cluster) open(ctx context.Context, name, address string, join ...string) (*process, error) {
	p := &process{c: c, name: name, address: address, result: make(chan error, 1)}
	p.worker.p = p
	cfg := Config{
		Dir: filepath.Join(c.dir, name), Join: join, PeerAddress: address, Network: p, Clock: GoClock(),
		Logger: slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("at", name),
	}
	if c.shared != nil {
		cfg.Store = sharedStore{c.shared, p}
	}
	var err error
	if p.Agent, err = Open(ctx, cfg); err != nil {
		return nil, err
	}
	c.locked(func() { c.processes = append(c.processes, p) })
	go func() { p.result <- p.Run(&p.worker) }()
	return p, nil
}

func (c *cluster) startAt(name, address string, join ...string) *process {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 10*time.Second)
	defer cancel()
	p, err := c.open(ctx, name, address, join...)
	c.must(err)
	return p
}

func (c *cluster) start(name string, join ...string) *process {
	c.t.Helper()
	return c.startAt(name, name, join...)
}

// grow founds a cluster of nodes a, b, c and so on, and waits until it rests.
func (c *cluster) grow(size int) []*process {
	c.t.Helper()
	nodes := []*process{c.start("a")}
	for i := 1; i < size; i++ {
		nodes = append(nodes, c.start(string(rune('a'+i)), "a"))
	}
	c.awaitRest()
	return nodes
}

func (p *process) kill() {
	var conns []net.Conn
	p.c.locked(func() { p.dead, conns = true, p.conns })
	for _, conn := range conns {
		_ = conn.Close()
	}
	p.c.must(p.Close())
}

func (p *process) isolate(on bool) { p.c.locked(func() { p.isolated = on }) }

// await returns how long the newest tables took to satisfy a condition, which runs under the lock.
func (c *cluster) await(what string, limit time.Duration, holds func(*layout.Tables) bool) time.Duration {
	c.t.Helper()
	for began := time.Now(); time.Since(began) <= limit; time.Sleep(5 * time.Millisecond) {
		var ok bool
		if c.locked(func() { ok = c.newest != nil && holds(c.newest) }); ok {
			return time.Since(began)
		}
	}
	c.t.Fatalf("not within %v: %s", limit, what)
	return 0
}

// awaitRest waits until every running node holds its share, and nothing has changed for a second.
func (c *cluster) awaitRest() {
	c.t.Helper()
	live := c.running()
	var version layout.Version
	var since time.Time
	c.await("the cluster rests", 30*time.Second, func(t *layout.Tables) bool {
		if t.Version != version {
			version, since = t.Version, time.Now()
		}
		return time.Since(since) > time.Second && !anySyncing(t) && len(t.Ended) == 0 &&
			!slices.ContainsFunc(live, func(p *process) bool { return !p.Leased(p.worker.self) })
	})
}

func (c *cluster) tables() (t *layout.Tables) {
	c.locked(func() { t = c.newest })
	return t
}

// spread returns the number of partitions that each member owns, and that it holds, both sorted.
func (c *cluster) spread() string {
	t := c.tables()
	owned, held := make([]int, len(t.Members)), make([]int, len(t.Members))
	for _, roles := range t.Current {
		owned[(&record{Tables: *t}).index(roles.Owner)]++
		for _, n := range roles.Nodes() {
			held[(&record{Tables: *t}).index(n)]++
		}
	}
	slices.Sort(owned)
	slices.Sort(held)
	return fmt.Sprint(owned, held)
}

func (c *cluster) status() layout.Status {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 5*time.Second)
	defer cancel()
	status, err := c.running()[0].Status(ctx)
	c.must(err)
	return status
}

func (p *process) self() (i layout.Incarnation) {
	p.c.locked(func() { i = p.worker.self })
	return i
}

// without is a condition: n has no role, and no partition is paused.
func without(n layout.Node) func(*layout.Tables) bool {
	return func(t *layout.Tables) bool {
		return !anySyncing(t) && !slices.ContainsFunc(t.Current, func(r layout.Roles) bool { return r.Has(n) })
	}
}

// reach carries something from p to the process at an address, and returns that process.
func (p *process) reach(ctx context.Context, address string) (*process, error) {
	for sleep(ctx, latency) {
		var to *process
		var dead, hangs bool
		p.c.locked(func() {
			for _, q := range p.c.processes {
				if q.address == address && !q.dead {
					to = q
				}
			}
			dead, hangs = p.dead, p.isolated || to != nil && (to.isolated || to == p.cutFrom)
		})
		switch {
		case dead || to == nil && !hangs:
			return nil, errRefused
		case !hangs:
			return to, nil
		}
		sleep(ctx, 10*time.Millisecond)
	}
	return nil, ctx.Err()
}

func (p *process) CallAddress(ctx context.Context, address string, message []byte) ([]byte, error) {
	to, err := p.reach(ctx, address)
	if err != nil {
		return nil, err
	}
	answer, served := to.Serve(ctx, message)
	if again, err := p.reach(ctx, address); again != to {
		return nil, errors.Join(err, errRefused)
	}
	var intercept func(*process, *request) bool
	p.c.locked(func() { intercept = p.c.intercept })
	if req := new(request); intercept != nil && (decode(message, req) != nil || !intercept(p, req)) {
		return nil, errRefused
	}
	return answer, served
}

func (p *process) Call(ctx context.Context, to layout.Node, message []byte) ([]byte, error) {
	address, _ := p.Address(to)
	return p.CallAddress(ctx, address, message)
}

func (p *process) CallHot(ctx context.Context, to layout.Node, message []byte) ([]byte, error) {
	return p.Call(ctx, to, message)
}

func (p *process) Dial(ctx context.Context, address string) (net.Conn, error) {
	to, err := p.reach(ctx, address)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	p.c.locked(func() { p.conns, to.conns = append(p.conns, near), append(to.conns, far) })
	go to.ServeConn(far)
	return link{near, p, to}, nil
}

// link is the dialler's end of a stream. Isolation breaks it.
type link struct {
	net.Conn
	from, to *process
}

func (l link) Write(data []byte) (int, error) {
	var cut bool
	if l.from.c.locked(func() { cut = l.from.isolated || l.to.isolated }); cut {
		return 0, errRefused
	}
	return l.Conn.Write(data)
}

// sharedStore is one process's way to the shared store.
type sharedStore struct {
	*state.Memory
	p *process
}

func (s sharedStore) Swap(ctx context.Context, revision uint64, writes []state.Write) error {
	var cut bool
	var gate chan struct{}
	if s.p.c.locked(func() { cut, gate = s.p.dead || s.p.isolated, s.p.storeGate }); cut {
		return errRefused
	}
	if gate != nil {
		<-gate
	}
	time.Sleep(latency)
	return s.Memory.Swap(ctx, revision, writes)
}
