package rpc

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shoaldb/shoal/node/rpc/peerpb"
	"github.com/shoaldb/shoal/partition/layout"
)

type timing struct {
	// dial bounds an attempt to connect, and redial is the pause after a failed one.
	dial, redial time.Duration
	// An idle link shows a sign of life every other tick.
	tick time.Duration
}

var defaultTiming = timing{dial: 2 * time.Second, redial: 20 * time.Millisecond, tick: 250 * time.Millisecond}

var (
	errNoAddress = errors.New("its address is not known")
	errReplaced  = errors.New("it has connected anew")
)

// link is one lane to one peer: a series of sessions, each begun only when the one before has failed.
//
// Either end may dial. If both do at once, the lower node's attempt wins. The
// higher gives up its own, moves what it has queued to the winner, and names the
// loser in its welcome. The lower judges no hello while its own attempt is open,
// so it can always tell the loser from the hello of a peer that has restarted.
type link struct {
	transport *Transport
	linkKey

	// receiving is held while a batch is dispatched, so that a session's last one precedes its successor's first.
	receiving sync.Mutex

	// current is written under mu.
	current atomic.Pointer[session]

	mu sync.Mutex
	// dialling is the open attempt to connect current, if any.
	dialling *attempt
	// loser names the attempt that the peer gave up for ours.
	loser    uint64
	failedAt time.Time
	// complaint is why the last attempt failed. The same reason is logged once.
	complaint string
}

type attempt struct {
	name  uint64
	abort context.CancelFunc
	over  chan struct{}
}

// open returns the session to queue on. If the last has failed, it begins one and dials.
func (l *link) open() *session {
	if s := l.current.Load(); s != nil && !s.failed.Load() {
		return s
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.current.Load(); s != nil && !s.failed.Load() {
		return s
	}
	s := newSession(l)
	l.current.Store(s)
	ctx, abort := context.WithCancel(s.alive)
	l.dialling = &attempt{name: rand.Uint64() | 1, abort: abort, over: make(chan struct{})}
	go l.dial(ctx, s, l.dialling, l.transport.timing.redial-time.Since(l.failedAt))
	return s
}

func (l *link) dial(ctx context.Context, s *session, a *attempt, pause time.Duration) {
	defer a.abort()
	time.Sleep(pause)
	stream, welcome, err := l.greet(ctx, a)
	if l.conclude(s, a, welcome, err) {
		s.run(stream)
	}
}

func (l *link) greet(ctx context.Context, a *attempt) (stream, *peerpb.Hello, error) {
	t := l.transport
	member := t.member.Load()
	if member == nil {
		return nil, nil, errStarting
	}
	address, ok := member.Directory.Address(l.peer)
	if !ok {
		return nil, nil, errNoAddress
	}
	return t.greet(ctx, a.abort, address, peerpb.PeerClient.Link, l.hello(a.name))
}

// conclude ends an attempt, and reports whether its stream is to carry the session.
func (l *link) conclude(s *session, a *attempt, welcome *peerpb.Hello, err error) bool {
	defer close(a.over)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dialling != a {
		return false
	}
	l.dialling = nil
	if err == nil {
		l.loser, l.complaint = welcome.GetAttempt(), ""
		return true
	}
	s.fail(err)
	l.failedAt = time.Now()
	if err.Error() != l.complaint && l.transport.alive.Err() == nil {
		l.complaint = err.Error()
		l.log("cannot reach a peer", err)
	}
	return false
}

func (s server) Link(stream peerpb.Peer_LinkServer) error {
	member, hello, err := s.transport.admitMember(stream)
	if err != nil {
		return err
	}
	l := s.transport.link(linkKey{layout.Node(hello.From), hello.Lane})
	if member.Node < l.peer {
		l.awaitOwnAttempt()
	}
	if err := stream.Context().Err(); err != nil {
		return err
	}
	session, gaveUp := l.accept(hello.Attempt)
	if session == nil {
		return status.Error(codes.AlreadyExists, "both ends dialled")
	}
	if err := stream.SendMsg(&peerpb.Batch{Hello: l.hello(gaveUp)}); err != nil {
		session.fail(err)
		return err
	}
	session.run(stream)
	return status.Error(codes.Aborted, "it ended the link")
}

func (l *link) awaitOwnAttempt() {
	l.mu.Lock()
	a := l.dialling
	l.mu.Unlock()
	if a != nil {
		<-a.over
	}
}

// accept returns the session that the peer's attempt is to carry, or nil for an attempt that has lost.
func (l *link) accept(name uint64) (s *session, gaveUp uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if name == l.loser {
		return nil, 0
	}
	l.complaint = ""
	s = l.current.Load()
	if a := l.dialling; a != nil {
		l.dialling = nil
		a.abort()
		return s, a.name
	}
	if s != nil {
		s.fail(errReplaced)
	}
	s = newSession(l)
	l.current.Store(s)
	return s, 0
}

func (l *link) hello(attempt uint64) *peerpb.Hello {
	h := l.transport.hello(l.peer)
	h.Lane, h.Attempt = l.lane, attempt
	return h
}

func (l *link) close() {
	l.receiving.Lock()
	defer l.receiving.Unlock()
	if s := l.current.Load(); s != nil {
		s.fail(ErrClosed)
	}
}

// log speaks up only where an operator must act. Peers come and go, and the manager tells of that.
func (l *link) log(event string, err error) {
	log := l.transport.logger.Debug
	if _, lasting := errors.AsType[*IncompatibleError](err); lasting || errors.Is(err, errBacklog) {
		log = l.transport.logger.Warn
	}
	log(event, "peer", l.peer, "lane", l.lane, "error", err)
}
