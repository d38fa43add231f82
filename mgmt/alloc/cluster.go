package alloc

import (
	"cmp"

	"github.com/shoaldb/shoal/partition/layout"
)

// Health says what a node can be asked to do.
type Health uint8

const (
	// Fit nodes may take any role.
	Fit Health = iota
	// Barred nodes keep their roles, but join no further set.
	Barred
	// Unfit nodes are up, but give up every role that can be spared: they are draining, or have stalled.
	Unfit
	// Away nodes are down, but keep their place in the target table.
	Away
	// Gone nodes are down, and their copies are to be made anew.
	Gone
)

func (h Health) up() bool { return h < Away }

// Node is what the allocators know of a member.
type Node struct {
	ID     layout.Node
	Health Health
	// Zone is empty for a node that shares its fate with no other.
	Zone string
	// Capacity is at least 1.
	Capacity uint32
	// Requests is its clients' rate of commands. It only breaks ties.
	Requests uint32
	// Holding is the node's row of the holding table.
	Holding []layout.Holding
}

// Cluster is the allocators' input.
type Cluster struct {
	// Tables supplies Copies, Current, Next and Target.
	Tables *layout.Tables
	// Nodes has every node that the tables name.
	Nodes []Node
	// Guarded holds the partitions that have had three copies, and so never have fewer than two (R9).
	Guarded layout.Set
	// Retain keeps willing copies in their sets, also beyond the target.
	Retain bool
}

// MinCopies returns the size below which p's stored set does not shrink.
func (c Cluster) MinCopies(p layout.Partition) int {
	if c.Guarded.Has(p) {
		return 2
	}
	return 1
}

// holder is one cell of the holding table.
type holder struct {
	node layout.Node
	layout.Holding
}

// holders turns the holding table into a list for each partition.
func (c Cluster) holders() [][]holder {
	holders := make([][]holder, c.Tables.Partitions())
	for _, n := range c.Nodes {
		for _, h := range n.Holding {
			holders[h.Partition] = append(holders[h.Partition], holder{n.ID, h})
		}
	}
	return holders
}

// compareUnits orders the a-th unit of load on one node and the b-th on another by
// what each adds to the sum of load²/capacity, which is least when load follows capacity.
func compareUnits(a int, capacityA uint32, b int, capacityB uint32) int {
	return cmp.Compare(int64(2*a-1)*int64(capacityB), int64(2*b-1)*int64(capacityA))
}

// breakTie puts first the node with more capacity, and then the one with fewer requests.
func breakTie(a, b *Node) int {
	return cmp.Or(cmp.Compare(b.Capacity, a.Capacity), cmp.Compare(a.Requests, b.Requests), cmp.Compare(a.ID, b.ID))
}
