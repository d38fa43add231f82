package wire

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"time"
)

// Each method in this file writes the next value of a row. The column decides
// the format: an integer's width, a float's or a second's decimals, ZEROFILL.
// A value that is not of the column's type is converted by way of its text.

const nullText = 0xfb

// The bitmap of NULLs in a binary row starts with two unused bits.
const nullBitmapOffset = 2

const widestDisplay = 255

var zerofill = appendRepeated(nil, '0', widestDisplay)

// column starts the next value, and the row if that is its first.
func (r *Results) column() *Column {
	if r.next == 0 {
		r.rowStart = r.out.begin()
		if r.binary {
			headerAndNulls := 1 + (len(r.columns.list)+nullBitmapOffset+7)/8
			r.out.buf = appendRepeated(r.out.buf, 0, headerAndNulls)
		}
	}
	r.next++
	return &r.columns.list[r.next-1]
}

// Null writes NULL.
func (r *Results) Null() {
	r.column()
	if !r.binary {
		r.out.buf = append(r.out.buf, nullText)
		return
	}
	bit := r.next - 1 + nullBitmapOffset
	r.out.buf[r.rowStart+headerBytes+1+bit/8] |= 1 << (bit % 8)
}

// Int writes a signed integer.
func (r *Results) Int(v int64) {
	c := r.column()
	if r.binary && c.Type.integerBytes() > 0 {
		r.out.buf = appendUint(r.out.buf, uint64(v), c.Type.integerBytes())
		return
	}
	r.number(c, strconv.AppendInt(r.spare[:0], v, 10))
}

// Uint writes an unsigned integer, a YEAR, or the bits of a BIT column.
func (r *Results) Uint(v uint64) {
	switch c := r.column(); {
	case r.binary && c.Type.integerBytes() > 0:
		r.out.buf = appendUint(r.out.buf, v, c.Type.integerBytes())
	case c.Type == TypeBit:
		r.spare = binary.BigEndian.AppendUint64(r.spare[:0], v)
		r.text(c, r.spare[8-min((c.Length+7)/8, 8):])
	default:
		r.number(c, strconv.AppendUint(r.spare[:0], v, 10))
	}
}

// Float writes a FLOAT.
func (r *Results) Float(v float32) {
	if c := r.column(); !r.packFloat(c, float64(v)) {
		r.number(c, AppendFloat(r.spare[:0], v, c.Decimals))
	}
}

// Double writes a DOUBLE.
func (r *Results) Double(v float64) {
	if c := r.column(); !r.packFloat(c, v) {
		r.number(c, AppendDouble(r.spare[:0], v, c.Decimals))
	}
}

func (r *Results) packFloat(c *Column, v float64) bool {
	switch {
	case r.binary && c.Type == TypeFloat:
		r.out.buf = binary.LittleEndian.AppendUint32(r.out.buf, math.Float32bits(float32(v)))
	case r.binary && c.Type == TypeDouble:
		r.out.buf = binary.LittleEndian.AppendUint64(r.out.buf, math.Float64bits(v))
	default:
		return false
	}
	return true
}

// Decimal writes a DECIMAL from its text, which has the column's scale already.
func (r *Results) Decimal(text []byte) {
	r.number(r.column(), append(r.spare[:0], text...))
}

// DateTime writes a DATE, DATETIME or TIMESTAMP.
func (r *Results) DateTime(v DateTime) {
	c := r.column()
	switch {
	case r.binary && c.Type.hasDate():
		r.out.buf = v.appendBinary(r.out.buf, c.Type)
		return
	case c.Type == TypeDate:
		r.spare = v.AppendDate(r.spare[:0])
	default:
		r.spare = v.Append(r.spare[:0], c.Decimals)
	}
	r.text(c, r.spare)
}

// Time writes a TIME.
func (r *Results) Time(v time.Duration) {
	c := r.column()
	if r.binary && c.Type == TypeTime {
		r.out.buf = appendBinaryTime(r.out.buf, v)
		return
	}
	r.spare = AppendTime(r.spare[:0], v, c.Decimals)
	r.text(c, r.spare)
}

// Bytes writes a string, or the text of a value of any other type.
func (r *Results) Bytes(v []byte) { r.text(r.column(), v) }

// String is like Bytes.
func (r *Results) String(v string) {
	if c := r.column(); r.binary && c.Type.packed() {
		r.pack(c, v)
	} else {
		r.out.buf = appendSized(r.out.buf, v)
	}
}

// Scratch returns an empty buffer, in which to build a value for Bytes or Decimal.
func (r *Results) Scratch() []byte {
	if r.scratch == nil {
		r.scratch = make([]byte, 0, 1024)
	}
	return r.scratch
}

// number writes digits, which were appended to r.spare.
func (r *Results) number(c *Column, digits []byte) {
	if width := c.paddedWidth(); len(digits) < width {
		digits = slices.Insert(digits, 0, zerofill[:width-len(digits)]...)
	}
	r.spare = digits
	r.text(c, digits)
}

func (c *Column) paddedWidth() int {
	switch {
	case c.Type == TypeYear:
		return 4
	case c.Flags&FlagZerofill != 0:
		return int(min(c.Length, widestDisplay))
	default:
		return 0
	}
}

func (r *Results) text(c *Column, v []byte) {
	if r.binary && c.Type.packed() {
		r.pack(c, string(v))
		return
	}
	r.out.buf = appendSized(r.out.buf, v)
}

// pack writes text in the binary format of a column. If it is no value of that
// type, the row fails: the client could only misread it.
func (r *Results) pack(c *Column, text string) {
	var ok bool
	switch width := c.Type.integerBytes(); {
	case width > 0 && c.Flags&FlagUnsigned != 0:
		v, err := strconv.ParseUint(text, 10, 8*width)
		r.out.buf, ok = appendUint(r.out.buf, v, width), err == nil
	case width > 0:
		v, err := strconv.ParseInt(text, 10, 8*width)
		r.out.buf, ok = appendUint(r.out.buf, uint64(v), width), err == nil
	case c.Type.hasDate():
		var v DateTime
		v, ok = parseDateTime(text)
		r.out.buf = v.appendBinary(r.out.buf, c.Type)
	case c.Type == TypeTime:
		var v time.Duration
		v, ok = parseTime(text)
		r.out.buf = appendBinaryTime(r.out.buf, v)
	default:
		v, err := strconv.ParseFloat(text, 64)
		ok = r.packFloat(c, v) && err == nil
	}
	if !ok {
		r.err = Errorf(1105, generalState, "Value '%.64s' does not have the type of column '%s'", text, c.Name)
	}
}
