package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shoaldb/shoal/partition/layout"
)

// group is real Raft nodes with real files, joined by pipes.
type group struct {
	t   *testing.T
	dir string

	mu    sync.Mutex
	nodes map[layout.Node]*Raft
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newGroup(t *testing.T, size layout.Node) *group {
	g := &group{t: t, dir: t.TempDir(), nodes: make(map[layout.Node]*Raft)}
	t.Cleanup(func() {
		for n := range size {
			g.stop(n + 1)
		}
		time.Sleep(time.Minute)
	})
	for n := layout.Node(1); n <= size; n++ {
		must(t, CreateRaft(g.config(n).Dir, n, n == 1))
		g.start(n)
	}
	return g
}

func (g *group) config(n layout.Node) RaftConfig {
	start := time.Now()
	return RaftConfig{
		Dir: filepath.Join(g.dir, fmt.Sprint(n)), Node: n, Dial: g.dial,
		Clock: func() time.Duration { return time.Since(start) }, Logger: slog.New(slog.DiscardHandler),
	}
}

func (g *group) dial(_ context.Context, to layout.Node) (net.Conn, error) {
	peer := g.node(to)
	if peer == nil {
		return nil, errors.New("refused")
	}
	near, far := net.Pipe()
	go peer.ServeConn(far)
	return near, nil
}

func (g *group) node(n layout.Node) *Raft {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.nodes[n]
}

func (g *group) start(n layout.Node) {
	r, err := OpenRaft(g.config(n))
	must(g.t, err)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.nodes[n] = r
}

func (g *group) stop(n layout.Node) {
	if r := g.node(n); r != nil {
		must(g.t, r.Close())
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.nodes, n)
}

// leader waits for one of the nodes to lead.
func (g *group) leader(among ...layout.Node) (*Raft, Contents) {
	g.t.Helper()
	for i := range 1000 {
		r := g.node(among[i%len(among)])
		ctx, cancel := context.WithTimeout(g.t.Context(), 10*time.Millisecond)
		contents, err := r.Lead(ctx)
		cancel()
		if err == nil {
			return r, contents
		}
	}
	g.t.Fatal("no leader")
	return nil, Contents{}
}

func (g *group) reseat(leader *Raft, wanted []layout.Node, want ...layout.Node) {
	g.t.Helper()
	for range 5 {
		must(g.t, leader.Reseat(g.t.Context(), wanted))
		time.Sleep(100 * time.Millisecond)
	}
	if got := leader.Seats(); !slices.Equal(got, want) {
		g.t.Fatalf("seats are %v, want %v", got, want)
	}
}

func TestRaftRestartsAndSeatsANewcomerFromASnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGroup(t, 2)
		r, _ := g.leader(1)
		reloaded := r.raft.ReloadableConfig()
		reloaded.TrailingLogs = 1
		must(t, r.raft.ReloadConfig(reloaded))
		for i := range uint64(10) {
			must(t, r.Swap(t.Context(), i, []Write{{fmt.Sprint(i % 3), fmt.Append(nil, i)}}))
			if i == 7 {
				must(t, r.raft.Snapshot().Error())
			}
		}
		g.stop(1)
		g.start(1)
		began := time.Now()
		r, contents := g.leader(1)
		expectContents(t, contents, "10 map[0:9 1:7 2:8]")
		if waited := time.Since(began); waited >= electionTimeout {
			t.Fatalf("the only seat waited %v for an election", waited)
		}

		g.reseat(r, []layout.Node{2}, 1, 2)
		must(t, r.Yield(t.Context(), 2))
		r, contents = g.leader(2)
		expectContents(t, contents, "10 map[0:9 1:7 2:8]")
		g.reseat(r, []layout.Node{2}, 2)
	})
}

func TestRaftGivesNoVoteUntilAllNewcomersKeepUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, all := newGroup(t, 3), []layout.Node{1, 2, 3}
		g.stop(3)
		r, _ := g.leader(1)
		g.reseat(r, all, 1)
		g.start(3)
		g.reseat(r, all, all...)
	})
}

func TestRaftFailsOverAndCountsAgeFromReceipt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, all := newGroup(t, 3), []layout.Node{1, 2, 3}
		r, _ := g.leader(1)
		g.reseat(r, all, all...)
		swapped := time.Now()
		must(t, r.Swap(t.Context(), 0, []Write{{"k", []byte("v")}}))
		synctest.Wait()
		g.stop(1)
		_, contents := g.leader(2, 3)
		expectContents(t, contents, "1 map[k:v]")
		if contents.Age != time.Since(swapped) {
			t.Fatalf("age is %v, %v after the swap", contents.Age, time.Since(swapped))
		}
	})
}

func TestRaftUsesASeatAsSoonAsItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, all := newGroup(t, 3), []layout.Node{1, 2, 3}
		r, _ := g.leader(1)
		g.reseat(r, all, all...)
		g.stop(3)
		time.Sleep(time.Minute)
		g.start(3)
		g.stop(2)
		ctx, cancel := context.WithTimeout(t.Context(), electionTimeout)
		defer cancel()
		must(t, r.Swap(ctx, 0, nil))
	})
}

// hungLog is a log whose writes last until its channel is closed.
type hungLog struct {
	raft.LogStore
	mended chan struct{}
}

func (l hungLog) StoreLogs([]*raft.Log) error {
	<-l.mended
	return nil
}

func TestRaftReplacesALeaderWhoseDiskHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, all := newGroup(t, 3), []layout.Node{1, 2, 3}
		r, _ := g.leader(1)
		g.reseat(r, all, all...)
		disk := hungLog{mended: make(chan struct{})}
		defer close(disk.mended)
		go func() { _ = watchedLog{disk, r.machine, r.transport}.StoreLogs(nil) }()
		for range 200 {
			time.Sleep(hungDisk / 4)
			if g.node(2).raft.State() == raft.Leader || g.node(3).raft.State() == raft.Leader {
				return
			}
		}
		t.Fatal("no other node leads")
	})
}

func TestRaftRefusesToStartWithoutItsLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGroup(t, 1)
		g.stop(1)
		must(t, os.Remove(filepath.Join(g.config(1).Dir, logFile)))
		if _, err := OpenRaft(g.config(1)); !errors.Is(err, os.ErrNotExist) {
			t.Fatalf("got %v", err)
		}
	})
}
