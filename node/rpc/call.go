package rpc

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/shoaldb/shoal/node/rpc/peerpb"
)

type result struct {
	reply []byte
	err   error
}

// results holds empty channels. Whoever takes one out of session.waiting
// decides whether a result is put into it, and the caller always takes that.
var results = sync.Pool{New: func() any { return make(chan result, 1) }}

func (s *session) call(ctx context.Context, service uint32, request []byte) ([]byte, error) {
	done := results.Get().(chan result)
	defer results.Put(done)

	s.mu.Lock()
	if s.err != nil {
		defer s.mu.Unlock()
		return nil, s.err
	}
	s.lastCall++
	id := s.lastCall
	s.waiting[id] = done
	s.enqueue(item{peerpb.Kind_KIND_REQUEST, service, id, request})
	s.mu.Unlock()
	s.wakeWriter()

	select {
	case r := <-done:
		return r.reply, r.err
	case <-ctx.Done():
	}
	if s.takeWaiting(id) == nil {
		r := <-done
		return r.reply, r.err
	}
	s.send(item{kind: peerpb.Kind_KIND_CANCEL, call: id})
	return nil, ctx.Err()
}

func (s *session) takeWaiting(id uint64) chan result {
	s.mu.Lock()
	defer s.mu.Unlock()
	done := s.waiting[id]
	delete(s.waiting, id)
	return done
}

// dispatch acts on an item from the peer. It does not block.
func (s *session) dispatch(it item) {
	switch it.kind {
	case peerpb.Kind_KIND_MESSAGE:
		if h := s.link.transport.handlers[it.service]; h != nil {
			h.Receive(s.link.peer, it.payload)
		}
	case peerpb.Kind_KIND_REQUEST:
		s.begin(it)
	case peerpb.Kind_KIND_REPLY:
		s.finish(it.call, result{reply: it.payload})
	case peerpb.Kind_KIND_FAILURE:
		s.finish(it.call, result{err: errors.New(string(it.payload))})
	case peerpb.Kind_KIND_CANCEL:
		s.cancel(it.call)
	}
}

func (s *session) finish(id uint64, r result) {
	if done := s.takeWaiting(id); done != nil {
		done <- r
	}
}

func (s *session) cancel(id uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.serving[id]; cancel != nil {
		cancel()
	}
}

// job is a request to be served.
type job struct {
	session *session
	ctx     context.Context
	cancel  context.CancelFunc
	request item
}

func (s *session) begin(request item) {
	s.mu.Lock()
	if s.err != nil {
		s.mu.Unlock()
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.serving[request.call] = cancel
	s.mu.Unlock()
	s.link.transport.workers.start(job{s, ctx, cancel, request})
}

func (j job) run() {
	defer j.cancel()
	answer := item{kind: peerpb.Kind_KIND_REPLY, call: j.request.call}
	var err error
	if answer.payload, err = j.serve(); err != nil {
		answer.kind, answer.payload = peerpb.Kind_KIND_FAILURE, []byte(err.Error())
	}
	s := j.session
	s.mu.Lock()
	delete(s.serving, answer.call)
	s.enqueue(answer)
	s.mu.Unlock()
	s.wakeWriter()
}

func (j job) serve() ([]byte, error) {
	l := j.session.link
	h := l.transport.handlers[j.request.service]
	if h == nil {
		return nil, fmt.Errorf("the peer has no service %d", j.request.service)
	}
	reply, err := h.Serve(j.ctx, l.peer, j.request.payload)
	if len(reply) > MaxPayloadBytes {
		return nil, ErrTooLarge
	}
	return reply, err
}
