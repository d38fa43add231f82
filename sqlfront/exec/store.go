package exec

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
)

// Store converts v to what a column holds. A value that does not fit is an error
// in strict mode; otherwise it is adjusted, with a warning. Rows count from 1.
func (e *Env) Store(column *catalog.Column, v codec.Value, row int) (codec.Value, error) {
	t, at := &column.Type, place{column.Name, row}
	if v.IsNull() {
		if column.Nullable {
			return v, nil
		}
		return t.Zero(), e.reject(nullError(column.Name))
	}
	switch t.ID {
	case codec.TypeFloat, codec.TypeDouble:
		return e.storeFloat(t, v, at)
	case codec.TypeDecimal:
		return e.storeDecimal(t, v, at)
	case codec.TypeBit:
		return e.storeBit(t, v, at)
	case codec.TypeYear:
		return e.storeYear(v, at)
	case codec.TypeDate, codec.TypeDatetime, codec.TypeTimestamp:
		return e.storeDate(t, v, at)
	case codec.TypeTime:
		return e.storeTime(t, v, at)
	case codec.TypeChar, codec.TypeVarChar, codec.TypeText:
		return e.storeString(t, e.text(v), at)
	case codec.TypeEnum:
		return e.storeEnum(t, v, at)
	case codec.TypeSet:
		return e.storeSet(t, v, at)
	case codec.TypeJSON, codec.TypeGeometry, codec.TypeVector:
		return e.storeStructured(t, v, at)
	default:
		return e.storeInteger(t, v, at)
	}
}

// StoreEngine is Store for one of the engine's values.
func (e *Env) StoreEngine(column *catalog.Column, value any, row int) (codec.Value, error) {
	v, err := codec.FromEngine(e.ctx, value)
	if err != nil {
		return v, err
	}
	return e.Store(column, v, row)
}

// exactNumber converts any value to a number, for a column that holds what.
func (e *Env) exactNumber(v codec.Value, what string, at place) (codec.Value, error) {
	if !isText(v) {
		return temporalNumber(v), nil
	}
	switch number, whole := numberPrefix(v.Str()); {
	case whole:
		return parseExact(number), nil
	case number == "":
		return codec.Int(0), e.reject(at.incorrect(what, v.Str()))
	case what == "decimal" && e.strict():
		return v, at.incorrect(what, v.Str())
	case what == "decimal":
		e.note(at.truncated())
		return parseExact(number), nil
	default:
		return parseExact(number), e.reject(at.truncated())
	}
}

// nearestInteger rounds a number, and clamps it to what an Int or a Uint holds.
func nearestInteger(v codec.Value) (n codec.Value, fits bool) {
	switch v.Kind() {
	case codec.KindFloat:
		switch f := math.RoundToEven(v.Float()); {
		case f < math.MinInt64:
			return codec.Int(math.MinInt64), false
		case f < 0:
			return codec.Int(int64(f)), true
		case f < math.MaxUint64:
			return codec.Uint(uint64(f)), true
		default:
			return codec.Uint(math.MaxUint64), false
		}
	case codec.KindDecimal:
		return v.Integer()
	default:
		return v, true
	}
}

func (e *Env) storeInteger(t *codec.Type, v codec.Value, at place) (_ codec.Value, err error) {
	fits := true
	if v.Kind() != codec.KindInt {
		if v, err = e.exactNumber(v, "integer", at); err != nil {
			return v, err
		}
		negativeFraction := t.Unsigned && v.Kind() == codec.KindDecimal && v.Sign() < 0
		v, fits = nearestInteger(v)
		fits = fits && !negativeFraction
	}
	n := v.Uint()
	least, greatest := t.IntegerRange()
	if negative := v.Kind() == codec.KindInt && v.Int() < 0; negative && v.Int() < least {
		n, fits = uint64(least), false
	} else if !negative && n > greatest {
		n, fits = greatest, false
	}
	if !fits {
		err = e.reject(at.outOfRange())
	}
	if t.Unsigned {
		return codec.Uint(n), err
	}
	return codec.Int(int64(n)), err
}

func (e *Env) storeFloat(t *codec.Type, v codec.Value, at place) (_ codec.Value, err error) {
	var f float64
	inRange := true
	if isText(v) {
		number, whole := numberPrefix(v.Str())
		if f, inRange = parseFloat(number); !whole && t.ID == codec.TypeFloat {
			err = e.reject(at.incorrect("FLOAT", v.Str()))
		} else if !whole {
			err = e.reject(at.incorrect("DOUBLE", v.Str()))
		}
	} else {
		f = temporalNumber(v).Float()
	}
	if t.ID == codec.TypeFloat && math.Abs(f) > math.MaxFloat32 {
		f, inRange = math.Copysign(math.MaxFloat32, f), false
	}
	if !inRange && err == nil {
		err = e.reject(at.outOfRange())
	}
	if t.ID == codec.TypeFloat {
		return codec.Float32(float32(f)), err
	}
	return codec.Float(f), err
}

func (e *Env) storeDecimal(t *codec.Type, v codec.Value, at place) (codec.Value, error) {
	v, err := e.exactNumber(v, "decimal", at)
	if err != nil {
		return v, err
	}
	v = v.Decimal()
	rounded := v.Round(int(t.Scale))
	if rounded.Digits() > int(t.Length) {
		greatest := parseExact(strings.Repeat("9", int(t.Length)) + "e-" + strconv.Itoa(int(t.Scale)))
		if v.Sign() < 0 {
			greatest = codec.Neg(greatest)
		}
		return greatest, e.reject(at.outOfRange())
	}
	if v.Scale() > rounded.Scale() && codec.Compare(v, rounded, nil) != 0 {
		e.note(at.truncated())
	}
	return rounded, nil
}

func (e *Env) storeBit(t *codec.Type, v codec.Value, at place) (codec.Value, error) {
	var fits bool
	if isText(v) {
		var padded [8]byte
		significant := strings.TrimLeft(v.Str(), "\x00")
		copy(padded[max(0, len(padded)-len(significant)):], significant)
		v, fits = codec.Uint(binary.BigEndian.Uint64(padded[:])), len(significant) <= len(padded)
	} else {
		v, fits = nearestInteger(temporalNumber(v))
	}
	if !fits || bits.Len64(v.Uint()) > int(t.Length) {
		return codec.Uint(math.MaxUint64 >> (64 - t.Length)), e.rejectOr(at.tooLong(), at.outOfRange())
	}
	return codec.Uint(v.Uint()), nil
}

func (e *Env) storeYear(v codec.Value, at place) (codec.Value, error) {
	if v.Kind() == codec.KindDate || v.Kind() == codec.KindDatetime {
		v = codec.Int(int64(v.Civil().Year))
	}
	n, err := e.exactNumber(v, "integer", at)
	if err != nil {
		return n, err
	}
	n, _ = nearestInteger(n)
	_, isNumber := numberPrefix(v.Str())
	switch year := n.Uint(); {
	case year == 0 && (!isText(v) || !isNumber || len(v.Str()) == len("0000")), year >= 1901 && year <= 2155:
		return codec.Int(int64(year)), nil
	case year < 100:
		return codec.Int(int64(codec.FullYear(int(year)))), nil
	default:
		return codec.Int(0), e.reject(at.outOfRange())
	}
}

var (
	firstTimestamp = codec.Datetime(codec.Civil{Year: 1970, Month: 1, Day: 1, Second: 1}, 0)
	lastTimestamp  = codec.Datetime(codec.Civil{Year: 2038, Month: 1, Day: 19, Hour: 3, Minute: 14, Second: 7, Micro: 999999}, 6)
)

func (e *Env) storeDate(t *codec.Type, v codec.Value, at place) (_ codec.Value, err error) {
	what := "datetime"
	if t.ID == codec.TypeDate {
		what = "date"
	}
	date, whole := e.toDate(v)
	if date.IsNull() {
		return t.Zero(), e.rejectOr(at.incorrectTime(what, v), at.noTime(v, "-"))
	}
	date = date.RoundSeconds(int(t.Scale))
	c := date.Civil()
	inRange := c.Valid()
	switch {
	case c == codec.Civil{}:
		inRange = !e.Settings.NoZeroDate
	case c.HasZeroPart() && !e.Settings.NoZeroInDate && t.ID != codec.TypeTimestamp:
		return v, sqlError(1235, "42000", "This version of Shoal doesn't yet support 'dates with a zero month or day'")
	case c.HasZeroPart():
		inRange = false
	case t.ID == codec.TypeTimestamp:
		date = date.Rezone(e.Settings.Zone, nil)
		inRange = codec.Compare(date, firstTimestamp, nil) >= 0 && codec.Compare(date, lastTimestamp, nil) <= 0
	}
	if !inRange {
		return t.Zero(), e.rejectOr(at.incorrectTime(what, v), at.outOfRange())
	}
	if !whole {
		err = e.rejectOr(at.incorrectTime(what, v), at.truncated())
	}
	if t.ID == codec.TypeDate {
		return codec.Date(c), err
	}
	return date, err
}

func (e *Env) storeTime(t *codec.Type, v codec.Value, at place) (_ codec.Value, err error) {
	time, whole := e.toTime(v)
	if time.IsNull() {
		return t.Zero(), e.rejectOr(at.incorrectTime("time", v), at.noTime(v, ":"))
	}
	micros := time.RoundSeconds(int(t.Scale)).Int()
	clamped := min(max(micros, -codec.MaxTime), codec.MaxTime)
	if clamped != micros {
		err = e.rejectOr(at.incorrectTime("time", v), at.outOfRange())
	} else if !whole {
		err = e.rejectOr(at.incorrectTime("time", v), at.truncated())
	}
	return codec.Time(clamped, int(t.Scale)), err
}

func isASCII(s string) bool {
	var seen byte
	for i := range len(s) {
		seen |= s[i]
	}
	return seen < utf8.RuneSelf
}

func (e *Env) storeString(t *codec.Type, s string, at place) (_ codec.Value, err error) {
	isBinary := t.Collation == codec.Binary
	if !isBinary && !isASCII(s) {
		if s, err = e.representable(codec.LookupCollation(t.Collation), s, at); err != nil {
			return codec.Null, err
		}
	}
	if len(s) > int(t.Length) {
		kept := fitting(t, s)
		switch excess := s[len(kept):]; {
		case excess == "":
		case isBinary || strings.Trim(excess, " ") != "":
			err = e.rejectOr(at.tooLong(), at.truncated())
		case t.ID != codec.TypeChar:
			e.note(at.truncated())
		}
		s = kept
	}
	if t.ID == codec.TypeChar && isBinary {
		s += strings.Repeat("\x00", int(t.Length)-len(s))
	} else if t.ID == codec.TypeChar {
		s = strings.TrimRight(s, " ")
	}
	return stringOf(t, s), err
}

// fitting returns as much of s as a column holds.
func fitting(t *codec.Type, s string) string {
	collation, limit := codec.LookupCollation(t.Collation), int(t.Length)
	if t.ID != codec.TypeText || collation.MaxCharBytes() == 1 {
		return collation.Cut(s, limit)
	}
	for !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}

// representable ends s at its first byte that is not UTF-8, and replaces the characters that a character set lacks.
func (e *Env) representable(c *codec.Collation, s string, at place) (string, error) {
	const bytesShown = 6
	bad, end := -1, len(s)
	for i, r := range s {
		malformed := r == utf8.RuneError && !strings.HasPrefix(s[i:], string(utf8.RuneError))
		if bad < 0 && (malformed || !c.Holds(r)) {
			bad = i
		}
		if malformed {
			end = i
			break
		}
	}
	if bad < 0 {
		return s, nil
	}
	shown := printable(s[bad:min(len(s), bad+bytesShown)])
	if len(s) > bad+bytesShown {
		shown += "..."
	}
	return strings.Map(func(r rune) rune {
		if c.Holds(r) {
			return r
		}
		return '?'
	}, s[:end]), e.reject(at.incorrect("string", shown))
}

func memberOf(t *codec.Type, label string) int {
	collation, label := codec.LookupCollation(t.Collation), strings.TrimRight(label, " ")
	return slices.IndexFunc(t.Members, func(member string) bool { return collation.Compare(member, label) == 0 })
}

func (e *Env) storeEnum(t *codec.Type, v codec.Value, at place) (codec.Value, error) {
	var n uint64
	if v.IsNumber() {
		v, _ = floorDecimal(v.Decimal()).Integer()
		n = v.Uint()
	} else if n = uint64(memberOf(t, e.text(v)) + 1); n == 0 {
		n, _ = strconv.ParseUint(v.Str(), 10, 64)
	}
	if n == 0 || n > uint64(len(t.Members)) {
		return codec.Uint(0), e.reject(at.truncated())
	}
	return codec.Uint(n), nil
}

func (e *Env) storeSet(t *codec.Type, v codec.Value, at place) (_ codec.Value, err error) {
	var set uint64
	known, all := true, uint64(math.MaxUint64)>>(64-len(t.Members))
	if v.IsNumber() {
		v, known = floorDecimal(v.Decimal()).Integer()
		set = v.Uint()
	} else if text := e.text(v); text != "" {
		for label := range strings.SplitSeq(text, ",") {
			if i := memberOf(t, label); i >= 0 {
				set |= 1 << i
			} else {
				known = false
			}
		}
		if n, err := strconv.ParseUint(text, 10, 64); set == 0 && err == nil && n <= all {
			set, known = n, true
		}
	}
	if !known || set > all {
		err = e.reject(at.truncated())
	}
	return codec.Uint(set & all), err
}

// storeStructured has the engine check and normalise a document, a geometry or a vector.
func (e *Env) storeStructured(t *codec.Type, v codec.Value, at place) (codec.Value, error) {
	if t.ID == codec.TypeJSON && v.Kind() == codec.KindJSON {
		return v, nil
	}
	engineType, err := t.Engine()
	if err != nil {
		return v, err
	}
	var converted any
	if isText(v) {
		converted, _, err = engineType.Convert(e.ctx, []byte(v.Str()))
	}
	switch failed := err != nil || converted == nil; {
	case failed && t.ID == codec.TypeJSON:
		return v, sqlError(3140, "22032", `Invalid JSON text: "Invalid value." in value for column '%s'.`, at.column)
	case failed && t.ID == codec.TypeGeometry:
		return v, sqlError(1416, "22003", "Cannot get geometry object from data you send to the GEOMETRY field")
	case failed:
		return v, at.incorrect("vector", printable(v.String()))
	}
	if spatial, ok := engineType.(sql.SpatialColumnType); ok && spatial.MatchSRID(converted) != nil {
		return v, sqlError(3643, "HY000", "The SRID of the geometry does not match the SRID of the column '%s'.", at.column)
	}
	return codec.FromEngine(e.ctx, converted)
}
