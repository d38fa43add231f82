package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
)

// A cursor keeps this much in memory, and the rest in a file.
const cursorMemoryBytes = 256 << 10

// cursor holds the rows of a statement that has run to its end, for the client
// to fetch at leisure. As in MySQL, it holds no locks and no snapshot.
type cursor struct {
	dir     string
	columns *Columns // nil while there is no result
	rows    uint64   // not fetched yet

	// Each row follows its size, first in file and then in tail.
	file   *os.File
	tail   []byte
	reader *bufio.Reader
}

func (c *cursor) add(row []byte) error {
	c.rows++
	c.tail = append(binary.AppendUvarint(c.tail, uint64(len(row))), row...)
	if len(c.tail) < cursorMemoryBytes {
		return nil
	}
	if err := c.spill(); err != nil {
		return fmt.Errorf("store the rows of a cursor: %w", err)
	}
	return nil
}

func (c *cursor) spill() (err error) {
	if c.file == nil {
		if c.file, err = os.CreateTemp(c.dir, "cursor-"); err != nil {
			return err
		}
		// Without a name, it cannot outlive the process.
		if err = os.Remove(c.file.Name()); err != nil {
			return err
		}
	}
	_, err = c.file.Write(c.tail)
	c.tail = c.tail[:0]
	return err
}

// send passes up to limit rows to the client.
func (c *cursor) send(out *packets, limit uint64) error {
	if c.reader == nil {
		var stored io.Reader = bytes.NewReader(c.tail)
		if c.file != nil {
			stored = io.MultiReader(io.NewSectionReader(c.file, 0, math.MaxInt64), stored)
		}
		c.reader = bufio.NewReader(stored)
	}
	for range min(limit, c.rows) {
		if err := c.sendRow(out); err != nil {
			return fmt.Errorf("send the rows of a cursor: %w", err)
		}
	}
	return nil
}

func (c *cursor) sendRow(out *packets) error {
	size, err := binary.ReadUvarint(c.reader)
	if err != nil {
		return err
	}
	start := out.begin()
	out.buf = slices.Grow(out.buf, int(size))[:len(out.buf)+int(size)]
	if _, err := io.ReadFull(c.reader, out.buf[start+headerBytes:]); err != nil {
		out.cut(start)
		return err
	}
	out.end(start)
	c.rows--
	return out.flushIfFull()
}

// close leaves the cursor as it was new.
func (c *cursor) close() {
	if c.file != nil {
		_ = c.file.Close()
	}
	*c = cursor{dir: c.dir}
}

// openCursor answers an execution with the columns alone.
func (r *Results) openCursor() {
	r.writeColumnCount(r.cursor.columns)
	r.writeDefinitions(r.cursor.columns.definitions)
	r.ending.status |= statusCursorExists
}

// abandonCursor sends the rows after all, because a cursor holds only one
// result and the statement, a CALL, has several.
func (r *Results) abandonCursor() {
	held := r.cursor
	r.cursor = nil
	defer held.close()
	if held.columns == nil {
		return
	}
	r.writeHeader(held.columns, r.ending.status&statusOutParams)
	if err := held.send(r.out, held.rows); err != nil {
		r.out.writeErr = err
	}
}

func (c *Conn) fetch(d *decoder) error {
	id := *d
	s, err := c.findStatement(d, "mysqld_stmt_fetch")
	if err != nil {
		return err
	}
	wanted := d.uint(4)
	if d.failed {
		return errMalformed
	}
	if s.cursor == nil || s.cursor.columns == nil {
		return Errorf(1421, generalState, "The statement (%d) has no open cursor.", id.uint(4))
	}
	status := statusCursorExists
	if wanted > s.cursor.rows {
		status = statusLastRowSent
		defer s.closeCursor()
	}
	if err := s.cursor.send(&c.packets, wanted); err != nil {
		s.closeCursor()
		return err
	}
	c.results.writeEndOfRows(c.status()|status, 0)
	return nil
}
