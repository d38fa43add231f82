package codec

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
)

type (
	// TableID names a table in keys.
	TableID uint32
	// IndexID names one of a table's indexes in keys.
	IndexID uint32
	// ColumnID names one of a table's columns in rows.
	ColumnID uint32
)

// The first byte of a key gives its format; that of each value in it says what follows.
const (
	keyFormat = 0x01

	tagNull   = 0x01
	tagString = 0x02
	tagFloat  = 0x03
	// A decimal's tag is tagDecimal plus its sign.
	tagDecimal = 0x05
	// An integer's tag is tagZero plus the number of bytes that follow, or minus it if negative.
	tagZero = 0x80
)

// AppendIndexPrefix appends what all keys of an index start with.
func AppendIndexPrefix(dst []byte, table TableID, index IndexID) []byte {
	return appendKeyUint(appendKeyUint(append(dst, keyFormat), uint64(table)), uint64(index))
}

// TableSpan returns the bounds of the keys of a table and all its indexes.
func TableSpan(table TableID) (start, end []byte) {
	start = appendKeyUint([]byte{keyFormat}, uint64(table))
	return start, Successor(bytes.Clone(start))
}

// IndexSpan returns the bounds of the keys of an index.
func IndexSpan(table TableID, index IndexID) (start, end []byte) {
	start = AppendIndexPrefix(nil, table, index)
	return start, Successor(bytes.Clone(start))
}

// Successor turns prefix, in place, into the least key above all that start with it.
func Successor(prefix []byte) []byte {
	for prefix[len(prefix)-1] == 0xFF {
		prefix = prefix[:len(prefix)-1]
	}
	prefix[len(prefix)-1]++
	return prefix
}

// KeyPart encodes one column of a key. Equal integers have the same bytes whatever
// their width and sign, and equal decimals whatever their scale. The bytes of one
// value are never a prefix of another's.
type KeyPart struct {
	// Collation is needed for strings.
	Collation *Collation
	// Prefix is how many characters of a string count. Zero means all.
	Prefix     int
	Descending bool
}

// Append appends the encoding of v.
func (p KeyPart) Append(dst []byte, v Value) []byte {
	start := len(dst)
	switch v.kind {
	case KindNull:
		dst = append(dst, tagNull)
	case KindInt, KindTime:
		dst = appendKeyInt(dst, int64(v.n))
	case KindUint, KindDate, KindDatetime:
		dst = appendKeyUint(dst, v.n)
	case KindFloat:
		dst = appendKeyFloat(dst, v.Float())
	case KindDecimal:
		dst = appendKeyDecimal(dst, v)
	default:
		dst = p.Collation.AppendKey(append(dst, tagString), p.Cut(v).s)
	}
	return p.orient(dst, start)
}

// AppendPrefix appends bytes that start the encoding of each string that begins with s.
func (p KeyPart) AppendPrefix(dst []byte, s string) []byte {
	return p.orient(p.Collation.AppendPrefix(append(dst, tagString), p.Cut(String(s)).s), len(dst))
}

// Cut returns as much of v as the key holds.
func (p KeyPart) Cut(v Value) Value {
	if p.Prefix > 0 {
		v.s = p.Collation.Cut(v.s, p.Prefix)
	}
	return v
}

func (p KeyPart) orient(dst []byte, start int) []byte {
	if p.Descending {
		invert(dst[start:])
	}
	return dst
}

func invert(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

func appendKeyUint(dst []byte, n uint64) []byte {
	width := (bits.Len64(n) + 7) / 8
	return appendLowBytes(append(dst, byte(tagZero+width)), n, width)
}

func appendKeyInt(dst []byte, n int64) []byte {
	if n >= 0 {
		return appendKeyUint(dst, uint64(n))
	}
	width := max(1, (bits.Len64(^uint64(n))+7)/8)
	return appendLowBytes(append(dst, byte(tagZero-width)), uint64(n), width)
}

func appendLowBytes(dst []byte, n uint64, width int) []byte {
	for shift := 8 * (width - 1); shift >= 0; shift -= 8 {
		dst = append(dst, byte(n>>shift))
	}
	return dst
}

func appendKeyFloat(dst []byte, f float64) []byte {
	n := math.Float64bits(f) | 1<<63 // this also makes -0 equal to 0
	if f < 0 {
		n = ^n
	}
	return binary.BigEndian.AppendUint64(append(dst, tagFloat), n)
}

// appendKeyDecimal writes the sign, the place of the first digit, and the digits without trailing zeros.
func appendKeyDecimal(dst []byte, v Value) []byte {
	dst = append(dst, byte(tagDecimal+v.Sign()))
	if v.Sign() == 0 {
		return dst
	}
	start := len(dst)
	dst = v.appendDigits(append(dst, byte(128+v.Digits()-v.Scale())))
	dst = append(bytes.TrimRight(dst, "0"), 0)
	if v.Sign() < 0 {
		invert(dst[start:])
	}
	return dst
}
