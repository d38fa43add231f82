package mgmt

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
)

// Serve is the far end of Network's calls.
func (a *Agent) Serve(ctx context.Context, message []byte) ([]byte, error) {
	var req request
	if err := decode(message, &req); err != nil {
		return nil, err
	}
	answer, err := a.answer(ctx, &req)
	if errors.Is(err, errNotLeader) {
		answer, err = &reply{Refusal: refusedNotLeader}, nil
	} else if errors.Is(err, ErrRemoved) {
		answer, err = &reply{Refusal: refusedRemoved}, nil
	}
	if err != nil {
		return nil, err
	}
	return encode(answer), nil
}

func (a *Agent) answer(ctx context.Context, req *request) (*reply, error) {
	switch {
	case a.life.Err() != nil:
		return nil, ErrClosed
	case req.Verb == verbJoin:
		return a.ask(ctx, &request{Verb: verbAdmit, Registration: req.Registration})
	case req.Cluster != a.id.Cluster:
		return &reply{Refusal: refusedCluster}, nil
	case req.To != 0 && req.To != a.id.Node:
		return &reply{Refusal: refusedNode}, nil
	case a.dir.removed(req.From):
		return nil, ErrRemoved
	}
	a.learn(req.Peers)
	switch req.Verb {
	case verbGreet:
		return &reply{Node: a.knownLeader(), Peers: a.dir.peers()}, nil
	case verbRing:
		return &reply{Pulses: a.ring.Merge(req.Pulses)}, nil
	case verbPoke:
		a.router.set(req.From)
		a.Nudge()
		return &reply{}, nil
	}
	if m := a.manager.Load(); m != nil {
		return m.answer(ctx, req)
	}
	return nil, errNotLeader
}

// streamHeader opens each of Raft's streams. Raft itself does not check whom it is talking
// to, and whatever now listens at a seat's address must not vote in its name (R11). The sender's id follows it.
func (a *Agent) streamHeader(to layout.Node) []byte {
	return encode(&request{Verb: verbStream, Cluster: a.id.Cluster, To: to})
}

func (a *Agent) dial(ctx context.Context, to layout.Node) (net.Conn, error) {
	address, ok := a.Address(to)
	if !ok {
		return nil, fmt.Errorf("no address is known for node %d", to)
	}
	conn, err := a.cfg.Network.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	err = withinProbeTimeout(conn, func() error {
		_, err := conn.Write(binary.BigEndian.AppendUint32(a.streamHeader(to), uint32(a.id.Node)))
		return err
	})
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// ServeConn is the far end of Network.Dial. It returns once it has closed conn.
func (a *Agent) ServeConn(conn net.Conn) {
	want := a.streamHeader(a.id.Node)
	got := make([]byte, len(want)+4)
	err := withinProbeTimeout(conn, func() error {
		_, err := io.ReadFull(conn, got)
		return err
	})
	from := layout.Node(binary.BigEndian.Uint32(got[len(want):]))
	if err != nil || !bytes.HasPrefix(got, want) || a.raft == nil || a.dir.removed(from) {
		_ = conn.Close() // the dialler sees the stream end, which is all that it needs to know
		return
	}
	a.raft.ServeConn(conn)
}

func withinProbeTimeout(conn net.Conn, do func() error) error {
	if err := conn.SetDeadline(time.Now().Add(probeTimeout)); err != nil {
		return err
	}
	return errors.Join(do(), conn.SetDeadline(time.Time{}))
}
