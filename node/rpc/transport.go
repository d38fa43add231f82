package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/shoaldb/shoal/node/rpc/peerpb"
	"github.com/shoaldb/shoal/partition/layout"
)

// MaxPayloadBytes bounds a message, a request or a reply.
const MaxPayloadBytes = 1<<30 + 1<<28

var (
	// ErrClosed says that the transport has been closed.
	ErrClosed = errors.New("the transport is closed")
	// ErrTooLarge says that a payload exceeds MaxPayloadBytes.
	ErrTooLarge = fmt.Errorf("payload exceeds %d bytes", MaxPayloadBytes)
)

// Lane is a class of traffic that never waits behind another.
type Lane = peerpb.Lane

// The lanes.
const (
	Hot     = peerpb.Lane_LANE_HOT
	Bulk    = peerpb.Lane_LANE_BULK
	Control = peerpb.Lane_LANE_CONTROL
)

// Service numbers a kind of traffic. Both ends must agree on its meaning.
type Service uint8

// Handler is the far end of an Endpoint.
type Handler interface {
	// Receive runs on the link's reader, so it must not block.
	Receive(from layout.Node, message []byte)
	// Serve runs on a goroutine of its own. Its context ends when the caller
	// gives up or the link breaks. Of its error only the text travels.
	Serve(ctx context.Context, from layout.Node, request []byte) ([]byte, error)
}

// Directory finds peers, and answers those who come by address.
type Directory interface {
	// Address is asked before each dial.
	Address(layout.Node) (string, bool)
	// Serve is the far end of Visit.
	Serve(ctx context.Context, request []byte) ([]byte, error)
	// ServeConn is the far end of Tunnel. It closes the connection before it returns.
	ServeConn(net.Conn)
}

// Member is what a transport needs to act for a member of a cluster.
type Member struct {
	Cluster   string
	Node      layout.Node
	Directory Directory
}

// Transport is one node's end of all its links. It is safe for concurrent use.
type Transport struct {
	tls     *tls.Config
	server  *grpc.Server
	logger  *slog.Logger
	timing  timing
	workers workers

	// alive ends with Close.
	alive context.Context
	close context.CancelCauseFunc

	// Start publishes handlers along with member.
	handlers map[uint32]Handler
	member   atomic.Pointer[Member]

	// links is replaced whole, under mu, so that the hot path reads it without a lock.
	links atomic.Pointer[map[linkKey]*link]
	mu    sync.Mutex
}

type linkKey struct {
	peer layout.Node
	lane Lane
}

// New returns a transport that talks only to nodes that know clusterKey.
func New(clusterKey string, logger *slog.Logger) (*Transport, error) {
	config, err := mutualTLS(clusterKey)
	if err != nil {
		return nil, fmt.Errorf("derive TLS from the cluster key: %w", err)
	}
	t := &Transport{tls: config, logger: logger, timing: defaultTiming, handlers: map[uint32]Handler{}}
	t.alive, t.close = context.WithCancelCause(context.Background())
	t.links.Store(&map[linkKey]*link{})
	t.server = newServer(t)
	return t, nil
}

// Serve accepts peers until Close, and then returns nil. It closes the listener.
func (t *Transport) Serve(listener net.Listener) error {
	if err := t.server.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Start opens the transport to the cluster. Until then, messages are dropped and calls fail.
func (t *Transport) Start(m Member) { t.member.Store(&m) }

// Close breaks all links, and waits for every Handler's Receive and Serve to return.
func (t *Transport) Close() {
	t.close(ErrClosed)
	t.server.Stop()
	for _, l := range *t.links.Load() {
		l.close()
	}
	t.workers.close()
}

func (t *Transport) link(key linkKey) *link {
	if l := (*t.links.Load())[key]; l != nil {
		return l
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	links := maps.Clone(*t.links.Load())
	if links[key] == nil {
		links[key] = &link{transport: t, linkKey: key}
		t.links.Store(&links)
	}
	return links[key]
}

// Endpoint is one service on one lane. It implements partition.Network.
type Endpoint struct {
	transport *Transport
	service   uint32
	lane      Lane
}

// Endpoint returns the near end of a service.
func (t *Transport) Endpoint(service Service, lane Lane) *Endpoint {
	return &Endpoint{t, uint32(service), lane}
}

// Handle sets the far end of a service, on all lanes. Call it before Start.
func (t *Transport) Handle(service Service, h Handler) { t.handlers[uint32(service)] = h }

// Send queues a message for the peer's Receive. It does not block.
func (e *Endpoint) Send(to layout.Node, message []byte) {
	if len(message) > MaxPayloadBytes {
		e.transport.logger.Error("dropped a message", "peer", to, "error", ErrTooLarge)
		return
	}
	e.session(to).send(item{kind: peerpb.Kind_KIND_MESSAGE, service: e.service, payload: message})
}

// Call returns what the peer's Serve returns. After an error the caller cannot tell whether Serve ran.
func (e *Endpoint) Call(ctx context.Context, to layout.Node, request []byte) ([]byte, error) {
	if len(request) > MaxPayloadBytes {
		return nil, ErrTooLarge
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return e.session(to).call(ctx, e.service, request)
}

func (e *Endpoint) session(to layout.Node) *session {
	return e.transport.link(linkKey{to, e.lane}).open()
}
