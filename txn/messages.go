package txn

import (
	"time"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
	"github.com/shoaldb/shoal/txn/lock"
)

//msgp:tuple lockRequest keyLock spanLock rowsReply foundRow releaseRequest holdRequest share verdictReply
//msgp:tuple inquiry conclusion confirmRequest readRequest delegateRequest delegateReply Sum
//msgp:shim store.Writes as:[]byte using:[]byte/store.Writes
//msgp:shim partition.Verdict as:uint8 using:uint8/partition.Verdict
//msgp:shim partition.Decision as:uint8 using:uint8/partition.Decision
//msgp:shim Isolation as:uint8 using:uint8/Isolation
//msgp:shim WaitPolicy as:uint8 using:uint8/WaitPolicy

// A message starts with its tag. A conclusion is one-way, and so may a release be.
const (
	tagLock byte = 1 + iota
	tagRelease
	tagHold
	tagInquire
	tagConclude
	tagConfirm
	tagRead
	tagDelegate
	tagOver
	tagSum
	tagDetour
)

// status is how a request ended. Only the front turns it into an error.
type status uint8

const (
	statusOK status = iota
	// statusBounced: the node cannot answer for the partitions now. Another, or a later attempt, may.
	statusBounced
	statusLocksLost
	statusSnapshotLost
	statusDeadlock
	statusTimeout
	statusLocked
	// statusUnknown: a delegated commit has to be inquired into.
	statusUnknown
)

// lockRequest locks keys, or a span, in partitions of one owner.
type lockRequest struct {
	Txn        layout.TxnID
	Partitions layout.Set
	// Tokens are the partitions in which the transaction has had locks.
	Tokens   layout.Set
	Weight   uint64
	Patience time.Duration
	Policy   WaitPolicy
	Gaps     bool
	Keys     []keyLock
	Span     *spanLock
	Trace    []byte
}

type keyLock struct {
	Partition layout.Partition
	Key       []byte
	Mode      lock.Mode
	Then      followUp
}

// followUp is what the owner does once it has locked a key.
type followUp uint8

const (
	thenNothing followUp = iota
	// thenRead answers with the row. If there is none, the lock becomes a gap.
	thenRead
	// thenExpectNone ends the request if there is a row.
	thenExpectNone
)

type spanLock struct {
	Start, End []byte
	Routed     bool
	Mode       lock.Mode
}

// rowsReply answers a lockRequest or a readRequest: a row for each key that was dealt with, or the rows of the span.
type rowsReply struct {
	Status status
	Rows   []foundRow
	// More says that a read has stopped before the end of its span.
	More bool
	// NotServed and TooOld name the partitions for which a read bounced.
	NotServed, TooOld layout.Set
}

type foundRow struct {
	Partition  layout.Partition
	Key, Value []byte
	Found      bool
	Written    layout.Timestamp
}

// releaseRequest ends a transaction that has no record in the partitions.
type releaseRequest struct {
	Txn        layout.TxnID
	Partitions layout.Set
}

// holdRequest asks an owner for a transaction's records.
type holdRequest struct {
	Commit       layout.CommitID
	Txn          uint64
	Floor        layout.Timestamp
	Participants layout.Set
	Shares       []share
	Trace        []byte
}

type share struct {
	Partition layout.Partition
	Writes    store.Writes
}

// verdictReply has one verdict for each partition asked about, in rising order.
type verdictReply struct {
	Verdicts []partition.Verdict
}

type inquiry struct {
	Commit     layout.CommitID
	Partitions layout.Set
}

type conclusion struct {
	Commit     layout.CommitID
	Txn        uint64
	Decision   partition.Decision
	Time       layout.Timestamp
	Partitions layout.Set
}

// confirmRequest repeats conclusions, and asks to be told when they are held.
type confirmRequest struct {
	Conclusions []conclusion
	Partitions  layout.Set
}

// readRequest reads the key Start if there is no End, or else a page of a span.
type readRequest struct {
	Start, End []byte
	Partitions layout.Set
	At         layout.Stamp
	Reverse    bool
	Limit      int
	Trace      []byte
}

// sumReply answers a readRequest with checksums in place of rows.
type sumReply struct {
	Status status
	// Sums has one for each partition of the cluster.
	Sums []Sum
	// Last is the key after which the next page starts, if there is one.
	Last []byte
}

// Sum describes a copy's rows in a span.
type Sum struct {
	Rows, Hash uint64
}

// delegateRequest has a program run, and its record made, for another front.
type delegateRequest struct {
	Commit    layout.CommitID
	Txn       uint64
	Partition layout.Partition
	Isolation Isolation
	LockWait  time.Duration
	Program   []byte
	Trace     []byte
}

type delegateReply struct {
	Status status
	// Held says that the program wrote, and that its record is held.
	Held   bool
	Result []byte
	// Failure is the text of an error that has no status.
	Failure string
}

// detour has a request passed on, and its reply passed back.
type detour struct {
	To      layout.Node
	Request []byte
}

// txnList asks a front which of its transactions are over, and is its answer.
type txnList []layout.TxnID
