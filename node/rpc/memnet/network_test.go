package memnet

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/shoaldb/shoal/partition/layout"
)

// recorder logs what arrives. It echoes requests, but for "?", which waits for its context.
type recorder struct {
	mu  sync.Mutex
	log string
}

func (r *recorder) Receive(_ layout.Node, message []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log += string(message)
}

func (r *recorder) Serve(ctx context.Context, from layout.Node, request []byte) ([]byte, error) {
	r.Receive(from, request)
	if string(request) == "?" {
		<-ctx.Done()
		r.Receive(from, []byte("!"))
	}
	return request, nil
}

func (r *recorder) want(t *testing.T, log string) {
	t.Helper()
	synctest.Wait()
	if r.log != log {
		t.Errorf("arrived %q, want %q", r.log, log)
	}
}

func withPair(t *testing.T, test func(t *testing.T, n *Network, from *Endpoint, to *recorder)) {
	synctest.Test(t, func(t *testing.T) {
		n, to := New(), &recorder{}
		defer n.Close()
		n.Endpoint(2, "s").Handle(to)
		test(t, n, n.Endpoint(1, "s"), to)
	})
}

func TestOrderAndIntercept(t *testing.T) {
	withPair(t, func(t *testing.T, n *Network, from *Endpoint, to *recorder) {
		n.Intercept(func(_, _ layout.Node, _ string, payload []byte) bool { return payload[0] != 'x' })
		for _, m := range "abxc" {
			from.Send(2, []byte{byte(m)})
		}
		if got, err := from.Call(t.Context(), 2, []byte("d")); string(got) != "d" || err != nil {
			t.Errorf("call = %q, %v", got, err)
		}
		if _, err := from.Call(t.Context(), 2, []byte("x")); !errors.Is(err, ErrUnreachable) {
			t.Errorf("dropped call: %v", err)
		}
		to.want(t, "abcd")
	})
}

func TestCutIsOneWay(t *testing.T) {
	withPair(t, func(t *testing.T, n *Network, from *Endpoint, to *recorder) {
		n.Cut(1, 2)
		from.Send(2, []byte("a"))
		n.Heal(1, 2)
		n.Cut(2, 1)
		from.Send(2, []byte("b"))
		if _, err := from.Call(t.Context(), 2, []byte("c")); !errors.Is(err, ErrUnreachable) {
			t.Errorf("call whose reply is cut: %v", err)
		}
		to.want(t, "bc")
	})
}

func TestFaultsEndCallsInFlight(t *testing.T) {
	for name, fault := range map[string]func(*Network){
		"cut":           func(n *Network) { n.Cut(1, 2) },
		"caller crash":  func(n *Network) { n.Detach(1) },
		"server crash":  func(n *Network) { n.Detach(2) },
		"network close": (*Network).Close,
	} {
		t.Run(name, func(t *testing.T) {
			withPair(t, func(t *testing.T, n *Network, from *Endpoint, to *recorder) {
				failed := make(chan error)
				go func() {
					_, err := from.Call(t.Context(), 2, []byte("?"))
					failed <- err
				}()
				to.want(t, "?")
				fault(n)
				if err := <-failed; !errors.Is(err, ErrUnreachable) {
					t.Errorf("call: %v", err)
				}
				to.want(t, "?!")
			})
		})
	}
}

func TestDetachedEndpointStaysDead(t *testing.T) {
	withPair(t, func(t *testing.T, n *Network, old *Endpoint, to *recorder) {
		n.Detach(1)
		fresh := n.Endpoint(1, "s")
		old.Send(2, []byte("old"))
		fresh.Send(2, []byte("fresh"))
		to.want(t, "fresh")
	})
}
