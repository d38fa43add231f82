package node

import (
	"context"
	"net"
	"sync"

	"github.com/shoaldb/shoal/mgmt"
	"github.com/shoaldb/shoal/node/rpc"
	"github.com/shoaldb/shoal/partition/layout"
)

// These numbers are part of the peer protocol.
const (
	managerService   rpc.Service = 1
	partitionService rpc.Service = 2
	txnService       rpc.Service = 3
	sqlService       rpc.Service = 4
)

// managerNetwork is the near end of mgmt's traffic.
type managerNetwork struct {
	transport    *rpc.Transport
	control, hot *rpc.Endpoint
}

func newManagerNetwork(t *rpc.Transport) managerNetwork {
	return managerNetwork{t, t.Endpoint(managerService, rpc.Control), t.Endpoint(managerService, rpc.Hot)}
}

func (m managerNetwork) Call(ctx context.Context, to layout.Node, request []byte) ([]byte, error) {
	return m.control.Call(ctx, to, request)
}

func (m managerNetwork) CallHot(ctx context.Context, to layout.Node, request []byte) ([]byte, error) {
	return m.hot.Call(ctx, to, request)
}

func (m managerNetwork) CallAddress(ctx context.Context, address string, request []byte) ([]byte, error) {
	return m.transport.Visit(ctx, address, request)
}

func (m managerNetwork) Dial(ctx context.Context, address string) (net.Conn, error) {
	return m.transport.Tunnel(ctx, address)
}

// managerHandler is the far end. The manager makes only calls.
type managerHandler struct{ agent *mgmt.Agent }

func (managerHandler) Receive(layout.Node, []byte) {}

func (h managerHandler) Serve(ctx context.Context, _ layout.Node, request []byte) ([]byte, error) {
	return h.agent.Serve(ctx, request)
}

// admissionWatch closes admitted once its worker has tables.
type admissionWatch struct {
	mgmt.Worker
	admitted chan struct{}
	once     sync.Once
}

func (w *admissionWatch) Apply(tables *layout.Tables, self layout.Incarnation) {
	w.Worker.Apply(tables, self)
	w.once.Do(func() { close(w.admitted) })
}
