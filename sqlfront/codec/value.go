package codec

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/shoaldb/shoal/sqlfront/wire"
)

// Kind says how a Value is held.
type Kind uint8

// The numbers are stored.
const (
	KindNull Kind = iota
	KindInt
	KindUint
	KindFloat
	KindDecimal
	KindString // UTF-8, whatever the column's character set
	KindBytes
	KindDate
	KindDatetime
	KindTime
	KindJSON // as text
)

// Value is a SQL value; the zero Value is NULL. It does not own its bytes: use
// Clone to keep one beyond the life of the buffer that it came from.
type Value struct {
	kind Kind
	// scale counts the digits shown after the point. For a float it is singlePrecision or zero.
	scale uint8
	n     uint64
	s     string
}

const singlePrecision = 1

// Null is SQL's NULL.
var Null Value

// Int returns a signed integer.
func Int(n int64) Value { return Value{kind: KindInt, n: uint64(n)} }

// Uint returns an unsigned integer.
func Uint(n uint64) Value { return Value{kind: KindUint, n: n} }

// Bool returns 1 or 0.
func Bool(b bool) Value {
	if b {
		return Int(1)
	}
	return Int(0)
}

// Float returns a DOUBLE.
func Float(f float64) Value { return Value{kind: KindFloat, n: math.Float64bits(f)} }

// Float32 returns a FLOAT, which differs from a DOUBLE in how it is printed.
func Float32(f float32) Value {
	return Value{kind: KindFloat, scale: singlePrecision, n: math.Float64bits(float64(f))}
}

// String returns a character string.
func String(s string) Value { return Value{kind: KindString, s: s} }

// Text returns a character string that shares b.
func Text(b []byte) Value { return String(view(b)) }

// Bytes returns a binary string that shares b.
func Bytes(b []byte) Value { return Value{kind: KindBytes, s: view(b)} }

// JSON returns a document, given as valid text.
func JSON(text string) Value { return Value{kind: KindJSON, s: text} }

func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Kind says which accessors apply.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.kind == KindNull }

// IsNumber reports whether v is an integer, a float or a decimal.
func (v Value) IsNumber() bool { return v.kind >= KindInt && v.kind <= KindDecimal }

// IsSingle reports whether a float is a FLOAT, not a DOUBLE.
func (v Value) IsSingle() bool { return v.scale == singlePrecision }

// Int returns a signed integer, or the microseconds of a TIME.
func (v Value) Int() int64 { return int64(v.n) }

// Uint returns an unsigned integer.
func (v Value) Uint() uint64 { return v.n }

// Float returns any number as a float.
func (v Value) Float() float64 {
	switch v.kind {
	case KindInt:
		return float64(int64(v.n))
	case KindUint:
		return float64(v.n)
	case KindDecimal:
		return v.decimalFloat()
	default:
		return math.Float64frombits(v.n)
	}
}

// Scale returns the digits after the point of a decimal, a DATETIME or a TIME.
func (v Value) Scale() int { return int(v.scale) }

// Str returns the content of a string or a document, without copying it.
func (v Value) Str() string { return v.s }

// Bytes is Str as a slice, which must not be changed.
func (v Value) Bytes() []byte { return bytesOf(v.s) }

// Clone returns v with bytes of its own.
func (v Value) Clone() Value {
	v.s = strings.Clone(v.s)
	return v
}

// CloneInto returns v with its bytes appended to buf, and the longer buf.
func (v Value) CloneInto(buf []byte) (Value, []byte) {
	buf = append(buf, v.s...)
	v.s = view(buf[len(buf)-len(v.s):])
	return v, buf
}

// Compare orders two numbers, two strings, two dates or two times. NULL comes
// first. Strings go by c, or by their bytes if c is nil.
func Compare(a, b Value, c *Collation) int {
	switch {
	case a.kind == KindInt && b.kind == KindInt:
		return cmp.Compare(int64(a.n), int64(b.n))
	case a.kind == KindNull || b.kind == KindNull:
		return cmp.Compare(a.kind, b.kind)
	case a.kind == KindFloat || b.kind == KindFloat:
		return cmp.Compare(a.Float(), b.Float())
	case a.kind == KindDecimal || b.kind == KindDecimal:
		return compareDecimals(a.Decimal(), b.Decimal())
	}
	switch a.kind {
	case KindInt, KindUint:
		if a.Sign() < 0 || b.Sign() < 0 {
			return cmp.Compare(a.Sign(), b.Sign())
		}
		return cmp.Compare(a.n, b.n)
	case KindDate, KindDatetime, KindTime:
		return cmp.Compare(int64(a.n), int64(b.n))
	}
	if c == nil {
		return strings.Compare(a.s, b.s)
	}
	return c.Compare(a.s, b.s)
}

// Sign returns -1, 0 or 1 for a number.
func (v Value) Sign() int {
	switch {
	case v.kind == KindUint:
		return cmp.Compare(v.n, 0)
	case v.kind == KindFloat:
		return cmp.Compare(v.Float(), 0)
	case v.s == "":
		return cmp.Compare(int64(v.n), 0)
	case v.s[0] == '-':
		return -1
	default:
		return 1
	}
}

// AppendText appends v as MySQL prints it.
func (v Value) AppendText(dst []byte) []byte {
	switch v.kind {
	case KindNull:
		return append(dst, "NULL"...)
	case KindInt:
		return strconv.AppendInt(dst, int64(v.n), 10)
	case KindUint:
		return strconv.AppendUint(dst, v.n, 10)
	case KindFloat:
		if v.IsSingle() {
			return wire.AppendFloat(dst, float32(v.Float()), wire.AnyDecimals)
		}
		return wire.AppendDouble(dst, v.Float(), wire.AnyDecimals)
	case KindDecimal:
		return v.appendDecimal(dst)
	case KindDate:
		return v.Civil().Wire().AppendDate(dst)
	case KindDatetime:
		return v.Civil().Wire().Append(dst, v.scale)
	case KindTime:
		return wire.AppendTime(dst, time.Duration(v.Int())*time.Microsecond, v.scale)
	default:
		return append(dst, v.s...)
	}
}

func (v Value) String() string { return string(v.AppendText(nil)) }

// ErrCorrupt says that bytes are not what this package wrote.
var ErrCorrupt = errors.New("malformed row or value")

// AppendValue appends v in a form that needs no type to be read.
func AppendValue(dst []byte, v Value) []byte {
	dst = binary.AppendUvarint(append(dst, byte(v.kind), v.scale), v.n)
	return append(binary.AppendUvarint(dst, uint64(len(v.s))), v.s...)
}

// ReadValue undoes AppendValue. The value shares src.
func ReadValue(src []byte) (v Value, rest []byte, err error) {
	if len(src) < 2 || Kind(src[0]) > KindJSON {
		return Null, nil, ErrCorrupt
	}
	n, width := binary.Uvarint(src[2:])
	if width <= 0 {
		return Null, nil, ErrCorrupt
	}
	rest = src[2+width:]
	size, width := binary.Uvarint(rest)
	if width <= 0 || size > uint64(len(rest)-width) {
		return Null, nil, ErrCorrupt
	}
	rest = rest[width:]
	return Value{kind: Kind(src[0]), scale: src[1], n: n, s: view(rest[:size])}, rest[size:], nil
}

// MarshalJSON lets a descriptor hold a value.
func (v Value) MarshalJSON() ([]byte, error) { return json.Marshal(AppendValue(nil, v)) }

// UnmarshalJSON undoes MarshalJSON.
func (v *Value) UnmarshalJSON(text []byte) error {
	var encoded []byte
	err := json.Unmarshal(text, &encoded)
	if err == nil {
		*v, _, err = ReadValue(encoded)
	}
	return err
}
