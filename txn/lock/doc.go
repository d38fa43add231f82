// Package lock is an owner's lock table, with InnoDB's semantics.
//
// A row lock is shared or exclusive. A gap lock covers a range of keys and
// conflicts with nothing but inserts, so two transactions may hold the same gap.
// Waiters queue in order of arrival. A cycle of waits is broken at once if it
// lies on this node, and otherwise when the other nodes' waits are shown to Detect.
//
// One table serves all partitions of a node, so a range over all of them is one lock.
package lock

//go:generate go tool msgp -file export.go -o export_gen.go -io=false -tests=false
