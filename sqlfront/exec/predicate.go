package exec

import (
	"slices"
	"unicode/utf8"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// Relation is the set of outcomes for which a comparison is true.
type Relation uint8

// The outcomes, and NullSafe, which makes NULL a value like any other.
const (
	Less Relation = 1 << iota
	Equal
	Greater
	NullSafe
)

// Mirrored returns the relation with its operands swapped.
func (r Relation) Mirrored() Relation { return r&(Equal|NullSafe) | r&Less<<2 | r&Greater>>2 }

// Comparison is one of =, <>, <, <=, >, >= and <=>.
type Comparison struct {
	Relation    Relation
	Left, Right *Expr
	Collation   *codec.Collation
}

func (c *Comparison) eval(e *Env) codec.Value {
	l, r := c.Left.eval(e), c.Right.eval(e)
	if (l.IsNull() || r.IsNull()) && c.Relation&NullSafe == 0 {
		return codec.Null
	}
	return codec.Bool(c.Relation&(1<<(codec.Compare(l, r, c.Collation)+1)) != 0)
}

// Compare returns a comparison.
func (b *Builder) Compare(relation Relation, left, right *Expr) *Expr {
	xs, collation := b.comparable(left, right)
	x := derive(&Comparison{relation, xs[0], xs[1], collation}, boolType, xs...)
	x.Nullable = x.Nullable && relation&NullSafe == 0
	return x
}

// Between returns x BETWEEN low AND high, for which all three are compared as one type.
func (b *Builder) Between(x, low, high *Expr) *Expr {
	xs, collation := b.comparable(x, low, high)
	return And(
		derive(&Comparison{Greater | Equal, xs[0], xs[1], collation}, boolType, xs[0], xs[1]),
		derive(&Comparison{Less | Equal, xs[0], xs[2], collation}, boolType, xs[0], xs[2]))
}

// IsNull returns x IS NULL.
func (b *Builder) IsNull(x *Expr) *Expr {
	return &Expr{Node: &Comparison{Equal | NullSafe, x, b.Constant(codec.Null), nil}, Type: boolType, Sources: x.Sources}
}

// Junction is AND or OR.
type Junction struct {
	Or    bool
	Terms []*Expr
}

func (j *Junction) eval(e *Env) codec.Value {
	result := codec.Bool(!j.Or)
	for _, term := range j.Terms {
		if v := term.eval(e); v.IsNull() {
			result = v
		} else if isTrue(v) == j.Or {
			return codec.Bool(j.Or)
		}
	}
	return result
}

func isTrue(v codec.Value) bool {
	if v.Kind() == codec.KindInt {
		return v.Int() != 0
	}
	return !v.IsNull() && v.Sign() != 0
}

// Terms returns the conditions that x joins with OR, or else with AND.
func Terms(x *Expr, or bool) []*Expr {
	if j, ok := x.Node.(*Junction); ok && j.Or == or {
		return j.Terms
	}
	return []*Expr{numeric(x)}
}

func junction(or bool, xs []*Expr) *Expr {
	j := &Junction{Or: or}
	for _, x := range xs {
		j.Terms = append(j.Terms, Terms(x, or)...)
	}
	return derive(j, boolType, xs...)
}

// And returns the conjunction of conditions.
func And(xs ...*Expr) *Expr { return junction(false, xs) }

// Or returns the disjunction of conditions.
func Or(xs ...*Expr) *Expr { return junction(true, xs) }

// Not returns the negation of a condition.
func Not(x *Expr) *Expr {
	return applied(numeric(x), boolType, func(_ *Env, v codec.Value) codec.Value { return codec.Bool(!isTrue(v)) })
}

// holds reports whether all conditions are true.
func (e *Env) holds(conditions []*Expr) bool {
	for _, condition := range conditions {
		if !isTrue(condition.eval(e)) {
			return false
		}
	}
	return true
}

// Like matches a string with a pattern.
type Like struct {
	Text, Pattern *Expr
	Collation     *codec.Collation
	Escape        rune
}

func (l *Like) eval(e *Env) codec.Value {
	text, pattern := l.Text.eval(e), l.Pattern.eval(e)
	if text.IsNull() || pattern.IsNull() {
		return codec.Null
	}
	return codec.Bool(l.Collation.Like(text.Str(), pattern.Str(), l.Escape))
}

// Like returns text LIKE pattern.
func (b *Builder) Like(text, pattern *Expr, escape rune) *Expr {
	xs, collation := b.comparable(b.textual(text), b.textual(pattern))
	return derive(&Like{xs[0], xs[1], collation, escape}, boolType, xs...)
}

// Prefix returns what every matching string starts with.
func (l *Like) Prefix() *Expr {
	return applied(l.Pattern, l.Pattern.Type, func(e *Env, pattern codec.Value) codec.Value {
		prefix, escaped := e.scratch[:0], false
		for _, r := range pattern.Str() {
			if r == utf8.RuneError || !escaped && r != l.Escape && (r == '%' || r == '_') {
				break
			}
			if escaped = !escaped && r == l.Escape; !escaped {
				prefix = utf8.AppendRune(prefix, r)
			}
		}
		e.scratch = prefix
		return e.keep(codec.Text(prefix))
	})
}

// In looks for a value, or a tuple, among others that depend on no row.
type In struct {
	Needle     []*Expr
	Collations []*codec.Collation
	tuples     [][]*Expr
	// repeat is the list of arguments for each row of which the tuples are computed, or -1.
	repeat int
	// state is where a run keeps the computed tuples.
	state int
	// slot is the first of those that hold the needle or, while ranges are made, one tuple.
	slot int
}

// inState is the tuples of an In: first those without a NULL, sorted, then the others.
type inState struct {
	generation uint64
	tuples     [][]codec.Value
	complete   int
}

// In returns needle IN (tuples). With a repeat other than -1, the tuples stand
// for as many as that list of the statement's arguments has rows.
func (b *Builder) In(needle []*Expr, tuples [][]*Expr, repeat int) *Expr {
	in := &In{repeat: repeat, tuples: make([][]*Expr, len(tuples)), state: b.lists, slot: b.Slots(len(needle))}
	b.lists++
	x := derive(in, boolType, needle...)
	for i := range needle {
		column, collation := b.comparable(append([]*Expr{needle[i]}, mapped(tuples, func(t []*Expr) *Expr { return t[i] })...)...)
		in.Needle, in.Collations = append(in.Needle, column[0]), append(in.Collations, collation)
		for j, member := range column[1:] {
			if member.Sources != 0 || member.isFloat() != column[1].isFloat() && !member.isNull() {
				panic(Unsupported("IN over columns, or over both exact and approximate numbers"))
			}
			in.tuples[j], x.Nullable = append(in.tuples[j], member), x.Nullable || member.Nullable
		}
	}
	return x
}

// Member returns a part of the tuple for which a Box with this list is making a range.
func (in *In) Member(i int) *Expr { return &Expr{Node: &Slot{Index: in.slot + i}} }

func (in *In) compare(a, b []codec.Value) int {
	for i, collation := range in.Collations {
		if order := codec.Compare(a[i], b[i], collation); order != 0 {
			return order
		}
	}
	return 0
}

func hasNull(tuple []codec.Value) bool { return slices.ContainsFunc(tuple, codec.Value.IsNull) }

func (in *In) members(e *Env) *inState {
	s := &e.lists[in.state]
	if s.generation == e.listGeneration {
		return s
	}
	*s = inState{generation: e.listGeneration, tuples: s.tuples[:0]}
	for row := range e.repeats(in.repeat) {
		e.bindRow(in.repeat, row)
		for _, tuple := range in.tuples {
			values := e.evalAll(tuple, e.newRow(len(tuple)))
			if s.tuples = append(s.tuples, values); !hasNull(values) {
				s.tuples[len(s.tuples)-1], s.tuples[s.complete] = s.tuples[s.complete], values
				s.complete++
			}
		}
	}
	slices.SortFunc(s.tuples[:s.complete], in.compare)
	return s
}

func (in *In) eval(e *Env) codec.Value {
	s := in.members(e)
	needle, doubtful := e.evalAll(in.Needle, e.slots[in.slot:]), s.tuples
	if !hasNull(needle) {
		if _, found := slices.BinarySearchFunc(s.tuples[:s.complete], needle, in.compare); found {
			return codec.Bool(true)
		}
		doubtful = s.tuples[s.complete:]
	}
	for _, tuple := range doubtful {
		if in.mayEqual(needle, tuple) {
			return codec.Null
		}
	}
	return codec.Bool(false)
}

func (in *In) mayEqual(a, b []codec.Value) bool {
	for i, collation := range in.Collations {
		if !a[i].IsNull() && !b[i].IsNull() && codec.Compare(a[i], b[i], collation) != 0 {
			return false
		}
	}
	return true
}
