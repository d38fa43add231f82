package layout

import (
	"cmp"
	"slices"
)

//msgp:tuple Roles

// Tables is what the manager has stored about members and roles. A published
// value is never changed: the manager makes a new one with a higher Version.
type Tables struct {
	Version Version
	// Copies is the number of copies wanted of each partition.
	Copies int
	// Members is sorted by node.
	Members []Member
	// Ended lists the incarnations that have ended, for as long as
	// some transaction of theirs may lack a held outcome.
	Ended []Incarnation
	// Recovered is the version at which the store was last recovered. The store may have lost
	// incarnations then, so for as long as this one is listed in Ended, it stands for all below it.
	Recovered Incarnation

	// Current gives, per partition, the stored set: the copies that have every commit.
	// In a new cluster it names the founder, under epoch 0.
	Current []Roles
	// Next equals Current, except while a short-term sync runs: then its epoch
	// is higher, the partition is paused, and its owner is a member of Current.
	Next []Roles
	// Target gives the nodes that should hold a copy. Those without a role are candidates.
	Target [][]Node
}

// Member describes one node.
type Member struct {
	Node Node
	// Incarnation is the run of the node that lives, or zero while the node is down.
	Incarnation Incarnation
	PeerAddress string
	SQLAddress  string
	HTTPAddress string
	Zone        string
	// Capacity weighs the node against the others.
	Capacity uint32
	// Draining marks a node that is handing over its partitions.
	Draining bool
	// Leaving marks a node that is being removed. It outlasts a restart.
	Leaving bool
}

// Up reports whether the member has a live incarnation.
func (m Member) Up() bool { return m.Incarnation != 0 }

// Roles is one partition's owner and backups under one epoch.
type Roles struct {
	Epoch   Epoch
	Owner   Node
	Backups []Node
}

// Has reports whether n is the owner or a backup.
func (r Roles) Has(n Node) bool { return r.Owner == n || slices.Contains(r.Backups, n) }

// Nodes returns the owner, then the backups.
func (r Roles) Nodes() []Node { return append([]Node{r.Owner}, r.Backups...) }

// Partitions returns the number of partitions in the cluster.
func (t *Tables) Partitions() int { return len(t.Current) }

// Syncing reports whether p is paused for a short-term sync.
func (t *Tables) Syncing(p Partition) bool { return t.Next[p].Epoch > t.Current[p].Epoch }

// IsCandidate reports whether n should hold a copy of p and has no role in it yet.
func (t *Tables) IsCandidate(p Partition, n Node) bool {
	return slices.Contains(t.Target[p], n) && !t.Current[p].Has(n)
}

// Member looks a node up.
func (t *Tables) Member(n Node) (Member, bool) {
	i, found := slices.BinarySearchFunc(t.Members, n, func(m Member, n Node) int { return cmp.Compare(m.Node, n) })
	if !found {
		return Member{}, false
	}
	return t.Members[i], true
}

// Up reports whether n is a member with a live incarnation.
func (t *Tables) Up(n Node) bool {
	m, _ := t.Member(n)
	return m.Up()
}

// Running returns the node whose live incarnation is i.
func (t *Tables) Running(i Incarnation) (Node, bool) {
	for _, m := range t.Members {
		if m.Incarnation == i && m.Up() {
			return m.Node, true
		}
	}
	return 0, false
}

// Fate is what the tables know of an incarnation.
type Fate uint8

const (
	// Unborn incarnations were admitted by newer tables than these.
	Unborn Fate = iota
	// Live incarnations settle their own transactions.
	Live
	// Ended incarnations leave their transactions to the participants.
	Ended
	// Done incarnations have ended, and all their outcomes are held.
	Done
)

// Fate tells what has become of i.
func (t *Tables) Fate(i Incarnation) Fate {
	if Version(i) > t.Version {
		return Unborn
	}
	if _, ok := t.Running(i); ok {
		return Live
	}
	if slices.Contains(t.Ended, i) || i < t.Recovered && slices.Contains(t.Ended, t.Recovered) {
		return Ended
	}
	return Done
}
