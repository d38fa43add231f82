package codec

import (
	"strings"
	"time"

	"github.com/shoaldb/shoal/sqlfront/wire"
)

// MaxTime is the greatest TIME, 838:59:59, in microseconds.
const MaxTime = (838*3600 + 59*60 + 59) * microsPerSecond

const microsPerSecond = 1_000_000

// Civil is a date and a time of day in no zone. Its month and day may be zero, as in MySQL.
type Civil struct {
	Year, Month, Day, Hour, Minute, Second, Micro int
}

// CivilOf returns what a clock in t's zone shows.
func CivilOf(t time.Time) Civil {
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	return Civil{year, int(month), day, hour, minute, second, t.Nanosecond() / 1000}
}

// In returns the moment at which a clock in zone shows c.
func (c Civil) In(zone *time.Location) time.Time {
	return time.Date(c.Year, time.Month(c.Month), c.Day, c.Hour, c.Minute, c.Second, c.Micro*1000, zone)
}

// HasZeroPart reports whether the month or the day is zero.
func (c Civil) HasZeroPart() bool { return c.Month == 0 || c.Day == 0 }

// Valid reports whether each field is in its range, with zero allowed.
func (c Civil) Valid() bool {
	if c.Year > 9999 || c.Month > 12 || c.Day > 31 || c.Hour > 23 || c.Minute > 59 || c.Second > 59 {
		return false
	}
	return c.Day <= 28 || c.Month == 0 || c.In(time.UTC).Day() == c.Day
}

// Date returns the DATE of a valid c.
func Date(c Civil) Value {
	v := Datetime(Civil{Year: c.Year, Month: c.Month, Day: c.Day}, 0)
	v.kind = KindDate
	return v
}

// Datetime returns a valid c as a DATETIME that shows scale digits of its seconds' fraction.
func Datetime(c Civil, scale int) Value {
	day := uint64((c.Year*13+c.Month)<<5 | c.Day)
	second := uint64(c.Hour<<12 | c.Minute<<6 | c.Second)
	return Value{kind: KindDatetime, scale: uint8(scale), n: (day<<17|second)<<20 | uint64(c.Micro)}
}

// Time returns a TIME that shows scale digits of its seconds' fraction.
func Time(micros int64, scale int) Value {
	return Value{kind: KindTime, scale: uint8(scale), n: uint64(micros)}
}

// Civil returns the fields of a DATE or DATETIME.
func (v Value) Civil() Civil {
	second, day := int(v.n>>20&(1<<17-1)), int(v.n>>37)
	return Civil{day >> 5 / 13, day >> 5 % 13, day & 31, second >> 12, second >> 6 & 63, second & 63, int(v.n & (1<<20 - 1))}
}

// Rezone returns the DATETIME that a clock in to shows when one in from shows v.
// A nil zone is UTC. NULL and dates with a zero part stay as they are.
func (v Value) Rezone(from, to *time.Location) Value {
	if from == to || v.Civil().HasZeroPart() {
		return v
	}
	if from == nil {
		from = time.UTC
	}
	if to == nil {
		to = time.UTC
	}
	return Datetime(CivilOf(v.Civil().In(from).In(to)), v.Scale())
}

// RoundSeconds rounds a DATETIME or TIME to scale digits after the point.
func (v Value) RoundSeconds(scale int) Value {
	unit := powersOfTen[6-scale]
	if v.kind == KindTime {
		return Time((v.Int()/unit+v.Int()%unit*2/unit)*unit, scale)
	}
	c := v.Civil()
	if c.Micro = int((int64(c.Micro) + unit/2) / unit * unit); c.Micro == microsPerSecond {
		c = c.carry()
	}
	return Datetime(c, scale)
}

// carry turns a fraction that was rounded up into the next second.
func (c Civil) carry() Civil {
	if c.HasZeroPart() {
		c.Micro = 0
		return c
	}
	return CivilOf(c.In(time.UTC))
}

// Wire returns c as the protocol sends it.
func (c Civil) Wire() wire.DateTime {
	return wire.DateTime{
		Year: uint16(c.Year), Month: uint8(c.Month), Day: uint8(c.Day),
		Hour: uint8(c.Hour), Minute: uint8(c.Minute), Second: uint8(c.Second), Microsecond: uint32(c.Micro),
	}
}

// FractionScale returns the scale of a time that has no declared type.
func FractionScale(micros int) int {
	if micros == 0 {
		return 0
	}
	return 6
}

// fields reads the numbers of a date or a time from the front of a string.
type fields string

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func (f fields) digits() int {
	n := 0
	for n < len(f) && isDigit(f[n]) {
		n++
	}
	return n
}

// number takes up to limit digits.
func (f *fields) number(limit int) (n, width int) {
	width = min(limit, f.digits())
	for _, c := range []byte((*f)[:width]) {
		n = n*10 + int(c-'0')
	}
	*f = (*f)[width:]
	return n, width
}

// separator takes a run of characters from set, if a digit follows it.
func (f *fields) separator(set string) bool {
	rest := fields(strings.TrimLeft(string(*f), set))
	if len(rest) == len(*f) || rest.digits() == 0 {
		return false
	}
	*f = rest
	return true
}

// fraction takes a point and its digits, and rounds them to microseconds.
func (f *fields) fraction() (micros, scale int) {
	if !strings.HasPrefix(string(*f), ".") {
		return 0, 0
	}
	*f = (*f)[1:]
	n, width := f.number(7)
	*f = (*f)[f.digits():]
	return (n*int(powersOfTen[7-width]) + 5) / 10, min(width, 6)
}

const punctuation = "-:/.,;_~!@#$%^&*+=|\\"

// ParseDatetime reads a date, with or without a time, in the forms that MySQL
// accepts. It returns a DATE or DATETIME and the text that follows it, or NULL.
// A time with an offset from UTC is converted to zone.
func ParseDatetime(text string, zone *time.Location) (v Value, rest string) {
	f := fields(strings.TrimSpace(text))
	var parts [6]int
	count, yearWidth := 0, 0
	if run := f.digits(); run > 4 {
		if yearWidth = 2; run == 8 || run >= 14 {
			yearWidth = 4
		}
		parts[0], _ = f.number(yearWidth)
		for count = 1; count < len(parts) && f.digits() > 0; count++ {
			parts[count], _ = f.number(2)
		}
	} else if run > 0 {
		parts[0], yearWidth = f.number(4)
		count = 1
	}
	for ; count > 0 && count < len(parts) && (count == 3 && f.separator(" T\t\n") || f.separator(punctuation)); count++ {
		parts[count], _ = f.number(4)
	}
	if yearWidth == 2 && parts != [6]int{} {
		parts[0] = FullYear(parts[0])
	}
	c := Civil{parts[0], parts[1], parts[2], parts[3], parts[4], parts[5], 0}
	if count < 3 || !c.Valid() {
		return Null, text
	}
	if count == 3 {
		return Date(c), string(f)
	}
	var scale int
	if c.Micro, scale = f.fraction(); c.Micro == microsPerSecond {
		c = c.carry()
	}
	if f != "" {
		if offset, err := time.Parse("-07:00", string(f)); err == nil {
			_, seconds := offset.Zone()
			return Datetime(c, scale).Rezone(time.FixedZone("", seconds), zone), ""
		}
	}
	return Datetime(c, scale), string(f)
}

// FullYear returns the year that two digits stand for.
func FullYear(year int) int {
	if year < 70 {
		return 2000 + year
	}
	return 1900 + year
}

// ParseTime reads a TIME in the forms that MySQL accepts. It returns the value,
// which may exceed MaxTime, and the text that follows it, or NULL.
func ParseTime(text string) (v Value, rest string) {
	text = strings.TrimSpace(text)
	if len(text) >= len("yymmddhhmmss") && (strings.Contains(text[1:], "-") || fields(text).digits() >= len("yymmddhhmmss")) {
		if v, rest := ParseDatetime(text, nil); v.kind == KindDatetime {
			return v.TimeOfDay(), rest
		}
	}
	unsigned, negative := strings.CutPrefix(text, "-")
	f := fields(unsigned)
	hours, width := f.number(10)
	if width == 0 && !strings.HasPrefix(unsigned, ".") {
		return Null, text
	}
	var minutes, seconds int
	hasDays := f.separator(" ")
	if hasDays {
		n, _ := f.number(10)
		hours = hours*24 + n
	}
	if f.separator(":") {
		if minutes, _ = f.number(10); f.separator(":") {
			seconds, _ = f.number(10)
		}
	} else if !hasDays {
		hours, minutes, seconds = hours/10000, hours/100%100, hours%100
	}
	if minutes > 59 || seconds > 59 {
		return Null, text
	}
	fraction, scale := f.fraction()
	micros := int64(min(hours, 999)*3600+minutes*60+seconds)*microsPerSecond + int64(fraction)
	if negative {
		micros = -micros
	}
	return Time(micros, scale), string(f)
}

// TimeOfDay returns the TIME of a DATE or DATETIME.
func (v Value) TimeOfDay() Value {
	c := v.Civil()
	return Time(int64(c.Hour*3600+c.Minute*60+c.Second)*microsPerSecond+int64(c.Micro), v.Scale())
}
