// Package state keeps the manager's state: a few named values that change
// together, by compare-and-swap.
//
// A would-be leader calls Lead for the contents, and then Swap for each change.
// A store orders the swaps and nothing more. Leases are the manager's business,
// so a store may let any number of nodes try to lead at once.
//
// Raft is the store that is embedded in the nodes, and Postgres the one outside
// them. Memory stands in for that in tests on virtual time.
package state

//go:generate go tool msgp -file store.go -o codec_gen.go -io=false -tests=false -unexported
