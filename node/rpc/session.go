package rpc

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoaldb/shoal/node/rpc/peerpb"
)

const (
	// maxBacklogBytes bounds what waits to be written: two payloads of the largest kind.
	maxBacklogBytes = 2 * MaxPayloadBytes
	// itemBytes is what an item counts for besides its payload.
	itemBytes = 64
	// patienceTicks is how long a peer may send nothing, or take nothing. Counting
	// ticks, not time, keeps a pause of this process from being blamed on the peer.
	patienceTicks = 16
)

var (
	errBacklog = errors.New("it takes messages more slowly than they are sent")
	errSilent  = errors.New("it has fallen silent")
	errStuck   = errors.New("it has stopped reading")
)

// item is a whole message, request, reply or cancellation.
type item struct {
	kind    peerpb.Kind
	service uint32
	call    uint64
	payload []byte
}

// session is the life of one stream. It queues from the start, also while its link still dials.
type session struct {
	link *link
	// alive ends when the session fails, or the transport closes.
	alive context.Context
	end   context.CancelFunc
	// wake tells the writer to look at the queue.
	wake chan struct{}

	// heard and wrote count batches, for the watchdog.
	heard, wrote atomic.Uint64
	backlogBytes atomic.Int64
	failed       atomic.Bool

	mu       sync.Mutex
	err      error
	queue    []item
	lastCall uint64
	// waiting holds our calls, and serving the peer's.
	waiting map[uint64]chan result
	serving map[uint64]context.CancelFunc
}

func newSession(l *link) *session {
	s := &session{
		link:    l,
		wake:    make(chan struct{}, 1),
		waiting: map[uint64]chan result{},
		serving: map[uint64]context.CancelFunc{},
	}
	s.alive, s.end = context.WithCancel(l.transport.alive)
	return s
}

// run carries the session on a stream, and watches it until it fails. The caller then ends the stream.
func (s *session) run(stream stream) {
	go func() { s.fail(s.write(stream)) }()
	go func() { s.fail(s.read(stream)) }()
	s.fail(s.watch())
	if s.link.transport.alive.Err() == nil {
		s.link.log("lost a link", s.err)
	}
}

func (s *session) watch() error {
	ticker := time.NewTicker(s.link.transport.timing.tick)
	defer ticker.Stop()
	var heard, wrote stillness
	for {
		select {
		case <-s.alive.Done():
			return ErrClosed
		case <-ticker.C:
		}
		switch silent, idle := heard.tick(s.heard.Load()), wrote.tick(s.wrote.Load()); {
		case silent > patienceTicks:
			return errSilent
		case idle > patienceTicks:
			return errStuck
		case idle > 0:
			// Cancelling a call that never was is harmless, and shows that we live.
			s.send(item{kind: peerpb.Kind_KIND_CANCEL})
		}
	}
}

// stillness counts the ticks for which a counter has not moved.
type stillness struct {
	last  uint64
	ticks int
}

func (s *stillness) tick(now uint64) int {
	if s.ticks++; now != s.last {
		*s = stillness{last: now}
	}
	return s.ticks
}

func (s *session) send(it item) {
	s.mu.Lock()
	s.enqueue(it)
	s.mu.Unlock()
	s.wakeWriter()
}

// enqueue needs s.mu.
func (s *session) enqueue(it item) {
	if s.err != nil {
		return
	}
	if s.backlogBytes.Add(int64(len(it.payload))+itemBytes) > maxBacklogBytes {
		s.failLocked(errBacklog)
		return
	}
	s.queue = append(s.queue, it)
}

func (s *session) wakeWriter() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// fail drops the queue and ends the calls of both sides. Only the first cause counts.
func (s *session) fail(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failLocked(cause)
}

func (s *session) failLocked(cause error) {
	if s.err != nil {
		return
	}
	s.err = fmt.Errorf("link to node %d: %w", s.link.peer, plain(cause))
	s.failed.Store(true)
	for _, done := range s.waiting {
		done <- result{err: s.err}
	}
	for _, cancel := range s.serving {
		cancel()
	}
	s.queue, s.waiting, s.serving = nil, nil, nil
	s.end()
	s.wakeWriter()
}
