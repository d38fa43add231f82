package codec

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var sampleColumns = []struct {
	Type
	values *rapid.Generator[Value]
}{
	{Type{ID: TypeBigInt}, rapid.Map(rapid.Int64(), Int)},
	{Type{ID: TypeSmallInt, Unsigned: true}, rapid.Map(rapid.Uint64Max(65535), Uint)},
	{Type{ID: TypeVarChar, Length: 9, Collation: DefaultCollation}, rapid.Map(texts, String)},
	{Type{ID: TypeDecimal, Length: 40, Scale: 2}, rapid.Map(decimals, func(v Value) Value { return v.Round(2) })},
	{Type{ID: TypeDouble}, floats},
	{Type{ID: TypeFloat}, rapid.Map(rapid.Float32(), Float32)},
	{Type{ID: TypeDatetime, Scale: 6}, datetimes},
	{Type{ID: TypeTime, Scale: 6}, times},
	{Type{ID: TypeText, Length: 255, Collation: Binary}, rapid.Map(rapid.SliceOf(rapid.Byte()), Bytes)},
	{Type{ID: TypeJSON}, rapid.Just(JSON(`{"a": [1, null]}`))},
	{Type{ID: TypeEnum, Members: []string{"a", "b"}, Collation: DefaultCollation}, rapid.Just(Uint(2))},
	{Type{ID: TypeBit, Length: 9}, rapid.Just(Uint(300))},
	{Type{ID: TypeYear}, rapid.Just(Int(2024))},
}

// sampleFields gives the columns at some positions ids that have gaps.
func sampleFields(positions []int) *RowCodec {
	var fields []Field
	for _, i := range positions {
		fields = append(fields, Field{ID: ColumnID(1 + i*i), Position: i, Type: &sampleColumns[i].Type, Missing: String("missing")})
	}
	return NewRowCodec(fields)
}

// These bytes are on users' disks.
func TestRowFormat(t *testing.T) {
	row := []Value{Int(-2), Uint(300), String("é"), decimal("1.25"), Float(1), Null, Datetime(Civil{2024, 2, 29, 1, 2, 3, 4}, 6)}
	const want = "01" + "0903" + "0aac02" + "1c02c3a9" + "29fa01" + "3b000000000000f03f" + "48" + "5b04003008a12b9b01"
	if got := hex.EncodeToString(sampleFields([]int{0, 1, 2, 3, 4, 5, 6}).Append(nil, row)); got != want {
		t.Errorf("row %s, want %s", got, want)
	}
	if got, _ := json.Marshal(decimal("1.25")); string(got) != `"BAJ9AA=="` {
		t.Errorf("value %s", got)
	}
}

func TestRowsSurviveChangesOfColumns(t *testing.T) {
	positions := rapid.SliceOf(rapid.IntRange(0, len(sampleColumns)-1))
	rapid.Check(t, func(t *rapid.T) {
		row, want := make([]Value, len(sampleColumns)), make([]Value, len(sampleColumns))
		for i, c := range sampleColumns {
			row[i] = rapid.OneOf(c.values, c.values, rapid.Just(Null)).Draw(t, "value")
		}
		written, read := positions.Draw(t, "written"), positions.Draw(t, "read")
		for _, i := range read {
			if want[i] = row[i]; !slices.Contains(written, i) {
				want[i] = String("missing")
			}
		}
		encoded, decoder, got := sampleFields(written).Append(nil, row), sampleFields(read), make([]Value, len(row))
		if err := decoder.Decode(encoded, got); err != nil || !slices.Equal(got, want) {
			t.Fatalf("read %v, want %v: %v", got, want, err)
		}
		encoded[rapid.IntRange(0, len(encoded)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "damage")
		if err := decoder.Decode(encoded, got); err != nil && !errors.Is(err, ErrCorrupt) {
			t.Fatal(err)
		}
	})
}

func TestDecodingDoesNotAllocate(t *testing.T) {
	c, row := sampleFields([]int{0, 2, 3}), []Value{Int(1), Null, String("text"), decimal("1.25")}
	encoded := c.Append(nil, row)
	if n := testing.AllocsPerRun(10, func() { _ = c.Decode(encoded, row) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestValuesAndTypesSurviveTheEngine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, c := range sampleColumns {
			engineType, err := c.Engine()
			if err != nil {
				t.Fatal(err)
			}
			if back, err := TypeOf(engineType); err != nil || !reflect.DeepEqual(back, c.Type) {
				t.Fatalf("%+v comes back as %+v: %v", c.Type, back, err)
			}
			v := c.values.Draw(t, "value")
			boxed, err := c.ToEngine(v, nil)
			if err != nil || c.ID != TypeJSON && reflect.TypeOf(boxed) != engineType.ValueType() {
				t.Fatalf("%s is a %T for the engine's %s: %v", v, boxed, engineType, err)
			}
			if back, err := FromEngine(t.Context(), boxed); err != nil || back.Kind() != v.Kind() || Compare(back, v, nil) != 0 {
				t.Fatalf("%s comes back as %s: %v", v, back, err)
			}
			if back, rest, err := ReadValue(AppendValue(nil, v)); err != nil || back != v || len(rest) > 0 {
				t.Fatalf("%s is read back as %s: %v", v, back, err)
			}
		}
	})
}
