package state

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/shoaldb/shoal/partition/layout"
)

const (
	callTimeout = 2 * time.Second
	resendPause = 50 * time.Millisecond
	hungDisk    = 2 * time.Second
)

var errHungDisk = errors.New("this node's disk makes no progress")

// transport is Raft's own, but for what AppendEntries adds.
type transport struct {
	*raft.NetworkTransport
	streams *streams
	raft    atomic.Pointer[raft.Raft]
	// writing is when the write to the log that is under way, if any, began.
	writing atomic.Pointer[time.Time]

	mu sync.Mutex
	// matched is the last index that each follower is known to have, while it answers.
	matched map[layout.Node]uint64
}

func newTransport(cfg RaftConfig, logger hclog.Logger) *transport {
	s := &streams{node: cfg.Node, dial: cfg.Dial, incoming: make(chan net.Conn)}
	s.open, s.close = context.WithCancel(context.Background())
	return &transport{
		streams: s,
		matched: make(map[layout.Node]uint64),
		NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream: s, Logger: logger, Timeout: callTimeout, MaxPool: 2,
			MaxRPCsInFlight: 1, // no pipeline, which would go round AppendEntries
		}),
	}
}

// AppendEntries notes how far the follower has come, and keeps trying one that
// does not answer. Left to itself, Raft backs off for up to ten seconds, in
// which a seat that has returned would be of no use to the quorum.
//
// It sends nothing while the disk hangs. Raft's heartbeats would go on, and
// keep the others from replacing a leader that can commit nothing.
func (t *transport) AppendEntries(id raft.ServerID, at raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	follower := nodeAt(at)
	for {
		err := errHungDisk
		if since := t.writing.Load(); since == nil || time.Since(*since) < hungDisk {
			err = t.NetworkTransport.AppendEntries(id, at, req, resp)
		}
		t.mu.Lock()
		if err != nil || !resp.Success {
			delete(t.matched, follower)
		} else if n := len(req.Entries); n > 0 {
			t.matched[follower] = req.Entries[n-1].Index
		}
		t.mu.Unlock()
		if err == nil || !t.leads(follower, req.Term) {
			return err
		}
		select {
		case <-time.After(resendPause):
		case <-t.streams.open.Done():
			return err
		}
	}
}

func (t *transport) leads(follower layout.Node, term uint64) bool {
	r := t.raft.Load()
	return r != nil && r.State() == raft.Leader && r.CurrentTerm() == term &&
		(slices.Contains(servers(r, raft.Voter), follower) || slices.Contains(servers(r, raft.Nonvoter), follower))
}

func (t *transport) keepsUp(follower layout.Node, lastIndex uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	matched, answers := t.matched[follower]
	return answers && matched+seatingLag >= lastIndex
}

// streams is a raft.StreamLayer over the node's streams. Closing it closes them all.
type streams struct {
	node     layout.Node
	dial     func(context.Context, layout.Node) (net.Conn, error)
	incoming chan net.Conn
	open     context.Context
	close    context.CancelFunc
}

func (s *streams) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.open, timeout)
	defer cancel()
	conn, err := s.dial(ctx, nodeAt(address))
	if err != nil {
		return nil, err
	}
	return s.adopt(conn), nil
}

func (s *streams) serve(conn net.Conn) {
	adopted := s.adopt(conn)
	select {
	case s.incoming <- adopted:
	case <-adopted.closed:
	}
	<-adopted.closed
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case conn := <-s.incoming:
		return conn, nil
	case <-s.open.Done():
		return nil, net.ErrClosed
	}
}

func (s *streams) Close() error {
	s.close()
	return nil
}

func (s *streams) Addr() net.Addr { return nodeAddr(s.node) }

func (s *streams) adopt(conn net.Conn) *stream {
	c := &stream{Conn: conn, closed: make(chan struct{})}
	c.shut = sync.OnceValue(func() error {
		defer close(c.closed)
		return conn.Close()
	})
	c.disown = context.AfterFunc(s.open, func() { _ = c.shut() })
	return c
}

type stream struct {
	net.Conn
	shut   func() error
	disown func() bool
	closed chan struct{}
}

func (c *stream) Close() error {
	c.disown()
	return c.shut()
}

type nodeAddr layout.Node

func (nodeAddr) Network() string  { return "shoal" }
func (a nodeAddr) String() string { return string(serverAddress(layout.Node(a))) }
