package wire

import "encoding/binary"

// Type is MySQL's code for the type of a column or parameter.
type Type uint8

// MySQL describes ENUM and SET columns as TypeString with a flag, every size of
// TEXT and BLOB as TypeBlob, VARCHAR as TypeVarString and DECIMAL as TypeNewDecimal.
const (
	TypeDecimal    Type = 0
	TypeTiny       Type = 1
	TypeShort      Type = 2
	TypeLong       Type = 3
	TypeFloat      Type = 4
	TypeDouble     Type = 5
	TypeNull       Type = 6
	TypeTimestamp  Type = 7
	TypeLongLong   Type = 8
	TypeInt24      Type = 9
	TypeDate       Type = 10
	TypeTime       Type = 11
	TypeDateTime   Type = 12
	TypeYear       Type = 13
	TypeVarchar    Type = 15
	TypeBit        Type = 16
	TypeVector     Type = 242
	TypeJSON       Type = 245
	TypeNewDecimal Type = 246
	TypeEnum       Type = 247
	TypeSet        Type = 248
	TypeTinyBlob   Type = 249
	TypeMediumBlob Type = 250
	TypeLongBlob   Type = 251
	TypeBlob       Type = 252
	TypeVarString  Type = 253
	TypeString     Type = 254
	TypeGeometry   Type = 255
)

// integerBytes is the width of an integer type in the binary format, and 0 for other types.
func (t Type) integerBytes() int {
	switch t {
	case TypeTiny:
		return 1
	case TypeShort, TypeYear:
		return 2
	case TypeLong, TypeInt24:
		return 4
	case TypeLongLong:
		return 8
	default:
		return 0
	}
}

func (t Type) hasDate() bool {
	return t == TypeDate || t == TypeDateTime || t == TypeTimestamp
}

// packed reports whether the binary format of a type differs from its text format.
func (t Type) packed() bool {
	return t.integerBytes() > 0 || t.hasDate() || t == TypeTime || t == TypeFloat || t == TypeDouble
}

// Flags are the properties of a column.
type Flags uint16

// The flags, as MySQL numbers them.
const (
	FlagNotNull       Flags = 0x0001
	FlagPrimaryKey    Flags = 0x0002
	FlagUniqueKey     Flags = 0x0004
	FlagMultipleKey   Flags = 0x0008
	FlagBlob          Flags = 0x0010
	FlagUnsigned      Flags = 0x0020
	FlagZerofill      Flags = 0x0040
	FlagBinary        Flags = 0x0080
	FlagEnum          Flags = 0x0100
	FlagAutoIncrement Flags = 0x0200
	FlagTimestamp     Flags = 0x0400
	FlagSet           Flags = 0x0800
	FlagNoDefault     Flags = 0x1000
	FlagOnUpdateNow   Flags = 0x2000
	FlagPartOfKey     Flags = 0x4000
	FlagNumber        Flags = 0x8000
)

const (
	// CollationBinary is the collation of bytes, numbers and times.
	CollationBinary uint16 = 63
	// CollationDefault is utf8mb4_0900_ai_ci.
	CollationDefault uint16 = 255

	// AnyDecimals is the Decimals of a FLOAT or DOUBLE without a fixed scale.
	AnyDecimals uint8 = 31
)

// Column describes one column of a result.
type Column struct {
	Database      string
	Table         string // the alias, if there is one
	OriginalTable string
	Name          string // the alias, if there is one
	OriginalName  string
	Length        uint32 // the most bytes that a value's text takes; ZEROFILL pads to it
	Collation     uint16
	Flags         Flags
	Type          Type
	Decimals      uint8 // digits after the point, of numbers and of seconds
}

func (c *Column) appendDefinition(b []byte) []byte {
	for _, name := range [...]string{"def", c.Database, c.Table, c.OriginalTable, c.Name, c.OriginalName} {
		b = appendSized(b, name)
	}
	const fixedFieldBytes = 12
	b = append(b, fixedFieldBytes)
	b = binary.LittleEndian.AppendUint16(b, c.Collation)
	b = binary.LittleEndian.AppendUint32(b, c.Length)
	b = append(b, byte(c.Type))
	b = binary.LittleEndian.AppendUint16(b, uint16(c.Flags))
	return append(b, c.Decimals, 0, 0)
}

// Columns is the header of a result, ready to send. It never changes, so a
// cached plan can share one between connections.
type Columns struct {
	list        []Column
	definitions [][]byte
}

// NewColumns encodes the columns, of which there must be at least one. It retains the slice.
func NewColumns(list []Column) *Columns {
	c := &Columns{list: list, definitions: make([][]byte, len(list))}
	encoded := make([]byte, 0, 64*len(list))
	for i := range list {
		start := len(encoded)
		encoded = list[i].appendDefinition(encoded)
		c.definitions[i] = encoded[start:]
	}
	return c
}

// List returns the columns, which the caller must not change. It is empty for nil.
func (c *Columns) List() []Column {
	if c == nil {
		return nil
	}
	return c.list
}
