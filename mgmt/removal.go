package mgmt

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
)

// A removal marks the member as leaving, which takes it out of the target table. Once its
// copies have been made elsewhere it is drained like a node that stops, and then it is dropped.

// Remove starts a node's removal, unless that has begun already, and reports how many copies it still has.
// Once it is done the node has no part in the cluster, and stops if it runs.
func (a *Agent) Remove(ctx context.Context, n layout.Node) (copies int, done bool, err error) {
	answer, err := a.order(ctx, &request{Verb: verbRemove, Subject: n})
	if err != nil {
		if n == a.id.Node && errors.Is(context.Cause(a.life), ErrRemoved) {
			return 0, true, nil
		}
		return 0, false, err
	}
	_, member := answer.Tables.Member(n)
	return rolesOf(answer.Tables, n), !member, nil
}

// SetCopies changes how many copies of each partition are wanted. They are made, or deleted, in the background.
func (a *Agent) SetCopies(ctx context.Context, copies int) error {
	if copies < 1 {
		return fmt.Errorf("a partition needs at least one copy, not %d", copies)
	}
	_, err := a.order(ctx, &request{Verb: verbSetCopies, Copies: copies})
	return err
}

// order asks for something to which the manager may object.
func (a *Agent) order(ctx context.Context, req *request) (*reply, error) {
	answer, err := a.ask(ctx, req)
	if err == nil && answer.Objection != "" {
		err = errors.New(answer.Objection)
	}
	return answer, err
}

func (m *manager) remove(ctx context.Context, n layout.Node) (*reply, error) {
	var objection string
	v, err := m.submit(ctx, func(d *draft) {
		i := d.index(n)
		if objection = d.objectToRemoving(n); objection == "" && i >= 0 && !d.Tables.Members[i].Leaving {
			d.Tables.Members[i].Leaving = true
			d.announce("node is being removed", "node", n)
		}
	})
	if err != nil {
		return nil, err
	}
	return &reply{Objection: objection, Tables: &v.Tables}, nil
}

func (r *record) objectToRemoving(n layout.Node) string {
	t := &r.Tables
	if n == 0 || n > r.LastNode {
		return fmt.Sprintf("the cluster has no node %d", n)
	}
	if !slices.ContainsFunc(t.Members, func(m layout.Member) bool { return m.Node != n && !m.Leaving && m.Up() }) {
		return fmt.Sprintf("no other node is there to take over from node %d", n)
	}
	for p, roles := range t.Current {
		if roles.Has(n) && !slices.ContainsFunc(roles.Nodes(), t.Up) {
			return fmt.Sprintf("no node that runs has all commits of partition %d: first start one of nodes %v", p, roles.Nodes())
		}
	}
	return ""
}

func (m *manager) setCopies(ctx context.Context, copies int) (*reply, error) {
	_, err := m.submit(ctx, func(d *draft) {
		if d.Tables.Copies != copies {
			d.Tables.Copies = copies
			d.announce("the number of copies has changed", "copies", copies)
		}
	})
	return &reply{}, err
}

// wantedCopies is how many copies the operator has asked for and left nodes for.
func wantedCopies(t *layout.Tables) int {
	staying := 0
	for _, m := range t.Members {
		if !m.Leaving {
			staying++
		}
	}
	return min(t.Copies, staying)
}

// advanceRemovals drains the leaving members that hold nothing, and drops those that have stopped. The caller holds mu.
func (pl *planner) advanceRemovals(d *draft) {
	t := &d.Tables
	// Min-copies guards against failures. It must not stand in the way of an operator who wants fewer (R9).
	if wantedCopies(t) < guardedCopies && !d.Guarded.Empty() {
		d.Guarded, d.changed = nil, true
	}
	for i, member := range slices.Backward(t.Members) {
		n := member.Node
		targeted := func(nodes []layout.Node) bool { return slices.Contains(nodes, n) }
		switch {
		case !member.Leaving || member.Draining || rolesOf(t, n) > 0 || slices.ContainsFunc(t.Target, targeted):
		case member.Up():
			t.Members[i].Draining = true
			d.announce("node is draining", "node", n)
		case n != pl.agent.id.Node && !slices.Contains(pl.agent.store.Seats(), n):
			t.Members, d.Enrolments = slices.Delete(t.Members, i, i+1), slices.Delete(d.Enrolments, i, i+1)
			d.announce("node has been removed", "node", n)
		}
	}
}

// rolesOf counts the partitions in which n has a role, or is about to have one.
func rolesOf(t *layout.Tables, n layout.Node) (roles int) {
	for p := range t.Current {
		if t.Current[p].Has(n) || t.Next[p].Has(n) {
			roles++
		}
	}
	return roles
}
