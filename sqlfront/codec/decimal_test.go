package codec

import (
	"math"
	"math/big"
	"testing"

	"pgregory.net/rapid"
)

func rational(v Value) *big.Rat {
	r, ok := new(big.Rat).SetString(v.String())
	if !ok {
		panic(v.String())
	}
	return r
}

func TestDecimalsAreExact(t *testing.T) {
	nearLimit := rapid.Custom(func(t *rapid.T) Value {
		edge := rapid.SampledFrom([]int64{math.MinInt64 + 2, math.MaxInt64 - 2, 0, 1 << 32, 3037000499}).Draw(t, "")
		return Decimal(edge+rapid.Int64Range(-2, 2).Draw(t, ""), rapid.IntRange(0, 20).Draw(t, ""))
	})
	numbers := rapid.OneOf(decimals, nearLimit, integers)
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			a, b := numbers.Draw(t, "a"), numbers.Draw(t, "b")
			x, y := rational(a), rational(b)
			expect := func(what string, got Value, want *big.Rat) {
				if rational(got).Cmp(want) != 0 || got != decimal(got.String()) {
					t.Fatalf("%s %s %s is %s, want %s", a, what, b, got, want.FloatString(60))
				}
			}
			expect("+", Add(a, b), new(big.Rat).Add(x, y))
			expect("-", Sub(a, b), new(big.Rat).Sub(x, y))
			expect("*", Mul(a, b), new(big.Rat).Mul(x, y))
			scale := rapid.IntRange(0, MaxScale).Draw(t, "scale")
			expect("rounded, beside", a.Decimal().Round(scale), rational(decimal(x.FloatString(scale))))
			if got, want := Compare(a, b, nil), x.Cmp(y); got != want {
				t.Fatalf("%s against %s is %d", a, b, got)
			}
			if want, _ := x.Float64(); a.Float() != want {
				t.Fatalf("%s as a float is %v", a, a.Float())
			}
			if y.Sign() == 0 {
				continue
			}
			quotient := new(big.Rat).Quo(x, y)
			shown := min(a.Scale()+DivisionScale, Div(a, b).Scale()-1)
			expect("/", Div(a, b).Round(shown), rational(decimal(quotient.FloatString(shown))))
			whole := new(big.Rat).SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
			expect("%", Mod(a, b), whole.Sub(x, whole.Mul(whole, y)))
		}
	})
}

func TestParseDecimal(t *testing.T) {
	for text, want := range map[string]string{"1.": "1", "-.50": "-0.50", "+1.5e2": "150", "15e-3": "0.015", "-0": "0"} {
		if got := decimal(text).String(); got != want {
			t.Errorf("%s is read as %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{"", ".", "-", "1x", "NaN", "Infinity", "1e999999999"} {
		if v, ok := ParseDecimal(text); ok {
			t.Errorf("%q is read as %s", text, v)
		}
	}
}
