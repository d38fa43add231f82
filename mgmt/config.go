package mgmt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/shoaldb/shoal/mgmt/state"
	"github.com/shoaldb/shoal/partition/layout"
)

// The shape of a new cluster, unless Config says otherwise.
const (
	DefaultPartitions = 128
	DefaultCopies     = 3
)

var (
	// ErrOtherCluster says that the addresses to join belong to another cluster than the directory does.
	ErrOtherCluster = errors.New("the data directory belongs to another cluster")
	// ErrStoreBehind says that the manager's store has lost changes that nodes have seen.
	ErrStoreBehind = errors.New("the manager's store is behind the cluster")
	// ErrEnded says that the incarnation that asked has ended.
	ErrEnded = errors.New("this run of the node has been ended by the manager")
	// ErrRemoved says that the node is no longer a member.
	ErrRemoved = errors.New("this node has been removed from the cluster, and can only join anew with an empty data directory")
	// ErrOverflow says that a counter has too few values left.
	ErrOverflow = errors.New("counter is out of values")
	// ErrClosed says that the agent has been closed.
	ErrClosed = errors.New("the manager's agent is closed")
)

// Config describes a node to its agent.
type Config struct {
	// Dir holds the node's identity, its peers' addresses and its share of the
	// manager's store. It is created if need be. The caller keeps other processes out.
	Dir string
	// Join lists peer addresses. With an unused Dir the node enters their cluster,
	// or founds one if there are none. With a used Dir they only help it to find its peers.
	Join []string
	// Partitions and Copies shape a cluster that this node founds. Zero means the default.
	Partitions, Copies int

	// PeerAddress is where other nodes reach this one. All addresses may differ from the last run's.
	PeerAddress, SQLAddress, HTTPAddress string
	Zone                                 string
	// Capacity weighs the node against the others. Zero means 1.
	Capacity uint32

	Network Network
	// Store holds the manager's state, and is closed with the agent. Nil means Raft, embedded in the nodes.
	Store state.External
	// Vitals measures the node for the status ring, several times a second. It may be nil.
	Vitals func() layout.Vitals
	// Clock measures leases. It never goes back, and runs on while the machine
	// sleeps. Nil means the system's; under testing/synctest pass GoClock().
	Clock func() time.Duration
	// Logger may be nil.
	Logger *slog.Logger
}

func (c Config) withDefaults() (Config, error) {
	c.Partitions = cmp.Or(c.Partitions, DefaultPartitions)
	c.Copies = cmp.Or(c.Copies, DefaultCopies)
	c.Capacity = cmp.Or(c.Capacity, 1)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Clock == nil {
		c.Clock = systemClock()
	}
	switch {
	case c.Partitions < 1 || c.Partitions > layout.MaxPartitions:
		return c, fmt.Errorf("a cluster has 1 to %d partitions, not %d", layout.MaxPartitions, c.Partitions)
	case c.Copies < 1:
		return c, fmt.Errorf("a partition needs at least one copy, not %d", c.Copies)
	}
	return c, nil
}

// Network reaches the agents of other nodes. It admits only nodes that know the
// cluster's secret; the agent checks for itself which cluster and node a message is for.
// Its methods fail at once, and do not wait, when nothing listens at the other end:
// that is how the manager tells a dead node from a slow one.
type Network interface {
	// Call returns what the peer's Agent.Serve returns. It finds the peer through Agent.Address.
	// Serve runs on a goroutine of its own, and its context ends when the caller gives up or the link breaks.
	Call(ctx context.Context, to layout.Node, request []byte) ([]byte, error)
	// CallHot is Call for the requests that statements wait for, kept apart from heartbeats.
	CallHot(ctx context.Context, to layout.Node, request []byte) ([]byte, error)
	// CallAddress is Call for whichever node listens at an address. Open uses it before this node has an identity,
	// and gives up on an error that has a method Permanent which returns true.
	CallAddress(ctx context.Context, address string, request []byte) ([]byte, error)
	// Dial opens a byte stream, with working deadlines, whose other end is given to
	// Agent.ServeConn at the address. The stream outlives ctx.
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// Worker is the part of a node that acts on the tables. The agent makes one call at a time.
type Worker interface {
	// Apply puts newer tables into effect. It may skip versions, and self changes when the node registers anew.
	Apply(tables *layout.Tables, self layout.Incarnation)
	// Absorb takes the manager's digest, after the tables that came with it.
	Absorb(layout.Digest)
	// Report describes the node, also before the first Apply. The agent has done with the result before its next call.
	Report() layout.Report
}

// Identity is what a data directory is for its whole life (R11).
type Identity struct {
	// Cluster is a random name that the founder made up.
	Cluster string
	Node    layout.Node
	// Partitions is the cluster's number of partitions.
	Partitions int
}

// Founder reports whether this node founded its cluster, in this run or an earlier one.
func (id Identity) Founder() bool { return id.Node == founder }

const founder layout.Node = 1
