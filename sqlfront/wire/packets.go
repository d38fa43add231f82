package wire

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"time"
)

const (
	headerBytes = 4
	// A packet travels in pieces of at most this size; the last is shorter.
	maxPiece = 1<<24 - 1
	// largestPacket is the highest max_allowed_packet.
	largestPacket = 1 << 30

	// bufferBytes is the size of the input buffer. A larger packet gets memory of its own.
	bufferBytes = 16 << 10
	// Output is sent when it reaches flushBytes, and its buffer is dropped if it outgrew keptBytes.
	flushBytes = 32 << 10
	keptBytes  = 64 << 10
)

// packets frames both directions of a connection. Its first error is final.
type packets struct {
	stream     io.ReadWriter
	compressed *compressor // the stream, once compression is on
	sequence   byte
	limit      int // of an incoming packet

	in      []byte
	unread  []byte // the part of in that has arrived and was not consumed
	readErr error
	refused int // after errPacketTooLarge, the size of the piece that comes next

	buf      []byte // framed packets, not sent yet
	flushes  uint64
	writeErr error
}

// read returns the next packet, which is valid until the next read.
func (p *packets) read() ([]byte, error) {
	if p.readErr != nil {
		return nil, p.readErr
	}
	var packet []byte
	packet, p.readErr = p.readPieces()
	p.followCompressedSequence()
	return packet, p.readErr
}

func (p *packets) readPieces() ([]byte, error) {
	var packet []byte
	for {
		size, err := p.readHeader()
		if err != nil {
			return nil, err
		}
		if len(packet)+size > p.limit {
			p.refused = size
			return nil, errPacketTooLarge
		}
		if packet == nil && size <= bufferBytes {
			return p.next(size)
		}
		if packet, err = p.appendPiece(packet, size); err != nil || size < maxPiece {
			return packet, err
		}
	}
}

func (p *packets) readHeader() (size int, err error) {
	header, err := p.next(headerBytes)
	if err != nil {
		return 0, err
	}
	// Inside compressed frames, clients disagree on how to count.
	if header[3] != p.sequence && p.compressed == nil {
		return 0, errOutOfOrder
	}
	p.sequence++
	return uint24(header), nil
}

// next consumes n bytes, at most bufferBytes, and returns them in place.
func (p *packets) next(n int) ([]byte, error) {
	if len(p.unread) < n {
		if p.in == nil {
			p.in = make([]byte, bufferBytes)
		}
		have := copy(p.in, p.unread)
		got, err := io.ReadAtLeast(p.stream, p.in[have:], n-have)
		if err != nil {
			return nil, err
		}
		p.unread = p.in[:have+got]
	}
	consumed := p.unread[:n:n]
	p.unread = p.unread[n:]
	return consumed, nil
}

func (p *packets) appendPiece(packet []byte, size int) ([]byte, error) {
	start := len(packet)
	packet = slices.Grow(packet, size)[:start+size]
	buffered := copy(packet[start:], p.unread)
	p.unread = p.unread[buffered:]
	_, err := io.ReadFull(p.stream, packet[start+buffered:])
	return packet, err
}

// retain keeps the last packet valid across further reads.
func (p *packets) retain() { p.in = nil }

// skipRefused passes over the rest of a packet that was too large. A client
// reads its error only after it has sent all, and expects it numbered accordingly.
func (p *packets) skipRefused(deadline time.Time) {
	defer p.followCompressedSequence()
	for size := p.refused; time.Now().Before(deadline); {
		for left := size; left > 0; left -= bufferBytes {
			if _, err := p.next(min(left, bufferBytes)); err != nil {
				return
			}
		}
		if size < maxPiece {
			return
		}
		var err error
		if size, err = p.readHeader(); err != nil {
			return
		}
	}
}

// followCompressedSequence numbers packets as MySQL does inside compressed frames.
func (p *packets) followCompressedSequence() {
	if p.compressed != nil {
		p.sequence = p.compressed.sequence
	}
}

// takeUnread hands over what was read ahead, to a layer that starts on the stream.
func (p *packets) takeUnread() io.Reader {
	ahead := bytes.NewReader(bytes.Clone(p.unread))
	p.unread = nil
	return io.MultiReader(ahead, p.stream)
}

// begin starts a packet. The caller appends its payload to buf, then calls end or cut.
func (p *packets) begin() (start int) {
	p.buf = append(p.buf, 0, 0, 0, 0)
	return len(p.buf) - headerBytes
}

func (p *packets) end(start int) {
	size := len(p.buf) - start - headerBytes
	if size >= maxPiece {
		p.write(bytes.Clone(p.cut(start)))
		return
	}
	putUint24(p.buf[start:], size)
	p.buf[start+3] = p.sequence
	p.sequence++
}

// cut takes back a packet that was begun. Its payload is valid until the next write.
func (p *packets) cut(start int) []byte {
	payload := p.buf[start+headerBytes:]
	p.buf = p.buf[:start]
	return payload
}

func (p *packets) write(payload []byte) {
	for {
		size := min(len(payload), maxPiece)
		p.buf = binary.LittleEndian.AppendUint32(p.buf, uint32(size)|uint32(p.sequence)<<24)
		p.buf = append(p.buf, payload[:size]...)
		p.sequence++
		if size < maxPiece {
			return
		}
		payload = payload[size:]
	}
}

func (p *packets) writeError(e *Error) {
	state := e.State
	if len(state) != len(generalState) {
		state = generalState
	}
	start := p.begin()
	p.buf = binary.LittleEndian.AppendUint16(append(p.buf, headerError), e.Number)
	p.buf = append(append(append(p.buf, '#'), state...), e.Message...)
	p.end(start)
}

// mark is a place in the output.
type mark struct {
	flushes  uint64
	offset   int
	sequence byte
}

func (p *packets) mark() mark { return mark{p.flushes, len(p.buf), p.sequence} }

// rewind takes back what was written after m, unless some of it was sent.
func (p *packets) rewind(m mark) bool {
	if m.flushes != p.flushes {
		return false
	}
	p.buf, p.sequence = p.buf[:m.offset], m.sequence
	return true
}

func (p *packets) flushIfFull() error {
	if len(p.buf) < flushBytes {
		return p.writeErr
	}
	return p.flush()
}

func (p *packets) flush() error {
	if p.writeErr == nil && len(p.buf) > 0 {
		_, p.writeErr = p.stream.Write(p.buf)
		p.followCompressedSequence()
	}
	p.buf = p.buf[:0]
	p.flushes++
	return p.writeErr
}

func (p *packets) shrink() {
	if cap(p.buf) > keptBytes {
		p.buf = nil
	}
}

// exchange sends a packet, after those that are waiting, and reads the reply.
func (p *packets) exchange(payload []byte) ([]byte, error) {
	p.write(payload)
	if err := p.flush(); err != nil {
		return nil, err
	}
	return p.read()
}
