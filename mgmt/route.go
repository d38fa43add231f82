package mgmt

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

var errNotLeader = errors.New("not the manager's leader")

// route is a belief about who leads.
type route struct {
	// leader is zero while there is no such belief.
	leader layout.Node
	// held ends when the belief changes, and with it the calls that were made on it.
	held    context.Context
	abandon context.CancelFunc
}

type router struct {
	life    context.Context
	mu      sync.Mutex
	current *route
}

func (r *router) init(life context.Context) {
	r.life = life
	r.current = r.newRoute(0)
}

func (r *router) newRoute(leader layout.Node) *route {
	held, abandon := context.WithCancel(r.life)
	return &route{leader, held, abandon}
}

func (r *router) get() *route {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current
}

func (r *router) set(leader layout.Node) { r.replace(nil, leader) }

// replace changes the route, unless old is given and is no longer the current one.
func (r *router) replace(old *route, leader layout.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if (old == nil || old == r.current) && r.current.leader != leader {
		r.current.abandon()
		r.current = r.newRoute(leader)
	}
}

// await returns a route that has a leader.
func (r *router) await(ctx context.Context) (*route, error) {
	for r.life.Err() == nil {
		current := r.get()
		if current.leader != 0 {
			return current, ctx.Err()
		}
		select {
		case <-current.held.Done():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, ErrClosed
}

// ask repeats a request until a leader answers it, or ctx or the agent ends.
func (a *Agent) ask(ctx context.Context, req *request) (*reply, error) {
	for {
		via, err := a.router.await(ctx)
		if err != nil {
			return nil, err
		}
		if answer := a.try(ctx, via, req); answer != nil {
			return answer, nil
		}
	}
}

// try sends a request once. It returns nil, and gives up the route, unless a leader answers.
func (a *Agent) try(ctx context.Context, via *route, req *request) *reply {
	attempt, cancel := context.WithTimeout(via.held, callTimeout)
	defer cancel()
	if ctx != a.life {
		defer context.AfterFunc(ctx, cancel)()
	}
	answer, err := a.call(attempt, via.leader, req)
	if err == nil {
		return answer
	}
	if ctx.Err() == nil {
		a.router.replace(via, 0)
	}
	return nil
}

// call sends a request to a node, which may be this one. It is an error if another answers, or if the node had to lead and does not.
func (a *Agent) call(ctx context.Context, to layout.Node, req *request) (*reply, error) {
	message := encode(a.sign(req, to))
	var data []byte
	var err error
	switch {
	case to == a.id.Node:
		data, err = a.Serve(ctx, message)
	case req.Verb == verbStamps || req.Verb == verbCount:
		data, err = a.cfg.Network.CallHot(ctx, to, message)
	default:
		data, err = a.cfg.Network.Call(ctx, to, message)
	}
	answer, err := readReply(data, err)
	if err != nil {
		return nil, err
	}
	switch answer.Refusal {
	case refusedCluster, refusedNode:
		return nil, fmt.Errorf("node %d is no longer at its address", to)
	case refusedRemoved:
		a.end(ErrRemoved)
		return nil, ErrRemoved
	case refusedNotLeader:
		return nil, errNotLeader
	default:
		return answer, nil
	}
}

func (a *Agent) sign(req *request, to layout.Node) *request {
	req.Cluster, req.From, req.To = a.id.Cluster, a.id.Node, to
	req.Applied, req.Seen = a.applied(), layout.Timestamp(a.seen.Load())
	return req
}

func callAddress(ctx context.Context, network Network, address string, req *request, timeout time.Duration) (*reply, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return readReply(network.CallAddress(ctx, address, encode(req)))
}

func readReply(data []byte, err error) (*reply, error) {
	if err != nil {
		return nil, err
	}
	answer := new(reply)
	return answer, decode(data, answer)
}
