package mgmt

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/shoaldb/shoal/mgmt/state"
	"github.com/shoaldb/shoal/partition/layout"
)

// A store that is recovered may lack its last changes. These margins put
// its versions, epochs and timestamps beyond any that were issued under them.
const (
	recoveredVersions   = 1 << 24
	recoveredTimestamps = 1 << 48
)

// Recovery brings back a manager whose store has lost most of its seats, or some of its changes.
// It gives up what R9 and R10 promise of those changes, so only an operator may ask for it.
type Recovery struct {
	// Node is the survivor, and Tables are the newest that it has stored.
	Node   layout.Node
	Tables layout.Tables
	// Lost are the members that are given up.
	Lost []layout.Member
	// Stranded has the partitions whose stored set is wholly among them.
	Stranded layout.Set

	dir      *directory
	record   *record
	contents state.Contents
	store    func([]state.Write) error
}

// PlanRecovery reads the state that a stopped node can reach: in its directory, or in store if that is not nil. It changes nothing.
func PlanRecovery(ctx context.Context, dir string, store state.External, lost []layout.Node) (*Recovery, error) {
	d, err := openDirectory(dir)
	if err != nil {
		return nil, err
	}
	p := d.papers.Load()
	if err := p.checkStore(store); err != nil {
		return nil, err
	}
	r := &Recovery{Node: p.Node, dir: d, record: new(record)}
	if store == nil {
		err = r.readSeat(filepath.Join(dir, raftDir), lost)
	} else {
		r.contents, err = store.Read(ctx)
		r.store = func(writes []state.Write) error { return store.Swap(ctx, r.contents.Revision, writes) }
	}
	if err != nil {
		return nil, err
	}
	if r.record, err = storedRecord(r.contents, p.Cluster); err != nil {
		return nil, err
	}
	r.Tables = r.record.Tables
	for _, n := range lost {
		member, ok := r.Tables.Member(n)
		if !ok || n == r.Node {
			return nil, fmt.Errorf("node %d is not another member of this cluster", n)
		}
		r.Lost = append(r.Lost, member)
	}
	for p, roles := range r.Tables.Current {
		if !slices.ContainsFunc(roles.Nodes(), func(n layout.Node) bool { return !slices.Contains(lost, n) }) {
			r.Stranded.Add(layout.Partition(p))
		}
	}
	return r, nil
}

func (r *Recovery) readSeat(dir string, lost []layout.Node) error {
	seat, err := state.ReadSeat(dir)
	if err != nil {
		return err
	}
	left := slices.DeleteFunc(slices.Clone(seat.Seats), func(n layout.Node) bool { return slices.Contains(lost, n) })
	switch {
	case !slices.Contains(seat.Seats, r.Node):
		return fmt.Errorf("node %d has no seat of the manager: recover on a node that has one", r.Node)
	case 2*len(left) > len(seat.Seats):
		return fmt.Errorf("nodes %v are most of the manager's seats %v: name those that are lost, or start them and use \"shoal remove\"", left, seat.Seats)
	}
	r.contents, r.store = seat.Contents, func(writes []state.Write) error { return seat.Refound(r.Node, writes) }
	return nil
}

// Apply makes the survivor able to lead. The lost nodes are removed, and refused if they come back.
func (r *Recovery) Apply() error {
	d := newDraft(r.record)
	t := &d.Tables
	t.Version += recoveredVersions
	t.Next = slices.Clone(t.Current)
	for p := range t.Next {
		t.Next[p].Epoch = r.Tables.Next[p].Epoch + recoveredVersions
	}
	t.Recovered = layout.Incarnation(t.Version)
	t.Ended = []layout.Incarnation{t.Recovered}
	for i := range t.Members {
		t.Members[i].Incarnation, t.Members[i].Draining = 0, false
	}
	for _, member := range r.Lost {
		i := d.index(member.Node)
		t.Members[i].Leaving, d.Enrolments[i].Lost = true, true
	}
	d.LastNode = max(d.LastNode, slices.Max(r.dir.members()))

	var old leadership
	if err := decode(r.contents.Values[leadershipKey], &old); err != nil {
		return err
	}
	old.Ceiling += recoveredTimestamps
	// The lost seats are shut out first, or they could overwrite the new store.
	if err := r.dir.learn(d.peers()); err != nil {
		return err
	}
	return r.store([]state.Write{{Key: recordKey, Value: encode(&d.record)}, {Key: leadershipKey, Value: encode(&old)}})
}
