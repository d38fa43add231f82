package state

import (
	"context"
	"sync"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

// Memory is a store that the nodes of one process share, as they would an
// external database: it has no seats, and outlives them. Its zero value is empty.
type Memory struct {
	mu      sync.Mutex
	image   image
	swapped time.Time
}

// Lead implements Store.
func (m *Memory) Lead(ctx context.Context) (Contents, error) { return m.Read(ctx) }

// Read implements External.
func (m *Memory) Read(ctx context.Context) (Contents, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.image.contents(time.Since(m.swapped)), ctx.Err()
}

// Swap implements Store.
func (m *Memory) Swap(_ context.Context, revision uint64, writes []Write) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.image.apply(swap{revision, writes}); err != nil {
		return err
	}
	m.swapped = time.Now()
	return nil
}

// Seats implements Store.
func (*Memory) Seats() []layout.Node { return nil }

// Reseat implements Store.
func (*Memory) Reseat(context.Context, []layout.Node) error { return nil }

// Yield implements Store.
func (*Memory) Yield(context.Context, layout.Node) error { return nil }

// Close implements Store. The contents stay.
func (*Memory) Close() error { return nil }
