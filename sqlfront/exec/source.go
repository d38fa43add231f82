package exec

import (
	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/codec"
)

// Box describes a Range, or with a list one Range for each of its tuples.
type Box struct {
	List      *In
	Equal     []Limit
	Low, High Limit
}

// Limit describes a Bound. If its value is NULL the range is empty, unless it is NullSafe.
type Limit struct {
	Value    *Expr
	Kind     BoundKind
	NullSafe bool
}

// Source is one table of a query. It is read once for each combination of
// rows of the sources before it, or, if Hashed, once in all.
type Source struct {
	reading
	// base is the slot of the first column.
	base  int
	boxes []Box
	// Match are the conditions that a row must meet to be joined.
	Match []*Expr
	// Outer makes a row of NULLs stand in where no row matches.
	Outer bool
	// Filter are the conditions on the outcome of an outer join.
	Filter []*Expr
	Hashed *HashJoin
}

// HashJoin finds a source's rows by the values that they must share with earlier rows.
type HashJoin struct {
	// Keep are the conditions on the source's row alone.
	Keep []*Expr
	// On compares the source's row, on the left, with the earlier ones for equality.
	On []*Comparison
}

// NewSource returns a source that reads boxes of an index into the slots from base on.
func NewSource(ix *Index, opts ReadOptions, base int, boxes []Box) *Source {
	return &Source{reading: newReading(ix, opts), base: base, boxes: boxes}
}

func (s *Source) row(e *Env) []codec.Value {
	return e.slots[s.base:][:len(s.index.Table.Desc.Columns)]
}

// open returns a cursor over the ranges that the boxes now describe.
func (s *Source) open(e *Env) *Cursor {
	c := e.open(s.reading, s.row(e))
	for i := range s.boxes {
		box := &s.boxes[i]
		if box.List == nil {
			box.addTo(c)
			continue
		}
		for _, tuple := range box.List.members(e).tuples {
			copy(e.slots[box.List.slot:], tuple)
			box.addTo(c)
		}
	}
	if e.err != nil {
		c.started, c.err = true, e.err
	}
	return c
}

func (l *Limit) bound(e *Env) (b Bound, empty bool) {
	if l.Value == nil {
		return Bound{}, false
	}
	v := l.Value.eval(e)
	return Bound{v, l.Kind}, v.IsNull() && !l.NullSafe
}

func (b *Box) addTo(c *Cursor) {
	equal := c.env.newRow(len(b.Equal))
	for i := range b.Equal {
		bound, empty := b.Equal[i].bound(c.env)
		if empty {
			return
		}
		equal[i] = bound.Value
	}
	low, noLow := b.Low.bound(c.env)
	high, noHigh := b.High.bound(c.env)
	if !noLow && !noHigh {
		c.addRange(Range{equal, low, high})
	}
}

func (s *Source) home(e *Env) (layout.Partition, bool) {
	c := s.open(e)
	defer c.Close()
	for _, span := range c.spans {
		if !span.Routed || span.Partition != c.spans[0].Partition {
			return 0, false
		}
	}
	if len(c.spans) == 0 {
		return 0, false
	}
	return c.spans[0].Partition, true
}

// join passes on each combination of rows from the sources at level and after it.
func (q *Query) join(e *Env, level int) error {
	if level == len(q.Sources) {
		return q.joined(e)
	}
	s, read := q.Sources[level], q.scan
	if s.Hashed != nil {
		read = q.probe
	}
	matched, err := read(e, level)
	if err == nil && s.Outer && !matched {
		clear(s.row(e))
		return q.filter(e, level)
	}
	return err
}

func (q *Query) filter(e *Env, level int) error {
	if !e.holds(q.Sources[level].Filter) {
		return e.err
	}
	return q.join(e, level+1)
}

// offer goes on with the source's current row, if it matches.
func (q *Query) offer(e *Env, level int, matched *bool) error {
	if !e.holds(q.Sources[level].Match) {
		return e.err
	}
	*matched = true
	return q.filter(e, level)
}

func (q *Query) scan(e *Env, level int) (matched bool, err error) {
	c := q.Sources[level].open(e)
	defer c.Close()
	if level == 0 {
		c.latest, c.opts.Expect = e.autocommit && !e.writes && len(q.Sources) == 1, e.query.expect
	}
	for c.Next() {
		if err := q.offer(e, level, &matched); err != nil {
			return matched, err
		}
	}
	return matched, c.Err()
}

// hashTable holds a source's rows by their keys.
type hashTable map[string][][]codec.Value

func (q *Query) probe(e *Env, level int) (matched bool, err error) {
	s := q.Sources[level]
	table := e.query.hashed[s]
	if table == nil {
		if table, err = s.build(e); err != nil {
			return false, err
		}
		if e.query.hashed == nil {
			e.query.hashed = map[*Source]hashTable{}
		}
		e.query.hashed[s] = table
	}
	key, ok := s.Hashed.key(e, false)
	if !ok {
		return false, e.err
	}
	for _, row := range table[string(key)] {
		copy(s.row(e), row)
		if err := e.step(); err != nil {
			return matched, err
		}
		if err := q.offer(e, level, &matched); err != nil {
			return matched, err
		}
	}
	return matched, nil
}

func (s *Source) build(e *Env) (hashTable, error) {
	table := hashTable{}
	c := s.open(e)
	defer c.Close()
	for e.err == nil && c.Next() {
		if !e.holds(s.Hashed.Keep) {
			continue
		}
		if key, ok := s.Hashed.key(e, true); ok {
			table[string(key)] = append(table[string(key)], e.hold(c.Row()))
		}
	}
	if e.err != nil {
		return nil, e.err
	}
	return table, c.Err()
}

// key encodes one side of the comparisons. A side with a NULL equals nothing.
func (h *HashJoin) key(e *Env, left bool) (key []byte, ok bool) {
	key = e.query.key[:0]
	for _, on := range h.On {
		side := on.Right
		if left {
			side = on.Left
		}
		v := side.eval(e)
		switch {
		case v.IsNull():
			return nil, false
		case on.Left.isFloat() || on.Right.isFloat():
			v = codec.Float(v.Float())
		case on.Left.Type.ID == codec.TypeDecimal || on.Right.Type.ID == codec.TypeDecimal:
			v = v.Decimal()
		}
		key = codec.KeyPart{Collation: on.Collation}.Append(key, v)
	}
	e.query.key = key
	return key, true
}
