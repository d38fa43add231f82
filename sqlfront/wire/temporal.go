package wire

import (
	"strconv"
	"strings"
	"time"
)

// DateTime is a date and a time of day in no particular zone. Unlike a
// time.Time, it can hold MySQL's zero dates.
type DateTime struct {
	Year                             uint16
	Month, Day, Hour, Minute, Second uint8
	Microsecond                      uint32
}

// The sizes of dates and times in the binary format, which omits trailing zero parts.
const (
	dateBytes          = 4
	dateTimeBytes      = 7
	dateTimeMicroBytes = 11
	timeBytes          = 8
	timeMicroBytes     = 12
)

const (
	day         = 24 * time.Hour
	maxDecimals = 6
)

func (t DateTime) date() DateTime { return DateTime{Year: t.Year, Month: t.Month, Day: t.Day} }

// AppendDate appends the date as MySQL prints it.
func (t DateTime) AppendDate(b []byte) []byte {
	b = appendDigits(b, uint64(t.Year), 4)
	b = appendDigits(append(b, '-'), uint64(t.Month), 2)
	return appendDigits(append(b, '-'), uint64(t.Day), 2)
}

// Append appends the date and time as MySQL prints them. With more than six
// decimals, as in AnyDecimals, it prints six or, for a whole second, none.
func (t DateTime) Append(b []byte, decimals uint8) []byte {
	b = append(t.AppendDate(b), ' ')
	return appendClock(b, uint64(t.Hour), uint64(t.Minute), uint64(t.Second), uint64(t.Microsecond), decimals)
}

// AppendTime appends a TIME as MySQL prints it.
func AppendTime(b []byte, t time.Duration, decimals uint8) []byte {
	if t < 0 {
		b, t = append(b, '-'), t.Abs()
	}
	return appendClock(b, uint64(t/time.Hour), uint64(t/time.Minute%60), uint64(t/time.Second%60),
		uint64(t%time.Second/time.Microsecond), decimals)
}

func appendClock(b []byte, hour, minute, second, microsecond uint64, decimals uint8) []byte {
	b = appendDigits(b, hour, 2)
	b = appendDigits(append(b, ':'), minute, 2)
	b = appendDigits(append(b, ':'), second, 2)
	if decimals == 0 || decimals > maxDecimals && microsecond == 0 {
		return b
	}
	b = append(b, '.')
	return appendDigits(b, microsecond, maxDecimals)[:len(b)+int(min(decimals, maxDecimals))]
}

// appendDigits pads v with zeros to at least width digits.
func appendDigits(b []byte, v uint64, width int) []byte {
	for bound := uint64(10); width > 1; width, bound = width-1, bound*10 {
		if v < bound {
			b = append(b, '0')
		}
	}
	return strconv.AppendUint(b, v, 10)
}

func (t DateTime) appendBinary(b []byte, as Type) []byte {
	if as == TypeDate {
		t = t.date()
	}
	size := 0
	switch {
	case t.Microsecond != 0:
		size = dateTimeMicroBytes
	case t != t.date():
		size = dateTimeBytes
	case t != DateTime{}:
		size = dateBytes
	}
	whole := append(b, byte(size), byte(t.Year), byte(t.Year>>8), t.Month, t.Day, t.Hour, t.Minute, t.Second)
	return appendUint(whole, uint64(t.Microsecond), 4)[:len(b)+1+size]
}

func appendBinaryTime(b []byte, t time.Duration) []byte {
	size, negative := 0, byte(0)
	switch {
	case t%time.Second != 0:
		size = timeMicroBytes
	case t != 0:
		size = timeBytes
	}
	if t < 0 {
		negative, t = 1, t.Abs()
	}
	whole := appendUint(append(b, byte(size), negative), uint64(t/day), 4)
	whole = append(whole, byte(t/time.Hour%24), byte(t/time.Minute%60), byte(t/time.Second%60))
	return appendUint(whole, uint64(t%time.Second/time.Microsecond), 4)[:len(b)+1+size]
}

func (d *decoder) dateTime() DateTime {
	field := d.sized()
	size := len(field)
	d.require(size == 0 || size == dateBytes || size == dateTimeBytes || size == dateTimeMicroBytes)
	parts := decoder{rest: field} // those left out read as zeros
	return DateTime{
		Year: uint16(parts.uint(2)), Month: parts.byte(), Day: parts.byte(),
		Hour: parts.byte(), Minute: parts.byte(), Second: parts.byte(), Microsecond: uint32(parts.uint(4)),
	}
}

func (d *decoder) time() time.Duration {
	// Far beyond a TIME, and well within a time.Duration.
	const maxDays = 100_000

	field := d.sized()
	size := len(field)
	d.require(size == 0 || size == timeBytes || size == timeMicroBytes)
	parts := decoder{rest: field}
	negative := parts.byte() != 0
	t := time.Duration(min(parts.uint(4), maxDays))*day + time.Duration(parts.byte())*time.Hour +
		time.Duration(parts.byte())*time.Minute + time.Duration(parts.byte())*time.Second +
		time.Duration(parts.uint(4))*time.Microsecond
	if negative {
		return -t
	}
	return t
}

// parseDateTime is the inverse of AppendDate and Append.
func parseDateTime(text string) (t DateTime, ok bool) {
	date, clock, hasClock := strings.Cut(text, " ")
	parts, ok := splitNumbers(date, "-")
	t = DateTime{Year: parts[0], Month: uint8(parts[1]), Day: uint8(parts[2])}
	if ok && hasClock {
		var since time.Duration
		since, ok = parseTime(clock)
		t.Hour, t.Minute, t.Second = uint8(since/time.Hour), uint8(since/time.Minute%60), uint8(since/time.Second%60)
		t.Microsecond = uint32(since % time.Second / time.Microsecond)
	}
	return t, ok
}

// parseTime is the inverse of AppendTime.
func parseTime(text string) (t time.Duration, ok bool) {
	text, negative := strings.CutPrefix(text, "-")
	clock, fraction, _ := strings.Cut(text, ".")
	parts, ok := splitNumbers(clock, ":")
	microseconds, err := strconv.ParseUint((fraction + "000000")[:maxDecimals], 10, 32)
	t = time.Duration(parts[0])*time.Hour + time.Duration(parts[1])*time.Minute +
		time.Duration(parts[2])*time.Second + time.Duration(microseconds)*time.Microsecond
	if negative {
		t = -t
	}
	return t, ok && err == nil
}

func splitNumbers(text, separator string) (parts [3]uint16, ok bool) {
	for i := range parts {
		var digits string
		digits, text, _ = strings.Cut(text, separator)
		n, err := strconv.ParseUint(digits, 10, 16)
		if err != nil {
			return parts, false
		}
		parts[i] = uint16(n)
	}
	return parts, text == ""
}
