package codec

import "math"

// TypeID is a MySQL column type without its parameters.
type TypeID uint8

// The numbers are stored. BINARY, VARBINARY and BLOB are TypeChar, TypeVarChar
// and TypeText with the collation Binary.
const (
	TypeNull TypeID = iota
	TypeTinyInt
	TypeSmallInt
	TypeMediumInt
	TypeInt
	TypeBigInt
	TypeFloat
	TypeDouble
	TypeDecimal
	TypeBit
	TypeYear
	TypeDate
	TypeDatetime
	TypeTimestamp
	TypeTime
	TypeChar
	TypeVarChar
	TypeText
	TypeEnum
	TypeSet
	TypeJSON
	TypeGeometry
	TypeVector
)

// Type is the type of a column or an expression.
type Type struct {
	ID       TypeID `json:"id"`
	Unsigned bool   `json:"unsigned,omitempty"`
	// Scale counts the digits after the point of a decimal, or of a time's seconds.
	Scale uint8 `json:"scale,omitempty"`
	// Shape is the WKB number of the one kind of geometry allowed, or zero for any.
	Shape     uint8       `json:"shape,omitempty"`
	Collation CollationID `json:"collation,omitempty"`
	// Length counts the characters of a CHAR or VARCHAR, the bytes of a TEXT, the
	// digits of a DECIMAL, the bits of a BIT or the dimensions of a VECTOR. For
	// an integer it is the display width, if one was declared.
	Length uint32 `json:"length,omitempty"`
	// Members are the labels of an ENUM or SET.
	Members []string `json:"members,omitempty"`
	// SRID restricts a geometry to one reference system.
	SRID *uint32 `json:"srid,omitempty"`
}

// Kind returns the kind of the type's values. An ENUM is held as its number, a
// SET as its bits, and a geometry or vector as MySQL's bytes for it.
func (t *Type) Kind() Kind {
	switch t.ID {
	case TypeTinyInt, TypeSmallInt, TypeMediumInt, TypeInt, TypeBigInt:
		if t.Unsigned {
			return KindUint
		}
		return KindInt
	case TypeYear:
		return KindInt
	case TypeBit, TypeEnum, TypeSet:
		return KindUint
	case TypeFloat, TypeDouble:
		return KindFloat
	case TypeDecimal:
		return KindDecimal
	case TypeDate:
		return KindDate
	case TypeDatetime, TypeTimestamp:
		return KindDatetime
	case TypeTime:
		return KindTime
	case TypeChar, TypeVarChar, TypeText:
		if t.Collation == Binary {
			return KindBytes
		}
		return KindString
	case TypeJSON:
		return KindJSON
	case TypeGeometry, TypeVector:
		return KindBytes
	default:
		return KindNull
	}
}

// IsInteger reports whether t is one of TINYINT to BIGINT.
func (t *Type) IsInteger() bool { return t.ID >= TypeTinyInt && t.ID <= TypeBigInt }

// IsNumber reports whether t is an integer, a float or a decimal.
func (t *Type) IsNumber() bool { return t.ID >= TypeTinyInt && t.ID <= TypeDecimal }

// IsString reports whether t is a character or binary string.
func (t *Type) IsString() bool { return t.ID >= TypeChar && t.ID <= TypeText }

// IsDate reports whether t is DATE, DATETIME or TIMESTAMP.
func (t *Type) IsDate() bool { return t.ID >= TypeDate && t.ID <= TypeTimestamp }

// IntegerRange returns the least and greatest value of an integer type.
func (t *Type) IntegerRange() (least int64, greatest uint64) {
	unused := [...]uint{TypeTinyInt: 56, TypeSmallInt: 48, TypeMediumInt: 40, TypeInt: 32, TypeBigInt: 0}[t.ID]
	if t.Unsigned {
		return 0, math.MaxUint64 >> unused
	}
	return math.MinInt64 >> unused, math.MaxInt64 >> unused
}

// Zero returns the type's implicit default.
func (t *Type) Zero() Value {
	switch t.ID {
	case TypeEnum:
		return Uint(1)
	case TypeJSON:
		return JSON("null")
	case TypeChar:
		if t.Collation == Binary {
			return Bytes(make([]byte, t.Length))
		}
	}
	return Value{kind: t.Kind(), scale: t.Scale}
}
