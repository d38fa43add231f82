package layout

//msgp:tuple Pulse

// Status is the manager's view of the cluster, for operators. Without a manager it is what one node last knew.
type Status struct {
	Tables Tables
	// Leader is the manager's leader, or zero if none answers. Seats are the nodes that hold its store, if any do.
	Leader Node
	Seats  []Node
	// Holding is the holding table, as last reported, in the order of Tables.Members.
	Holding [][]Holding
	// Vitals is in that order too, with nil for a node that the status ring does not hear from.
	Vitals []*Vitals
}

// Vitals is what a node says of itself in the status ring.
type Vitals struct {
	Capacity uint32
	// FreeDisk is in bytes, and zero if it is not known.
	FreeDisk    uint64
	DiskStalled bool
	// RequestRate counts its clients' commands in a second.
	RequestRate uint32
	// Unreachable lists the peers that have stopped answering it.
	Unreachable []Node
}

// Pulse is one entry of the status ring. The one of the later run, and then of the higher count, is newer.
type Pulse struct {
	Node       Node
	Run, Count uint64
	Vitals     Vitals
}
