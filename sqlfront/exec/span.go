package exec

import (
	"bytes"
	"math"
	"slices"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/txn"
)

// BoundKind says how a Bound limits a column.
type BoundKind uint8

// The kinds of bound.
const (
	Unbounded BoundKind = iota
	Inclusive
	Exclusive
	// Prefix, as the low bound, admits the strings that start with the value.
	Prefix
)

// Bound is one end of a range. NULL is the lowest value.
type Bound struct {
	Value codec.Value
	Kind  BoundKind
}

// Range selects the entries whose first columns are Equal, and whose next column
// is between Low and High. The zero Range selects all. The values need not have
// their columns' types; a TIMESTAMP is given in the session's zone.
type Range struct {
	Equal     []codec.Value
	Low, High Bound
}

type span struct {
	txn.Span
	// point says that Start is a whole key, and the only one in the span.
	point bool
}

// fit says how well a value of a column's kind stands for the one that was asked for.
type fit uint8

const (
	exact fit = iota
	// justBelow is the greatest value of the column that is less.
	justBelow
	// unordered means that the column's order says nothing about the value.
	unordered
)

// keyValue converts v for a search in a column of type t.
func (e *Env) keyValue(t *codec.Type, v codec.Value) (codec.Value, fit) {
	const exactFloats, exactDigits = 1 << 53, 15
	kind := t.Kind()
	switch {
	case v.IsNull():
		return v, exact
	case kind == codec.KindInt || kind == codec.KindUint:
		if v.Kind() == codec.KindInt || v.Kind() == codec.KindUint {
			return v, exact
		}
		if v.Kind() == codec.KindDecimal || v.Kind() == codec.KindFloat && math.Abs(v.Float()) < exactFloats {
			return integerKey(v.Decimal())
		}
	case kind == codec.KindDecimal && v.IsNumber():
		if v.Kind() != codec.KindFloat || t.Length <= exactDigits {
			return v.Decimal(), exact
		}
	case kind == codec.KindFloat && v.IsNumber():
		return codec.Float(v.Float()), exact
	case t.IsDate() && (v.Kind() == codec.KindDate || v.Kind() == codec.KindDatetime):
		if t.ID == codec.TypeTimestamp {
			return e.timestampKey(v)
		}
		return v, exact
	case kind == v.Kind(), t.IsString() && isText(v):
		return v, exact
	}
	return v, unordered
}

func (e *Env) timestampKey(v codec.Value) (codec.Value, fit) {
	if e.Settings.Zone != nil && v.Civil().Year == 0 && !v.Civil().HasZeroPart() {
		return v, unordered // in UTC it might be before the first year
	}
	return v.Rezone(e.Settings.Zone, nil), exact
}

func integerKey(d codec.Value) (codec.Value, fit) {
	floor := floorDecimal(d)
	switch n, fits := floor.Integer(); {
	case !fits:
		return d, unordered
	case codec.Compare(floor, d, nil) == 0:
		return n, exact
	default:
		return n, justBelow
	}
}

// addRange adds the span that holds at least the entries of r, unless there can be none.
func (c *Cursor) addRange(r Range) {
	e, ix := c.env, c.index
	parts := ix.Parts()
	c.key, c.equal = append(c.key[:0], ix.prefix...), c.equal[:0]
	for i, v := range r.Equal[:min(len(r.Equal), len(parts))] {
		t := &ix.Table.Desc.Columns[parts[i].Position].Type
		if t.ID == codec.TypeEnum && isText(v) {
			v = codec.Uint(uint64(memberOf(t, v.Str()) + 1))
		}
		v, fit := e.keyValue(t, v)
		if fit == justBelow {
			return
		}
		if fit == unordered {
			break
		}
		c.key, c.equal = parts[i].Append(c.key, v), append(c.equal, v)
	}
	known := len(c.equal)
	s := span{point: ix.Desc.Unique && known == len(parts) && !hasNull(c.equal)}
	if known == len(r.Equal) && known < len(parts) {
		s.Start, s.End = c.bounds(parts[known], r.Low, r.High)
	} else {
		s.Start, s.End = c.bounds(Part{}, Bound{}, Bound{})
	}
	if s.Routed = !slices.ContainsFunc(ix.route, func(p routePart) bool { return p.part >= known }); s.Routed {
		s.Partition = ix.partition(&c.key, func(part int) codec.Value { return c.equal[part] })
	}
	if bytes.Compare(s.Start, s.End) < 0 {
		c.spans = append(c.spans, s)
	}
}

// bounds returns the ends of a span in which p follows the columns in c.key.
func (c *Cursor) bounds(p Part, low, high Bound) (start, end []byte) {
	if low.Kind == Prefix {
		c.key = p.AppendPrefix(c.key, low.Value.Str())
		low, high = Bound{}, Bound{}
	}
	if p.Descending {
		return c.edge(p, high, false), c.edge(p, low, true)
	}
	return c.edge(p, low, false), c.edge(p, high, true)
}

// edge returns the key at which a bound starts or ends a span.
func (c *Cursor) edge(p Part, b Bound, isEnd bool) []byte {
	shared, inclusive := len(c.key), true
	if b.Kind != Unbounded {
		v, fit := c.env.keyValue(&c.index.Table.Desc.Columns[p.Position].Type, b.Value)
		switch fit {
		case exact:
			c.key, inclusive = p.Append(c.key, v), b.Kind == Inclusive || p.Prefix > 0 && !v.IsNull()
		case justBelow:
			isHigh := isEnd != p.Descending
			c.key, inclusive = p.Append(c.key, v), isHigh
		}
	}
	edge := c.env.keepBytes(c.key)
	c.key = c.key[:shared]
	if inclusive == isEnd {
		return codec.Successor(edge)
	}
	return edge
}

// mergeSpans sorts spans and joins those that overlap.
func mergeSpans(spans []span) []span {
	if len(spans) < 2 {
		return spans
	}
	slices.SortFunc(spans, func(a, b span) int { return bytes.Compare(a.Start, b.Start) })
	merged := spans[:1]
	for _, s := range spans[1:] {
		last := &merged[len(merged)-1]
		if bytes.Compare(s.Start, last.End) >= 0 {
			merged = append(merged, s)
			continue
		}
		if bytes.Compare(s.End, last.End) > 0 {
			last.End = s.End
		}
		last.point = last.point && s.point
		last.Routed = last.Routed && s.Routed && last.Partition == s.Partition
	}
	return merged
}
