package partition

import (
	"context"

	"github.com/shoaldb/shoal/partition/layout"
)

// Network carries one service's messages to the same service on other nodes.
// What one node sends to another arrives in order and at most once; a broken
// link may lose some of it. Nobody changes a slice after handing it over, so
// both ends may keep it. A node never addresses itself.
type Network interface {
	// Send queues a message for the peer's Receive, which must not block. Send does not block either.
	Send(to layout.Node, message []byte)
	// Call returns what the peer's Serve returns. Serve runs on a goroutine of its
	// own, and its context ends when the caller gives up or the link breaks.
	// After an error the caller cannot tell whether Serve ran.
	Call(ctx context.Context, to layout.Node, request []byte) ([]byte, error)
}
