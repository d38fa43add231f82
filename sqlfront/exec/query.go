package exec

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"unsafe"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// Query finds rows. They flow through its fields in the order in which those are declared.
type Query struct {
	// Where are the conditions that depend on no row.
	Where    []*Expr
	Sources  []*Source
	Grouping *Grouping
	Having   []*Expr
	Outputs  []*Expr
	// Distinct lets only the first row with each of its values pass.
	Distinct []Key
	Order    []Key
	// DistinctOrder drops a row that the order ranks equal with the last: a cheaper Distinct.
	DistinctOrder bool
	// Offset and Limit are integers, or nil.
	Offset, Limit *Expr
}

// Key is a value by which rows are sorted or told apart.
type Key struct {
	value      *Expr
	collation  *codec.Collation
	descending bool
}

// NewKey returns the key that x is.
func NewKey(x *Expr, descending bool) Key {
	x = Ordered(x)
	return Key{x, x.Collation(), descending}
}

// A consumer takes a query's rows, each valid only during the call.
type consumer interface {
	take(e *Env, row []codec.Value) error
}

// errEnough stops a query that has reached its limit.
var errEnough = errors.New("enough rows")

// maxHeldBytes bounds what one query keeps for sorting, grouping and joining.
const maxHeldBytes = 1 << 30

type queryState struct {
	consumer     consumer
	skip, wanted uint64
	expect       int
	// row holds the outputs, then the values of the order.
	row []codec.Value

	key    []byte
	seen   map[string]int
	groups [][]codec.Value
	hashed map[*Source]hashTable
	sorted []sortedRow
	// bound is a row that at least as many rows as are wanted do not follow.
	bound []codec.Value
	held  int
}

type sortedRow struct {
	values  []codec.Value
	arrival int
}

func (s *queryState) reset() {
	seen := s.seen
	if len(seen) > keptElements {
		seen = nil
	} else if len(seen) > 0 {
		clear(seen)
	}
	*s = queryState{key: trimmed(s.key), seen: seen, groups: emptied(s.groups), sorted: emptied(s.sorted)}
}

func (e *Env) charge(bytes int) {
	if e.query.held += bytes; e.query.held > maxHeldBytes {
		e.fail(sqlError(1038, "HY001", "Out of sort memory: a query may hold at most %d bytes", maxHeldBytes))
	}
}

func sizeOf(row []codec.Value) int {
	size := len(row) * int(unsafe.Sizeof(codec.Null))
	for i := range row {
		size += len(row[i].Str())
	}
	return size
}

// hold returns a copy of row that lasts for the statement.
func (e *Env) hold(row []codec.Value) []codec.Value {
	e.charge(sizeOf(row))
	held := e.newRow(len(row))
	for i, v := range row {
		held[i] = e.keep(v)
	}
	return held
}

// The users of queryState.seen start their keys differently.
const (
	seenOutput = iota
	seenGroup
	seenArgument
)

// appendKeys appends the encoding of the keys' values. It also reports whether one is NULL.
func (e *Env) appendKeys(dst []byte, keys []Key) (_ []byte, null bool) {
	for _, key := range keys {
		v := key.value.eval(e)
		dst, null = codec.KeyPart{Collation: key.collation}.Append(dst, v), null || v.IsNull()
	}
	return dst, null
}

// intern returns the number that key was given when first seen. If that is now, the number is next.
func (e *Env) intern(key []byte, next int) (number int, first bool) {
	const entryBytes = 48
	s := &e.query
	s.key = key
	if number, ok := s.seen[string(key)]; ok {
		return number, false
	}
	if s.seen == nil {
		s.seen = map[string]int{}
	}
	e.charge(len(key) + entryBytes)
	s.seen[e.keep(codec.Bytes(key)).Str()] = next
	return next, true
}

func (e *Env) count(x *Expr, absent uint64) uint64 {
	if x == nil {
		return absent
	}
	v := x.eval(e)
	if v.IsNull() || v.Sign() < 0 {
		e.fail(sqlError(1210, "HY000", "Incorrect arguments to LIMIT"))
	}
	return min(v.Uint(), math.MaxInt64/4)
}

func (q *Query) run(e *Env, to consumer) error {
	s := &e.query
	s.consumer, s.skip, s.wanted = to, e.count(q.Offset, 0), e.count(q.Limit, math.MaxInt64/4)
	if s.wanted == 0 || e.err != nil {
		return e.err
	}
	if q.Limit != nil && q.Grouping == nil && q.Order == nil {
		s.expect = int(min(s.skip+s.wanted, math.MaxInt32))
	} else if q.Grouping != nil && q.Grouping.ExtremeFirst {
		s.expect = 1
	}
	s.row = e.newRow(len(q.Outputs) + len(q.Order))
	var err error
	if e.holds(q.Where) {
		err = q.join(e, 0)
	}
	if q.Grouping != nil && (err == nil || errors.Is(err, errEnough)) {
		err = q.Grouping.finish(e, q)
	}
	if err == nil && q.Order != nil {
		err = q.deliverSorted(e)
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return cmp.Or(err, e.err)
}

// joined takes a combination of the sources' rows.
func (q *Query) joined(e *Env) error {
	if q.Grouping != nil {
		if q.Grouping.add(e); q.Grouping.ExtremeFirst && !e.query.groups[0][0].IsNull() {
			return errEnough
		}
		return e.err
	}
	return q.project(e)
}

func (q *Query) project(e *Env) error {
	s := &e.query
	if !e.holds(q.Having) {
		return e.err
	}
	if q.Distinct != nil {
		key, _ := e.appendKeys(append(s.key[:0], seenOutput), q.Distinct)
		if _, first := e.intern(key, 0); !first {
			return e.err
		}
	}
	e.evalAll(q.Outputs, s.row)
	for i, key := range q.Order {
		s.row[len(q.Outputs)+i] = key.value.eval(e)
	}
	if e.err != nil {
		return e.err
	}
	if q.Order == nil {
		return q.deliver(e, s.row)
	}
	q.collect(e)
	return e.err
}

func (q *Query) deliver(e *Env, row []codec.Value) error {
	s := &e.query
	if s.skip > 0 {
		s.skip--
		return nil
	}
	err := s.consumer.take(e, row[:len(q.Outputs)])
	if s.wanted--; err == nil && s.wanted == 0 {
		return errEnough
	}
	return err
}

func (q *Query) compare(a, b []codec.Value) int {
	for i := range q.Order {
		key, at := &q.Order[i], len(q.Outputs)+i
		if order := codec.Compare(a[at], b[at], key.collation); order != 0 {
			if key.descending {
				return -order
			}
			return order
		}
	}
	return 0
}

// collect keeps the current row for sorting. Under a limit it keeps at most
// about twice the rows needed, and passes over those that cannot be among them.
func (q *Query) collect(e *Env) {
	const slack = 64
	s := &e.query
	if s.bound != nil && q.compare(s.row, s.bound) >= 0 {
		return
	}
	s.sorted = append(s.sorted, sortedRow{e.hold(s.row), len(s.sorted)})
	needed := int(s.skip + s.wanted)
	if len(s.sorted)/2 < needed+slack {
		return
	}
	for _, row := range s.sorted {
		s.held -= sizeOf(row.values)
	}
	q.sort(s)
	clear(s.sorted[min(needed, len(s.sorted)):])
	s.sorted = s.sorted[:min(needed, len(s.sorted))]
	for i, row := range s.sorted {
		// A copy, or each survivor would keep its whole chunk of the arena alive.
		s.sorted[i] = sortedRow{e.hold(row.values), i}
	}
	if len(s.sorted) == needed {
		s.bound = s.sorted[needed-1].values
	}
}

func (q *Query) sort(s *queryState) {
	slices.SortFunc(s.sorted, func(a, b sortedRow) int {
		if order := q.compare(a.values, b.values); order != 0 {
			return order
		}
		return a.arrival - b.arrival
	})
	if q.DistinctOrder {
		s.sorted = slices.CompactFunc(s.sorted, func(a, b sortedRow) bool { return q.compare(a.values, b.values) == 0 })
	}
}

func (q *Query) deliverSorted(e *Env) error {
	q.sort(&e.query)
	for _, row := range e.query.sorted {
		if err := e.step(); err != nil {
			return err
		}
		if err := q.deliver(e, row.values); err != nil {
			return err
		}
	}
	return nil
}
