package layout

//msgp:tuple Holding Levelled Snapshots Wait

// Report is what a node tells the manager with each heartbeat.
type Report struct {
	// Holding is the node's row of the holding table: one entry for each copy that it has.
	Holding []Holding
	// Levelled lists the short-term syncs that this node, as next owner, has
	// carried out. The manager stores their sets.
	Levelled []Levelled
	// Stalled lists the peers, or the node itself for its disk, that have made no progress for 2 s.
	Stalled []Node

	// Snapshots covers the snapshots open on this node, and any that it opens later.
	Snapshots Snapshots
	// Done is the front's done mark: every commit of this incarnation with a
	// lower number has its outcome held by all participants.
	Done uint64
	// Settled is a version of the tables under which the node serves every
	// partition that Current gives it to own, and none of these has a transaction
	// of an ended incarnation without a held outcome. It is zero if there is none to report.
	Settled Version
	// Waits lists the lock waits on this node.
	Waits []Wait
}

// Digest is what the manager makes of all reports, and returns with each heartbeat.
type Digest struct {
	// Now is a timestamp issued for this heartbeat.
	Now Timestamp
	// Snapshots covers all live incarnations. Its floor is zero until each has reported.
	Snapshots Snapshots
	// Done holds the done mark of each live incarnation that has reported.
	Done []CommitID
	// Waits lists the lock waits on the other nodes.
	Waits []Wait
}

// Holding describes one copy.
type Holding struct {
	Partition Partition
	// Last is the newest record that the copy has.
	Last Position
	// Following is set on a candidate that has all rows and keeps up with the
	// log. No other copy outside the stored set may be given a role.
	Following bool
}

// Levelled says that every member of a partition's next set has the owner's log on disk.
type Levelled struct {
	Partition Partition
	Epoch     Epoch
}

// Snapshots says which versions readers still need.
type Snapshots struct {
	// Floor is at or below every snapshot, open or to come, that is not in Long.
	Floor Timestamp
	// Long lists the snapshots that have been open for long, in rising order.
	Long []Timestamp
}

// Wait is an edge of the wait-for graph.
type Wait struct {
	Waiter, Holder TxnID
	// Weight is the work that the waiter would lose, and Since when it began
	// to wait. The lightest waiter of a cycle is its victim; among equals, the latest.
	Weight uint64
	Since  Timestamp
}
