package wire

import (
	"bytes"
	"encoding/binary"
)

// Prefixes of a length that does not fit in one byte.
const (
	twoByteLength   = 0xfc
	threeByteLength = 0xfd
	eightByteLength = 0xfe
)

func appendUint(b []byte, v uint64, width int) []byte {
	return binary.LittleEndian.AppendUint64(b, v)[:len(b)+width]
}

func appendLength(b []byte, n uint64) []byte {
	switch {
	case n < nullText:
		return append(b, byte(n))
	case n < 1<<16:
		return appendUint(append(b, twoByteLength), n, 2)
	case n < 1<<24:
		return appendUint(append(b, threeByteLength), n, 3)
	default:
		return appendUint(append(b, eightByteLength), n, 8)
	}
}

func appendSized[S string | []byte](b []byte, s S) []byte {
	return append(appendLength(b, uint64(len(s))), s...)
}

func appendTerminated[S ~string | []byte](b []byte, s S) []byte {
	return append(append(b, s...), 0)
}

func appendRepeated(b []byte, c byte, n int) []byte {
	for range n {
		b = append(b, c)
	}
	return b
}

func uint24(b []byte) int { return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 }

func putUint24(b []byte, n int) { b[0], b[1], b[2] = byte(n), byte(n>>8), byte(n>>16) }

// decoder reads the fields of a packet. Once one is missing or wrong it yields
// zeros, so its caller checks failed only once, before it uses any of them.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) require(ok bool) {
	if !ok {
		d.rest, d.failed = nil, true
	}
}

func (d *decoder) more() bool { return len(d.rest) > 0 }

func (d *decoder) take(n int) []byte {
	if d.require(n <= len(d.rest)); d.failed {
		return nil
	}
	field := d.rest[:n:n]
	d.rest = d.rest[n:]
	return field
}

func (d *decoder) byte() byte { return byte(d.uint(1)) }

func (d *decoder) uint(width int) uint64 {
	var v uint64
	for i, b := range d.take(width) {
		v |= uint64(b) << (8 * i)
	}
	return v
}

// length reads the size or the number of things that follow in the packet.
func (d *decoder) length() int {
	n := d.uint(1)
	switch n {
	case twoByteLength:
		n = d.uint(2)
	case threeByteLength:
		n = d.uint(3)
	case eightByteLength:
		n = d.uint(8)
	case nullText, headerError:
		d.require(false)
	}
	if d.require(n <= largestPacket); d.failed {
		return 0
	}
	return int(n)
}

func (d *decoder) sized() []byte { return d.take(d.length()) }

// terminated reads a string that ends in a zero byte, or with the packet.
func (d *decoder) terminated() []byte {
	field, rest, _ := bytes.Cut(d.rest, []byte{0})
	d.rest = rest
	return field
}
