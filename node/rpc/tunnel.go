package rpc

import (
	"context"
	"io"
	"net"

	"github.com/shoaldb/shoal/node/rpc/peerpb"
)

// Tunnel opens a byte stream, on a connection of its own, to Directory.ServeConn
// at an address. It outlives ctx. Closing it may lose bytes that are still on their way.
func (t *Transport) Tunnel(ctx context.Context, address string) (net.Conn, error) {
	life, end := context.WithCancel(t.alive)
	defer context.AfterFunc(ctx, end)()
	s, _, err := t.greet(life, end, address, peerpb.PeerClient.Tunnel, t.hello(0))
	if err != nil {
		end()
		return nil, err
	}
	near, far := net.Pipe()
	go func() {
		defer end()
		splice(far, s)
	}()
	return near, nil
}

func (s server) Tunnel(stream peerpb.Peer_TunnelServer) error {
	member, _, err := s.transport.admitMember(stream)
	if err != nil {
		return err
	}
	if err := stream.SendMsg(&peerpb.Batch{Hello: s.transport.hello(0)}); err != nil {
		return err
	}
	near, far := net.Pipe()
	go member.Directory.ServeConn(near)
	splice(far, stream)
	return nil
}

// splice copies both ways until either side ends, and closes pipe. The pipe's
// user learns of a failure as of any other end.
func splice(pipe net.Conn, s stream) {
	defer pipe.Close()
	go func() {
		defer pipe.Close()
		for {
			var batch peerpb.Batch
			if s.RecvMsg(&batch) != nil {
				return
			}
			for _, frame := range batch.Frames {
				if _, err := pipe.Write(frame.Payload); err != nil {
					return
				}
			}
		}
	}()
	_, _ = io.Copy(streamWriter{s}, pipe)
}

type streamWriter struct{ stream }

func (w streamWriter) Write(p []byte) (int, error) {
	return len(p), w.SendMsg(&peerpb.Batch{Frames: []*peerpb.Frame{{Payload: p}}})
}
