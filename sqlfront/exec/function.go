package exec

import (
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

type choice struct {
	// results has one more element than conditions: the last is for when none is true.
	conditions, results []*Expr
}

func (c *choice) eval(e *Env) codec.Value {
	for i, condition := range c.conditions {
		if isTrue(condition.eval(e)) {
			return c.results[i].eval(e)
		}
	}
	return c.results[len(c.conditions)].eval(e)
}

// Case returns the result for the first true condition, or else the one result more.
func (b *Builder) Case(conditions, results []*Expr) *Expr {
	results, x := b.unify(results)
	x.Node = &choice{mapped(conditions, numeric), results}
	x.Sources |= derive(nil, boolType, conditions...).Sources
	return x
}

type coalesce struct{ args []*Expr }

func (c *coalesce) eval(e *Env) codec.Value {
	for _, arg := range c.args {
		if v := arg.eval(e); !v.IsNull() {
			return v
		}
	}
	return codec.Null
}

func (b *Builder) coalesce(args []*Expr) *Expr {
	args, x := b.unify(args)
	x.Node = &coalesce{args}
	for _, arg := range args {
		x.Nullable = x.Nullable && arg.Nullable
	}
	if x.Type.ID != codec.TypeDecimal {
		return x
	}
	return applied(x, x.Type, func(_ *Env, v codec.Value) codec.Value { return v.Round(max(v.Scale(), int(x.Type.Scale))) })
}

type concat struct {
	args   []*Expr
	result *codec.Type
}

func (c *concat) eval(e *Env) codec.Value {
	parts := e.evalAll(c.args, e.newRow(len(c.args)))
	if hasNull(parts) {
		return codec.Null
	}
	size := 0
	for _, part := range parts {
		size += len(part.Str())
	}
	joined := e.byteArena.take(size, keptBytes)[:0]
	for _, part := range parts {
		joined = append(joined, part.Str()...)
	}
	return stringOf(c.result, codec.Text(joined).Str())
}

func (b *Builder) concat(args []*Expr) *Expr {
	args = mapped(args, b.textual)
	x := derive(nil, codec.Type{ID: codec.TypeVarChar}, args...).orNull()
	x.Node = &concat{args, &x.Type}
	x.Type.Collation, x.firmness = b.collate(args...)
	for _, arg := range args {
		x.Type.Length = uint32(min(uint64(x.Type.Length)+uint64(displayLength(&arg.Type)), math.MaxUint32))
	}
	return x
}

type now struct{ scale int }

func (n *now) eval(e *Env) codec.Value {
	c := e.now().Civil()
	c.Micro -= c.Micro % int(math.Pow10(6-n.scale))
	return codec.Datetime(c, n.scale)
}

// smallConstant returns the value of an optional last argument that must be a literal from 0 to limit.
func smallConstant(args []*Expr, limit uint64) int {
	if len(args) == 0 {
		return 0
	}
	c, ok := args[0].Node.(*constant)
	if !ok || !args[0].Type.IsInteger() || c.value.Uint() > limit {
		panic(Unsupported("a number of digits that is not a small literal"))
	}
	return int(c.value.Uint())
}

// Function returns a call of a built-in function, named in lower case, or nil if
// this package lacks it. The number of arguments has been checked.
func (b *Builder) Function(name string, args []*Expr, text fmt.Stringer) *Expr {
	switch name {
	case "if":
		return b.Case(args[:1], args[1:])
	case "coalesce", "ifnull":
		return b.coalesce(args)
	case "nullif":
		x := b.Case([]*Expr{b.Compare(Equal, args[0], args[1])}, []*Expr{b.Constant(codec.Null), args[0]})
		if x.Type.IsInteger() {
			x.Type = args[0].Type
		}
		return x
	case "isnull":
		return b.IsNull(args[0])
	case "mod":
		return b.Arithmetic('%', args[0], args[1], text)
	case "abs":
		return abs(numeric(args[0]), text)
	case "round":
		return round(numeric(args[0]), smallConstant(args[1:], codec.MaxScale), text)
	case "concat":
		return b.concat(args)
	case "length", "char_length", "character_length":
		return length(b.textual(args[0]), name == "length")
	case "now", "current_timestamp":
		scale := smallConstant(args, 6)
		return derive(&now{scale}, codec.Type{ID: codec.TypeDatetime, Scale: uint8(scale)})
	case "year", "month", "day", "dayofmonth":
		return datePart(args[0], name)
	default:
		return nil
	}
}

func widened(t codec.Type) codec.Type {
	if t.IsInteger() {
		return integerType(wholeDigits(&t), t.Unsigned)
	}
	return t
}

func abs(x *Expr, text fmt.Stringer) *Expr {
	if x.isFloat() {
		return applied(x, doubleType, func(_ *Env, v codec.Value) codec.Value { return codec.Float(math.Abs(v.Float())) })
	}
	return exactFunction(x, widened(x.Type), text, func(v codec.Value) codec.Value {
		if v.Sign() < 0 {
			return codec.Neg(v)
		}
		return v
	})
}

func round(x *Expr, scale int, text fmt.Stringer) *Expr {
	if x.isFloat() {
		unit := math.Pow10(scale)
		return applied(x, doubleType, func(_ *Env, v codec.Value) codec.Value {
			if scaled := v.Float() * unit; !math.IsInf(scaled, 0) {
				return codec.Float(math.RoundToEven(scaled) / unit)
			}
			return v
		})
	}
	t := widened(x.Type)
	if scale = min(scale, int(t.Scale)); t.ID == codec.TypeDecimal {
		t = decimalType(wholeDigits(&t)+1, scale)
	}
	return exactFunction(x, t, text, func(v codec.Value) codec.Value { return v.Round(scale) })
}

func length(x *Expr, inBytes bool) *Expr {
	collation := x.Collation()
	return applied(x, integerType(9, false), func(_ *Env, v codec.Value) codec.Value {
		if inBytes || collation.ID == codec.Binary {
			return codec.Int(int64(len(collation.Encode(v.Str()))))
		}
		return codec.Int(int64(utf8.RuneCountInString(v.Str())))
	})
}

func datePart(x *Expr, name string) *Expr {
	if !x.Type.IsDate() {
		return nil
	}
	return applied(x, integerType(4, false), func(_ *Env, v codec.Value) codec.Value {
		switch c := v.Civil(); name {
		case "year":
			return codec.Int(int64(c.Year))
		case "month":
			return codec.Int(int64(c.Month))
		default:
			return codec.Int(int64(c.Day))
		}
	}).orNull()
}

// intervalUnits gives each unit as months or as seconds.
var intervalUnits = map[string]struct{ months, seconds int64 }{
	"YEAR": {months: 12}, "QUARTER": {months: 3}, "MONTH": {months: 1},
	"WEEK": {seconds: 7 * secondsPerDay}, "DAY": {seconds: secondsPerDay},
	"HOUR": {seconds: 3600}, "MINUTE": {seconds: 60}, "SECOND": {seconds: 1},
}

const secondsPerDay = 24 * 3600

type dateShift struct {
	date, count     *Expr
	months, seconds int64
	staysDate       bool
}

// AddInterval returns date + INTERVAL count unit, or with a sign of -1 the difference.
func AddInterval(date, count *Expr, unit string, sign int64) *Expr {
	size, ok := intervalUnits[unit]
	if !ok || !date.Type.IsDate() || count.Type.Kind() != codec.KindInt {
		panic(Unsupported("this interval"))
	}
	shift := &dateShift{date, count, sign * size.months, sign * size.seconds, date.Type.ID == codec.TypeDate && size.seconds%secondsPerDay == 0}
	t := codec.Type{ID: codec.TypeDatetime, Scale: date.Type.Scale}
	if shift.staysDate {
		t.ID = codec.TypeDate
	}
	return derive(shift, t, date, count).orNull()
}

func (s *dateShift) eval(e *Env) codec.Value {
	const beyondAnyDate = 1 << 39
	date, count := s.date.eval(e), s.count.eval(e)
	c := date.Civil()
	if count.IsNull() || c.HasZeroPart() {
		return codec.Null
	}
	n := min(max(count.Int(), -beyondAnyDate), beyondAnyDate)
	if s.months != 0 {
		months := int64(c.Year*12+c.Month-1) + n*s.months
		c.Year, c.Month = int(min(max(months, -12)/12, 10000)), int(months%12)+1
		c.Day = min(c.Day, normalized(codec.Civil{Year: c.Year, Month: c.Month + 1}).Day)
	} else {
		c = codec.CivilOf(time.Unix(c.In(time.UTC).Unix()+n*s.seconds, int64(c.Micro)*1000).UTC())
	}
	switch {
	case c.Year < 0 || c.Month < 1 || !c.Valid():
		e.complain(sqlError(1441, "22008", "Datetime function: datetime field overflow"))
		return codec.Null
	case s.staysDate:
		return codec.Date(c)
	default:
		return codec.Datetime(c, date.Scale())
	}
}
