package codec

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
)

// A row is rowFormat, then one field for each column in rising order of id. A
// field starts with a varint: the step from the last id, and the payload's form.
const rowFormat = 1

const (
	formNull = iota
	formSigned
	formUnsigned
	formFixed64
	formBytes

	formBits = 3
)

// Field ties a column of a stored row to a place in a slice of values.
type Field struct {
	ID       ColumnID
	Position int
	Type     *Type
	// Missing is the value in rows that lack the column.
	Missing Value
}

// RowCodec writes and reads some of a table's columns. It is safe for concurrent use.
type RowCodec struct {
	fields []rowField
}

type rowField struct {
	id       uint64
	position int
	kind     Kind
	scale    uint8
	missing  Value
}

// NewRowCodec returns the codec for fields, which may be in any order and may repeat.
func NewRowCodec(fields []Field) *RowCodec {
	c := &RowCodec{}
	for _, f := range fields {
		field := rowField{uint64(f.ID), f.Position, f.Type.Kind(), f.Type.Scale, f.Missing}
		if f.Type.ID == TypeFloat {
			field.scale = singlePrecision
		}
		c.fields = append(c.fields, field)
	}
	slices.SortFunc(c.fields, func(a, b rowField) int { return cmp.Compare(a.id, b.id) })
	c.fields = slices.CompactFunc(c.fields, func(a, b rowField) bool { return a.id == b.id })
	return c
}

// Append appends the encoding of row. Each value is NULL or has its column's kind and scale.
func (c *RowCodec) Append(dst []byte, row []Value) []byte {
	dst = append(dst, rowFormat)
	var last uint64
	for i := range c.fields {
		f := &c.fields[i]
		v, head := &row[f.position], (f.id-last)<<formBits
		last = f.id
		if v.kind != KindNull && (v.kind != f.kind || v.kind == KindDecimal && v.scale != f.scale) {
			panic(fmt.Sprintf("codec: column %d takes kind %d and scale %d, not kind %d and scale %d", f.id, f.kind, f.scale, v.kind, v.scale))
		}
		switch {
		case v.kind == KindNull:
			dst = binary.AppendUvarint(dst, head+formNull)
		case v.s != "" || v.kind == KindString || v.kind == KindBytes:
			dst = append(binary.AppendUvarint(binary.AppendUvarint(dst, head|formBytes), uint64(len(v.s))), v.s...)
		case v.kind == KindUint:
			dst = binary.AppendUvarint(binary.AppendUvarint(dst, head|formUnsigned), v.n)
		case v.kind == KindFloat || v.kind == KindDate || v.kind == KindDatetime:
			dst = binary.LittleEndian.AppendUint64(binary.AppendUvarint(dst, head|formFixed64), v.n)
		default:
			dst = binary.AppendVarint(binary.AppendUvarint(dst, head|formSigned), int64(v.n))
		}
	}
	return dst
}

// Decode sets the codec's places in row and leaves the others alone. The values share src.
func (c *RowCodec) Decode(src []byte, row []Value) error {
	if len(src) == 0 || src[0] != rowFormat {
		return ErrCorrupt
	}
	wanted := c.fields
	var id uint64
	for at := 1; at < len(src) && len(wanted) > 0; {
		var head, n uint64
		var s string
		if head, at = uvarint(src, at); at < 0 {
			return ErrCorrupt
		}
		form := head & (1<<formBits - 1)
		switch form {
		case formNull:
		case formSigned:
			n, at = uvarint(src, at)
			n = n>>1 ^ -(n & 1)
		case formUnsigned:
			n, at = uvarint(src, at)
		case formFixed64:
			if len(src)-at < 8 {
				return ErrCorrupt
			}
			n, at = binary.LittleEndian.Uint64(src[at:]), at+8
		case formBytes:
			if n, at = uvarint(src, at); at < 0 || n > uint64(len(src)-at) {
				return ErrCorrupt
			}
			s, at, n = view(src[at:at+int(n)]), at+int(n), 0
		default:
			return ErrCorrupt
		}
		if at < 0 {
			return ErrCorrupt
		}
		for id += head >> formBits; len(wanted) > 0 && wanted[0].id <= id; wanted = wanted[1:] {
			switch f := &wanted[0]; {
			case f.id < id:
				row[f.position] = f.missing
			case form == formNull:
				row[f.position] = Null
			default:
				row[f.position] = Value{kind: f.kind, scale: f.scale, n: n, s: s}
			}
		}
	}
	for i := range wanted {
		row[wanted[i].position] = wanted[i].missing
	}
	return nil
}

// uvarint returns the number at src[at:] and the place after it, which is negative if there is none.
func uvarint(src []byte, at int) (n uint64, next int) {
	for shift := 0; at < len(src) && shift < 64; shift += 7 {
		b := src[at]
		at++
		if n |= uint64(b&0x7F) << shift; b < 0x80 {
			return n, at
		}
	}
	return 0, -1
}
