package rpc

import (
	"context"
	"errors"

	"github.com/shoaldb/shoal/node/rpc/peerpb"
)

// Visit has Directory.Serve answer one request at an address, on a connection
// made for it. It works before Start, which is how a new node asks to join.
func (t *Transport) Visit(ctx context.Context, address string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.alive, cancel)()

	client, err := t.connect(ctx, address)
	if err != nil {
		return nil, err
	}
	answer, err := client.Visit(ctx, &peerpb.Batch{Hello: t.hello(0), Frames: []*peerpb.Frame{{Payload: request}}})
	if err != nil {
		return nil, plain(err)
	}
	return solePayload(answer)
}

func (s server) Visit(ctx context.Context, visit *peerpb.Batch) (*peerpb.Batch, error) {
	member, err := s.transport.admitVisitor(visit.Hello)
	if err != nil {
		return nil, err
	}
	request, err := solePayload(visit)
	if err != nil {
		return nil, err
	}
	reply, err := member.Directory.Serve(ctx, request)
	return &peerpb.Batch{Frames: []*peerpb.Frame{{Payload: reply}}}, err
}

func solePayload(b *peerpb.Batch) ([]byte, error) {
	if len(b.Frames) != 1 {
		return nil, errors.New("expected exactly one frame")
	}
	return b.Frames[0].Payload, nil
}
