package codec

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	"github.com/dolthub/vitess/go/vt/proto/query"
)

// engineTypes lists the engine's codes for each type: first the plain one, then the unsigned or binary one.
var engineTypes = [...][]query.Type{
	TypeNull:      {sqltypes.Null},
	TypeTinyInt:   {sqltypes.Int8, sqltypes.Uint8},
	TypeSmallInt:  {sqltypes.Int16, sqltypes.Uint16},
	TypeMediumInt: {sqltypes.Int24, sqltypes.Uint24},
	TypeInt:       {sqltypes.Int32, sqltypes.Uint32},
	TypeBigInt:    {sqltypes.Int64, sqltypes.Uint64},
	TypeFloat:     {sqltypes.Float32},
	TypeDouble:    {sqltypes.Float64},
	TypeDecimal:   {sqltypes.Decimal},
	TypeBit:       {sqltypes.Bit},
	TypeYear:      {sqltypes.Year},
	TypeDate:      {sqltypes.Date},
	TypeDatetime:  {sqltypes.Datetime},
	TypeTimestamp: {sqltypes.Timestamp},
	TypeTime:      {sqltypes.Time},
	TypeChar:      {sqltypes.Char, sqltypes.Binary},
	TypeVarChar:   {sqltypes.VarChar, sqltypes.VarBinary},
	TypeText:      {sqltypes.Text, sqltypes.Blob},
	TypeEnum:      {sqltypes.Enum},
	TypeSet:       {sqltypes.Set},
	TypeJSON:      {sqltypes.TypeJSON},
	TypeGeometry:  {sqltypes.Geometry},
	TypeVector:    {sqltypes.Vector},
}

// shapes is indexed by Type.Shape.
var shapes = [...]sql.Type{
	types.GeometryType{}, types.PointType{}, types.LineStringType{}, types.PolygonType{},
	types.MultiPointType{}, types.MultiLineStringType{}, types.MultiPolygonType{}, types.GeomCollType{},
}

func unsupported(what string) error {
	return mysql.NewSQLError(mysql.ERNotSupportedYet, "42000", "This version of Shoal doesn't yet support '%s'", what)
}

// TypeOf converts one of the engine's types. The engine keeps no precision for
// TIME, so that has six digits.
func TypeOf(engine sql.Type) (Type, error) {
	for id, codes := range engineTypes {
		for _, code := range codes {
			if code == engine.Type() {
				t := Type{ID: TypeID(id), Unsigned: sqltypes.IsUnsigned(code) && code != sqltypes.Year}
				err := t.takeParameters(engine)
				return t, err
			}
		}
	}
	return Type{}, unsupported("type " + engine.String())
}

func (t *Type) takeParameters(engine sql.Type) error {
	switch e := engine.(type) {
	case sql.DecimalType:
		t.Length, t.Scale = uint32(e.Precision()), e.Scale()
	case types.BitType:
		t.Length = uint32(e.NumberOfBits())
	case sql.NumberType:
		t.Length = uint32(e.DisplayWidth())
	case sql.DatetimeType:
		t.Scale = uint8(e.Precision())
	case types.TimeType:
		t.Scale = 6
	case sql.StringType:
		if t.Collation, t.Length = CollationID(e.Collation()), uint32(e.MaxCharacterLength()); t.ID == TypeText {
			t.Length = uint32(e.MaxByteLength())
		}
	case sql.EnumType:
		t.Collation, t.Members = CollationID(e.Collation()), e.Values()
	case sql.SetType:
		t.Collation, t.Members = CollationID(e.Collation()), e.Values()
	case types.VectorType:
		t.Length = uint32(e.Dimensions)
	case sql.SpatialColumnType:
		for shape, candidate := range shapes {
			if candidate.Equals(engine) {
				t.Shape = uint8(shape)
			}
		}
		if srid, ok := e.GetSpatialTypeSRID(); ok {
			t.SRID = &srid
		}
	}
	if t.IsString() || t.Members != nil {
		if t.Collation == 0 {
			t.Collation = DefaultCollation
		}
		if LookupCollation(t.Collation) == nil {
			return unsupported("collation " + sql.CollationID(t.Collation).Name())
		}
	}
	return nil
}

// Engine converts t to one of the engine's types.
func (t *Type) Engine() (sql.Type, error) {
	codes, collation := engineTypes[t.ID], sql.CollationID(t.Collation)
	switch t.ID {
	case TypeNull:
		return types.Null, nil
	case TypeDecimal:
		return types.CreateColumnDecimalType(uint8(t.Length), t.Scale)
	case TypeBit:
		return types.CreateBitType(uint8(t.Length))
	case TypeYear:
		return types.Year, nil
	case TypeDate, TypeDatetime, TypeTimestamp:
		return types.CreateDatetimeType(codes[0], int(t.Scale))
	case TypeTime:
		return types.Time, nil
	case TypeChar, TypeVarChar, TypeText:
		return types.CreateString(codes[0], int64(t.Length), collation)
	case TypeEnum:
		return types.CreateEnumType(append([]string(nil), t.Members...), collation)
	case TypeSet:
		return types.CreateSetType(append([]string(nil), t.Members...), collation)
	case TypeJSON:
		return types.JSON, nil
	case TypeVector:
		return types.CreateVectorType(int(t.Length))
	case TypeGeometry:
		if t.SRID != nil {
			return shapes[t.Shape].(sql.SpatialColumnType).SetSRID(*t.SRID), nil
		}
		return shapes[t.Shape], nil
	}
	if t.Unsigned {
		codes = codes[len(codes)-1:]
	}
	if t.ID == TypeTinyInt && t.Length == 1 { // the one display width that the engine keeps
		return types.CreateNumberTypeWithDisplayWidth(codes[0], 1)
	}
	return types.CreateNumberType(codes[0])
}

// FromEngine converts one of the engine's values. It shares the bytes of a string.
func FromEngine(ctx context.Context, engine any) (Value, error) {
	switch v := engine.(type) {
	case nil:
		return Null, nil
	case bool:
		return Bool(v), nil
	case int:
		return Int(int64(v)), nil
	case int8:
		return Int(int64(v)), nil
	case int16:
		return Int(int64(v)), nil
	case int32:
		return Int(int64(v)), nil
	case int64:
		return Int(v), nil
	case uint:
		return Uint(uint64(v)), nil
	case uint8:
		return Uint(uint64(v)), nil
	case uint16:
		return Uint(uint64(v)), nil
	case uint32:
		return Uint(uint64(v)), nil
	case uint64:
		return Uint(v), nil
	case float32:
		return Float32(v), checkFinite(float64(v))
	case float64:
		return Float(v), checkFinite(v)
	case *apd.Decimal:
		return fromAPD(v), nil
	case string:
		return String(v), nil
	case []byte:
		return Bytes(v), nil
	case []float32:
		return Bytes(sql.EncodeVector(v)), nil
	case time.Time:
		return fromEngineTime(v)
	case types.Timespan:
		return Time(int64(v), FractionScale(int(v%microsPerSecond))), nil
	case types.GeometryValue:
		return Bytes(v.Serialize()), nil
	case sql.JSONWrapper:
		text, err := types.JsonToMySqlString(ctx, v)
		return JSON(text), err
	default:
		return Null, unsupported(fmt.Sprintf("values of type %T", engine))
	}
}

func checkFinite(f float64) error {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return mysql.NewSQLError(mysql.ERDataOutOfRange, "22003", "DOUBLE value is out of range")
	}
	return nil
}

func fromEngineTime(t time.Time) (Value, error) {
	if t.Equal(types.ZeroTime) {
		return Datetime(Civil{}, 0), nil
	}
	c := CivilOf(t.Round(time.Microsecond))
	if c.Year < 0 || !c.Valid() {
		return Null, mysql.NewSQLError(1441, "22008", "Datetime function: datetime field overflow")
	}
	return Datetime(c, FractionScale(c.Micro)), nil
}

// ToEngine converts a value of type t to what the engine holds for that type, with
// bytes of its own. A TIMESTAMP goes from UTC to zone, where nil is UTC.
func (t *Type) ToEngine(v Value, zone *time.Location) (any, error) {
	switch v.kind {
	case KindNull:
		return nil, nil
	case KindInt, KindUint:
		return t.engineInteger(v), nil
	case KindFloat:
		if t.ID == TypeFloat {
			return float32(v.Float()), nil
		}
		return v.Float(), nil
	case KindDecimal:
		return v.toAPD(), nil
	case KindString:
		return strings.Clone(v.s), nil
	case KindTime:
		return types.Timespan(v.Int()), nil
	case KindJSON:
		document, _, err := types.JSON.Convert(context.Background(), strings.Clone(v.s))
		return document, err
	case KindBytes:
		if t.ID == TypeGeometry {
			shape, _, err := shapes[0].Convert(context.Background(), bytes.Clone(v.Bytes()))
			return shape, err
		}
		return []byte(v.s), nil
	}
	if t.ID == TypeTimestamp {
		v = v.Rezone(nil, zone)
	}
	switch c := v.Civil(); {
	case v.n == 0:
		return types.ZeroTime, nil
	case c.HasZeroPart():
		return nil, unsupported("dates with a zero month or day")
	default:
		return c.In(time.UTC), nil
	}
}

func (t *Type) engineInteger(v Value) any {
	switch signed := v.kind == KindInt; {
	case t.ID == TypeTinyInt && signed:
		return int8(v.n)
	case t.ID == TypeTinyInt:
		return uint8(v.n)
	case (t.ID == TypeSmallInt || t.ID == TypeYear) && signed:
		return int16(v.n)
	case t.ID == TypeSmallInt || t.ID == TypeEnum:
		return uint16(v.n)
	case (t.ID == TypeMediumInt || t.ID == TypeInt) && signed:
		return int32(v.n)
	case t.ID == TypeMediumInt || t.ID == TypeInt:
		return uint32(v.n)
	case signed:
		return v.Int()
	default:
		return v.n
	}
}
