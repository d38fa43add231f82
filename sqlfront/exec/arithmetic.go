package exec

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// IntegerDivision is the operator DIV. The others are their characters: + - * / %.
const IntegerDivision = 'd'

type arithmetic struct {
	op          byte
	left, right *Expr
	result      codec.Type
	// text is the expression as an error quotes it.
	text fmt.Stringer
}

// Arithmetic returns left op right.
func (b *Builder) Arithmetic(op byte, left, right *Expr, text fmt.Stringer) *Expr {
	left, right = numeric(left), numeric(right)
	l, r := &left.Type, &right.Type
	whole, scale := max(wholeDigits(l), wholeDigits(r)), int(max(l.Scale, r.Scale))
	switch op {
	case '+', '-':
		whole++
	case '*':
		whole, scale = wholeDigits(l)+wholeDigits(r), int(l.Scale+r.Scale)
	case '/', IntegerDivision:
		whole, scale = wholeDigits(l)+int(r.Scale), int(l.Scale)+codec.DivisionScale
	}
	a := &arithmetic{op: op, left: b.once(left), right: b.once(right), text: text}
	switch {
	case op == IntegerDivision:
		a.result = integerType(whole, l.Unsigned || r.Unsigned)
	case left.isFloat() || right.isFloat():
		a.result = doubleType
	case l.IsInteger() && r.IsInteger() && op != '/':
		a.result = integerType(whole, l.Unsigned || r.Unsigned && op != '%')
	default:
		a.result = decimalType(whole, scale)
	}
	x := derive(a, a.result, left, right)
	x.Nullable = x.Nullable || a.divides()
	return x
}

func (a *arithmetic) divides() bool { return a.op == '/' || a.op == '%' || a.op == IntegerDivision }

func (a *arithmetic) eval(e *Env) codec.Value {
	l, r := a.left.eval(e), a.right.eval(e)
	if l.IsNull() || r.IsNull() {
		return codec.Null
	}
	if a.divides() && r.Sign() == 0 {
		if e.Settings.ErrorForDivisionByZero {
			e.complain(sqlError(1365, "22012", "Division by 0"))
		}
		return codec.Null
	}
	v, fits := a.apply(l, r)
	if !fits {
		return e.fail(overflowError(&a.result, a.text.String()))
	}
	return v
}

// Arithmetic applies +, - or * to two numbers, with the result's type and the
// overflow error that MySQL would derive from their kinds.
func Arithmetic(op byte, left, right codec.Value) (codec.Value, error) {
	a := arithmetic{op: op}
	switch either := func(kind codec.Kind) bool { return left.Kind() == kind || right.Kind() == kind }; {
	case either(codec.KindNull):
		return codec.Null, nil
	case either(codec.KindFloat):
		a.result = doubleType
	case either(codec.KindDecimal):
		a.result.ID = codec.TypeDecimal
	default:
		a.result = integerType(20, either(codec.KindUint))
	}
	v, fits := a.apply(left, right)
	if !fits {
		return v, overflowError(&a.result, "("+left.String()+" "+string(op)+" "+right.String()+")")
	}
	return v, nil
}

func overflowError(t *codec.Type, text string) error {
	name := map[codec.Kind]string{codec.KindInt: "BIGINT", codec.KindUint: "BIGINT UNSIGNED", codec.KindFloat: "DOUBLE", codec.KindDecimal: "DECIMAL"}[t.Kind()]
	return sqlError(1690, "22003", "%s value is out of range in '%s'", name, text)
}

func (a *arithmetic) apply(l, r codec.Value) (v codec.Value, fits bool) {
	if a.result.ID == codec.TypeDouble {
		f := floatArithmetic(a.op, l.Float(), r.Float())
		return codec.Float(f), !math.IsInf(f, 0)
	}
	if l.Kind() == codec.KindInt && r.Kind() == codec.KindInt && a.result.ID == codec.TypeBigInt {
		if n, ok := smallArithmetic(a.op, l.Int(), r.Int()); ok {
			return codec.Int(n), true
		}
	}
	switch a.op {
	case '+':
		v = codec.Add(l, r)
	case '-':
		v = codec.Sub(l, r)
	case '*':
		v = codec.Mul(l, r)
	case '%':
		v = codec.Mod(l, r)
	case '/':
		v = codec.Div(l, r).Round(int(a.result.Scale))
	default:
		v = codec.Div(codec.Sub(l, codec.Mod(l, r)), r)
	}
	return exactAs(&a.result, v)
}

// exactAs converts a decimal to an integer or decimal type.
func exactAs(t *codec.Type, v codec.Value) (_ codec.Value, fits bool) {
	if t.ID == codec.TypeDecimal {
		return v, v.Digits()-v.Scale() <= codec.MaxPrecision
	}
	v, fits = v.Integer()
	if t.Unsigned {
		return codec.Uint(v.Uint()), fits && v.Sign() >= 0
	}
	return v, fits && v.Kind() == codec.KindInt
}

func floatArithmetic(op byte, x, y float64) float64 {
	switch op {
	case '+':
		return x + y
	case '-':
		return x - y
	case '*':
		return x * y
	case '/':
		return x / y
	default:
		return math.Mod(x, y)
	}
}

// smallArithmetic gives up near the ends of the range, where decimals take over.
func smallArithmetic(op byte, x, y int64) (int64, bool) {
	switch op {
	case '+':
		return x + y, (x+y > x) == (y > 0)
	case '-':
		return x - y, (x-y < x) == (y > 0)
	case '*':
		return x * y, bits.Len64(uint64(max(x, -x)))+bits.Len64(uint64(max(y, -y))) < 64
	case '%':
		return x % y, true
	default:
		return x / y, x != math.MinInt64
	}
}

// Negate returns -x.
func Negate(x *Expr, text fmt.Stringer) *Expr {
	if x = numeric(x); x.isFloat() {
		return applied(x, doubleType, func(_ *Env, v codec.Value) codec.Value { return codec.Float(-v.Float()) })
	}
	t := x.Type
	if t.Unsigned && x.Sources == 0 {
		panic(Unsupported("negating an unsigned constant, whose value decides the type"))
	} else if t.IsInteger() {
		t = integerType(wholeDigits(&t), false)
	}
	return exactFunction(x, t, text, codec.Neg)
}

// exactFunction applies a function of decimals to an integer or a decimal.
func exactFunction(x *Expr, t codec.Type, text fmt.Stringer, f func(codec.Value) codec.Value) *Expr {
	return applied(x, t, func(e *Env, v codec.Value) codec.Value {
		v, fits := exactAs(&t, f(v.Decimal()))
		if !fits {
			return e.fail(overflowError(&t, text.String()))
		}
		return v
	})
}
