package exec

import (
	"encoding/binary"
	"math"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// Grouping turns rows into one for each value of its keys, or without keys into exactly one.
type Grouping struct {
	Keys []Key
	// Carried are the slots that show a group's first row to what follows.
	Carried []int
	// ExtremeFirst says that the rows come in the order of the LoneExtreme, so the first value is the answer.
	ExtremeFirst bool
	aggregates   []aggregate
}

// LoneExtreme returns the argument of MIN or MAX if the grouping computes nothing else.
func (g *Grouping) LoneExtreme() (arg *Expr, greatest bool) {
	if g.Keys != nil || len(g.aggregates) != 1 || g.aggregates[0].function < aggregateMin {
		return nil, false
	}
	return g.aggregates[0].arg, g.aggregates[0].function == aggregateMax
}

type aggregateFunction uint8

const (
	aggregateCount aggregateFunction = iota
	aggregateSum
	aggregateAvg
	aggregateMin
	aggregateMax
)

var aggregateFunctions = map[string]aggregateFunction{
	"count": aggregateCount, "sum": aggregateSum, "avg": aggregateAvg, "min": aggregateMin, "max": aggregateMax,
}

// An aggregate has two values in each group: the sum or extreme so far, and the count.
type aggregate struct {
	function  aggregateFunction
	arg       *Expr
	collation *codec.Collation
	distinct  []Key
	slot      int
}

// GroupSource is the bit in Expr.Sources of a value that depends on a group.
const GroupSource = 1 << 63

// Aggregate adds COUNT, SUM, AVG, MIN or MAX, named in lower case, to g and returns its result.
func (b *Builder) Aggregate(g *Grouping, name string, args []*Expr, distinct bool) *Expr {
	const sumDigits = 22
	function, ok := aggregateFunctions[name]
	if !ok || len(args) > 1 && !distinct {
		panic(Unsupported("the aggregate " + name))
	}
	a := aggregate{function: function, arg: args[0], slot: b.Slots(1)}
	x := &Expr{Node: &Slot{Index: a.slot}, Nullable: function != aggregateCount, Sources: GroupSource}
	switch t := &a.arg.Type; function {
	case aggregateCount:
		x.Type = integerType(20, false)
	case aggregateMin, aggregateMax:
		if Ordered(a.arg) != a.arg {
			panic(Unsupported("the extreme of an ENUM or SET"))
		}
		x.Type, x.firmness, a.collation = *t, a.arg.firmness, a.arg.Collation()
	default:
		if a.arg = numeric(a.arg); a.arg.isFloat() {
			x.Type = doubleType
		} else if function == aggregateSum {
			x.Type = decimalType(wholeDigits(t)+sumDigits, int(t.Scale))
		} else {
			x.Type = decimalType(wholeDigits(t), int(t.Scale)+codec.DivisionScale)
		}
	}
	if distinct {
		a.distinct = mapped(append([]*Expr{a.arg}, args[1:]...), func(arg *Expr) Key { return NewKey(arg, false) })
	}
	g.aggregates = append(g.aggregates, a)
	return x
}

func (g *Grouping) newGroup(e *Env) {
	group := e.newRow(2*len(g.aggregates) + len(g.Carried))
	for i, slot := range g.Carried {
		group[2*len(g.aggregates)+i] = e.keep(e.slots[slot])
	}
	e.charge(sizeOf(group))
	e.query.groups = append(e.query.groups, group)
}

func (g *Grouping) add(e *Env) {
	s := &e.query
	number, first := 0, len(s.groups) == 0
	if g.Keys != nil {
		key, _ := e.appendKeys(append(s.key[:0], seenGroup), g.Keys)
		number, first = e.intern(key, len(s.groups))
	}
	if first {
		g.newGroup(e)
	}
	for i := range g.aggregates {
		a := &g.aggregates[i]
		if a.distinct != nil {
			key, null := e.appendKeys(binary.AppendUvarint(append(s.key[:0], seenArgument), uint64(number*len(g.aggregates)+i)), a.distinct)
			if _, first := e.intern(key, 0); null || !first {
				continue
			}
		}
		if v := a.arg.eval(e); !v.IsNull() {
			a.add(e, s.groups[number][2*i:], v)
		}
	}
}

func (a *aggregate) add(e *Env, state []codec.Value, v codec.Value) {
	first := state[0].IsNull()
	state[1] = codec.Int(state[1].Int() + 1)
	switch {
	case a.function == aggregateCount:
	case a.function >= aggregateMin:
		if order := codec.Compare(v, state[0], a.collation); first || order != 0 && order > 0 == (a.function == aggregateMax) {
			state[0] = e.keep(v)
		}
	case v.Kind() == codec.KindFloat:
		if state[0] = codec.Float(state[0].Float() + v.Float()); math.IsInf(state[0].Float(), 0) {
			e.fail(overflowError(&doubleType, "sum"))
		}
	case first:
		state[0] = e.keep(v.Decimal())
	default:
		state[0] = codec.Add(state[0], v)
	}
}

func (a *aggregate) result(state []codec.Value) codec.Value {
	total, count := state[0], codec.Int(state[1].Int())
	switch {
	case a.function == aggregateCount:
		return count
	case a.function != aggregateAvg || total.IsNull():
		return total
	case total.Kind() == codec.KindFloat:
		return codec.Float(total.Float() / count.Float())
	default:
		return codec.Div(total, count)
	}
}

// finish passes each group on, in the order of their first rows.
func (g *Grouping) finish(e *Env, q *Query) error {
	if g.Keys == nil && len(e.query.groups) == 0 {
		g.newGroup(e)
	}
	for _, group := range e.query.groups {
		for i := range g.aggregates {
			e.slots[g.aggregates[i].slot] = g.aggregates[i].result(group[2*i:])
		}
		for i, slot := range g.Carried {
			e.slots[slot] = group[2*len(g.aggregates)+i]
		}
		if err := e.step(); err != nil {
			return err
		}
		if err := q.project(e); err != nil {
			return err
		}
	}
	return nil
}
