package exec

import (
	"strings"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// unary applies a function to a value that is not NULL.
type unary struct {
	arg   *Expr
	apply func(*Env, codec.Value) codec.Value
}

func (u *unary) eval(e *Env) codec.Value {
	v := u.arg.eval(e)
	if v.IsNull() {
		return v
	}
	return u.apply(e, v)
}

func applied(arg *Expr, t codec.Type, apply func(*Env, codec.Value) codec.Value) *Expr {
	return derive(&unary{arg, apply}, t, arg)
}

// numeric returns x for use as a number.
func numeric(x *Expr) *Expr {
	switch {
	case x.Type.IsNumber():
		return x
	case x.Type.IsString() || x.isNull():
		return applied(x, doubleType, (*Env).textToDouble)
	default:
		panic(Unsupported("a number from another type"))
	}
}

func (e *Env) textToDouble(v codec.Value) codec.Value {
	number, whole := numberPrefix(v.Str())
	f, inRange := parseFloat(number)
	if !inRange || !whole && strings.Trim(v.Str(), " ") != "" {
		e.complain(sqlError(1292, "22007", "Truncated incorrect DOUBLE value: '%.128s'", v.Str()))
	}
	return codec.Float(f)
}

// textToExact keeps every digit of a string that is compared with an exact column.
func (e *Env) textToExact(v codec.Value) codec.Value {
	if number, whole := numberPrefix(v.Str()); whole {
		return parseExact(number)
	}
	return e.textToDouble(v).Decimal()
}

func textToDate(x *Expr, target *codec.Type) *Expr {
	name := map[codec.TypeID]string{codec.TypeDate: "DATE", codec.TypeDatetime: "DATETIME", codec.TypeTimestamp: "TIMESTAMP"}[target.ID]
	return applied(x, codec.Type{ID: codec.TypeDatetime, Scale: 6}, func(e *Env, v codec.Value) codec.Value {
		date, whole := e.toDate(v)
		if date.IsNull() {
			return e.fail(sqlError(1525, "HY000", "Incorrect %s value: '%.128s'", name, v.Str()))
		}
		if !whole {
			e.complain(sqlError(1292, "22007", "Incorrect %s value: '%.128s'", strings.ToLower(name), v.Str()))
		}
		return codec.Datetime(date.Civil(), 6)
	})
}

// inCharset checks that a literal has only characters that a column's character set has.
func inCharset(x *Expr, c *codec.Collation) *Expr {
	if c.ID == codec.Binary || c.Charset() == "utf8mb4" || x.isNull() || x.Type.Collation == c.ID {
		return x
	}
	from := x.Collation()
	checked := applied(x, x.Type, func(e *Env, v codec.Value) codec.Value {
		if strings.ContainsFunc(v.Str(), func(r rune) bool { return !c.Holds(r) }) {
			return e.fail(sqlError(3988, "HY000", "Conversion from collation %s into %s impossible for parameter", from.Name(), c.Name()))
		}
		return v
	})
	checked.firmness = x.firmness
	return checked
}

// comparable converts operands to types that codec.Compare orders as MySQL does,
// and returns the collation to use. It leaves the first as it is if it can.
func (b *Builder) comparable(xs ...*Expr) ([]*Expr, *codec.Collation) {
	converted := make([]*Expr, len(xs))
	convert := func(to func(*Expr) *Expr) []*Expr {
		for i, x := range xs {
			converted[i] = b.once(to(x))
		}
		return converted
	}
	isLiteralText := func(x *Expr) bool { return x.Type.IsString() && x.Sources == 0 }
	isNumber := func(x *Expr) bool { return x.Type.IsNumber() }
	switch {
	case all(xs, (*Expr).isText):
		id, _ := b.collate(xs...)
		collation := codec.LookupCollation(id)
		return convert(func(x *Expr) *Expr { return inCharset(x, collation) }), collation
	case all(xs, isNumber), all(xs, func(x *Expr) bool { return x.Type.ID == codec.TypeTime }):
		return convert(func(x *Expr) *Expr { return x }), nil
	case all(xs, func(x *Expr) bool { return x.Type.IsDate() || isLiteralText(x) }):
		date := firstOf(xs, func(x *Expr) bool { return x.Type.IsDate() })
		return convert(func(x *Expr) *Expr {
			if isLiteralText(x) {
				return textToDate(x, &date.Type)
			}
			return x
		}), nil
	case len(xs) > 2 && !isNumber(xs[0]) && !all(xs[1:], isNumber):
		panic(Unsupported("comparing a string with both strings and numbers"))
	}
	number := firstOf(xs, isNumber)
	_, isColumn := number.Node.(*Slot)
	return convert(func(x *Expr) *Expr {
		if isLiteralText(x) && isColumn && !number.isFloat() {
			return applied(x, decimalType(codec.MaxPrecision, codec.MaxScale), (*Env).textToExact)
		}
		return numeric(x)
	}), nil
}

func firstOf(xs []*Expr, test func(*Expr) bool) *Expr {
	for _, x := range xs {
		if test(x) {
			return x
		}
	}
	panic(Unsupported("comparing these types"))
}

// textual returns x for use as a string.
func (b *Builder) textual(x *Expr) *Expr {
	switch {
	case x.isText() || x.isNull():
		return x
	case x.Type.IsNumber() || x.Type.IsDate() || x.Type.ID == codec.TypeTime:
		t := codec.Type{ID: codec.TypeVarChar, Length: displayLength(&x.Type), Collation: b.Collation}
		return applied(x, t, func(e *Env, v codec.Value) codec.Value { return codec.String(e.text(roundedFor(&x.Type, v))) })
	default:
		panic(Unsupported("a string from another type"))
	}
}

// roundedFor drops the digits that a decimal has beyond those that its type shows.
func roundedFor(t *codec.Type, v codec.Value) codec.Value {
	if v.Kind() == codec.KindDecimal && v.Scale() > int(t.Scale) {
		return v.Round(int(t.Scale))
	}
	return v
}

// unify converts the alternatives of a CASE or COALESCE to one type, and returns an
// expression of that type that lacks only its Node.
func (b *Builder) unify(xs []*Expr) ([]*Expr, *Expr) {
	result := derive(nil, codec.Type{}, xs...)
	var whole, scale int
	for _, x := range xs {
		whole, scale = max(whole, wholeDigits(&x.Type)), max(scale, int(x.Type.Scale))
	}
	is := func(kind codec.Kind) func(*Expr) bool {
		return func(x *Expr) bool { return x.Type.Kind() == kind && (x.Type.IsNumber() || x.Type.IsDate()) }
	}
	var convert func(*Env, codec.Value) codec.Value
	switch {
	case all(xs, (*Expr).isNull):
	case all(xs, is(codec.KindInt)):
		result.Type = integerType(whole, false)
	case all(xs, is(codec.KindUint)):
		result.Type = integerType(whole, true)
	case all(xs, func(x *Expr) bool { return x.Type.IsNumber() && !x.isFloat() }):
		result.Type = decimalType(whole, scale)
		convert = func(_ *Env, v codec.Value) codec.Value { return v.Decimal() }
	case all(xs, func(x *Expr) bool { return x.Type.IsNumber() && x.Type.ID != codec.TypeFloat }):
		result.Type = doubleType
		convert = func(_ *Env, v codec.Value) codec.Value { return codec.Float(v.Float()) }
	case all(xs, is(codec.KindDate)):
		result.Type.ID = codec.TypeDate
	case all(xs, func(x *Expr) bool { return x.Type.IsDate() }):
		result.Type = codec.Type{ID: codec.TypeDatetime, Scale: uint8(scale)}
		convert = func(_ *Env, v codec.Value) codec.Value { return codec.Datetime(v.Civil(), scale) }
	default:
		firstOf(xs, (*Expr).isText)
		xs = mapped(xs, b.textual)
		result.Type.ID = codec.TypeVarChar
		result.Type.Collation, result.firmness = b.collate(xs...)
		for _, x := range xs {
			result.Type.Length = max(result.Type.Length, displayLength(&x.Type))
		}
		convert = func(_ *Env, v codec.Value) codec.Value { return stringOf(&result.Type, v.Str()) }
	}
	if convert != nil {
		xs = mapped(xs, func(x *Expr) *Expr { return applied(x, result.Type, convert) })
	}
	return xs, result
}

func mapped[A, B any](xs []A, f func(A) B) []B {
	ys := make([]B, len(xs))
	for i, x := range xs {
		ys[i] = f(x)
	}
	return ys
}
