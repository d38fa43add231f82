package exec

import (
	"math"
	"time"
	"unicode/utf8"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/wire"
)

// Select sends a query's rows to the client.
type Select struct {
	Query
	Columns *wire.Columns
}

func (s *Select) run(e *Env) error {
	e.writes, e.result.HasRows = false, true
	e.out.Begin(s.Columns)
	return s.Query.run(e, s)
}

func (s *Select) home(*Env) (layout.Partition, bool) { return 0, false }

func (s *Select) take(e *Env, row []codec.Value) error {
	for i, v := range row {
		WriteValue(e.out, roundedFor(&s.Outputs[i].Type, v))
	}
	e.result.Rows++
	return e.out.EndRow()
}

// WriteValue writes the next value of a row. An ENUM or SET must be given as its
// labels, and a TIMESTAMP in the session's zone.
func WriteValue(out *wire.Results, v codec.Value) {
	switch v.Kind() {
	case codec.KindNull:
		out.Null()
	case codec.KindInt:
		out.Int(v.Int())
	case codec.KindUint:
		out.Uint(v.Uint())
	case codec.KindFloat:
		if v.IsSingle() {
			out.Float(float32(v.Float()))
		} else {
			out.Double(v.Float())
		}
	case codec.KindDecimal:
		out.Decimal(v.AppendText(out.Scratch()))
	case codec.KindDate, codec.KindDatetime:
		out.DateTime(v.Civil().Wire())
	case codec.KindTime:
		out.Time(time.Duration(v.Int()) * time.Microsecond)
	default:
		out.String(v.Str())
	}
}

// ParamValue converts what a client bound to a mark. It shares the parameter's bytes.
func ParamValue(p *wire.Param) (codec.Value, error) {
	switch p.Kind {
	case wire.KindNull:
		return codec.Null, nil
	case wire.KindInt:
		return codec.Int(p.Int), nil
	case wire.KindUint:
		return codec.Uint(p.Uint), nil
	case wire.KindText:
		return codec.Text(p.Bytes), nil
	case wire.KindBinary:
		return codec.Bytes(p.Bytes), nil
	case wire.KindFloat, wire.KindDouble:
		if !math.IsNaN(p.Float) && !math.IsInf(p.Float, 0) {
			return codec.Float(p.Float), nil
		}
	case wire.KindDecimal:
		if v, ok := codec.ParseDecimal(codec.Text(p.Bytes).Str()); ok {
			return v, nil
		}
	case wire.KindTime:
		micros := p.Time.Microseconds()
		return codec.Time(micros, codec.FractionScale(int(micros%1e6))), nil
	default:
		d := p.DateTime
		c := codec.Civil{Year: int(d.Year), Month: int(d.Month), Day: int(d.Day), Hour: int(d.Hour), Minute: int(d.Minute), Second: int(d.Second), Micro: int(d.Microsecond)}
		if valid := c.Valid() && c.Micro < 1e6; valid && p.Kind == wire.KindDate {
			return codec.Date(c), nil
		} else if valid {
			return codec.Datetime(c, codec.FractionScale(c.Micro)), nil
		}
	}
	return codec.Null, sqlError(1210, "HY000", "Incorrect arguments to mysqld_stmt_execute")
}

var wireTypes = [...]wire.Type{
	codec.TypeNull: wire.TypeNull, codec.TypeTinyInt: wire.TypeTiny, codec.TypeSmallInt: wire.TypeShort,
	codec.TypeMediumInt: wire.TypeInt24, codec.TypeInt: wire.TypeLong, codec.TypeBigInt: wire.TypeLongLong,
	codec.TypeFloat: wire.TypeFloat, codec.TypeDouble: wire.TypeDouble, codec.TypeDecimal: wire.TypeNewDecimal,
	codec.TypeBit: wire.TypeBit, codec.TypeYear: wire.TypeYear, codec.TypeDate: wire.TypeDate,
	codec.TypeDatetime: wire.TypeDateTime, codec.TypeTimestamp: wire.TypeTimestamp, codec.TypeTime: wire.TypeTime,
	codec.TypeChar: wire.TypeString, codec.TypeVarChar: wire.TypeVarString, codec.TypeText: wire.TypeBlob,
	codec.TypeEnum: wire.TypeString, codec.TypeSet: wire.TypeString, codec.TypeJSON: wire.TypeJSON,
	codec.TypeGeometry: wire.TypeGeometry, codec.TypeVector: wire.TypeVector,
}

var wireFlags = map[codec.TypeID]wire.Flags{
	codec.TypeBit: wire.FlagUnsigned, codec.TypeYear: wire.FlagUnsigned | wire.FlagZerofill,
	codec.TypeDate: wire.FlagBinary, codec.TypeDatetime: wire.FlagBinary, codec.TypeTimestamp: wire.FlagBinary,
	codec.TypeTime: wire.FlagBinary, codec.TypeText: wire.FlagBlob, codec.TypeEnum: wire.FlagEnum, codec.TypeSet: wire.FlagSet,
	codec.TypeJSON: wire.FlagBlob | wire.FlagBinary, codec.TypeGeometry: wire.FlagBlob | wire.FlagBinary,
}

// ResultColumn describes a column of a type to a client that reads utf8mb4. The caller adds the names.
func ResultColumn(t *codec.Type, nullable bool) wire.Column {
	c := wire.Column{Type: wireTypes[t.ID], Flags: wireFlags[t.ID], Length: displayLength(t), Collation: wire.CollationBinary, Decimals: t.Scale}
	switch {
	case t.Collation == codec.Binary:
		c.Flags |= wire.FlagBinary
	case t.Collation != 0:
		c.Collation, c.Length = wire.CollationDefault, uint32(min(uint64(c.Length)*utf8.UTFMax, math.MaxUint32))
	case t.Kind() == codec.KindFloat:
		c.Decimals = wire.AnyDecimals
	}
	if t.Unsigned {
		c.Flags |= wire.FlagUnsigned
	}
	if !nullable {
		c.Flags |= wire.FlagNotNull
	}
	return c
}

// displayLength returns the most characters that a value of a type takes.
func displayLength(t *codec.Type) uint32 {
	fraction := uint32(t.Scale + min(t.Scale, 1))
	switch t.ID {
	case codec.TypeFloat:
		return 12
	case codec.TypeDouble:
		return 22
	case codec.TypeDecimal:
		return t.Length + uint32(min(t.Scale, 1)) + 1
	case codec.TypeYear:
		return 4
	case codec.TypeDate, codec.TypeTime:
		return 10 + fraction
	case codec.TypeDatetime, codec.TypeTimestamp:
		return 19 + fraction
	case codec.TypeJSON, codec.TypeGeometry:
		return math.MaxUint32
	case codec.TypeVector:
		return 4 * t.Length
	case codec.TypeEnum, codec.TypeSet:
		longest, joined := 0, len(t.Members)-1
		for _, label := range t.Members {
			longest, joined = max(longest, utf8.RuneCountInString(label)), joined+utf8.RuneCountInString(label)
		}
		if t.ID == codec.TypeSet {
			return uint32(joined)
		}
		return uint32(longest)
	}
	if !t.IsInteger() || t.Length > 0 {
		return t.Length
	}
	if t.Unsigned {
		return uint32(wholeDigits(t))
	}
	return [...]uint32{codec.TypeTinyInt: 4, codec.TypeSmallInt: 6, codec.TypeMediumInt: 9, codec.TypeInt: 11, codec.TypeBigInt: 20}[t.ID]
}
