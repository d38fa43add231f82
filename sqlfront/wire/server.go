package wire

import (
	"cmp"
	"context"
	"crypto/rsa"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Defaults, which are MySQL's.
const (
	DefaultMaxPacket     = 64 << 20
	DefaultLoginTimeout  = 10 * time.Second
	DefaultMaxStatements = 16382
)

// Config sets up a [Server]. Handler and Version are required.
type Config struct {
	Handler Handler
	Version string // as in the greeting, such as "8.4.0-shoal"

	TLS    *tls.Config     // nil offers no TLS
	RSAKey *rsa.PrivateKey // lets caching_sha2_password work without TLS

	// MaxPacket is max_allowed_packet, which a connection reads when it logs in.
	MaxPacket func() int
	// NextID numbers the connections; by default they count from 1.
	NextID func() uint32

	LoginTimeout  time.Duration
	MaxStatements int    // prepared on one connection
	TempDir       string // for the rows of large cursors; by default the system's
	Logger        *slog.Logger
}

// Server speaks the MySQL protocol on any number of listeners.
type Server struct {
	config    Config
	passwords passwordCache
	started   time.Time

	lifetime context.Context
	stop     context.CancelCauseFunc
	running  sync.WaitGroup

	mu            sync.Mutex
	conns         map[*Conn]struct{}
	connections   uint64
	endedCommands uint64 // of connections that are gone
}

// NewServer returns a server, which the caller must close.
func NewServer(config Config) *Server {
	config.LoginTimeout = cmp.Or(config.LoginTimeout, DefaultLoginTimeout)
	config.MaxStatements = cmp.Or(config.MaxStatements, DefaultMaxStatements)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	if config.MaxPacket == nil {
		config.MaxPacket = func() int { return DefaultMaxPacket }
	}
	if config.NextID == nil {
		var last atomic.Uint32
		config.NextID = func() uint32 { return last.Add(1) }
	}
	s := &Server{config: config, started: time.Now(), conns: map[*Conn]struct{}{}}
	s.lifetime, s.stop = context.WithCancelCause(context.Background())
	s.running.Go(s.watchConnections)
	return s
}

// Accept serves the listener's clients. It closes the listener, and returns
// nil, when the server is closed.
func (s *Server) Accept(listener net.Listener) error {
	defer context.AfterFunc(s.lifetime, func() { _ = listener.Close() })()
	for {
		client, err := listener.Accept()
		switch {
		case err == nil:
			s.start(client)
		case s.lifetime.Err() != nil:
			return nil
		case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
			s.config.Logger.Warn("cannot accept SQL clients for now", "error", err)
			time.Sleep(100 * time.Millisecond)
		default:
			return fmt.Errorf("accept SQL clients: %w", err)
		}
	}
}

// Close cuts every connection and returns once their sessions are closed.
func (s *Server) Close() {
	s.mu.Lock()
	s.stop(ErrConnectionClosed)
	s.mu.Unlock()
	s.running.Wait()
}

// Stats are a server's counters.
type Stats struct {
	Uptime      time.Duration
	Connected   int    // connections now open
	Connections uint64 // connections ever accepted
	Commands    uint64
}

// Stats returns the counters.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := Stats{Uptime: time.Since(s.started), Connected: len(s.conns), Connections: s.connections, Commands: s.endedCommands}
	for c := range s.conns {
		stats.Commands += c.activity.Load() / 2
	}
	return stats
}

func (s *Server) start(client net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lifetime.Err() != nil {
		_ = client.Close()
		return
	}
	c := s.newConn(client)
	s.conns[c] = struct{}{}
	s.connections++
	s.running.Go(func() {
		defer s.forget(c)
		s.serve(c)
	})
}

func (s *Server) forget(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
	s.endedCommands += c.activity.Load() / 2
}

func (s *Server) newConn(client net.Conn) *Conn {
	c := &Conn{server: s, id: s.config.NextID(), socket: newSocket(client)}
	c.packets = packets{stream: c.socket, limit: maxLoginPacket}
	c.results = Results{conn: c, out: &c.packets}
	c.lifetime, c.close = context.WithCancelCause(s.lifetime)
	c.renewCommandContext()
	return c
}

// serve runs a connection to its end. A panic costs only this connection.
func (s *Server) serve(c *Conn) {
	context.AfterFunc(c.lifetime, func() { _ = c.socket.Close() })
	defer s.logPanic(c)
	defer c.closeSession()
	defer c.Close()
	defer c.socket.release()

	err := c.handshake()
	for err == nil && !c.lastCommand {
		err = c.serveCommand()
	}
	c.sayGoodbye(err)
	s.config.Logger.Debug("SQL connection ended", "connection", c.id, "client", c.RemoteAddr(), "reason", err)
}

func (s *Server) logPanic(c *Conn) {
	if cause := recover(); cause != nil {
		s.config.Logger.Error("closing a SQL connection after a panic", "connection", c.id, "panic", cause, "stack", string(debug.Stack()))
	}
}
