package mgmt

import (
	"fmt"
	"math"

	"github.com/tinylib/msgp/msgp"

	"github.com/shoaldb/shoal/partition/layout"
)

//msgp:tuple request reply peer registration heartbeat grant stamps counterOp counterResult leadership counterCeiling

// format leads every message and every stored value, and is in the identity file.
const format = 1

func encode(m msgp.Marshaler) []byte {
	data, err := m.MarshalMsg([]byte{format})
	if err != nil {
		panic(err) // none of these types can fail to encode
	}
	return data
}

func decode(data []byte, into msgp.Unmarshaler) error {
	if len(data) == 0 || data[0] != format {
		return fmt.Errorf("not in the manager's format %d, the one that this version reads", format)
	}
	_, err := into.UnmarshalMsg(data[1:])
	return err
}

// verb says what a request asks for.
type verb uint8

const (
	// Any agent answers these.
	verbGreet verb = iota + 1
	verbPoke
	verbJoin
	verbStream
	verbRing

	// The leader answers these.
	verbAdmit
	verbRegister
	verbHeartbeat
	verbLeave
	verbStamps
	verbCount
	verbStatus
	verbRemove
	verbSetCopies
)

// request is a message to an agent. Its verb decides which of the later fields count.
type request struct {
	Verb verb
	// Cluster and From are empty in a request to join. To is zero if any node will do.
	Cluster  string
	From, To layout.Node
	// Applied and Seen are the newest tables and timestamp that the sender knows of.
	Applied layout.Version
	Seen    layout.Timestamp

	Peers        []peer
	Registration *registration
	Incarnation  layout.Incarnation
	Heartbeat    *heartbeat
	Stamps       uint64
	Counters     []counterOp
	Pulses       []layout.Pulse
	Subject      layout.Node
	Copies       int
}

// refusal says why a request was not carried out.
type refusal uint8

const (
	accepted refusal = iota
	refusedCluster
	refusedNode
	refusedNotLeader
	refusedEnded
	refusedRemoved
	// refusedRunning answers a registration that does not name the live incarnation. The reply does.
	refusedRunning
)

type reply struct {
	Refusal refusal
	// Objection tells an operator, or a node that would join, why not.
	Objection string

	// Node is the leader in a greeting, and the new member in an admission.
	Node       layout.Node
	Cluster    string
	Partitions int

	Incarnation layout.Incarnation
	Tables      *layout.Tables
	Peers       []peer
	Grant       *grant
	Stamps      stamps
	Counters    []counterResult
	Status      *layout.Status
	Pulses      []layout.Pulse
}

// peer is where a node listened in one of its runs. A later run's address wins.
type peer struct {
	Node    layout.Node `json:"node"`
	Run     uint64      `json:"run"`
	Address string      `json:"address"`
}

// tombstone stands for a node that has been removed. No run of that node can outdo it.
func tombstone(n layout.Node) peer { return peer{Node: n, Run: math.MaxUint64} }

func (p peer) removed() bool { return p == tombstone(p.Node) }

// registration describes a node that asks to become a member, or for an incarnation.
type registration struct {
	// Token is random, and the same in a repeated request, which then has no further effect.
	Token  string
	Member layout.Member
	Run    uint64
	// Replaces must be the live incarnation, so that a late request from an earlier run cannot end a later one.
	Replaces layout.Incarnation
	Holding  []layout.Holding
	// ExternalStore says that the node has been given a store outside the nodes.
	ExternalStore bool
}

type heartbeat struct {
	// Number rises, so that a late heartbeat does not replace a newer one.
	Number   uint64
	Draining bool
	Report   layout.Report
}

// grant answers a heartbeat.
type grant struct {
	// LeaseNanos is the node's lease, counted from its request.
	LeaseNanos int64
	Digest     layout.Digest
	// Released tells a draining node that the cluster has no more need of it.
	Released bool
}

// stamps is a run of timestamps, for the asker's live incarnation.
type stamps struct {
	First       layout.Stamp
	Incarnation layout.Incarnation
}

// counterOp is a Reserve, or with Set a SetCounter to Value.
type counterOp struct {
	Counter uint64
	Count   uint64
	Value   uint64
	Set     bool
}

type counterResult struct {
	First    uint64
	Overflow bool
}

// The keys of the store. Each counter has its own, so that a change writes only what changed.
const (
	leadershipKey = "leadership"
	recordKey     = "record"
	counterPrefix = "counter/"
)

// leadership is written with every swap.
type leadership struct {
	// Holder is zero after a leader has resigned.
	Holder layout.Node
	// Ceiling is at or above every timestamp that has been issued.
	Ceiling layout.Timestamp
}

// record is the tables, with what only the manager needs to know of them.
type record struct {
	Cluster string
	Tables  layout.Tables
	// Guarded holds the partitions that have had three copies.
	Guarded layout.Set
	// Enrolments is in the order of Tables.Members.
	Enrolments []enrolment
	LastNode   layout.Node
}

// enrolment holds the tokens with which a member joined and last registered.
type enrolment struct {
	Joined, Registered string
	Run                uint64
	// Lost marks a member that a recovery has given up. It stays one for as long as a partition waits for it.
	Lost bool
}

// counterCeiling is at or above every value that a counter has issued.
type counterCeiling struct {
	Ceiling uint64
}
