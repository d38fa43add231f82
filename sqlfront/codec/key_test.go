package codec

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func decimal(text string) Value {
	v, ok := ParseDecimal(text)
	if !ok {
		panic(text)
	}
	return v
}

const (
	generalCI  CollationID = 45
	utf8mb4Bin CollationID = 46
	latin1     CollationID = 8
	accentCase CollationID = 278
)

// These bytes are on users' disks. The weights are those of MySQL's WEIGHT_STRING.
func TestKeyFormat(t *testing.T) {
	for _, c := range []struct {
		value     Value
		collation CollationID
		want      string
	}{
		{Null, 0, "01"},
		{Int(0), 0, "80"},
		{Int(300), 0, "82012c"},
		{Uint(300), 0, "82012c"},
		{Int(-1), 0, "7fff"},
		{Int(math.MinInt64), 0, "788000000000000000"},
		{Uint(math.MaxUint64), 0, "88ffffffffffffffff"},
		{Float(1.5), 0, "03bff8000000000000"},
		{Float(-1.5), 0, "034007ffffffffffff"},
		{decimal("0.00"), 0, "05"},
		{decimal("12.50"), 0, "068231323500"},
		{decimal("-0.05"), 0, "0480caff"},
		{Date(Civil{Year: 2024, Month: 2, Day: 29}), 0, "88019b2ba000000000"},
		{Time(-1, 6), 0, "7fff"},
		{Bytes([]byte("a\x00")), Binary, "026100ff0001"},
		{String("Ab "), DefaultCollation, "021c471c6002090001"},
		{String("ß"), DefaultCollation, "021e711e710001"},
		{String("漢😀"), DefaultCollation, "02fb40ef2215fb0001"},
		{String("a b  "), generalCI, "0200410020020042002001"},
		{String("é"), latin1, "02452001"},
		{String("é"), utf8mb4Bin, "020000e900002001"},
	} {
		if got := hex.EncodeToString(KeyPart{Collation: LookupCollation(c.collation)}.Append(nil, c.value)); got != c.want {
			t.Errorf("%s: key %s, want %s", c.value, got, c.want)
		}
	}
	if start, end := IndexSpan(255, 2); hex.EncodeToString(start) != "0181ff8102" || hex.EncodeToString(end) != "0181ff8103" {
		t.Errorf("index span %x to %x", start, end)
	}
	if start, end := TableSpan(255); hex.EncodeToString(start) != "0181ff" || hex.EncodeToString(end) != "0182" {
		t.Errorf("table span %x to %x", start, end)
	}
}

var (
	integers = rapid.OneOf(rapid.Map(rapid.Int64(), Int), rapid.Map(rapid.Uint64(), Uint))
	decimals = rapid.Map(rapid.StringMatching(`-?[0-9]{1,24}(\.[0-9]{1,22})?`), decimal)
	floats   = rapid.Map(rapid.Float64(), Float)
	times    = rapid.Map(rapid.Int64Range(-MaxTime, MaxTime), func(n int64) Value { return Time(n, 6) })
	civils   = rapid.Custom(func(t *rapid.T) Civil {
		field := func(least, most int) int { return rapid.IntRange(least, most).Draw(t, "") }
		return Civil{field(0, 9999), field(1, 12), field(1, 28), field(0, 23), field(0, 59), field(0, 59), field(0, 999999)}
	})
	datetimes = rapid.Map(civils, func(c Civil) Value { return Datetime(c, 6) })
	texts     = rapid.StringOfN(rapid.OneOf(rapid.SampledFrom([]rune(" aAs\t\x00ßé·l\u0301漢😀")), rapid.Map(rapid.Int32Range(0, 127), func(r int32) rune { return r })), 0, 6, -1)

	someCollation = rapid.Map(rapid.SampledFrom([]CollationID{DefaultCollation, Binary, generalCI, utf8mb4Bin, latin1, accentCase, 33, 224, 246, 309}), LookupCollation)
)

func TestKeysOrderAsValues(t *testing.T) {
	kinds := []*rapid.Generator[Value]{integers, decimals, floats, times, datetimes, rapid.Map(texts, String)}
	rapid.Check(t, func(t *rapid.T) {
		for _, kind := range kinds {
			values := rapid.OneOf(kind, kind, kind, rapid.Just(Null))
			a, b := values.Draw(t, "a"), values.Draw(t, "b")
			part := KeyPart{Collation: someCollation.Draw(t, "collation"), Descending: rapid.Bool().Draw(t, "descending")}
			want := Compare(a, b, part.Collation)
			if part.Descending {
				want = -want
			}
			x, y := part.Append(nil, a), part.Append(nil, b)
			if got := bytes.Compare(x, y); got != want || got != 0 && (bytes.HasPrefix(x, y) || bytes.HasPrefix(y, x)) {
				t.Fatalf("%q and %q have keys %x and %x, but order %d", a, b, x, y, want)
			}
		}
	})
}

// The reference pads vitess's weights with those of spaces, as MySQL defines PAD SPACE.
func TestCollationsFollowTheirWeights(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			c, shared := someCollation.Draw(t, "collation"), texts.Draw(t, "shared")
			a, b := shared+texts.Draw(t, "a"), shared+texts.Draw(t, "b")
			x, y := c.weights.WeightString(nil, c.Encode(a), 0), c.weights.WeightString(nil, c.Encode(b), 0)
			if fast := c.appendWeights(nil, a); !bytes.Equal(fast, x) {
				t.Fatalf("%s: weights of %q are %x, want %x", c.Name(), a, fast, x)
			}
			if c.PadsSpace() {
				width, padding := len(x)+len(y), bytes.Repeat(c.space, len(x)+len(y))
				x, y = slices.Concat(x, padding)[:width], slices.Concat(y, padding)[:width]
			}
			if got, want := c.Compare(a, b), bytes.Compare(x, y); got != want {
				t.Fatalf("%s: %q against %q is %d, want %d", c.Name(), a, b, got, want)
			}
			if prefix := c.AppendPrefix(nil, shared); !bytes.HasPrefix(c.AppendKey(nil, a), prefix) {
				t.Fatalf("%s: the key of %q does not start with %x, the prefix of %q", c.Name(), a, prefix, shared)
			}
		}
	})
}

func TestDatetimesOrderInTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := datetimes.Draw(t, "a"), datetimes.Draw(t, "b")
		if got, want := Compare(a, b, nil), cmp.Compare(a.String(), b.String()); got != want {
			t.Fatalf("%s against %s is %d", a, b, got)
		}
		if parsed, rest := ParseDatetime(a.String(), nil); parsed != a || rest != "" {
			t.Fatalf("%s is read back as %s", a, parsed)
		}
	})
}

func TestLike(t *testing.T) {
	for _, c := range []struct {
		text, pattern string
		want          bool
	}{
		{"", "", true}, {"", "%%", true}, {"a", "", false}, {"", "_", false},
		{"Éa", "e_", true}, {"abcabd", "%ab_", true}, {"abcabd", "%abc", false},
		{"a_b", `a\_b`, true}, {"axb", `a\_b`, false}, {`a\`, `a\`, true}, {"ß", "ss", false},
		{strings.Repeat("a", 200), strings.Repeat("%a", 50) + "b", false},
	} {
		if got := LookupCollation(DefaultCollation).Like(c.text, c.pattern, '\\'); got != c.want {
			t.Errorf("%q LIKE %q is %v", c.text, c.pattern, got)
		}
	}
}
