package exec

import (
	"math"
	"strconv"
	"strings"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

const whitespace = " \t\n\v\f\r"

func isText(v codec.Value) bool {
	return v.Kind() == codec.KindString || v.Kind() == codec.KindBytes || v.Kind() == codec.KindJSON
}

// numberPrefix returns the longest start of s that is a number, and whether only spaces follow it.
func numberPrefix(s string) (number string, whole bool) {
	s = strings.TrimLeft(s, whitespace)
	at := 0
	skip := func(set string, limit int) int {
		start := at
		for at < len(s) && at-start < limit && strings.IndexByte(set, s[at]) >= 0 {
			at++
		}
		return at - start
	}
	skipDigits := func() int { return skip("0123456789", len(s)) }
	skip("+-", 1)
	digits := skipDigits()
	if skip(".", 1) > 0 {
		digits += skipDigits()
	}
	if digits == 0 {
		return "", false
	}
	if mantissa := at; skip("eE", 1) > 0 {
		if skip("+-", 1); skipDigits() == 0 {
			at = mantissa
		}
	}
	return s[:at], strings.TrimLeft(s[at:], whitespace) == ""
}

// parseFloat converts what numberPrefix found, as far as a DOUBLE reaches.
func parseFloat(number string) (f float64, inRange bool) {
	f, _ = strconv.ParseFloat(number, 64)
	return min(max(f, -math.MaxFloat64), math.MaxFloat64), !math.IsInf(f, 0)
}

// parseExact converts what numberPrefix found to a decimal.
func parseExact(number string) codec.Value {
	if d, ok := codec.ParseDecimal(number); ok {
		return d
	}
	f, _ := parseFloat(number) // there are no digits, or the exponent is immense
	return codec.Float(f).Decimal()
}

func floorDecimal(d codec.Value) codec.Value {
	rounded := d.Round(0)
	if codec.Compare(rounded, d, nil) > 0 {
		return codec.Sub(rounded, codec.Int(1))
	}
	return rounded
}

// temporalNumber returns a date or a time as the number that its digits make, and any other value as it is.
func temporalNumber(v codec.Value) codec.Value {
	var whole, micros int64
	switch v.Kind() {
	case codec.KindDate, codec.KindDatetime:
		c := v.Civil()
		if whole = int64(c.Year*10000 + c.Month*100 + c.Day); v.Kind() == codec.KindDatetime {
			whole, micros = whole*1e6+int64(c.Hour*10000+c.Minute*100+c.Second), int64(c.Micro)
		}
	case codec.KindTime:
		seconds := v.Int() / 1e6
		whole, micros = seconds/3600*10000+seconds/60%60*100+seconds%60, v.Int()%1e6
	default:
		return v
	}
	if v.Scale() == 0 {
		return codec.Int(whole)
	}
	return codec.Add(codec.Int(whole), codec.Decimal(micros, 6)).Round(v.Scale())
}

// text returns a value other than NULL as it is printed.
func (e *Env) text(v codec.Value) string {
	if isText(v) {
		return v.Str()
	}
	e.scratch = v.AppendText(e.scratch[:0])
	return codec.Text(e.keepBytes(e.scratch)).Str()
}

// stringOf returns s as a value of a string type.
func stringOf(t *codec.Type, s string) codec.Value {
	if t.Collation == codec.Binary {
		return codec.Bytes(codec.String(s).Bytes())
	}
	return codec.String(s)
}

// shown returns a column's value as expressions and clients see it: a TIMESTAMP in
// the session's zone, an ENUM or SET as its labels.
func (e *Env) shown(t *codec.Type, v codec.Value) codec.Value {
	switch {
	case v.IsNull():
		return v
	case t.ID == codec.TypeTimestamp:
		return v.Rezone(nil, e.Settings.Zone)
	case t.ID == codec.TypeEnum && v.Uint() == 0:
		return codec.String("")
	case t.ID == codec.TypeEnum:
		return codec.String(t.Members[v.Uint()-1])
	case t.ID == codec.TypeSet:
		var labels []string
		for i, label := range t.Members {
			if v.Uint()>>i&1 != 0 {
				labels = append(labels, label)
			}
		}
		return codec.String(strings.Join(labels, ","))
	default:
		return v
	}
}

// toDate converts any value to a DATE or DATETIME, or to NULL if it is none.
func (e *Env) toDate(v codec.Value) (date codec.Value, whole bool) {
	switch {
	case v.Kind() == codec.KindDate || v.Kind() == codec.KindDatetime:
		return v, true
	case v.Kind() == codec.KindTime:
		midnight := codec.Date(e.now().Civil()).Civil()
		midnight.Micro = int(v.Int())
		return codec.Datetime(normalized(midnight), v.Scale()), true
	case v.IsNumber():
		// A number has lost its leading zeros.
		text := e.text(v.Decimal())
		digits, _, _ := strings.Cut(text, ".")
		for _, width := range [...]int{6, 8, 12, 14} {
			if len(digits) <= width && v.Sign() >= 0 {
				return e.toDate(codec.String(strings.Repeat("0", width-len(digits)) + text))
			}
		}
		return codec.Null, false
	default:
		date, rest := codec.ParseDatetime(v.Str(), e.Settings.Zone)
		return date, rest == ""
	}
}

// toTime converts any value to a TIME, or to NULL if it is none.
func (e *Env) toTime(v codec.Value) (time codec.Value, whole bool) {
	switch {
	case v.Kind() == codec.KindTime:
		return v, true
	case v.Kind() == codec.KindDate || v.Kind() == codec.KindDatetime:
		return v.TimeOfDay(), true
	default:
		time, rest := codec.ParseTime(e.text(v.Decimal()))
		return time, rest == ""
	}
}
