package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/shoaldb/shoal/partition/layout"
)

const (
	electionTimeout = 500 * time.Millisecond
	logFile         = "log.db"
	cachedEntries   = 64
	keptSnapshots   = 2
	// snapshotEntries is how many entries the log grows by between snapshots, and keeps after one.
	snapshotEntries = 1024
	// seatingLag is how many entries a node may lack and still be given a vote.
	seatingLag = 16
)

// RaftConfig describes one node's part in a Raft store.
type RaftConfig struct {
	Dir  string
	Node layout.Node
	// Dial opens a stream whose other end is given to that node's ServeConn, and to no other node's.
	Dial func(ctx context.Context, to layout.Node) (net.Conn, error)
	// Clock measures Contents.Age.
	Clock  func() time.Duration
	Logger *slog.Logger
}

// Raft is a store that is replicated on some of the nodes. Every node runs one,
// which is idle until the leader gives it a seat.
type Raft struct {
	node      layout.Node
	raft      *raft.Raft
	machine   *machine
	transport *transport
	disk      *raftboltdb.BoltStore
}

// CreateRaft makes an empty store in dir, in place of any that is there.
// The founder's has itself as the only seat; any other waits to be seated.
func CreateRaft(dir string, node layout.Node, founder bool) error {
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	disk, err := raftboltdb.NewBoltStore(filepath.Join(dir, logFile))
	if err != nil {
		return err
	}
	if founder {
		err = raft.BootstrapCluster(settings(node, hclog.NewNullLogger()), disk, disk, raft.NewDiscardSnapshotStore(), nil, onlySeat(node))
	}
	return errors.Join(err, disk.Close(), SyncDir(dir))
}

func onlySeat(node layout.Node) raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: serverID(node), Address: serverAddress(node)}}}
}

// SyncDir makes the names in a directory durable.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// OpenRaft starts the store that CreateRaft made.
func OpenRaft(cfg RaftConfig) (*Raft, error) {
	path := filepath.Join(cfg.Dir, logFile)
	if _, err := os.Stat(path); err != nil {
		// A seat that has forgotten its votes could vote twice (R11).
		return nil, fmt.Errorf("this node has lost its share of the manager's store, and can only join as a new node: %w", err)
	}
	logger := raftLogger(cfg.Logger)
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(cfg.Dir, keptSnapshots, logger)
	if err != nil {
		return nil, err
	}
	disk, err := raftboltdb.NewBoltStore(path)
	if err != nil {
		return nil, err
	}
	r := &Raft{node: cfg.Node, machine: &machine{clock: cfg.Clock}, transport: newTransport(cfg, logger), disk: disk}
	if err := r.start(snapshots, logger); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Raft) start(snapshots raft.SnapshotStore, logger hclog.Logger) error {
	r.machine.noteSwap()
	log, err := raft.NewLogCache(cachedEntries, watchedLog{r.disk, r.machine, r.transport})
	if err != nil {
		return err
	}
	if r.raft, err = raft.NewRaft(settings(r.node, logger), r.machine, log, r.disk, snapshots, r.transport); err != nil {
		return err
	}
	r.transport.raft.Store(r.raft)
	if !slices.Equal(r.Seats(), []layout.Node{r.node}) {
		return nil
	}
	// The only seat has no leader to wait for. Any cut in the timeout makes Raft look at once.
	reloaded := r.raft.ReloadableConfig()
	reloaded.HeartbeatTimeout--
	return r.raft.ReloadConfig(reloaded)
}

func settings(node layout.Node, logger hclog.Logger) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = serverID(node)
	c.Logger = logger
	c.HeartbeatTimeout = electionTimeout
	c.ElectionTimeout = electionTimeout
	c.LeaderLeaseTimeout = electionTimeout - time.Millisecond
	c.CommitTimeout = electionTimeout // followers serve no reads, so they need no prompt word of commits
	c.SnapshotInterval = 10 * time.Second
	c.SnapshotThreshold = snapshotEntries
	c.TrailingLogs = snapshotEntries
	c.ShutdownOnRemove = false
	c.NoLegacyTelemetry = true
	return c
}

// raftLogger passes on Raft's warnings as debug messages: it repeats them many
// times a second while a peer is down, and the manager reports what comes of them.
func raftLogger(to *slog.Logger) hclog.Logger {
	output := slog.NewLogLogger(to.Handler(), slog.LevelDebug).Writer()
	return hclog.New(&hclog.LoggerOptions{Name: "raft", Level: hclog.Warn, Output: output, DisableTime: true})
}

// ServeConn answers a stream that a peer opened with RaftConfig.Dial. It returns once it has closed conn.
func (r *Raft) ServeConn(conn net.Conn) { r.transport.streams.serve(conn) }

// Lead implements Store.
func (r *Raft) Lead(ctx context.Context) (Contents, error) {
	for r.raft.State() != raft.Leader {
		select {
		case <-r.raft.LeaderCh():
		case <-ctx.Done():
			return Contents{}, ctx.Err()
		}
	}
	if err := await(ctx, func() error { return r.raft.Barrier(0).Error() }); err != nil {
		return Contents{}, err
	}
	return r.machine.contents(), nil
}

// Swap implements Store.
func (r *Raft) Swap(ctx context.Context, revision uint64, writes []Write) error {
	entry, err := encode(&swap{revision, writes})
	if err != nil {
		return err
	}
	return await(ctx, func() error {
		applied := r.raft.Apply(entry, 0)
		if err := applied.Error(); err != nil {
			return err
		}
		err, _ := applied.Response().(error)
		return err
	})
}

// Seats implements Store.
func (r *Raft) Seats() []layout.Node { return servers(r.raft, raft.Voter) }

// Reseat implements Store. Newcomers first follow without a vote. They get
// theirs when all of them have caught up, and only then do others lose their seats.
func (r *Raft) Reseat(ctx context.Context, wanted []layout.Node) error {
	voters, learners := r.Seats(), servers(r.raft, raft.Nonvoter)
	newcomers := without(wanted, voters)
	err := r.changeEach(ctx, without(learners, wanted), r.remove)
	if err == nil {
		err = r.changeEach(ctx, without(newcomers, learners), r.raft.AddNonvoter)
	}
	lags := func(n layout.Node) bool { return !r.transport.keepsUp(n, r.raft.LastIndex()) }
	if err != nil || slices.ContainsFunc(newcomers, lags) {
		return err
	}
	if err := r.changeEach(ctx, newcomers, r.raft.AddVoter); err != nil {
		return err
	}
	// Seats that do not answer go first, or those that remain might be left without a majority.
	leavers := without(without(voters, wanted), []layout.Node{r.node})
	answering := slices.DeleteFunc(slices.Clone(leavers), lags)
	return r.changeEach(ctx, append(without(leavers, answering), answering...), r.remove)
}

type seatChange func(raft.ServerID, raft.ServerAddress, uint64, time.Duration) raft.IndexFuture

func (r *Raft) remove(id raft.ServerID, _ raft.ServerAddress, index uint64, timeout time.Duration) raft.IndexFuture {
	return r.raft.RemoveServer(id, index, timeout)
}

func (r *Raft) changeEach(ctx context.Context, nodes []layout.Node, change seatChange) error {
	for _, n := range nodes {
		if err := await(ctx, func() error { return change(serverID(n), serverAddress(n), 0, 0).Error() }); err != nil {
			return fmt.Errorf("change the seat of node %d: %w", n, err)
		}
	}
	return nil
}

// Yield implements Store.
func (r *Raft) Yield(ctx context.Context, to layout.Node) error {
	return await(ctx, func() error { return r.raft.LeadershipTransferToServer(serverID(to), serverAddress(to)).Error() })
}

// Close implements Store.
func (r *Raft) Close() error {
	// The transport goes first, so that Raft does not wait for calls to time out.
	err := r.transport.Close()
	if r.raft != nil {
		err = errors.Join(err, r.raft.Shutdown().Error())
	}
	return errors.Join(err, r.disk.Close())
}

// await runs one of Raft's calls, which know no context.
func await(ctx context.Context, call func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func servers(r *raft.Raft, suffrage raft.ServerSuffrage) []layout.Node {
	return withSuffrage(r.GetConfiguration().Configuration(), suffrage)
}

func withSuffrage(c raft.Configuration, suffrage raft.ServerSuffrage) (nodes []layout.Node) {
	for _, s := range c.Servers {
		if s.Suffrage == suffrage {
			nodes = append(nodes, nodeAt(s.Address))
		}
	}
	slices.Sort(nodes)
	return nodes
}

func without(nodes, others []layout.Node) []layout.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n layout.Node) bool { return slices.Contains(others, n) })
}

// Raft knows a node by its id alone, so that a node can move without a quorum to store that it has.
func serverID(n layout.Node) raft.ServerID           { return raft.ServerID(strconv.FormatUint(uint64(n), 10)) }
func serverAddress(n layout.Node) raft.ServerAddress { return raft.ServerAddress(serverID(n)) }

func nodeAt(address raft.ServerAddress) layout.Node {
	n, _ := strconv.ParseUint(string(address), 10, 32) // zero is no node
	return layout.Node(n)
}
