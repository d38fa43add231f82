// Package mgmt is the cluster's manager, and each node's link to it.
//
// Every node runs an Agent. The node calls Open, which founds, joins or resumes
// a cluster; routes the agent's traffic to Serve and ServeConn; and calls Run
// with its Worker. To stop, it calls Drain and then Close.
//
// One agent at a time also runs the manager. It holds a lease, which each write
// to the store (package state) renews, and only within that lease does it issue
// timestamps, counter values and the nodes' own leases (R10).
//
// All else hangs on the heartbeat. An agent sends its worker's report, and gets
// back any tables that it lacks, a digest of all reports, and a lease that
// counts once the worker has both. The manager pokes a node to make it send one now.
//
// From the reports, the planner revises the tables. It ends the incarnations of
// nodes that have failed, asks the allocators (package alloc) for the next and
// target tables, and makes a next table current when its short-term sync is
// done (R9). Each revision is stored before any node learns of it.
//
// Beside all this, the agents keep up the status ring (package ring), which needs no manager.
//
// The package moves no data. Owners carry out short-term syncs, and candidates
// fill themselves, on reading the tables.
package mgmt

//go:generate go tool msgp -file formats.go -o codec_gen.go -io=false -tests=false -unexported
