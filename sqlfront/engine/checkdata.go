package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shoaldb/shoal/partition"
	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/txn"
)

// A table's check starts again if a copy moves under it, or DDL gets there first.
const (
	checkAttempts   = 10
	checkRetryDelay = 300 * time.Millisecond
)

// checkOperation compares all copies, and each index with its table. It sends a row for each
// problem, and one without a problem when it has done with a table. The catalog has no name.
func (s *Session) checkOperation() Operation {
	return Operation{
		Name: "check_data",
		Columns: sql.Schema{
			NumberColumn("step"), NumberColumn("steps"), TextColumn("table_name"), NumberColumn("table_rows"), TextColumn("problem"),
		},
		Run: s.checkData,
	}
}

// findings are what the check of one table, or of the catalog, has come to.
type findings struct {
	rows     uint64
	problems []string
}

func (s *Session) checkData(ctx context.Context, call *OperationCall) error {
	tables := []*catalog.Table{nil}
	snapshot := s.engine.catalog.Snapshot()
	for _, d := range snapshot.Databases() {
		tables = append(tables, snapshot.Contents(d.Name).Tables...)
	}
	for i, t := range tables {
		var name any
		if t != nil {
			name = t.Database + "." + t.Name
		}
		found, err := s.checkPatiently(ctx, t)
		if err != nil {
			return err
		}
		for _, problem := range found.problems {
			if err := call.Row(int64(i+1), int64(len(tables)), name, nil, problem); err != nil {
				return err
			}
		}
		if err := call.Row(int64(i+1), int64(len(tables)), name, int64(found.rows), nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) checkPatiently(ctx context.Context, t *catalog.Table) (findings, error) {
	for attempt := 1; ; attempt++ {
		found, err := s.checkTable(ctx, t)
		if attempt == checkAttempts || !errors.Is(err, txn.ErrAborted) && !errors.Is(err, catalog.ErrStale) {
			return found, err
		}
		if err := partition.Pause(ctx, checkRetryDelay); err != nil {
			return findings{}, err
		}
	}
}

// checkTable checks what now has t's name, or for nil the catalog, under a snapshot of its own.
func (s *Session) checkTable(ctx context.Context, t *catalog.Table) (found findings, err error) {
	env := s.newEnv(s.engine.config.Txns.NewTxn())
	user := s.engine.catalog.NewUser()
	defer user.Close()
	env.Txn.Begin(txn.Options{})
	defer env.Txn.Rollback()
	env.Begin(ctx)
	if t == nil {
		return found, found.compareCopies(ctx, env.Txn, catalog.Span())
	}

	snapshot, err := user.Refresh(ctx, env.Txn.Incarnation())
	if err != nil {
		return found, err
	}
	if t = snapshot.Table(t.Database, t.Name, catalog.Owner{}); t == nil {
		return found, nil
	}
	if err := user.Use(t); err != nil {
		return found, err
	}
	start, end := codec.TableSpan(t.ID)
	if err := found.compareCopies(ctx, env.Txn, txn.Span{Start: start, End: end}); err != nil {
		return found, err
	}
	rows, mismatches, err := env.Audit(compiledOf(t).rows)
	if errors.Is(err, codec.ErrCorrupt) {
		found.problems, err = append(found.problems, err.Error()), nil
	}
	found.rows = rows
	for _, m := range mismatches {
		found.problems = append(found.problems, fmt.Sprintf("index %s differs from the rows in partition %d: it has %d entries, and they call for %d",
			m.Index.Desc.Name, m.Partition, m.Found, m.Wanted))
	}
	return found, err
}

func (f *findings) compareCopies(ctx context.Context, tx *txn.Txn, span txn.Span) error {
	differences, err := tx.CompareCopies(ctx, span)
	for _, d := range differences {
		var copies []string
		for _, node := range slices.Sorted(maps.Keys(d.Copies)) {
			copies = append(copies, fmt.Sprintf("node %d has %d entries with checksum %016x", node, d.Copies[node].Rows, d.Copies[node].Hash))
		}
		f.problems = append(f.problems, fmt.Sprintf("the copies of partition %d differ: %s", d.Partition, strings.Join(copies, ", ")))
	}
	return err
}
