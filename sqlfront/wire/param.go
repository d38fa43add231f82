package wire

import (
	"math"
	"time"
)

// Kind says which field of a [Param] holds its value.
type Kind uint8

// The kinds of parameter.
const (
	KindNull     Kind = iota
	KindInt           // Int
	KindUint          // Uint
	KindFloat         // Float, which holds a float32 exactly
	KindDouble        // Float
	KindDecimal       // Bytes, the client's text, unchecked
	KindText          // Bytes, in the client's character set
	KindBinary        // Bytes
	KindDate          // DateTime, unchecked, with no time of day
	KindDateTime      // DateTime, unchecked
	KindTime          // Time
)

// Param is a value that the client bound to a ? mark, or sent as a query attribute.
type Param struct {
	Kind     Kind
	Int      int64
	Uint     uint64
	Float    float64
	Bytes    []byte
	DateTime DateTime
	Time     time.Duration
}

// Attribute is a named value that the client sent along with a statement.
type Attribute struct {
	Name  []byte
	Value Param
}

// paramType is a parameter's type as the client declares it.
type paramType struct {
	code     Type
	unsigned bool
}

func (d *decoder) paramType() paramType {
	return paramType{code: Type(d.byte()), unsigned: d.byte()&0x80 != 0}
}

// stringKind is the kind of a type that is sent as a string, and KindNull for other types.
func (t Type) stringKind() Kind {
	switch t {
	case TypeDecimal, TypeNewDecimal:
		return KindDecimal
	case TypeVarchar, TypeVarString, TypeString, TypeEnum, TypeSet, TypeJSON:
		return KindText
	case TypeTinyBlob, TypeMediumBlob, TypeLongBlob, TypeBlob, TypeBit, TypeGeometry, TypeVector:
		return KindBinary
	default:
		return KindNull
	}
}

// param reads a value in the binary format.
func (d *decoder) param(t paramType) Param {
	if width := t.code.integerBytes(); width > 0 {
		bits := d.uint(width)
		if t.unsigned {
			return Param{Kind: KindUint, Uint: bits}
		}
		spare := 64 - 8*width
		return Param{Kind: KindInt, Int: int64(bits<<spare) >> spare}
	}
	switch t.code {
	case TypeNull:
		return Param{}
	case TypeFloat:
		return Param{Kind: KindFloat, Float: float64(math.Float32frombits(uint32(d.uint(4))))}
	case TypeDouble:
		return Param{Kind: KindDouble, Float: math.Float64frombits(d.uint(8))}
	case TypeDate:
		return Param{Kind: KindDate, DateTime: d.dateTime().date()}
	case TypeDateTime, TypeTimestamp:
		return Param{Kind: KindDateTime, DateTime: d.dateTime()}
	case TypeTime:
		return Param{Kind: KindTime, Time: d.time()}
	default:
		kind := t.code.stringKind()
		d.require(kind != KindNull)
		return Param{Kind: kind, Bytes: d.sized()}
	}
}

// bindings are the values that come with one command: first a statement's
// parameters, then the attributes. The slices are reused.
type bindings struct {
	params     []Param
	attributes []Attribute
	types      []paramType // of a COM_QUERY; a statement remembers its own
}

// decode reads count values, of which the first marks are parameters. A client
// may leave out the types if they are those of the last time, so decode takes
// and returns them. Values in longData were sent ahead and are not in the packet.
func (b *bindings) decode(d *decoder, count, marks int, named bool, types []paramType, longData map[int][]byte) []paramType {
	nulls := d.take((count + 7) / 8)
	if d.byte() != 0 {
		types = types[:0]
		for i := 0; i < count && !d.failed; i++ {
			types = append(types, d.paramType())
			if !named {
				continue
			}
			if name := d.sized(); i >= marks {
				b.attributes = append(b.attributes, Attribute{Name: name})
			}
		}
	}
	d.require(len(types) >= count)
	if d.failed {
		return types[:0]
	}
	for i, t := range types[:count] {
		var value Param
		if data, ok := longData[i]; ok {
			value = Param{Kind: t.code.stringKind(), Bytes: data}
			d.require(value.Kind != KindNull)
		} else if nulls[i/8]&(1<<(i%8)) == 0 {
			value = d.param(t)
		}
		if i < marks {
			b.params = append(b.params, value)
		} else if i-marks < len(b.attributes) {
			b.attributes[i-marks].Value = value
		}
	}
	return types
}

// release lets go of the packet that the values point into.
func (b *bindings) release() {
	const keptValues = 1024
	if cap(b.params) > keptValues || cap(b.attributes) > keptValues {
		*b = bindings{}
	}
	clear(b.params)
	clear(b.attributes)
	b.params, b.attributes = b.params[:0], b.attributes[:0]
}
