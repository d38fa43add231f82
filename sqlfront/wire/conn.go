package wire

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Conn is a client's connection. ID, RemoteAddr, Host, Interrupt and Close may
// be called from any goroutine; the rest are for its own session.
type Conn struct {
	server       *Server
	id           uint32
	socket       *socket
	tls          *tls.Conn // nil without TLS
	packets      packets
	capabilities capability
	nonce        [nonceBytes]byte

	session       Session
	results       Results
	bindings      bindings
	statements    map[uint32]*statement
	lastStatement uint32
	longDataBytes int
	upload        *upload
	lastCommand   bool

	// activity counts the starts and ends of commands, so it is odd during one.
	activity  atomic.Uint64
	idleLimit atomic.Int64
	watch     watch

	lifetime context.Context
	close    context.CancelCauseFunc
	command  context.Context // serves command after command, until one is interrupted

	mu        sync.Mutex
	interrupt context.CancelCauseFunc
}

// ID is the number that the client was given in the greeting.
func (c *Conn) ID() uint32 { return c.id }

// RemoteAddr is the client's address.
func (c *Conn) RemoteAddr() net.Addr { return c.socket.RemoteAddr() }

// Host is the client's IP address, or "localhost" on a Unix socket. No name is looked up.
func (c *Conn) Host() string {
	if address, ok := c.RemoteAddr().(*net.TCPAddr); ok {
		return address.IP.String()
	}
	return "localhost"
}

// TLS describes the connection's encryption; it is nil if there is none.
func (c *Conn) TLS() *tls.ConnectionState {
	if c.tls == nil {
		return nil
	}
	return new(c.tls.ConnectionState())
}

// FoundRows reports whether the client wants the rows that an UPDATE matched,
// and not those that it changed, as its affected rows.
func (c *Conn) FoundRows() bool { return c.has(capFoundRows) }

// MultiStatements reports whether a query may hold several statements. The
// client can change that between commands.
func (c *Conn) MultiStatements() bool { return c.has(capMultiStatements) }

// MultiResults reports whether the client can take several results, as from CALL.
func (c *Conn) MultiResults() bool { return c.has(capMultiResults) }

// Interactive reports whether interactive_timeout applies in place of wait_timeout.
func (c *Conn) Interactive() bool { return c.has(capInteractive) }

// Attributes returns the query attributes of the running command, valid until it returns.
func (c *Conn) Attributes() []Attribute { return c.bindings.attributes }

// SetIdleLimit has the connection closed once it has run no command for that
// long (wait_timeout). Zero, the default, means never.
func (c *Conn) SetIdleLimit(limit time.Duration) { c.idleLimit.Store(int64(limit)) }

// CloseAfterReply ends the connection once the running command has been answered (COMMIT RELEASE).
func (c *Conn) CloseAfterReply() { c.lastCommand = true }

// Interrupt cancels the running command, if any, and leaves the connection open (KILL QUERY).
func (c *Conn) Interrupt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.interrupt(ErrInterrupted)
}

// Close cancels the running command and cuts the connection (KILL). It does
// not wait: the connection's goroutine closes the session.
func (c *Conn) Close() { c.close(ErrConnectionClosed) }

func (c *Conn) renewCommandContext() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.command, c.interrupt = context.WithCancelCause(c.lifetime)
}

func (c *Conn) has(flag capability) bool { return c.capabilities&flag != 0 }

func (c *Conn) status() Status { return c.session.Status() }

func (c *Conn) closeSession() {
	c.closeStatements()
	if session := c.session; session != nil {
		c.session = nil
		session.Close()
	}
}
