package node

import (
	"context"
	"math"
	"time"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/engine"
)

const (
	removalPoll = 200 * time.Millisecond
	// managerPatience is how long an operation waits for a manager.
	managerPatience = 10 * time.Second
)

// operations are the manager's, as CALL shoal.NAME offers them.
func (n *Node) operations() []engine.Operation {
	return []engine.Operation{
		{Name: "remove_node", Arity: 1, Columns: sql.Schema{engine.NumberColumn("copies_left")}, Run: n.removeNode},
		{Name: "set_copies", Arity: 1, Run: n.setCopies},
	}
}

// removeNode sends a row whenever the node has fewer copies, and returns once it is no member.
func (n *Node) removeNode(ctx context.Context, call *engine.OperationCall) error {
	id, err := call.Number(0, 1, math.MaxUint32)
	for reported, done := -1, false; err == nil && !done; {
		var copies int
		err = n.askManager(ctx, func(ctx context.Context) (err error) {
			copies, done, err = n.agent.Remove(ctx, layout.Node(id))
			return err
		})
		if err == nil && copies != reported {
			reported, err = copies, call.Row(int64(copies))
		}
		if err == nil && !done {
			err = partition.Pause(ctx, removalPoll)
		}
	}
	return err
}

func (n *Node) setCopies(ctx context.Context, call *engine.OperationCall) error {
	copies, err := call.Number(0, 1, math.MaxInt16)
	if err != nil {
		return err
	}
	return n.askManager(ctx, func(ctx context.Context) error { return n.agent.SetCopies(ctx, int(copies)) })
}

// askManager bounds the wait, and then says what it was for.
func (n *Node) askManager(ctx context.Context, ask func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, managerPatience)
	defer cancel()
	err := ask(bounded)
	if cause := n.txns.Ready(); err != nil && bounded.Err() != nil && ctx.Err() == nil && cause != nil {
		return cause
	}
	return err
}
