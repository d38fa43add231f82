package txn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
)

// sumPageRows bounds the work of one request for checksums.
const sumPageRows = 1 << 16

// Difference says that the copies of a partition disagree.
type Difference struct {
	Partition layout.Partition
	Copies    map[layout.Node]Sum
}

// CompareCopies has every in-sync copy sum up its rows in a span, at the transaction's snapshot, and returns
// the partitions where they disagree. It fails with ErrSnapshotLost if a copy leaves or joins meanwhile.
func (t *Txn) CompareCopies(ctx context.Context, span Span) ([]Difference, error) {
	if _, err := t.Snapshot(ctx); err != nil {
		return nil, err
	}
	v, held := t.s.view.Load(), map[layout.Node]layout.Set{}
	for p := range t.s.everywhere.All() {
		for _, node := range v.tables.Current[p].Nodes() {
			if v.peers[node] == nil {
				return nil, v.unavailable(p)
			}
			set := held[node]
			set.Add(p)
			held[node] = set
		}
	}
	nodes := slices.Sorted(maps.Keys(held))
	sums, errs := make([][]Sum, len(nodes)), make([]error, len(nodes))
	sideBySide(len(nodes), func(i int) {
		request := readRequest{Start: span.Start, End: span.End, Partitions: held[nodes[i]], At: t.snapshot.stamp, Limit: sumPageRows}
		sums[i], errs[i] = t.s.sumAt(ctx, v, nodes[i], request)
	})
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}

	var differences []Difference
	for p := range t.s.everywhere.All() {
		copies, distinct := map[layout.Node]Sum{}, map[Sum]bool{}
		for i, node := range nodes {
			if held[node].Has(p) {
				copies[node], distinct[sums[i][p]] = sums[i][p], true
			}
		}
		if len(distinct) > 1 {
			differences = append(differences, Difference{Partition: p, Copies: copies})
		}
	}
	return differences, nil
}

func (s *Service) sumAt(ctx context.Context, v *view, node layout.Node, request readRequest) ([]Sum, error) {
	total := make([]Sum, s.Partitions())
	for {
		page, err := new(sumReply), context.Cause(ctx)
		if err == nil && node == s.cfg.Node {
			page, err = s.serveSum(&request)
		} else if err == nil {
			err = s.call(ctx, v, node, tagSum, &request, page)
		}
		if err != nil {
			return nil, fmt.Errorf("sum up the rows of node %d: %w", node, err)
		} else if page.Status != statusOK {
			return nil, ErrSnapshotLost
		}
		for p, sum := range page.Sums {
			total[p].add(sum)
		}
		if len(page.Last) == 0 {
			return total, nil
		}
		request.skipPast(page.Last)
	}
}

func (s *Sum) add(other Sum) { s.Rows, s.Hash = s.Rows+other.Rows, s.Hash+other.Hash }

func (s *Service) serveSum(r *readRequest) (reply *sumReply, err error) {
	if _, err := s.viewAt(s.ctx, r.At.Tables); err != nil {
		return nil, err
	}
	reply = &sumReply{Sums: make([]Sum, s.Partitions())}
	var rows store.Scanner
	s.cfg.Replicas.Rows().Scan(s.bounded(), r.storeRange(), &rows)
	defer rows.Close()
	var row store.Writes
	for n := 1; reply.Last == nil && rows.Next(); n++ {
		row = row[:0]
		row.Add(store.Write{Key: rows.Key(), Value: rows.Row().Value})
		reply.Sums[rows.Partition()].add(Sum{Rows: 1, Hash: xxhash.Sum64(row)})
		if n == r.Limit {
			reply.Last = bytes.Clone(rows.Key())
		}
	}
	reply.Status, err = statusOf(readError(rows.Err()))
	return reply, err
}
