package layout

import (
	"cmp"
	"fmt"
	"math"

	"github.com/cespare/xxhash/v2"
)

//msgp:tuple TxnID CommitID Position Stamp

// MaxPartitions bounds the number of partitions in a cluster.
const MaxPartitions = 1 << 14

// Partition is a share of the hash space.
type Partition uint16

// Route returns the partition, out of count, of an encoded partition key.
// The function is part of the disk format.
func Route(partitionKey []byte, count int) Partition {
	return Partition(xxhash.Sum64(partitionKey) % uint64(count))
}

// Node identifies a member of a cluster. Ids start at 1 and are never reused.
type Node uint32

// Version numbers the tables. It rises with every change that the manager stores.
type Version uint64

// Incarnation is one run of one node. Its value is the version of the tables
// that admitted it, so it is unique in the cluster and never zero.
type Incarnation uint64

// Epoch numbers the assignments of roles in one partition.
type Epoch uint64

// Sequence numbers the records of one partition, from 1.
type Sequence uint64

// Position names a record, and with it the whole history that leads there.
type Position struct {
	Epoch    Epoch
	Sequence Sequence
}

// Compare orders positions by epoch, then by sequence.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Epoch, q.Epoch), cmp.Compare(p.Sequence, q.Sequence))
}

// Timestamp orders commits and snapshots. It is a count, not a time of day.
type Timestamp uint64

// Latest is above every timestamp that the manager issues.
const Latest Timestamp = math.MaxUint64

// Stamp is a timestamp with the version of the tables that were current when it was issued.
type Stamp struct {
	Time   Timestamp
	Tables Version
}

// TxnID identifies a transaction from its first lock on.
type TxnID struct {
	Front  Incarnation
	Number uint64
}

// Compare gives transactions an order on which all nodes agree.
func (t TxnID) Compare(u TxnID) int {
	return cmp.Or(cmp.Compare(t.Front, u.Front), cmp.Compare(t.Number, u.Number))
}

func (t TxnID) String() string { return fmt.Sprintf("t%d.%d", t.Front, t.Number) }

// CommitID identifies a transaction's attempt to commit. Commits are numbered
// apart from transactions, so that one left open does not hold back its front's done mark.
type CommitID struct {
	Front  Incarnation
	Number uint64
}

func (c CommitID) String() string { return fmt.Sprintf("c%d.%d", c.Front, c.Number) }
