package memnet

import (
	"context"
	"errors"
	"sync"

	"github.com/shoaldb/shoal/partition/layout"
)

// ErrUnreachable is the error of a call whose request or reply was lost.
var ErrUnreachable = errors.New("memnet: peer is unreachable")

// Handler is the far end of an Endpoint.
type Handler interface {
	// Receive must not block.
	Receive(from layout.Node, message []byte)
	Serve(ctx context.Context, from layout.Node, request []byte) ([]byte, error)
}

// Network joins endpoints. It is safe for concurrent use.
type Network struct {
	running sync.WaitGroup

	mu        sync.Mutex
	endpoints map[address]*Endpoint
	cuts      map[route]bool
	calls     map[*call]struct{}
	intercept func(from, to layout.Node, service string, payload []byte) bool
	closed    bool
}

type address struct {
	node    layout.Node
	service string
}

type route struct{ from, to layout.Node }

// New returns a network with no endpoints.
func New() *Network {
	return &Network{endpoints: map[address]*Endpoint{}, cuts: map[route]bool{}, calls: map[*call]struct{}{}}
}

// Endpoint returns the node's endpoint for a service: the same one each time, until Detach.
func (n *Network) Endpoint(node layout.Node, service string) *Endpoint {
	n.mu.Lock()
	defer n.mu.Unlock()
	at := address{node, service}
	if n.endpoints[at] == nil {
		n.endpoints[at] = &Endpoint{network: n, address: at, queues: map[layout.Node][]packet{}}
	}
	return n.endpoints[at]
}

// Detach crashes a node. Its endpoints go dead for good, and calls from and to
// it fail. Once Detach returns, no Receive of that node runs, so do not call it from one.
func (n *Network) Detach(node layout.Node) {
	var dead []*Endpoint
	n.mu.Lock()
	for at, e := range n.endpoints {
		if at.node == node {
			delete(n.endpoints, at)
			dead = append(dead, e)
		}
	}
	n.failCalls(func(r route) bool { return r.from == node || r.to == node })
	n.mu.Unlock()
	for _, e := range dead {
		e.Handle(nil)
	}
}

// Cut drops what from sends to to, replies included, and fails the calls in
// flight between them. Later calls in the other direction are served, then fail.
func (n *Network) Cut(from, to layout.Node) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts[route{from, to}] = true
	n.failCalls(func(r route) bool { return r == route{from, to} || r == route{to, from} })
}

// Heal undoes Cut.
func (n *Network) Heal(from, to layout.Node) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.cuts, route{from, to})
}

// Intercept shows f each message and request that is about to arrive; nil
// removes it. A request that f drops fails its call. f runs concurrently for
// different links. It may call Cut or Detach, or block to hold up its link.
func (n *Network) Intercept(f func(from, to layout.Node, service string, payload []byte) (deliver bool)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.intercept = f
}

// Close fails all calls, and waits for every Receive and Serve to return.
func (n *Network) Close() {
	n.mu.Lock()
	n.closed = true
	n.failCalls(func(route) bool { return true })
	n.mu.Unlock()
	n.running.Wait()
}

// failCalls and passes need n.mu.

func (n *Network) failCalls(broken func(route) bool) {
	for c := range n.calls {
		if broken(c.route) {
			c.cancel()
		}
	}
}

// passes reports whether anything gets from one endpoint to the other now.
func (n *Network) passes(from, to *Endpoint) bool {
	return !n.closed && to != nil && n.endpoints[from.address] == from && n.endpoints[to.address] == to &&
		!n.cuts[route{from.node, to.node}]
}
