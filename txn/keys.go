package txn

import (
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
)

// Key addresses a row or an index entry. The same bytes must always come with
// the same partition. Bytes that start with 0x00 are reserved for the store.
type Key struct {
	Partition layout.Partition
	Bytes     []byte
}

// Span is the keys from Start up to, but not including, End. Both must be given.
type Span struct {
	Start, End []byte
	// Routed says that all keys of the span are in Partition. Otherwise they may be in any.
	Routed    bool
	Partition layout.Partition
}

// successor returns the first key after key.
func successor(key []byte) []byte { return append(slices.Clip(key), 0) }

// past returns what is left of the span after key, in the given direction.
func (s Span) past(key []byte, reverse bool) Span {
	if reverse {
		s.End = key
	} else {
		s.Start = successor(key)
	}
	return s
}

func (s Span) empty() bool { return string(s.Start) >= string(s.End) }
