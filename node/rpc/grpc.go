package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/shoaldb/shoal/node/rpc/peerpb"
)

const (
	// windowBytes is fixed, which spares the pings by which gRPC would tune it.
	windowBytes = 4 << 20
	// gRPC's pings, which may not be more frequent, only clear away dead
	// connections. Links watch their peers more closely.
	pingInterval = 10 * time.Second
)

type server struct {
	peerpb.UnimplementedPeerServer
	transport *Transport
}

func newServer(t *Transport) *grpc.Server {
	s := grpc.NewServer(
		grpc.Creds(credentials.NewTLS(t.tls)),
		grpc.ConnectionTimeout(defaultTiming.dial),
		grpc.ForceServerCodecV2(codec{}),
		grpc.StaticStreamWindowSize(windowBytes),
		grpc.StaticConnWindowSize(windowBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingInterval}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2}),
	)
	peerpb.RegisterPeerServer(s, server{transport: t})
	return s
}

// connect makes a connection for one stream or visit. It lasts until ctx ends.
// We dial and shake hands ourselves, because gRPC would reduce the causes of a
// failure to text, and would redial on a schedule of its own.
func (t *Transport) connect(ctx context.Context, address string) (peerpb.PeerClient, error) {
	conn, err := (&tls.Dialer{Config: t.tls}).DialContext(ctx, "tcp", address)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, ErrWrongKey
	}
	if _, foreign := errors.AsType[tls.RecordHeaderError](err); foreign {
		return nil, &IncompatibleError{"that is not a node's --peer address"}
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return nil, failure.Err
	}
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.(*tls.Conn).NetConn().Close() })

	client, err := grpc.NewClient("passthrough:///"+peerName,
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return conn, nil }),
		grpc.WithTransportCredentials(insecure.NewCredentials()), // conn is already under TLS
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{})),
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingInterval}),
		grpc.WithDisableRetry(),
	)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = client.Close() })
	return peerpb.NewPeerClient(client), nil
}

// method is peerpb.PeerClient.Link or Tunnel.
type method func(peerpb.PeerClient, context.Context, ...grpc.CallOption) (grpc.BidiStreamingClient[peerpb.Batch, peerpb.Batch], error)

// greet opens a stream and swaps hellos. The caller ends ctx, after a failure
// too, to release the connection. So does greet, by abort, if the peer is slow.
func (t *Transport) greet(ctx context.Context, abort func(), address string, open method, hello *peerpb.Hello) (s stream, welcome *peerpb.Hello, err error) {
	slow := time.AfterFunc(t.timing.dial, abort)
	defer func() {
		if !slow.Stop() {
			err = fmt.Errorf("no answer within %v", t.timing.dial)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", address, plain(err))
		}
	}()
	client, err := t.connect(ctx, address)
	if err != nil {
		return nil, nil, err
	}
	if s, err = open(client, ctx); err != nil {
		return nil, nil, err
	}
	// After io.EOF, it is RecvMsg that has the reason.
	if err := s.SendMsg(&peerpb.Batch{Hello: hello}); err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	var answer peerpb.Batch
	err = s.RecvMsg(&answer)
	return s, answer.Hello, err
}
