package rpc

import (
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shoaldb/shoal/node/rpc/peerpb"
	"github.com/shoaldb/shoal/partition/layout"
)

// protocolVersion covers the frames and every payload in them.
const protocolVersion = 1

// IncompatibleError says that two nodes cannot talk, however often they try.
type IncompatibleError struct{ Reason string }

func (e *IncompatibleError) Error() string { return e.Reason }

// Permanent tells callers who do not know this package to stop retrying.
func (e *IncompatibleError) Permanent() bool { return true }

// ErrWrongKey says that the other end does not know this node's cluster key.
var ErrWrongKey = &IncompatibleError{"wrong cluster key: the node at that address has another one, or is not a peer"}

var errStarting = errors.New("the node is still starting")

// stream is either end of a gRPC stream.
type stream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

func (t *Transport) hello(to layout.Node) *peerpb.Hello {
	h := &peerpb.Hello{Version: protocolVersion, To: uint32(to)}
	if m := t.member.Load(); m != nil {
		h.Cluster, h.From = m.Cluster, uint32(m.Node)
	}
	return h
}

// admitVisitor refuses a hello that this node cannot understand, or not yet answer.
func (t *Transport) admitVisitor(h *peerpb.Hello) (*Member, error) {
	if h.GetVersion() != protocolVersion {
		return nil, status.Errorf(codes.FailedPrecondition,
			"that node speaks version %d of the peer protocol, not %d", protocolVersion, h.GetVersion())
	}
	m := t.member.Load()
	if m == nil {
		return nil, status.Error(codes.Unavailable, errStarting.Error())
	}
	return m, nil
}

// admitMember reads a stream's hello, and also refuses one that is meant for
// another cluster or node (R11). That is no lasting fault: addresses get reused.
func (t *Transport) admitMember(s grpc.ServerStream) (*Member, *peerpb.Hello, error) {
	var first peerpb.Batch
	if err := s.RecvMsg(&first); err != nil {
		return nil, nil, err
	}
	h := first.Hello
	m, err := t.admitVisitor(h)
	switch {
	case err != nil:
	case h.Cluster != m.Cluster:
		err = status.Errorf(codes.NotFound, "that node belongs to cluster %s, not %s", m.Cluster, h.Cluster)
	case h.To != 0 && layout.Node(h.To) != m.Node:
		err = status.Errorf(codes.NotFound, "that is node %d, not node %d", m.Node, h.To)
	case layout.Node(h.From) == m.Node:
		err = status.Errorf(codes.NotFound, "that is node %d too", m.Node)
	}
	return m, h, err
}

// plain takes gRPC's wrapping off an error.
func plain(err error) error {
	s, ok := status.FromError(err)
	switch {
	case err == nil || !ok:
		return err
	case s.Code() == codes.FailedPrecondition:
		return &IncompatibleError{s.Message()}
	}
	return errors.New(s.Message())
}
