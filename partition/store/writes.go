package store

import (
	"encoding/binary"
	"iter"
)

// Writes is a list of puts and deletes, as records carry it. Each is
//
//	key length uvarint | key | value length + 1, or 0 for a delete, uvarint | value
type Writes []byte

// Write is one put or delete.
type Write struct {
	Key, Value []byte
	Delete     bool
}

// Add appends w to the list.
func (ws *Writes) Add(w Write) {
	buf := append(binary.AppendUvarint(*ws, uint64(len(w.Key))), w.Key...)
	if w.Delete {
		*ws = append(buf, 0)
	} else {
		*ws = append(binary.AppendUvarint(buf, uint64(len(w.Value))+1), w.Value...)
	}
}

// All yields the writes in order, as slices of the list. It stops at a malformed one.
func (ws Writes) All() iter.Seq[Write] {
	return func(yield func(Write) bool) {
		for {
			w, rest, ok := ws.first()
			if !ok || !yield(w) {
				return
			}
			ws = rest
		}
	}
}

// Count returns the number of writes, and whether the list is well formed.
func (ws Writes) Count() (n int, ok bool) {
	for ; len(ws) > 0; n++ {
		if _, ws, ok = ws.first(); !ok {
			return n, false
		}
	}
	return n, true
}

func (ws Writes) first() (w Write, rest Writes, ok bool) {
	keyBytes, n := binary.Uvarint(ws)
	if n <= 0 || keyBytes == 0 || keyBytes > uint64(len(ws)-n) {
		return w, nil, false
	}
	end := n + int(keyBytes)
	w.Key, ws = ws[n:end:end], ws[end:]
	tag, n := binary.Uvarint(ws)
	if n <= 0 || tag > uint64(len(ws)-n)+1 {
		return w, nil, false
	}
	if tag == 0 {
		w.Delete = true
		return w, ws[n:], true
	}
	end = n + int(tag) - 1
	w.Value = ws[n:end:end]
	return w, ws[end:], true
}
