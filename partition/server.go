package partition

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
	"github.com/shoaldb/shoal/partition/wal"
)

// Config describes a node's share of the data.
type Config struct {
	Node       layout.Node
	Partitions int
	FS         vfs.FS
	// Dir holds the directories log and rows.
	Dir string
	// MemoryBytes is shared by the block cache, the memtables and the recent versions.
	MemoryBytes int64
	// Network ships records, and Bulk carries the long-term sync. Both lead to Receive and Serve.
	Network, Bulk Network
	// Nudge asks for a heartbeat now.
	Nudge func()
	// Busy reports whether the machine's processors are, so that background work should give way. Nil means never.
	Busy func() bool
	// RelayBytes is the size from which a frame goes to one backup only, which passes it on. Zero means 64 KiB.
	RelayBytes int
	// Fail is told, once, that the disk has failed. The node must stop.
	Fail   func(error)
	Logger *slog.Logger
}

// budget divides a node's memory.
type budget struct {
	cache, memtable, recent int64
	// checkpoint is how much is logged between checkpoints, which is about what a restart replays.
	checkpoint wal.Offset
	segment    int
}

func newBudget(memory int64) budget {
	checkpoint := min(memory/16, 64<<20)
	return budget{
		cache: memory * 3 / 4, memtable: min(memory/16, 32<<20), recent: memory / 4,
		checkpoint: wal.Offset(checkpoint), segment: int(checkpoint / 4),
	}
}

// Server holds all of a node's copies. It is safe for concurrent use.
type Server struct {
	cfg    Config
	budget budget
	rows   *store.Store
	log    *wal.Log

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	failure sync.Once
	// checkpointing orders checkpoints. checkpointed is the offset at which the log ended at the last one.
	checkpointing sync.Mutex
	checkpointed  atomic.Uint64

	mu       sync.Mutex
	replicas []replica
	// dirty lists the replicas with records that are not known to be synced.
	dirty []*replica
	// durable is the offset below which the log is synced.
	durable wal.Offset
	tables  *layout.Tables
	// changed is closed, and replaced, when the tables change or a candidate's copy turns stale or whole.
	changed   chan struct{}
	done      map[layout.Incarnation]uint64
	snapshots layout.Snapshots
	handover  Handover
	watch     watch
}

// Open recovers the copies in cfg.Dir. The server answers for none until Apply gives it tables.
func Open(cfg Config) (*Server, error) {
	s := &Server{
		cfg: cfg, budget: newBudget(cfg.MemoryBytes),
		replicas: make([]replica, cfg.Partitions), changed: make(chan struct{}), done: map[layout.Incarnation]uint64{},
	}
	s.watch = watch{steps: map[syncStep]int{}, silent: map[layout.Node]int{}}
	for p := range s.replicas {
		s.replicas[p].id = layout.Partition(p)
	}
	if err := s.recover(); err != nil {
		return nil, err
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.workers.Go(s.tidy)
	s.workers.Go(s.watchProgress)
	s.workers.Go(s.fillCandidates)
	s.workers.Go(s.followSources)
	return s, nil
}

// Close stops the server. Reads of Rows must have ended.
func (s *Server) Close() error {
	s.mu.Lock()
	s.stop()
	for i := range s.replicas {
		s.replicas[i].resign()
	}
	s.mu.Unlock()
	s.workers.Wait()
	return errors.Join(s.log.Close(), s.rows.Close())
}

// Partitions returns the number of partitions in the cluster.
func (s *Server) Partitions() int { return len(s.replicas) }

// Rows returns the store, for reading. It answers only for partitions in which this node is in sync (R7).
func (s *Server) Rows() *store.Store { return s.rows }

func (s *Server) fail(err error) { s.failure.Do(func() { s.cfg.Fail(err) }) }

// Receive takes a message from Config.Network.
func (s *Server) Receive(from layout.Node, message []byte) {
	var err error
	switch tag, body := SplitTag(message); tag {
	case tagShip:
		err = s.receiveRecords(from, body)
	case tagRelay:
		err = s.receiveRelayed(body)
	case tagAck:
		err = s.receiveAck(from, body)
	default:
		err = fmt.Errorf("unknown tag %d", tag)
	}
	if err != nil {
		s.cfg.Logger.Error("bad message", "from", from, "error", err)
	}
}

// Serve answers a call from Config.Network or Config.Bulk.
func (s *Server) Serve(ctx context.Context, from layout.Node, request []byte) ([]byte, error) {
	s.mu.Lock()
	ready := s.tables != nil && s.ctx.Err() == nil
	if ready {
		s.workers.Add(1)
		defer s.workers.Done()
	}
	s.mu.Unlock()
	if !ready {
		return nil, errors.New("the node is starting or stopping")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()

	switch tag, body := SplitTag(request); tag {
	case tagFence:
		return Answer(body, func(asks *fenceRequest) (fenceReply, error) { return s.serveFence(ctx, *asks) })
	case tagLevel:
		return Answer(body, func(goals *marks) (marks, error) { return s.level(ctx, from, *goals) })
	case tagFetch:
		return Answer(body, func(have *marks) (fetchReply, error) { return s.serveFetch(from, *have) })
	case tagStart:
		return Answer(body, func(r *startRequest) (*startReply, error) { return s.serveStart(from, r.Partitions) })
	case tagChunk:
		return Answer(body, func(r *chunkRequest) (*chunkReply, error) { return s.serveChunk(from, r) })
	default:
		return nil, fmt.Errorf("unknown tag %d", tag)
	}
}

// Pause sleeps for d, or until ctx ends.
func Pause(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
