// Package store keeps a node's rows: recent versions in one ordered map, and
// one older version of each row in Pebble.
//
// A record's writes enter the map as a pending Batch, which is later committed
// or aborted. WriteOut moves versions that every snapshot may see into Pebble,
// so Pebble needs no garbage collection. Readers merge the two, and must take
// the map first: a version leaves the map only after it has reached Pebble.
//
// Pebble's own log is off. The caller replays its log into the store after a
// restart, and trims that log only after Flush (R1).
//
// Keys of all partitions share one order, so a scan is one seek however many
// partitions it covers. A stored value starts with its partition and the
// sequence that wrote it.
package store
