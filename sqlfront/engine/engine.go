package engine

import (
	"context"
	"log/slog"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/txn"
)

// Version is the version that clients are told.
const Version = "8.4.0-shoal"

// Cluster is what SQL needs of the manager.
type Cluster interface {
	// Reserve takes count consecutive values of a counter, all above both above and
	// any taken before. With a count of zero it only raises, and returns the next value.
	Reserve(ctx context.Context, counter, count, above uint64) (first uint64, err error)
	// SetCounter sets a counter's next value, which may be lower. Zero drops the counter.
	SetCounter(ctx context.Context, counter, next uint64) error
	Status(ctx context.Context) (layout.Status, error)
}

// Config joins the engine to its node.
type Config struct {
	Node    layout.Node
	Txns    *txn.Service
	Cluster Cluster
	Network partition.Network
	Logger  *slog.Logger
}

// Engine is shared by a node's sessions.
type Engine struct {
	config  Config
	catalog *catalog.Catalog
	memory  *sql.MemoryManager
	// trusted checks no privileges. It runs the statements that DDL makes up.
	trusted *analyzer.Analyzer
	admin   Admin

	mu sync.Mutex
	// guarded checks privileges, against the accounts of guardedVersion.
	guarded        *analyzer.Analyzer
	guardedVersion uint64
}

// New returns an engine with a catalog that is yet to be started.
func New(config Config) *Engine {
	configureOnce()
	e := &Engine{config: config, memory: sql.NewMemoryManager(sql.ProcessMemory), trusted: newAnalyzer()}
	e.catalog = catalog.New(catalog.Config{
		Node:        config.Node,
		Txns:        config.Txns,
		Network:     config.Network,
		Compile:     e.compile,
		DropCounter: func(ctx context.Context, counter uint64) error { return config.Cluster.SetCounter(ctx, counter, 0) },
		Logger:      config.Logger,
	})
	return e
}

// Catalog returns the node's catalog.
func (e *Engine) Catalog() *catalog.Catalog { return e.catalog }

func newAnalyzer() *analyzer.Analyzer {
	a := analyzer.NewDefault(provider{})
	a.Catalog.StatsProvider = noStatistics{}
	a.Runner = programRunner{}
	a.ExecBuilder.Runner = a.Runner
	a.ExecBuilder.PriorityBuilder = builder{a.ExecBuilder}
	return a
}

// now returns a timestamp above that of every commit so far.
func (e *Engine) now(ctx context.Context) (layout.Timestamp, error) {
	tx := e.config.Txns.NewTxn()
	tx.Begin(txn.Options{})
	defer tx.Rollback()
	return tx.Snapshot(ctx)
}
