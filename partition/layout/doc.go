// Package layout is the vocabulary that the rest of Shoal shares: identifiers,
// the routing hash, the role tables, and what a node and the manager tell each
// other in a heartbeat. It has no behaviour of its own and imports nothing of ours.
package layout

//go:generate go tool msgp -file . -o codec_gen.go -io=false -tests=false
