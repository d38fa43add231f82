// Package wal is a node's log: one stream of bytes, checksummed and synced in groups.
//
// The caller appends frames and is told how far the log is durable. Frames
// that arrive while the disk is busy are written together as one block, with
// one sync. After a crash a block is there whole or not at all, so a frame is too.
//
// A block is written only once the one before it is synced. That is how
// recovery tells a torn tail from damage (R1): a bad block that is followed by
// a good one had been synced, and Open refuses the log.
//
// The log does not know what frames mean, or where one ends within a block.
package wal
