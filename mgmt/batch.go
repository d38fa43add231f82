package mgmt

import (
	"context"
	"sync"
)

// batcher gathers items into requests, of which one is in flight at a time.
// An item never joins a request that has been sent (R4).
type batcher[Item, Result any] struct {
	life context.Context
	// send fails only once life has ended.
	send func([]Item) (Result, error)
	wake bell

	mu     sync.Mutex
	open   *batch[Item, Result]
	closed bool
}

type batch[Item, Result any] struct {
	items  []Item
	done   chan struct{}
	result Result
	err    error
}

func (b *batcher[Item, Result]) init(life context.Context, send func([]Item) (Result, error)) {
	b.life, b.send, b.wake = life, send, newBell()
}

// submit returns the result of the item's batch, and the item's place in it.
func (b *batcher[Item, Result]) submit(ctx context.Context, item Item) (result Result, place int, err error) {
	b.mu.Lock()
	if b.closed {
		b.mu.Unlock()
		return result, 0, ErrClosed
	}
	if b.open == nil {
		b.open = &batch[Item, Result]{done: make(chan struct{})}
		b.wake.ring()
	}
	mine := b.open
	place = len(mine.items)
	mine.items = append(mine.items, item)
	b.mu.Unlock()

	select {
	case <-mine.done:
		return mine.result, place, mine.err
	case <-ctx.Done():
		return result, 0, ctx.Err()
	}
}

func (b *batcher[Item, Result]) run() {
	for closed := false; !closed; {
		select {
		case <-b.wake:
		case <-b.life.Done():
			closed = true
		}
		b.mu.Lock()
		next := b.open
		b.open, b.closed = nil, closed
		b.mu.Unlock()
		if next != nil {
			next.result, next.err = b.send(next.items)
			close(next.done)
		}
	}
}
