package layout

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// Stored rows depend on these values. They are the low bits of XXH64's published answers for these inputs.
func TestRouteIsFixed(t *testing.T) {
	for key, want := range map[string]Partition{"": 0xe999 % 128, "abc": 0x0999 % 128, "a": 0x6e5b % 128} {
		if got := Route([]byte(key), 128); got != want {
			t.Errorf("%q goes to partition %d, want %d", key, got, want)
		}
	}
}

func TestSetMatchesAMap(t *testing.T) {
	members := rapid.SliceOf(rapid.Map(rapid.IntRange(0, 300), func(p int) Partition { return Partition(p) }))
	rapid.Check(t, func(t *rapid.T) {
		a, b := members.Draw(t, "a"), members.Draw(t, "b")
		union, difference := SetOf(a...), SetOf(a...)
		union.AddAll(SetOf(b...))
		difference.RemoveAll(SetOf(b...))
		check := func(got Set, keep func(inA, inB bool) bool) {
			want := map[Partition]bool{}
			for _, p := range slices.Concat(a, b) {
				if keep(slices.Contains(a, p), slices.Contains(b, p)) {
					want[p] = true
				}
			}
			sorted := slices.Sorted(maps.Keys(want))
			if !slices.Equal(slices.Collect(got.All()), sorted) || got.Len() != len(want) || got.Empty() != (len(want) == 0) ||
				len(want) > 0 && got.First() != sorted[0] || !union.Contains(got) {
				t.Fatalf("got %v, want %v", got, sorted)
			}
		}
		check(union, func(inA, inB bool) bool { return inA || inB })
		check(difference, func(inA, inB bool) bool { return inA && !inB })
		check(SetOf(a...).Intersection(SetOf(b...)), func(inA, inB bool) bool { return inA && inB })
	})
}

func TestFate(t *testing.T) {
	tables := Tables{Version: 9, Members: []Member{{Node: 1, Incarnation: 7}, {Node: 2}}, Ended: []Incarnation{4}}
	for incarnation, want := range map[Incarnation]Fate{2: Done, 4: Ended, 7: Live, 10: Unborn} {
		if got := tables.Fate(incarnation); got != want {
			t.Errorf("incarnation %d has fate %d, want %d", incarnation, got, want)
		}
	}
}

func TestARecoveryEndsTheIncarnationsThatTheStoreHasLost(t *testing.T) {
	tables := Tables{Version: 103, Ended: []Incarnation{100}, Recovered: 100}
	if before, after := tables.Fate(12), tables.Fate(101); before != Ended || after != Done {
		t.Errorf("the fates before and after the recovery are %d and %d", before, after)
	}
	if tables.Ended = nil; tables.Fate(12) != Done {
		t.Error("a lost incarnation is never done")
	}
}
