package memnet

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/shoaldb/shoal/partition/layout"
)

// Endpoint is one service of one node. It implements partition.Network.
type Endpoint struct {
	network *Network
	address

	// queues holds what is on its way to each peer, under network.mu. A peer
	// has an entry exactly while a goroutine drains it.
	queues map[layout.Node][]packet

	receiving sync.RWMutex
	handler   Handler
}

type packet struct {
	to      *Endpoint
	payload []byte
	call    *call // nil for a message
}

type call struct {
	route
	// ctx is Serve's. As on a real link, it has none of the caller's values, nor its deadline.
	ctx     context.Context
	cancel  context.CancelFunc
	replies chan reply
}

type reply struct {
	payload []byte
	err     error
}

// Handle sets the endpoint's handler. Whatever arrives while it has none is lost.
func (e *Endpoint) Handle(h Handler) {
	e.receiving.Lock()
	defer e.receiving.Unlock()
	e.handler = h
}

// Send queues a message for the peer's Receive.
func (e *Endpoint) Send(to layout.Node, message []byte) { e.enqueue(to, message, nil) }

// Call returns what the peer's Serve returns. Of an error only the text travels.
func (e *Endpoint) Call(ctx context.Context, to layout.Node, request []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c := &call{route: route{e.node, to}, replies: make(chan reply, 1)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	defer func() {
		c.cancel()
		e.network.mu.Lock()
		defer e.network.mu.Unlock()
		delete(e.network.calls, c)
	}()
	if !e.enqueue(to, request, c) {
		return nil, ErrUnreachable
	}
	select {
	case r := <-c.replies:
		return r.payload, r.err
	case <-c.ctx.Done():
	case <-ctx.Done():
	}
	return nil, cmp.Or(ctx.Err(), ErrUnreachable)
}

func (e *Endpoint) enqueue(to layout.Node, payload []byte, c *call) bool {
	if to == e.node {
		panic("memnet: a node addressed itself")
	}
	n := e.network
	n.mu.Lock()
	defer n.mu.Unlock()
	peer := n.endpoints[address{to, e.service}]
	if !n.passes(e, peer) {
		return false
	}
	if c != nil {
		n.calls[c] = struct{}{}
	}
	queue, draining := e.queues[to]
	e.queues[to] = append(queue, packet{peer, payload, c})
	if !draining {
		n.running.Go(func() { e.drain(to) })
	}
	return true
}

func (e *Endpoint) drain(to layout.Node) {
	n := e.network
	for {
		n.mu.Lock()
		queue, intercept := e.queues[to], n.intercept
		if len(queue) == 0 {
			delete(e.queues, to)
			n.mu.Unlock()
			return
		}
		p := queue[0]
		e.queues[to] = queue[1:]
		n.mu.Unlock()

		arrives := e.reaches(p.to)
		if arrives && intercept != nil {
			arrives = intercept(e.node, to, e.service, p.payload) && e.reaches(p.to)
		}
		if (!arrives || !e.deliver(p)) && p.call != nil {
			p.call.cancel()
		}
	}
}

func (e *Endpoint) reaches(peer *Endpoint) bool {
	e.network.mu.Lock()
	defer e.network.mu.Unlock()
	return e.network.passes(e, peer)
}

func (e *Endpoint) deliver(p packet) bool {
	p.to.receiving.RLock()
	defer p.to.receiving.RUnlock()
	switch handler := p.to.handler; {
	case handler == nil:
		return false
	case p.call == nil:
		handler.Receive(e.node, p.payload)
	default:
		e.network.running.Go(func() {
			payload, err := handler.Serve(p.call.ctx, e.node, p.payload)
			switch {
			case p.call.ctx.Err() != nil || !p.to.reaches(e):
				p.call.cancel()
			case err != nil:
				p.call.replies <- reply{err: errors.New(err.Error())}
			default:
				p.call.replies <- reply{payload: payload}
			}
		})
	}
	return true
}
