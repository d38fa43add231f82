package sqlfront

import (
	"context"
	"crypto/rsa"
	"crypto/tls"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/engine"
	"github.com/shoaldb/shoal/sqlfront/plan"
	"github.com/shoaldb/shoal/sqlfront/wire"
	"github.com/shoaldb/shoal/txn"
)

// Cluster is what SQL needs of the manager: counters and status.
type Cluster = engine.Cluster

// Config joins a server to its node.
type Config struct {
	Node    layout.Node
	Txns    *txn.Service
	Cluster Cluster
	// Network leads to Receive and Serve on the other nodes.
	Network partition.Network
	TLS     *tls.Config
	RSAKey  *rsa.PrivateKey
	// RootPassword is set only on the founder, and used only if the catalog is still empty.
	RootPassword string
	Logger       *slog.Logger
}

// Server serves a node's SQL clients.
type Server struct {
	config   Config
	engine   *engine.Engine
	plans    *plan.Cache
	protocol *wire.Server

	closing          atomic.Bool
	deputies         deputies
	engineStatements atomic.Uint64

	mu       sync.Mutex
	sessions map[uint32]*session
}

// New returns a server, which the caller must close. It touches no data.
func New(config Config) (*Server, error) {
	if config.Logger == nil {
		config.Logger = slog.Default()
	}
	s := &Server{config: config, plans: plan.NewCache(), sessions: map[uint32]*session{}}
	s.engine = engine.New(engine.Config{
		Node: config.Node, Txns: config.Txns, Cluster: config.Cluster, Network: config.Network, Logger: config.Logger,
	})
	s.protocol = wire.NewServer(wire.Config{
		Handler:   doorman{s},
		Version:   engine.Version,
		TLS:       config.TLS,
		RSAKey:    config.RSAKey,
		MaxPacket: func() int { return int(engine.GlobalNumber("max_allowed_packet")) },
		Logger:    config.Logger,
	})
	config.Txns.SetEvaluator(s.evaluate)
	return s, nil
}

// Start loads the catalog, once Txns has tables. The founder creates it; the others wait for that.
func (s *Server) Start(ctx context.Context) error {
	var found func(*catalog.Draft) error
	if s.config.RootPassword != "" {
		found = func(d *catalog.Draft) error { return engine.Found(d, s.config.RootPassword) }
	}
	return s.engine.Catalog().Start(ctx, found)
}

// Accept serves a listener's clients until Close.
func (s *Server) Accept(listener net.Listener) error { return s.protocol.Accept(listener) }

// Receive is the far end of Network.Send, which SQL does not use.
func (s *Server) Receive(layout.Node, []byte) {}

// Serve is the far end of Network.Call.
func (s *Server) Serve(ctx context.Context, _ layout.Node, request []byte) ([]byte, error) {
	return nil, s.engine.Catalog().Serve(ctx, request)
}

// Close cuts every connection, which rolls its transaction back.
func (s *Server) Close() error {
	s.closing.Store(true)
	s.protocol.Close()
	s.engine.Catalog().Close()
	return nil
}
