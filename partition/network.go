package partition

import (
	"context"
	"fmt"

	"github.com/tinylib/msgp/msgp"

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

// Call sends a request behind its tag and decodes the reply.
func Call(ctx context.Context, net Network, to layout.Node, tag byte, request msgp.MarshalSizer, reply msgp.Unmarshaler) error {
	answer, err := net.Call(ctx, to, Encode(tag, request))
	if err != nil {
		return fmt.Errorf("call node %d: %w", to, err)
	}
	_, err = reply.UnmarshalMsg(answer)
	return err
}

// Encode returns a message behind its tag.
func Encode(tag byte, message msgp.MarshalSizer) []byte {
	encoded, err := message.MarshalMsg(append(make([]byte, 0, 1+message.Msgsize()), tag))
	if err != nil {
		panic(err) // Only values of open types can fail, and messages have none.
	}
	return encoded
}

// Answer is the far end of Call: it decodes what follows the tag, and encodes what handle makes of it.
func Answer[Request any, P interface {
	*Request
	msgp.Unmarshaler
}, Reply msgp.Marshaler](body []byte, handle func(P) (Reply, error)) ([]byte, error) {
	request := P(new(Request))
	if _, err := request.UnmarshalMsg(body); err != nil {
		return nil, err
	}
	reply, err := handle(request)
	if err != nil {
		return nil, err
	}
	return reply.MarshalMsg(nil)
}

// SplitTag takes a message apart. An empty one has tag 0, which nothing uses.
func SplitTag(message []byte) (tag byte, body []byte) {
	if len(message) == 0 {
		return 0, nil
	}
	return message[0], message[1:]
}
