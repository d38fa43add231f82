package txn

import (
	"context"
	"errors"
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
)

// maxPageBytes bounds the rows in one reply to a scan, but for the last.
const maxPageBytes = 1 << 20

// latest is the stamp of a read that takes no timestamp.
var latest = layout.Stamp{Time: layout.Latest}

// Get reads key at the snapshot, under the transaction's own writes. It appends the value to buf.
func (t *Txn) Get(ctx context.Context, key Key, buf []byte) (value []byte, found bool, err error) {
	if t.opts.Isolation == Serializable {
		var row [1]Row
		_, err := t.Lock(ctx, []Key{key}, Locking{Mode: Shared}, row[:0])
		return append(buf, row[0].Value...), row[0].Found, err
	}
	if _, err := t.Snapshot(ctx); err != nil {
		return buf, false, err
	}
	if own := t.writes.own(key.Bytes, true); own != nil {
		return append(buf, own.value...), own.present(), nil
	}
	return t.get(ctx, key, t.snapshot.stamp, buf)
}

// GetLatest reads the newest committed value with no timestamp and no lock (R7).
// It is only for an autocommit statement whose one and only read this is.
func (t *Txn) GetLatest(ctx context.Context, key Key, buf []byte) (value []byte, found bool, err error) {
	return t.get(ctx, key, latest, buf)
}

func (t *Txn) get(ctx context.Context, key Key, at layout.Stamp, buf []byte) ([]byte, bool, error) {
	s := t.s
	var search copySearch
	for {
		v := s.view.Load()
		var row store.Row
		var refusal rowsReply
		var err error
		switch node := search.choose(v, s.cfg.Node, key.Partition); node {
		case 0:
			if err = t.vouch(ctx, at); err == nil {
				err = search.exhausted(ctx, s, v, key.Partition)
			}
		case s.cfg.Node:
			if row, err = s.getHere(t.self, key, at.Time, buf); err == nil {
				return row.Value, row.Found, nil
			} else if errors.Is(err, errBounced) {
				refusal.NotServed, refusal.TooOld = s.cfg.Replicas.Rows().Refusing(layout.SetOf(key.Partition), at.Time)
				search.avoid(node, layout.SetOf(key.Partition), &refusal)
				err = nil
			}
		default:
			request := readRequest{Start: key.Bytes, Partitions: layout.SetOf(key.Partition), At: at}
			reply := s.readThere(ctx, v, node, &request)
			if err = reply.Status.err(); err == nil {
				return append(buf, reply.Rows[0].Value...), reply.Rows[0].Found, t.vouch(ctx, at)
			} else if errors.Is(err, errBounced) {
				search.avoid(node, request.Partitions, reply)
				err = nil
			}
		}
		if err != nil {
			return buf, false, err
		}
	}
}

// vouch stands in for the timestamp that a read has not taken: it makes sure
// that the transaction's incarnation, and so the schema that the caller has used, is still current.
func (t *Txn) vouch(ctx context.Context, at layout.Stamp) (err error) {
	for p := (patience{}); err == nil && at == latest && !t.s.cfg.Manager.Leased(t.self); {
		v := t.s.view.Load()
		if v.self != t.self {
			return ErrSnapshotLost
		}
		err = t.s.pause(ctx, &p, v, nil)
	}
	return err
}

// getHere reads this node's copy.
func (s *Service) getHere(self layout.Incarnation, key Key, ts layout.Timestamp, buf []byte) (store.Row, error) {
	row, err := s.cfg.Replicas.Rows().Get(s.bounded(), key.Partition, key.Bytes, ts, buf)
	if err == nil && ts == layout.Latest {
		// No commit can have passed this copy by if it has a lease, and has not agreed to leave (R9).
		// The lease comes first: it is valid only under the tables that came with it.
		if !s.cfg.Manager.Leased(self) || !s.view.Load().counts(s.cfg.Node, key.Partition) {
			err = store.ErrNotServed
		}
	}
	return row, readError(err)
}

func (v *view) counts(node layout.Node, p layout.Partition) bool {
	return v.tables.Current[p].Has(node) && v.tables.Next[p].Has(node)
}

// readError turns the store's errors into this package's.
func readError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, store.ErrNotServed), errors.Is(err, store.ErrTooOld), errors.Is(err, errDeadline):
		return errBounced
	case errors.Is(err, store.ErrUncertain):
		return ErrSnapshotLost
	}
	return err
}

func (s *Service) readThere(ctx context.Context, v *view, node layout.Node, request *readRequest) *rowsReply {
	reply := new(rowsReply)
	if err := s.call(ctx, v, node, tagRead, request, reply); err != nil {
		return &rowsReply{Status: statusBounced}
	}
	return reply
}

// serveRead answers for a node that has no copy of its own.
func (s *Service) serveRead(r *readRequest) (reply *rowsReply, err error) {
	if _, err := s.viewAt(s.ctx, r.At.Tables); err != nil {
		return nil, err
	}
	reply = new(rowsReply)
	if len(r.End) == 0 {
		var row store.Row
		row, err = s.getHere(s.view.Load().self, Key{r.Partitions.First(), r.Start}, r.At.Time, nil)
		reply.Rows = []foundRow{{Value: row.Value, Found: row.Found}}
	} else {
		err = s.readPage(r, reply)
	}
	if reply.Status, err = statusOf(err); reply.Status == statusBounced {
		reply.NotServed, reply.TooOld = s.cfg.Replicas.Rows().Refusing(r.Partitions, r.At.Time)
	}
	return reply, err
}

func (s *Service) readPage(r *readRequest, reply *rowsReply) error {
	var rows store.Scanner
	var memory arena
	s.cfg.Replicas.Rows().Scan(s.bounded(), r.storeRange(), &rows)
	defer rows.Close()
	for size := 0; !reply.More && rows.Next(); {
		row := foundRow{Partition: rows.Partition(), Key: memory.copy(rows.Key()), Value: memory.copy(rows.Row().Value), Found: true}
		reply.Rows, size = append(reply.Rows, row), size+len(row.Key)+len(row.Value)
		reply.More = len(reply.Rows) >= r.Limit || size >= maxPageBytes
	}
	return readError(rows.Err())
}

// copySearch looks for copies that can answer a read, and remembers which could not. Its zero value is ready.
type copySearch struct {
	failed, tooOld map[layout.Node]layout.Set
	patience       patience
}

func (c *copySearch) usable(v *view, node layout.Node, p layout.Partition) bool {
	return v.tables != nil && v.tables.Current[p].Has(node) && v.peers[node] != nil && !c.failed[node].Has(p)
}

// choose returns a node to read p from, this one if it can, or zero.
func (c *copySearch) choose(v *view, self layout.Node, p layout.Partition) layout.Node {
	if c.usable(v, self, p) {
		return self
	}
	if v.tables != nil {
		for _, node := range v.tables.Current[p].Nodes() {
			if c.usable(v, node, p) {
				return node
			}
		}
	}
	return 0
}

// avoid notes that a node did not answer for the partitions that its refusal names, or else for any that it was asked.
func (c *copySearch) avoid(node layout.Node, asked layout.Set, refusal *rowsReply) {
	if c.failed == nil {
		c.failed, c.tooOld = map[layout.Node]layout.Set{}, map[layout.Node]layout.Set{}
	}
	failed, tooOld := c.failed[node], c.tooOld[node]
	if refusal.NotServed.Empty() && refusal.TooOld.Empty() {
		failed.AddAll(asked)
	}
	failed.AddAll(refusal.NotServed)
	failed.AddAll(refusal.TooOld)
	tooOld.AddAll(refusal.TooOld)
	c.failed[node], c.tooOld[node] = failed, tooOld
}

// exhausted is for when no copy of p is left to try. It waits and starts afresh, if that can help.
func (c *copySearch) exhausted(ctx context.Context, s *Service, v *view, p layout.Partition) error {
	if v.tables != nil && !slices.ContainsFunc(v.tables.Current[p].Nodes(), func(n layout.Node) bool { return !c.tooOld[n].Has(p) }) {
		return ErrSnapshotLost
	}
	c.failed, c.tooOld = nil, nil
	return s.pause(ctx, &c.patience, v, layout.SetOf(p))
}
