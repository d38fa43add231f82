package rpc

import (
	"runtime"
	"slices"

	"github.com/shoaldb/shoal/node/rpc/peerpb"
)

// A batch is merged up to these. A payload that does not fit continues in the
// next batches, so neither end buffers more than one copy of a large one.
const (
	maxBatchBytes  = 128 << 10
	maxBatchFrames = 256
)

// write sends the queue, as it fills, until the session fails.
func (s *session) write(stream stream) error {
	m := merger{session: s, stream: stream}
	var items []item
	for !s.failed.Load() {
		<-s.wake
		if s.link.lane == Hot {
			// The scheduler runs a woken goroutine next, so each batch would hold one
			// item. Let those that can run add theirs. If there are none, this returns at once.
			runtime.Gosched()
		}
		s.mu.Lock()
		items, s.queue = s.queue, items[:0]
		s.mu.Unlock()
		for i, it := range items {
			items[i] = item{}
			if err := m.add(it); err != nil {
				return err
			}
		}
		if err := m.flush(); err != nil {
			return err
		}
	}
	return nil
}

// merger packs items into batches, reusing its frames.
type merger struct {
	session *session
	stream  stream
	frames  [maxBatchFrames]peerpb.Frame
	batch   peerpb.Batch
	bytes   int
}

func (m *merger) add(it item) error {
	m.session.backlogBytes.Add(-int64(len(it.payload)) - itemBytes)
	for rest := it.payload; ; {
		part := min(len(rest), maxBatchBytes)
		if m.bytes+part > maxBatchBytes || len(m.batch.Frames) == maxBatchFrames {
			if err := m.flush(); err != nil {
				return err
			}
		}
		f := &m.frames[len(m.batch.Frames)]
		f.Kind, f.Service, f.Call = it.kind, it.service, it.call
		f.Payload, rest = rest[:part], rest[part:]
		f.Rest = uint64(len(rest))
		m.batch.Frames = append(m.batch.Frames, f)
		m.bytes += part
		if len(rest) == 0 {
			return nil
		}
	}
}

func (m *merger) flush() error {
	if len(m.batch.Frames) == 0 {
		return nil
	}
	err := m.stream.SendMsg(&m.batch)
	for _, f := range m.batch.Frames {
		f.Payload = nil
	}
	m.batch.Frames, m.bytes = m.batch.Frames[:0], 0
	m.session.wrote.Add(1)
	return err
}

// read expands batches, in order, until the session fails.
func (s *session) read(stream stream) error {
	var batch peerpb.Batch
	var e expander
	for {
		batch.ResetVT()
		if err := stream.RecvMsg(&batch); err != nil {
			return err
		}
		s.heard.Add(1)
		if err := s.expand(&batch, &e); err != nil {
			return err
		}
	}
}

func (s *session) expand(batch *peerpb.Batch, e *expander) error {
	s.link.receiving.Lock()
	defer s.link.receiving.Unlock()
	if s.failed.Load() {
		return ErrClosed
	}
	for _, f := range batch.Frames {
		if f.Rest > MaxPayloadBytes {
			return ErrTooLarge
		}
		if payload, whole := e.add(f); whole {
			s.dispatch(item{f.Kind, f.Service, f.Call, payload})
		}
	}
	return nil
}

// expander joins the parts of a payload.
type expander struct{ partial []byte }

func (e *expander) add(f *peerpb.Frame) (payload []byte, whole bool) {
	if e.partial == nil {
		if f.Rest == 0 {
			// Its neighbours lie behind it, where an append must not reach.
			return slices.Clip(f.Payload), true
		}
		e.partial = make([]byte, 0, uint64(len(f.Payload))+f.Rest)
	}
	e.partial = append(e.partial, f.Payload...)
	if f.Rest > 0 {
		return nil, false
	}
	payload, e.partial = e.partial, nil
	return payload, true
}
