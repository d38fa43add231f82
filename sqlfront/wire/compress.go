package wire

import (
	"bytes"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	// A frame's header has its size, its number, and the size of its contents,
	// which is 0 if they are not compressed.
	frameHeaderBytes = 7
	// Less than this is not worth compressing.
	minCompressedBytes = 50
)

// algorithm compresses whole frames. Its state is shared by all connections.
type algorithm interface {
	appendCompressed(dst, src []byte) []byte
	// expand reports whether src holds just enough to fill dst.
	expand(dst, src []byte) bool
}

// compressor carries the stream of packets in compressed frames.
type compressor struct {
	r         io.Reader
	w         io.Writer
	algorithm algorithm
	sequence  byte

	header               [frameHeaderBytes]byte
	frame, plain, output []byte
	unread               []byte
}

func (c *compressor) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		if err := c.readFrame(); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.unread)
	if c.unread = c.unread[n:]; len(c.unread) == 0 {
		c.unread, c.frame, c.plain = nil, emptied(c.frame), emptied(c.plain)
	}
	return n, nil
}

func (c *compressor) readFrame() error {
	if _, err := io.ReadFull(c.r, c.header[:]); err != nil {
		return err
	}
	size, plainSize := uint24(c.header[:]), uint24(c.header[4:])
	c.sequence = c.header[3] + 1
	c.frame = slices.Grow(c.frame[:0], size)[:size]
	if _, err := io.ReadFull(c.r, c.frame); err != nil {
		return err
	}
	if plainSize == 0 {
		c.unread = c.frame
		return nil
	}
	c.plain = slices.Grow(c.plain[:0], plainSize)[:plainSize]
	if !c.algorithm.expand(c.plain, c.frame) {
		return errUncompress
	}
	c.unread = c.plain
	return nil
}

func (c *compressor) Write(p []byte) (int, error) {
	for plain := range slices.Chunk(p, maxPiece) {
		frame := append(c.output, make([]byte, frameHeaderBytes)...)
		if len(plain) >= minCompressedBytes {
			frame = c.algorithm.appendCompressed(frame, plain)
		}
		if size := len(frame) - frameHeaderBytes; size > 0 && size < len(plain) {
			putUint24(frame[4:], len(plain))
		} else {
			frame = append(frame[:frameHeaderBytes], plain...)
		}
		putUint24(frame, len(frame)-frameHeaderBytes)
		frame[3] = c.sequence
		c.sequence++
		c.output = emptied(frame)
		if _, err := c.w.Write(frame); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// emptied returns b for reuse, unless it is too large to keep.
func emptied(b []byte) []byte {
	if cap(b) > keptBytes {
		return nil
	}
	return b[:0]
}

type zlibAlgorithm struct{ writers sync.Pool }

var sharedZlib = &zlibAlgorithm{writers: sync.Pool{New: func() any { return zlib.NewWriter(nil) }}}

func (z *zlibAlgorithm) appendCompressed(dst, src []byte) []byte {
	w := z.writers.Get().(*zlib.Writer)
	defer z.writers.Put(w)
	out := bytes.NewBuffer(dst)
	w.Reset(out)
	_, _ = w.Write(src) // a bytes.Buffer takes everything
	_ = w.Close()
	return out.Bytes()
}

func (*zlibAlgorithm) expand(dst, src []byte) bool {
	r, err := zlib.NewReader(bytes.NewReader(src))
	if err != nil {
		return false
	}
	if _, err := io.ReadFull(r, dst); err != nil {
		return false
	}
	// Only reading to the end verifies the checksum.
	surplus, err := io.ReadAll(io.LimitReader(r, 1))
	return err == nil && len(surplus) == 0
}

type zstdAlgorithm struct {
	encoder *zstd.Encoder
	decoder *zstd.Decoder
}

var sharedZstd = sync.OnceValue(func() zstdAlgorithm {
	// These fail only on a wrong option.
	encoder, _ := zstd.NewWriter(nil)
	decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
	return zstdAlgorithm{encoder, decoder}
})

func (z zstdAlgorithm) appendCompressed(dst, src []byte) []byte {
	return z.encoder.EncodeAll(src, dst)
}

func (z zstdAlgorithm) expand(dst, src []byte) bool {
	plain, err := z.decoder.DecodeAll(src, dst[:0:len(dst)])
	return err == nil && len(plain) == len(dst) && copy(dst, plain) == len(dst)
}
