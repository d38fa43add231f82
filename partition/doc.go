// Package partition keeps a node's copies of partitions, and keeps them equal
// to the other copies. It knows bytes and transactions' records, but neither locks nor SQL.
//
// A copy is a sequence of records. Its owner appends each record to the node's
// log and ships it to the backups; a record that is synced on all of them is
// held (owner.go, ship.go). Every copy applies the same records in the same
// way, whether they come from its own owner, from the network or from the log
// after a restart (replica.go).
//
// The caller opens a Server, and then in each heartbeat gives it the manager's
// tables with Apply, the digest with Absorb, and sends on what Report returns.
// The server does the rest by itself: the short-term sync that changes roles
// (shortsync.go), the long-term sync that fills a candidate (longsync.go, fill.go), and
// moving old versions to Pebble so that the log can go (checkpoint.go).
package partition

//go:generate go tool msgp -file messages.go -o messages_gen.go -io=false -tests=false -unexported
