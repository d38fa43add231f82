package wire

import (
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// The texts and hashes in this file are MySQL 9.6's.

func TestFloatText(t *testing.T) {
	for _, c := range []struct {
		got  []byte
		want string
	}{
		{AppendDouble(nil, 0, AnyDecimals), "0"},
		{AppendDouble(nil, math.Copysign(0, -1), AnyDecimals), "-0"},
		{AppendDouble(nil, 1e14, AnyDecimals), "100000000000000"},
		{AppendDouble(nil, 1e15, AnyDecimals), "1e15"},
		{AppendDouble(nil, 1234567890123456, AnyDecimals), "1.234567890123456e15"},
		{AppendDouble(nil, 1234567890123456.7, AnyDecimals), "1234567890123456.8"},
		{AppendDouble(nil, 123456789012345678, AnyDecimals), "1.2345678901234568e17"},
		{AppendDouble(nil, 1.2345678901234567e-15, AnyDecimals), "0.0000000000000012345678901234568"},
		{AppendDouble(nil, 1e-16, AnyDecimals), "1e-16"},
		{AppendDouble(nil, 5e-324, AnyDecimals), "5e-324"},
		{AppendDouble(nil, math.MaxFloat64, AnyDecimals), "1.7976931348623157e308"},
		{AppendDouble(nil, 1e30, 3), "1000000000000000000000000000000.000"},
		{AppendDouble(nil, 2.5, 3), "2.500"},
		{AppendFloat(nil, 1234567.89, AnyDecimals), "1234570"},
		{AppendFloat(nil, 999999.5, AnyDecimals), "1000000"},
		{AppendFloat(nil, 1.2345678e-10, AnyDecimals), "0.000000000123457"},
		{AppendFloat(nil, 3.4e38, AnyDecimals), "3.4e38"},
		{AppendFloat(nil, 1234.57, 2), "1234.57"},
	} {
		if string(c.got) != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}

func TestDoubleTextReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := rapid.Float64().Draw(t, "v")
		if text := AppendDouble([]byte("+"), v, AnyDecimals)[1:]; must(strconv.ParseFloat(string(text), 64)) != v {
			t.Fatalf("%v became %s", v, text)
		}
	})
}

func TestTemporalFormatsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		part := func(most int) int { return rapid.IntRange(0, most).Draw(t, "part") }
		v := DateTime{uint16(part(9999)), uint8(part(12)), uint8(part(31)), uint8(part(23)), uint8(part(59)), uint8(part(59)), uint32(part(999_999))}
		d := decoder{rest: v.appendBinary(nil, TypeDateTime)}
		if parsed, ok := parseDateTime(string(v.Append(nil, AnyDecimals))); !ok || parsed != v || d.dateTime() != v || d.more() {
			t.Fatalf("%v does not read back", v)
		}

		const longest = int64(839 * time.Hour / time.Microsecond)
		span := time.Duration(rapid.Int64Range(-longest, longest).Draw(t, "span")) * time.Microsecond
		d = decoder{rest: appendBinaryTime(nil, span)}
		if parsed, ok := parseTime(string(AppendTime(nil, span, AnyDecimals))); !ok || parsed != span || d.time() != span || d.more() {
			t.Fatalf("%v does not read back", span)
		}
	})
}

func TestPasswordHashes(t *testing.T) {
	unhex := func(s string) string { return string(must(hex.DecodeString(s))) }
	for _, c := range []struct {
		plugin         Plugin
		password, hash string
	}{
		{NativePassword, "password", "*2470C0C06DEE42FD1618BB99005ADCA2EC9D1E19"},
		{NativePassword, "", ""},
		{CachingSHA2, "", ""},
		{CachingSHA2, "secret", unhex("24412430304124100D3517484B425E3D0819051029756C66515C1B633072696B7744" +
			"68534444485A6157793339724D616F4C784D57356F6764764C3454756B59445744467A31")},
		{CachingSHA2, "a-much-longer-password-of-more-than-thirty-two-bytes", unhex("244124303041247612487E4248465D024C11495B4C22714B1A626456596F6F6A6D66" +
			"652F7774312E74394D43484B4242754C533158315A417265747943584F73704A5A4A6437")},
	} {
		for _, hash := range []string{c.hash, c.plugin.Hash(c.password)} {
			if !c.plugin.ValidHash(hash) || !c.plugin.Check(hash, c.password) || c.plugin.Check(hash, c.password+"x") || c.plugin.ValidHash(hash+"0") {
				t.Errorf("%s of %q: %q", c.plugin, c.password, hash)
			}
		}
	}
	long := strings.Repeat("x", MaxPasswordBytes+1)
	if CachingSHA2.Check(CachingSHA2.Hash(long), long) || Plugin("auth_socket").Check("", "") {
		t.Error("accepted an overlong password or an unknown plugin")
	}
}
