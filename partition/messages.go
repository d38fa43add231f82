package partition

import (
	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
	"github.com/shoaldb/shoal/partition/wal"
)

//msgp:tuple mark fenceAsk fenceAnswer fetchAnswer shelved
//msgp:shim wal.Offset as:uint64 using:uint64/wal.Offset
//msgp:shim store.Writes as:[]byte using:[]byte/store.Writes

// A message starts with its tag. One tagged tagShip goes on with a frame of records.
const (
	tagShip byte = 1 + iota
	tagAck
	tagFence
	tagLevel
	tagFetch
	tagStart
	tagChunk
	tagRelay
)

// mark is a place in one partition.
type mark struct {
	Partition layout.Partition
	Position  layout.Position
}

// marks is an acknowledgement (what a backup has synced), a request to level (the epoch
// records to reach) and its answer (those reached), or a request to fetch (what the asker has).
type marks []mark

// relayHeader comes between tagRelay and a frame of records.
type relayHeader struct {
	Owner layout.Node
	// Onward are the backups to pass the frame on to.
	Onward []layout.Node
}

// fenceRequest tells copies to take no more records from older epochs.
type fenceRequest []fenceAsk

type fenceAsk struct {
	Partition layout.Partition
	// Stored is the epoch of the stored set, and Next that of the sync.
	Stored, Next layout.Epoch
}

// fenceReply answers each ask in turn.
type fenceReply []fenceAnswer

type fenceAnswer struct {
	Fenced bool
	Last   layout.Position
	// Handover comes from the owner of the stored epoch.
	Handover []byte
}

// fetchReply answers each mark in turn.
type fetchReply []fetchAnswer

type fetchStatus uint8

const (
	// fetchRefused: the source has no copy to give from.
	fetchRefused fetchStatus = iota
	// fetchRecords: Frame continues the asker's log, and the source's ends at Position.
	fetchRecords
	// fetchDiverged: the logs differ. The source has nothing after Position in the asker's epoch, or any before.
	fetchDiverged
	// fetchGone: the source's log does not reach back to the asker's.
	fetchGone
)

type fetchAnswer struct {
	Status   fetchStatus
	Position layout.Position
	Frame    []byte
}

// startRequest begins a long-term sync.
type startRequest struct {
	Partitions layout.Set
}

type startReply struct {
	// Bases gives each partition's last position before the start: rows up to it come in chunks.
	Bases marks
	// Done covers the transactions that the source has forgotten.
	Done []layout.CommitID
	// Shelved has, for each base, those before it that the source still remembers.
	Shelved [][]shelved
}

type chunkRequest struct {
	Bases  marks
	Cursor []byte
}

type chunkReply struct {
	Rows    store.Writes
	Next    []byte
	Horizon layout.Timestamp
	// Busy says that the source has other work.
	Busy bool
	// Gone, if not empty, is the whole answer: the source's log does not go on from these partitions' bases.
	Gone layout.Set
}

// note is what a checkpoint stores beside Pebble's rows.
type note struct {
	Format   int
	Replicas []replicaNote
	Done     []layout.CommitID
	// LogFrom and LogTo bound the part of the log that must be there.
	LogFrom, LogTo wal.Offset
}

type replicaNote struct {
	// Torn marks a copy that is half made or half deleted (R12).
	Torn bool
	// Base is the position before the copy's first record in the log, which is at or after LogFrom.
	Base    layout.Position
	LogFrom wal.Offset
	// Flushed is the sequence up to which records need no replay.
	Flushed layout.Sequence
	// Cursor is set on a torn copy that is being filled up to Base: it has the rows below this key.
	Cursor []byte
	// Shelved are the transactions that the copy remembers without keeping their records.
	Shelved []shelved
}

type shelved struct {
	Commit   layout.CommitID
	Decision uint8
	Time     layout.Timestamp
}
