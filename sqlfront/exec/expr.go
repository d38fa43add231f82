package exec

import (
	"slices"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// Expr is a typed expression. Its value is NULL or has the kind of its Type.
type Expr struct {
	Node
	Type     codec.Type
	Nullable bool
	// Sources has a bit for each table whose row the value depends on.
	Sources uint64
	// firmness says whose collation wins when strings meet.
	firmness firmness
}

// Node computes a value. It reports an error through Env.fail.
type Node interface {
	eval(e *Env) codec.Value
}

type firmness uint8

const (
	convertedNumber firmness = iota
	literalText
	columnText
)

// Unsupported is what a Builder panics with when it is asked for something that
// it cannot compute exactly as MySQL does. It says what that was.
type Unsupported string

// Builder makes the expressions of one statement, and gives out the slots in
// which the statement keeps its rows and other values while it runs.
type Builder struct {
	// Collation is that of the statement's literals.
	Collation codec.CollationID
	slots     int
	lists     int
}

// Slots returns the first of n new slots.
func (b *Builder) Slots(n int) int {
	b.slots += n
	return b.slots - n
}

// derive returns an expression that is NULL only if an argument is.
func derive(node Node, t codec.Type, args ...*Expr) *Expr {
	x := &Expr{Node: node, Type: t}
	for _, arg := range args {
		x.Nullable = x.Nullable || arg.Nullable
		x.Sources |= arg.Sources
	}
	return x
}

func (x *Expr) orNull() *Expr {
	x.Nullable = true
	return x
}

// Slot is the value in a slot.
type Slot struct {
	Index int
	// shownAs is the column's type if its stored values are not what expressions see.
	shownAs *codec.Type
}

func (s *Slot) eval(e *Env) codec.Value {
	if s.shownAs != nil {
		return e.shown(s.shownAs, e.slots[s.Index])
	}
	return e.slots[s.Index]
}

// Column returns the column of some source that is held in a slot.
func Column(slot int, t codec.Type, nullable bool, sources uint64) *Expr {
	node := &Slot{Index: slot}
	if t.ID == codec.TypeTimestamp || t.ID == codec.TypeEnum || t.ID == codec.TypeSet {
		node.shownAs = &t
	}
	return &Expr{Node: node, Type: t, Nullable: nullable, Sources: sources, firmness: columnText}
}

type constant struct{ value codec.Value }

func (c *constant) eval(*Env) codec.Value { return c.value }

// Constant returns a literal.
func (b *Builder) Constant(v codec.Value) *Expr {
	x := b.Param(0, v)
	x.Node, x.Nullable = &constant{v}, v.IsNull()
	switch v.Kind() {
	case codec.KindInt, codec.KindUint:
		x.Type.Length = uint32(v.Decimal().Digits() + 1)
	case codec.KindDecimal:
		x.Type.Length = uint32(max(v.Digits(), v.Scale()+1))
	case codec.KindString:
		x.Type.Length = uint32(len([]rune(v.Str())))
	case codec.KindBytes:
		x.Type.Length = uint32(len(v.Str()))
	}
	return x
}

type param struct{ index int }

func (p *param) eval(e *Env) codec.Value { return e.args.Params[p.index] }

// Param returns an argument of the statement, which is NULL or has the kind and scale of like.
func (b *Builder) Param(index int, like codec.Value) *Expr {
	const longestVarChar = 16383
	t := codec.Type{Scale: uint8(like.Scale())}
	switch like.Kind() {
	case codec.KindInt, codec.KindUint:
		t.ID, t.Unsigned = codec.TypeBigInt, like.Kind() == codec.KindUint
	case codec.KindFloat:
		t = doubleType
	case codec.KindDecimal:
		t = decimalType(codec.MaxPrecision, like.Scale())
	case codec.KindString:
		t.ID, t.Length, t.Collation = codec.TypeVarChar, longestVarChar, b.Collation
	case codec.KindBytes:
		t.ID, t.Length, t.Collation = codec.TypeVarChar, longestVarChar, codec.Binary
	case codec.KindDate:
		t.ID = codec.TypeDate
	case codec.KindDatetime:
		t.ID = codec.TypeDatetime
	case codec.KindTime:
		t.ID = codec.TypeTime
	case codec.KindJSON:
		t.ID = codec.TypeJSON
	}
	return &Expr{Node: &param{index}, Type: t, Nullable: true, firmness: literalText}
}

// memo computes a value that depends on no row once for each set of arguments.
type memo struct {
	of *Expr
	// slot holds the value, and the next one the generation that it is from.
	slot int
}

func (m *memo) eval(e *Env) codec.Value {
	if generation := codec.Uint(e.generation); e.slots[m.slot+1] != generation {
		e.slots[m.slot], e.slots[m.slot+1] = m.of.eval(e), generation
	}
	return e.slots[m.slot]
}

func (b *Builder) once(x *Expr) *Expr {
	switch x.Node.(type) {
	case *constant, *param, *memo:
		return x
	}
	if x.Sources != 0 {
		return x
	}
	kept := *x
	kept.Node = &memo{x, b.Slots(2)}
	return &kept
}

var (
	boolType   = codec.Type{ID: codec.TypeBigInt, Length: 1}
	doubleType = codec.Type{ID: codec.TypeDouble}
)

func integerType(digits int, unsigned bool) codec.Type {
	return codec.Type{ID: codec.TypeBigInt, Unsigned: unsigned, Length: uint32(min(digits, 20) + 1)}
}

func decimalType(wholeDigits, scale int) codec.Type {
	scale = min(scale, codec.MaxScale)
	return codec.Type{ID: codec.TypeDecimal, Length: uint32(min(wholeDigits+scale, codec.MaxPrecision)), Scale: uint8(scale)}
}

// wholeDigits returns how many digits an integer or decimal may have before its point.
func wholeDigits(t *codec.Type) int {
	switch {
	case t.ID == codec.TypeDecimal:
		return int(t.Length) - int(t.Scale)
	case t.ID == codec.TypeBigInt && t.Length > 0:
		return max(1, int(t.Length)-1)
	case t.IsInteger():
		_, greatest := t.IntegerRange()
		return codec.Uint(greatest).Decimal().Digits()
	default:
		return 0
	}
}

func (x *Expr) isNull() bool { return x.Type.ID == codec.TypeNull }

func (x *Expr) isFloat() bool { return x.Type.Kind() == codec.KindFloat }

// isText reports whether the values are strings, as those of an ENUM or SET are in an expression.
func (x *Expr) isText() bool {
	return x.Type.IsString() || x.Type.ID == codec.TypeEnum || x.Type.ID == codec.TypeSet
}

// all reports whether every expression that is not a plain NULL passes a test.
func all(xs []*Expr, test func(*Expr) bool) bool {
	return !slices.ContainsFunc(xs, func(x *Expr) bool { return !x.isNull() && !test(x) })
}

// collate returns the collation in which strings meet.
func (b *Builder) collate(xs ...*Expr) (codec.CollationID, firmness) {
	id, firmest := b.Collation, convertedNumber
	for _, x := range xs {
		if x.isText() && x.firmness > firmest {
			id, firmest = x.Type.Collation, x.firmness
		}
	}
	for _, x := range xs {
		if x.isText() && x.firmness == firmest && x.Type.Collation != id {
			panic(Unsupported("a mix of collations"))
		}
	}
	return id, firmest
}

// Collation returns the order of the expression's values if they are strings, or else nil.
func (x *Expr) Collation() *codec.Collation {
	if !x.isText() {
		return nil
	}
	return codec.LookupCollation(x.Type.Collation)
}

// Ordered returns what ORDER BY, GROUP BY and DISTINCT compare for x.
func Ordered(x *Expr) *Expr {
	switch x.Type.ID {
	case codec.TypeJSON, codec.TypeGeometry, codec.TypeVector:
		panic(Unsupported("ordering documents, geometries or vectors"))
	case codec.TypeEnum, codec.TypeSet:
		return derive(&Slot{Index: x.Node.(*Slot).Index}, integerType(20, true), x)
	default:
		return x
	}
}
