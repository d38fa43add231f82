package rpc

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/shoaldb/shoal/node/rpc/peerpb"
	"github.com/shoaldb/shoal/partition/layout"
)

const testService = 7

// testCluster is an address book.
type testCluster struct{ addresses sync.Map }

// testNode echoes requests, visits and tunnels, and collects messages.
// The request "wait" waits for its context, and "fail" fails.
type testNode struct {
	*Transport
	*testCluster
	address          string
	inbox            chan []byte
	began, cancelled chan struct{}
}

func (n *testNode) Address(node layout.Node) (string, bool) {
	address, ok := n.addresses.Load(node)
	return fmt.Sprint(address), ok
}

func (n *testNode) Serve(_ context.Context, request []byte) ([]byte, error) { return request, nil }

func (n *testNode) ServeConn(conn net.Conn) {
	defer conn.Close()
	_, _ = io.Copy(conn, conn)
}

type testHandler struct{ *testNode }

func (h testHandler) Receive(_ layout.Node, message []byte) { h.inbox <- message }

func (h testHandler) Serve(ctx context.Context, _ layout.Node, request []byte) ([]byte, error) {
	switch string(request) {
	case "wait":
		h.began <- struct{}{}
		<-ctx.Done()
		h.cancelled <- struct{}{}
	case "fail":
		return nil, errors.New("as asked")
	}
	return request, nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (c *testCluster) listen(tb testing.TB, key string) *testNode {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	n := &testNode{
		Transport: must(New(key, slog.New(slog.DiscardHandler))), testCluster: c, address: listener.Addr().String(),
		inbox: make(chan []byte, 1<<12), began: make(chan struct{}, 1), cancelled: make(chan struct{}, 1),
	}
	n.timing.dial = time.Minute
	n.Handle(testService, testHandler{n})
	go func() { _ = n.Transport.Serve(listener) }()
	tb.Cleanup(n.Close)
	return n
}

func (n *testNode) become(cluster string, node layout.Node) *testNode {
	n.Start(Member{cluster, node, n})
	n.addresses.Store(node, n.address)
	return n
}

func (c *testCluster) start(tb testing.TB, node layout.Node) *testNode {
	return c.listen(tb, "key").become("c", node)
}

func pair(tb testing.TB) (*testNode, *testNode) {
	c := &testCluster{}
	return c.start(tb, 1), c.start(tb, 2)
}

func (n *testNode) hot() *Endpoint { return n.Endpoint(testService, Hot) }

func (n *testNode) echo(to layout.Node, request string) error {
	reply, err := n.hot().Call(context.Background(), to, []byte(request))
	if err == nil && string(reply) != request {
		return fmt.Errorf("reply %q to %q", reply, request)
	}
	return err
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error is %v, want one with %q", err, text)
	}
}

func TestMessagesArriveWholeAndInOrder(t *testing.T) {
	a, b := pair(t)
	noise := make([]byte, 4*maxBatchBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	size := rapid.OneOf(rapid.IntRange(0, 100), rapid.IntRange(maxBatchBytes-1, maxBatchBytes+1), rapid.IntRange(0, 3*maxBatchBytes))
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOfN(size, 1, 20).Draw(t, "sizes")
		for i, n := range sizes {
			a.hot().Send(2, noise[i:i+n])
		}
		for i, n := range sizes {
			got := <-b.inbox
			if !bytes.Equal(got, noise[i:i+n]) || cap(got) != n {
				t.Fatalf("message %d has %d bytes and room for %d, want %d, or other content", i, len(got), cap(got), n)
			}
		}
	})
}

// countingStream notes the number of frames in each batch, and fails at the last that it expects.
type countingStream struct {
	stream
	frames []int
	limit  int
}

func (s *countingStream) SendMsg(m any) error {
	if s.frames = append(s.frames, len(m.(*peerpb.Batch).Frames)); len(s.frames) == s.limit {
		return io.EOF
	}
	return nil
}

func TestBacklogIsMerged(t *testing.T) {
	s := newSession(&link{transport: &Transport{alive: t.Context()}})
	for range maxBatchFrames + 10 {
		s.send(item{payload: []byte("m")})
	}
	s.send(item{payload: make([]byte, maxBatchBytes+1)})
	s.send(item{payload: []byte("m")})
	stream := &countingStream{limit: 4}
	_ = s.write(stream)
	if got, want := fmt.Sprint(stream.frames), fmt.Sprint([]int{maxBatchFrames, 10, 1, 2}); got != want {
		t.Errorf("batches have %s frames, want %s", got, want)
	}
}

func TestConcurrentCallsGetTheirOwnReplies(t *testing.T) {
	a, b := pair(t)
	var callers sync.WaitGroup
	for caller := range 16 {
		callers.Go(func() {
			for i := range 200 {
				if err := errors.Join(a.echo(2, fmt.Sprint("a", caller, i)), b.echo(1, fmt.Sprint("b", caller, i))); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	callers.Wait()
	wantError(t, a.echo(2, "fail"), "as asked")
	_, err := a.Endpoint(testService+1, Hot).Call(t.Context(), 2, nil)
	wantError(t, err, "no service 8")
}

func TestCrossedDialsLoseNothing(t *testing.T) {
	a, b := pair(t)
	for lane := range Lane(100) {
		var both sync.WaitGroup
		for to, from := range map[layout.Node]*testNode{2: a, 1: b} {
			both.Go(func() {
				time.Sleep(rand.N(2 * time.Millisecond))
				for range 3 {
					if _, err := from.Endpoint(testService, lane).Call(t.Context(), to, nil); err != nil {
						t.Error(err)
					}
				}
			})
		}
		both.Wait()
	}
}

func TestOrderSurvivesBrokenLinks(t *testing.T) {
	a, b := pair(t)
	const count = 3000
	for i := range uint32(count) {
		a.hot().Send(2, binary.BigEndian.AppendUint32(nil, i))
		if i%100 == 50 {
			_ = a.echo(2, "connected")
		}
		if i%100 == 99 {
			a.hot().session(2).fail(io.EOF)
		}
	}
	for a.echo(2, "all is delivered") != nil {
		time.Sleep(time.Millisecond)
	}
	if len(b.inbox) == 0 {
		t.Fatal("nothing arrived")
	}
	for last := <-b.inbox; len(b.inbox) > 0; {
		next := <-b.inbox
		if bytes.Compare(last, next) >= 0 {
			t.Fatalf("%v arrived after %v", next, last)
		}
		last = next
	}
}

func TestServeEndsWithItsCall(t *testing.T) {
	for name, end := range map[string]func(a, b *testNode, giveUp func()){
		"caller gives up": func(_, _ *testNode, giveUp func()) { giveUp() },
		"caller stops":    func(a, _ *testNode, _ func()) { a.Close() },
		"server stops":    func(_, b *testNode, _ func()) { b.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			a, b := pair(t)
			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			go func() {
				<-b.began
				end(a, b, giveUp)
			}()
			if _, err := a.hot().Call(ctx, 2, []byte("wait")); err == nil {
				t.Error("the call succeeded")
			}
			<-b.cancelled
		})
	}
}

func TestPeerDiesAndMoves(t *testing.T) {
	a, b := pair(t)
	if err := a.echo(2, "before"); err != nil {
		t.Fatal(err)
	}
	b.Close()
	_ = a.echo(2, "may meet the old link")
	if err := a.echo(2, "dead"); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("call to a dead peer: %v", err)
	}
	a.start(t, 2)
	if err := a.echo(2, "after"); err != nil {
		t.Error(err)
	}
}

func TestRefusalsGiveTheReason(t *testing.T) {
	c := &testCluster{}
	a := c.start(t, 1)
	wantError(t, a.echo(2, ""), "address is not known")

	stranger := c.listen(t, "other key").become("c", 2)
	if _, err := a.Visit(t.Context(), stranger.address, nil); !errors.Is(err, ErrWrongKey) {
		t.Errorf("visit under another key: %v", err)
	}
	wantError(t, a.echo(2, ""), "wrong cluster key")

	b := c.listen(t, "key")
	c.addresses.Store(layout.Node(2), b.address)
	wantError(t, a.echo(2, ""), "still starting")

	b.become("d", 2)
	wantError(t, a.echo(2, ""), "belongs to cluster d, not c")
	_, err := a.Tunnel(t.Context(), b.address)
	wantError(t, err, "belongs to cluster d, not c")

	b.become("c", 3)
	wantError(t, a.echo(2, ""), "that is node 3, not node 2")

	ctx, end := context.WithCancel(t.Context())
	defer end()
	_, _, err = a.greet(ctx, end, b.address, peerpb.PeerClient.Link, &peerpb.Hello{Version: protocolVersion + 1})
	if _, lasting := errors.AsType[*IncompatibleError](err); !lasting {
		t.Errorf("hello of a newer version: %v", err)
	}
}

func TestServerWantsTheKeyToo(t *testing.T) {
	c := &testCluster{}
	a, stranger := c.start(t, 1), c.listen(t, "other key")
	stranger.tls.RootCAs = a.tls.RootCAs
	if _, err := stranger.Visit(t.Context(), a.address, nil); err == nil {
		t.Error("a client that trusts the server was let in without the key")
	}
}

func TestPeerThatStopsReadingLosesItsLink(t *testing.T) {
	chunk := make([]byte, 8<<20)
	for want, chunks := range map[error]int{errStuck: 4, errBacklog: int(maxBacklogBytes/int64(len(chunk))) + 4} {
		a, b := pair(t)
		b.inbox = make(chan []byte)
		if errors.Is(want, errStuck) {
			a.timing.tick = 50 * time.Millisecond
			b.timing.tick = time.Hour
		}
		s := a.hot().session(2)
		go func() {
			for range time.Tick(time.Millisecond) {
				if s.heard.Add(1); s.failed.Load() {
					return
				}
			}
		}()
		for range chunks {
			s.send(item{service: testService, payload: chunk})
		}
		if _, err := s.call(t.Context(), testService, nil); !errors.Is(err, want) {
			t.Errorf("call: %v, want %v", err, want)
		}
		go func() {
			for range b.inbox {
				continue
			}
		}()
		b.Close()
		close(b.inbox)
	}
}

func TestFrozenPeerIsNoticed(t *testing.T) {
	a, b := pair(t)
	a.timing.tick, b.timing.tick = 10*time.Millisecond, time.Hour
	if err := a.echo(2, "wait"); !errors.Is(err, errSilent) {
		t.Errorf("call: %v", err)
	}
}

func TestVisitAndTunnel(t *testing.T) {
	a, b := pair(t)
	if reply, err := a.listen(t, "key").Visit(t.Context(), b.address, []byte("join")); string(reply) != "join" || err != nil {
		t.Errorf("visit = %q, %v", reply, err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	conn := must(a.Tunnel(ctx, b.address))
	cancel()
	sent := bytes.Repeat([]byte("0123456789"), 50_000)
	go func() { _, _ = conn.Write(sent) }()
	if got := must(io.ReadAll(io.LimitReader(conn, int64(len(sent))))); !bytes.Equal(got, sent) {
		t.Errorf("the tunnel echoed %d of %d bytes, or others", len(got), len(sent))
	}
	_ = conn.SetReadDeadline(time.Now())
	if _, err := conn.Read(sent); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("read past the deadline: %v", err)
	}
	_ = conn.SetReadDeadline(time.Time{})
	b.Close()
	if _, err := conn.Read(sent); !errors.Is(err, io.EOF) {
		t.Errorf("read from a dead peer: %v", err)
	}
}

func BenchmarkCall(b *testing.B) {
	from, _ := pair(b)
	endpoint, request := from.hot(), make([]byte, 200)
	b.ReportAllocs()
	b.SetParallelism(8)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			must(endpoint.Call(context.Background(), 2, request))
		}
	})
}
