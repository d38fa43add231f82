package layout

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"
)

// Set is a bitmap of partitions. Its zero value is empty. Like any slice, it
// shares storage with its copies: Clone it before changing one of them.
type Set []uint64

// SetOf returns the set of the given partitions.
func SetOf(partitions ...Partition) Set {
	var s Set
	for _, p := range partitions {
		s.Add(p)
	}
	return s
}

// FullSet returns the set of all partitions below count.
func FullSet(count int) Set {
	s := make(Set, 0, (count+63)/64)
	for ; count >= 64; count -= 64 {
		s = append(s, ^uint64(0))
	}
	if count > 0 {
		s = append(s, 1<<count-1)
	}
	return s
}

// Has reports whether p is in the set.
func (s Set) Has(p Partition) bool { return s.word(int(p/64))&(1<<(p%64)) != 0 }

// Add puts p into the set.
func (s *Set) Add(p Partition) {
	s.grow(int(p/64) + 1)
	(*s)[p/64] |= 1 << (p % 64)
}

// Remove takes p out of the set.
func (s Set) Remove(p Partition) {
	if int(p/64) < len(s) {
		s[p/64] &^= 1 << (p % 64)
	}
}

// AddAll puts every member of other into the set.
func (s *Set) AddAll(other Set) {
	s.grow(len(other))
	for i, w := range other {
		(*s)[i] |= w
	}
}

// RemoveAll takes every member of other out of the set.
func (s Set) RemoveAll(other Set) {
	for i := range s {
		s[i] &^= other.word(i)
	}
}

// Intersection returns a new set of the partitions that are in both.
func (s Set) Intersection(other Set) Set {
	both := make(Set, min(len(s), len(other)))
	for i := range both {
		both[i] = s[i] & other[i]
	}
	return both
}

// Contains reports whether every member of other is in the set.
func (s Set) Contains(other Set) bool {
	for i, w := range other {
		if w&^s.word(i) != 0 {
			return false
		}
	}
	return true
}

// Len counts the members.
func (s Set) Len() int {
	n := 0
	for _, w := range s {
		n += bits.OnesCount64(w)
	}
	return n
}

// First returns the lowest member. The set must not be empty.
func (s Set) First() Partition {
	i := slices.IndexFunc(s, func(w uint64) bool { return w != 0 })
	return Partition(i*64 + bits.TrailingZeros64(s[i]))
}

// Empty reports whether the set has no member.
func (s Set) Empty() bool { return Set(nil).Contains(s) }

// Clone returns a set with the same members and storage of its own.
func (s Set) Clone() Set { return slices.Clone(s) }

// All yields the members in rising order. The loop may remove the one that it is given.
func (s Set) All() iter.Seq[Partition] {
	return func(yield func(Partition) bool) {
		for i, w := range s {
			for ; w != 0; w &= w - 1 {
				if !yield(Partition(i*64 + bits.TrailingZeros64(w))) {
					return
				}
			}
		}
	}
}

func (s Set) String() string { return fmt.Sprint(slices.Collect(s.All())) }

func (s Set) word(i int) uint64 {
	if i < len(s) {
		return s[i]
	}
	return 0
}

func (s *Set) grow(words int) {
	for len(*s) < words {
		*s = append(*s, 0)
	}
}
