package state

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

//msgp:ignore Contents
//msgp:tuple Write swap image

// ErrConflict says that a swap did nothing, because another came first.
var ErrConflict = errors.New("the store has changed")

// Store is one node's handle on the manager's state. It is safe for concurrent use.
type Store interface {
	// Lead waits until this node's swaps can succeed, and returns contents
	// that include every swap that succeeded before the call.
	Lead(ctx context.Context) (Contents, error)
	// Swap makes the writes durable, all or none, if the store is at the given
	// revision, which then rises by one. After any error but ErrConflict the outcome is unknown.
	Swap(ctx context.Context, revision uint64, writes []Write) error

	// Seats returns the nodes that hold the store, and alone can lead.
	// It returns none if the store is outside the nodes, and any of them can.
	Seats() []layout.Node
	// Reseat moves towards the wanted seats as far as is safe now; the leader
	// calls it again until they are reached. It never unseats the caller.
	Reseat(ctx context.Context, wanted []layout.Node) error
	// Yield asks that another seat be the next to lead.
	Yield(ctx context.Context, to layout.Node) error

	Close() error
}

// External is a store outside the nodes. It has no seats.
type External interface {
	Store
	// Read returns the contents at once, whoever leads.
	Read(ctx context.Context) (Contents, error)
}

// Contents is the store at one revision. The caller owns the map, but not the values.
type Contents struct {
	Revision uint64
	Values   map[string][]byte
	// Age is a time for which no swap that succeeded has begun. Zero is always safe.
	Age time.Duration
}

// Write sets one value. An empty one deletes the key.
type Write struct {
	Key   string
	Value []byte
}

// swap is the arguments of Store.Swap.
type swap struct {
	Revision uint64
	Writes   []Write
}

// image is the whole state.
type image struct {
	Revision uint64
	Values   map[string][]byte
}

func (m *image) apply(s swap) error {
	if s.Revision != m.Revision {
		return ErrConflict
	}
	m.Revision++
	if m.Values == nil {
		m.Values = make(map[string][]byte)
	}
	for _, w := range s.Writes {
		if len(w.Value) == 0 {
			delete(m.Values, w.Key)
		} else {
			m.Values[w.Key] = w.Value
		}
	}
	return nil
}

func (m *image) contents(age time.Duration) Contents {
	return Contents{Revision: m.Revision, Values: maps.Clone(m.Values), Age: age}
}
