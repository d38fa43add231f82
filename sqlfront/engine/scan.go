package engine

import (
	"fmt"
	"io"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/txn"
)

// lookup is what the engine calls a partition. There is one for a whole scan, so that order holds.
type lookup struct {
	index   int // in the descriptor
	ranges  []exec.Range
	reverse bool
	// mode, if set, overrides the statement's locking.
	mode txn.LockMode
}

var wholeIndex = []exec.Range{{}}

func (*lookup) Key() []byte { return nil }

func (t *table) Partitions(*sql.Context) (sql.PartitionIter, error) {
	return sql.PartitionsToPartitionIter(&lookup{ranges: wholeIndex}), nil
}

func (t *table) LookupPartitions(ctx *sql.Context, request sql.IndexLookup) (sql.PartitionIter, error) {
	return t.lookupPartitions(ctx, request, txn.NoLock)
}

func (t *table) lookupPartitions(ctx *sql.Context, request sql.IndexLookup, mode txn.LockMode) (sql.PartitionIter, error) {
	ix, ours := request.Index.(*index)
	ranges, known := request.Ranges.(sql.MySQLRangeCollection)
	if request.IsEmptyRange || t.x.definition != nil {
		return sql.PartitionsToPartitionIter(), nil
	}
	if !ours || !known {
		return nil, fmt.Errorf("lookup of %T in %T", request.Ranges, request.Index)
	}
	l := &lookup{reverse: request.IsReverse, mode: mode}
	l.index = slices.IndexFunc(t.stored.Indexes, func(own catalog.Index) bool { return own.ID == ix.desc.ID })
	for _, columns := range ranges {
		if r, empty, err := convertRange(ctx, columns); err != nil {
			return nil, err
		} else if !empty {
			l.ranges = append(l.ranges, r)
		}
	}
	return sql.PartitionsToPartitionIter(l), nil
}

// PartitionRows shows DDL no rows: a job sees to them afterwards.
func (t *table) PartitionRows(_ *sql.Context, partition sql.Partition) (sql.RowIter, error) {
	l, _ := partition.(*lookup)
	if t.x.definition != nil || len(l.ranges) == 0 {
		return sql.RowsToRowIter(), nil
	}
	return &scan{table: t, lookup: l}, nil
}

// scan opens its cursor at the first Next, since the engine drops some iterators unclosed.
type scan struct {
	*table
	*lookup
	cursor *exec.Cursor
	// forWrite remembers each row for the editors.
	forWrite, closed bool
}

func (s *Session) useToScan(ctx *sql.Context, t *catalog.Table, how txn.Locking) error {
	if how.Mode != txn.NoLock {
		return s.transactor.Use(t, LockingRead)
	}
	if err := s.transactor.Use(t, Read); err != nil {
		return err
	}
	tooOld, err := s.transactor.Predates(ctx, t, t.Since)
	if tooOld {
		return ErrDefinitionChanged
	}
	return err
}

func (s *scan) open(ctx *sql.Context) error {
	options := exec.ReadOptions{Columns: s.positions, Reverse: s.reverse, Locking: s.x.locks.of(s.Name())}
	if s.mode != txn.NoLock {
		options.Locking = txn.Locking{Mode: s.mode}
	} else if s.stable {
		options.AsOf = s.x.start
	}
	if options.Locking.Mode != txn.NoLock {
		options.Expect = s.x.locks.limit
	}
	if s.forWrite = options.Locking.Mode == txn.Exclusive && s.x.stmt.writes(); s.forWrite {
		options.Columns = nil
	}
	if err := s.session.useToScan(ctx, s.stored, options.Locking); err != nil {
		return err
	}
	env := s.session.Env
	if s.session.source != nil {
		env, options.AsOf = s.session.source, 0
	}
	s.cursor = env.Read(compiledOf(s.stored).rows.Indexes[s.index], s.ranges, options)
	if s.x.scans == nil {
		s.x.scans = map[*scan]struct{}{}
	}
	s.x.scans[s] = struct{}{}
	return nil
}

func (s *scan) Next(ctx *sql.Context) (sql.Row, error) {
	if s.closed {
		return nil, io.EOF
	}
	if s.cursor == nil {
		if err := s.open(ctx); err != nil {
			return nil, s.x.fail(err)
		}
	}
	if !s.cursor.Next() {
		defer s.close()
		if err := s.cursor.Err(); err != nil {
			return nil, s.x.fail(err)
		}
		return nil, io.EOF
	}
	if !s.forWrite {
		return s.engineRow(s.cursor.Row(), s.positions)
	}
	row, err := s.remember(ctx, s.cursor.Row())
	if err != nil || s.projection == nil {
		return row, err
	}
	return mapped(s.positions, func(i int) any { return row[i] }), nil
}

// engineRow converts the values at some positions, or with nil all that SQL sees.
func (t *table) engineRow(values []codec.Value, positions []int) (row sql.Row, err error) {
	count := len(positions)
	if positions == nil || t.projection == nil {
		positions, count = nil, len(visibleColumns(t.stored))
	}
	row = make(sql.Row, count)
	for i := 0; i < count && err == nil; i++ {
		p := i
		if positions != nil {
			p = positions[i]
		}
		row[i], err = t.stored.Columns[p].Type.ToEngine(values[p], t.session.Env.Settings.Zone)
	}
	return row, err
}

func (s *scan) Close(*sql.Context) error {
	s.close()
	return nil
}

func (s *scan) close() {
	if s.cursor != nil && !s.closed {
		s.cursor.Close()
		delete(s.x.scans, s)
	}
	s.closed = true
}
