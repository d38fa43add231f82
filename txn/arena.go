package txn

import "slices"

// An arena's chunks start small, since most transactions are, and double.
const (
	firstChunkBytes   = 1 << 10
	largestChunkBytes = 64 << 10
	// minRoomBytes is the least that room offers.
	minRoomBytes = 256
)

// arena hands out bytes that last until it is reset. Its zero value is ready.
type arena struct{ chunk []byte }

func (a *arena) reserve(n int) []byte {
	if cap(a.chunk)-len(a.chunk) < n {
		a.chunk = make([]byte, 0, max(n, min(2*cap(a.chunk), largestChunkBytes), firstChunkBytes))
	}
	return a.chunk[len(a.chunk):]
}

// room returns an empty slice to append to, and then to pass to keep.
func (a *arena) room() []byte { return a.reserve(minRoomBytes) }

// keep takes the room that b has used, unless b outgrew it.
func (a *arena) keep(b []byte) []byte {
	if len(b) <= cap(a.chunk)-len(a.chunk) {
		a.chunk = a.chunk[:len(a.chunk)+len(b)]
	}
	return slices.Clip(b)
}

func (a *arena) copy(b []byte) []byte { return a.keep(append(a.reserve(len(b)), b...)) }

func (a *arena) reset() {
	if a.chunk = a.chunk[:0]; cap(a.chunk) > largestChunkBytes {
		a.chunk = nil
	}
}
