package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/shoaldb/shoal/sqlfront/wire"
)

const (
	// A node that is slow to start says why this often: in its log, and to the clients that wait for it.
	waitReportInterval = 5 * time.Second
	// errServerNotAvailable is MySQL's number for a server that is still starting.
	errServerNotAvailable = 3168
)

// phase is why a node does not serve. A node that serves has none.
type phase string

const (
	joining    phase = "entering the cluster"
	recovering phase = "replaying the log"
	awaiting   phase = "waiting for the manager"
	loading    phase = "waiting for the partitions that hold the catalog"
	stopping   phase = "stopping"
)

// Ready returns nil if the node can commit, and otherwise why not.
func (n *Node) Ready() error {
	switch p := n.phase.Load().(phase); p {
	case "":
		return n.txns.Ready()
	case awaiting, loading:
		if cause := n.txns.Ready(); cause != nil {
			return fmt.Errorf("%s: %w", p, cause)
		}
		fallthrough
	default:
		return errors.New(string(p))
	}
}

// reportWaiting has the SQL port until ctx ends.
func (n *Node) reportWaiting(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(waitReportInterval):
		}
		reason := n.Ready()
		n.cfg.Logger.Warn("not ready yet", "reason", reason)
		refuseWaiting(n.ports.sql.(*net.TCPListener), fmt.Sprint("The node is not ready; it is ", reason))
	}
}

func refuseWaiting(port *net.TCPListener, message string) {
	const patience = 10 * time.Millisecond
	_ = port.SetDeadline(time.Now().Add(patience)) // It fails only if the port is closed, and then so does Accept.
	for {
		client, err := port.Accept()
		if err != nil {
			_ = port.SetDeadline(time.Time{})
			return
		}
		wire.Refuse(client, errServerNotAvailable, message)
	}
}
