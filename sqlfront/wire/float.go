package wire

import (
	"bytes"
	"strconv"
)

// AppendDouble appends a DOUBLE as MySQL prints it: with that many decimals or,
// for AnyDecimals, with the fewest digits that read back as v.
func AppendDouble(b []byte, v float64, decimals uint8) []byte {
	if decimals < AnyDecimals {
		return appendFixed(b, v, int(decimals))
	}
	return appendSignificant(b, v, -1)
}

// AppendFloat appends a FLOAT as MySQL prints it: with that many decimals or,
// for AnyDecimals, rounded to six digits.
func AppendFloat(b []byte, v float32, decimals uint8) []byte {
	const digitsAfterFirst = 5
	if decimals < AnyDecimals {
		return appendFixed(b, float64(v), int(decimals))
	}
	return appendSignificant(b, float64(v), digitsAfterFirst)
}

// appendFixed fills up with zeros where the digits of v give out.
func appendFixed(b []byte, v float64, decimals int) []byte {
	shortest := strconv.AppendFloat(b, v, 'f', -1, 64)
	_, fraction, hasPoint := bytes.Cut(shortest[len(b):], []byte("."))
	if len(fraction) > decimals {
		return strconv.AppendFloat(b, v, 'f', decimals, 64)
	}
	if !hasPoint && decimals > 0 {
		shortest = append(shortest, '.')
	}
	return appendRepeated(shortest, '0', decimals-len(fraction))
}

func appendSignificant(b []byte, v float64, precision int) []byte {
	// A number that would need more zeros than this is printed with an exponent.
	const plainExponents = 15

	var buffer [32]byte
	mantissa, exponentText, finite := bytes.Cut(strconv.AppendFloat(buffer[:0], v, 'e', precision, 64), []byte("e"))
	if !finite {
		return append(b, '0')
	}
	if mantissa[0] == '-' {
		b, mantissa = append(b, '-'), mantissa[1:]
	}
	exponent, _ := strconv.Atoi(string(exponentText))
	first, rest := mantissa[0], bytes.TrimRight(mantissa[min(2, len(mantissa)):], "0")

	switch {
	case exponent < -plainExponents || exponent >= plainExponents && len(rest) <= exponent:
		b = appendFraction(append(b, first), rest)
		return strconv.AppendInt(append(b, 'e'), int64(exponent), 10)
	case exponent < 0:
		b = appendRepeated(append(b, "0."...), '0', -exponent-1)
		return append(append(b, first), rest...)
	default:
		whole := min(exponent, len(rest))
		b = appendRepeated(append(append(b, first), rest[:whole]...), '0', exponent-whole)
		return appendFraction(b, rest[whole:])
	}
}

func appendFraction(b, digits []byte) []byte {
	if len(digits) == 0 {
		return b
	}
	return append(append(b, '.'), digits...)
}
