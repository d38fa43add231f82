package codec

import (
	"cmp"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// A decimal is a coefficient and a scale. The coefficient is in Value.n when it
// fits an int64; otherwise Value.s holds its digits, and apd does the arithmetic.

const (
	// MaxPrecision is the most digits that a DECIMAL has.
	MaxPrecision = 65
	// MaxScale is the most that it has after the point.
	MaxScale = 30
	// DivisionScale is how many digits a quotient shows beyond those of its dividend.
	DivisionScale = 4

	// workingScale bounds the digits that a value keeps after its point between operations.
	workingScale = 81
)

var powersOfTen = func() (powers [19]int64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1] * 10
	}
	return powers
}()

// Decimal returns coefficient × 10^-scale.
func Decimal(coefficient int64, scale int) Value {
	if coefficient == math.MinInt64 {
		return bigDecimal(apd.NewBigInt(coefficient), scale)
	}
	return Value{kind: KindDecimal, scale: uint8(scale), n: uint64(coefficient)}
}

func bigDecimal(coefficient *apd.BigInt, scale int) Value {
	if scale > workingScale {
		coefficient, scale = new(apd.BigInt).Quo(coefficient, bigPowerOfTen(scale-workingScale)), workingScale
	}
	if coefficient.IsInt64() && coefficient.Int64() != math.MinInt64 {
		return Decimal(coefficient.Int64(), scale)
	}
	return Value{kind: KindDecimal, scale: uint8(scale), s: coefficient.String()}
}

func bigPowerOfTen(n int) *apd.BigInt {
	return new(apd.BigInt).Exp(apd.NewBigInt(10), apd.NewBigInt(int64(n)), nil)
}

// bigAt returns the coefficient that v has at a scale no less than its own.
func (v Value) bigAt(scale int) *apd.BigInt {
	z := apd.NewBigInt(int64(v.n))
	if v.s != "" {
		z.SetString(v.s, 10)
	}
	return z.Mul(z, bigPowerOfTen(scale-v.Scale()))
}

// smallAt is bigAt for a result that fits an int64.
func (v Value) smallAt(scale int) (int64, bool) {
	shift := scale - v.Scale()
	if v.s != "" || shift >= len(powersOfTen) {
		return 0, false
	}
	if shift == 0 {
		return int64(v.n), true
	}
	return multiply(int64(v.n), powersOfTen[shift])
}

func aligned(a, b Value) (x, y int64, scale int, ok bool) {
	scale = int(max(a.scale, b.scale))
	x, fitsX := a.smallAt(scale)
	y, fitsY := b.smallAt(scale)
	return x, y, scale, fitsX && fitsY
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

func multiply(x, y int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(x), magnitude(y))
	return x * y, high == 0 && low <= math.MaxInt64
}

// ParseDecimal reads all of text as digits with an optional sign, point and
// exponent. A number too large for any DECIMAL is returned as 10^81.
func ParseDecimal(text string) (v Value, ok bool) {
	if v, ok := parseSmallDecimal(text); ok {
		return v, true
	}
	d, _, err := apd.NewFromString(text)
	if err != nil || d.Form != apd.Finite {
		return Null, false
	}
	return fromAPD(d), true
}

func parseSmallDecimal(text string) (Value, bool) {
	digits := strings.TrimPrefix(text, "-")
	if len(digits) >= len(powersOfTen) || digits == "" || digits == "." {
		return Null, false
	}
	n, point := int64(0), -1
	for i := range len(digits) {
		switch c := digits[i]; {
		case c >= '0' && c <= '9':
			n = n*10 + int64(c-'0')
		case c == '.' && point < 0:
			point = i
		default:
			return Null, false
		}
	}
	if len(digits) < len(text) {
		n = -n
	}
	if point < 0 {
		return Decimal(n, 0), true
	}
	return Decimal(n, len(digits)-1-point), true
}

func fromAPD(d *apd.Decimal) Value {
	z, exponent := new(apd.BigInt).Set(&d.Coeff), int(d.Exponent)
	if z.Sign() != 0 && int(d.NumDigits())+exponent > workingScale {
		z, exponent = apd.NewBigInt(1), workingScale
	}
	if d.Negative {
		z.Neg(z)
	}
	if exponent > 0 {
		return bigDecimal(z.Mul(z, bigPowerOfTen(exponent)), 0)
	}
	return bigDecimal(z, -exponent)
}

func (v Value) toAPD() *apd.Decimal {
	return apd.NewWithBigInt(v.bigAt(v.Scale()), -int32(v.scale))
}

// Decimal returns any number as a decimal; a float by its shortest digits.
func (v Value) Decimal() Value {
	switch v.kind {
	case KindInt:
		return Decimal(int64(v.n), 0)
	case KindUint:
		if v.n > math.MaxInt64 {
			return Value{kind: KindDecimal, s: strconv.FormatUint(v.n, 10)}
		}
		return Decimal(int64(v.n), 0)
	case KindFloat:
		var buf [32]byte
		text := strconv.AppendFloat(buf[:0], v.Float(), 'f', -1, 64)
		d, ok := parseSmallDecimal(view(text))
		if !ok {
			d, _ = ParseDecimal(string(text))
		}
		return d
	default:
		return v
	}
}

// Integer returns a decimal rounded to an Int or, above that range, a Uint.
func (v Value) Integer() (n Value, fits bool) {
	if v = v.Round(0); v.s == "" {
		return Int(int64(v.n)), true
	}
	if v.Sign() < 0 {
		n, err := strconv.ParseInt(v.s, 10, 64)
		return Int(n), err == nil
	}
	u, err := strconv.ParseUint(v.s, 10, 64)
	return Uint(u), err == nil
}

func (v Value) decimalFloat() float64 {
	if n := int64(v.n); v.s == "" && magnitude(n) < 1<<53 && v.Scale() < len(powersOfTen) {
		return float64(n) / float64(powersOfTen[v.scale]) // both are exact, so the quotient is rounded once
	}
	f, _ := strconv.ParseFloat(v.String(), 64)
	return f
}

// Digits returns how many digits a decimal's coefficient has.
func (v Value) Digits() int {
	if v.s != "" {
		return len(strings.TrimPrefix(v.s, "-"))
	}
	digits := 0
	for digits < len(powersOfTen) && magnitude(int64(v.n)) >= uint64(powersOfTen[digits]) {
		digits++
	}
	return digits
}

func (v Value) appendDigits(dst []byte) []byte {
	if v.s != "" {
		return append(dst, strings.TrimPrefix(v.s, "-")...)
	}
	return strconv.AppendUint(dst, magnitude(int64(v.n)), 10)
}

func (v Value) appendDecimal(dst []byte) []byte {
	if v.Sign() < 0 {
		dst = append(dst, '-')
	}
	for range v.Scale() + 1 - max(v.Digits(), 1) {
		dst = append(dst, '0')
	}
	dst = v.appendDigits(dst)
	if v.scale == 0 {
		return dst
	}
	point := len(dst) - v.Scale()
	dst = append(dst, 0)
	copy(dst[point+1:], dst[point:])
	dst[point] = '.'
	return dst
}

// Round returns a decimal with exactly scale digits after the point. Halves go away from zero.
func (v Value) Round(scale int) Value {
	dropped := v.Scale() - scale
	if dropped <= 0 {
		if n, ok := v.smallAt(scale); ok {
			return Decimal(n, scale)
		}
		return bigDecimal(v.bigAt(scale), scale)
	}
	if v.s == "" && dropped < len(powersOfTen) {
		n, unit := int64(v.n), powersOfTen[dropped]
		return Decimal(n/unit+n%unit*2/unit, scale)
	}
	unit := bigPowerOfTen(dropped)
	quotient, rest := new(apd.BigInt).QuoRem(v.bigAt(v.Scale()), unit, new(apd.BigInt))
	return bigDecimal(quotient.Add(quotient, rest.Quo(rest.Lsh(rest, 1), unit)), scale)
}

func compareDecimals(a, b Value) int {
	x, y, scale, ok := aligned(a, b)
	if ok {
		return cmp.Compare(x, y)
	}
	return a.bigAt(scale).Cmp(b.bigAt(scale))
}

// Add returns the exact sum of two numbers, as a decimal.
func Add(a, b Value) Value {
	a, b = a.Decimal(), b.Decimal()
	x, y, scale, ok := aligned(a, b)
	if sum := x + y; ok && (sum > x) == (y > 0) {
		return Decimal(sum, scale)
	}
	z := a.bigAt(scale)
	return bigDecimal(z.Add(z, b.bigAt(scale)), scale)
}

// Neg returns the negation of a number, as a decimal.
func Neg(v Value) Value {
	if v = v.Decimal(); v.s == "" {
		return Decimal(-int64(v.n), v.Scale())
	}
	z := v.bigAt(v.Scale())
	return bigDecimal(z.Neg(z), v.Scale())
}

// Sub returns the exact difference of two numbers, as a decimal.
func Sub(a, b Value) Value { return Add(a, Neg(b)) }

// Mul returns the product of two numbers, as a decimal.
func Mul(a, b Value) Value {
	a, b = a.Decimal(), b.Decimal()
	scale := a.Scale() + b.Scale()
	if product, ok := multiply(int64(a.n), int64(b.n)); ok && a.s == "" && b.s == "" && scale <= workingScale {
		return Decimal(product, scale)
	}
	z := a.bigAt(a.Scale())
	return bigDecimal(z.Mul(z, b.bigAt(b.Scale())), scale)
}

// Div returns a ÷ b as a decimal, or NULL if b is zero. Like MySQL, which computes
// nine digits at a time, it keeps more digits than the quotient's type shows;
// the caller rounds the value that it finally stores or prints.
func Div(a, b Value) Value {
	a, b = a.Decimal(), b.Decimal()
	if b.Sign() == 0 {
		return Null
	}
	words := func(digits int) int { return (digits + 8) / 9 * 9 }
	scale := min(workingScale, max(words(a.Scale())+words(b.Scale()), words(a.Scale()+b.Scale()+DivisionScale)))
	if x, ok := a.smallAt(scale + b.Scale()); ok && b.s == "" {
		return Decimal(x/int64(b.n), scale)
	}
	z := a.bigAt(scale + b.Scale())
	return bigDecimal(z.Quo(z, b.bigAt(b.Scale())), scale)
}

// Mod returns the remainder of a ÷ b, with the sign of a, as a decimal, or NULL if b is zero.
func Mod(a, b Value) Value {
	a, b = a.Decimal(), b.Decimal()
	if b.Sign() == 0 {
		return Null
	}
	x, y, scale, ok := aligned(a, b)
	if ok {
		return Decimal(x%y, scale)
	}
	z := a.bigAt(scale)
	return bigDecimal(z.Rem(z, b.bigAt(scale)), scale)
}
