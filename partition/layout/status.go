package layout

// Status is the manager's view of the cluster, for operators.
type Status struct {
	Tables Tables
	// Leader is the manager's leader, and Seats the nodes that may become it.
	Leader Node
	Seats  []Node
	// Holding is the holding table, as last reported, in the order of Tables.Members.
	Holding [][]Holding
}
