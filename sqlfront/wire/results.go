package wire

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
)

// The first byte of a reply.
const (
	headerOK        = 0x00
	headerMoreAuth  = 0x01
	headerLocalFile = 0xfb
	headerEOF       = 0xfe
	headerError     = 0xff
)

var errUnfinished = errors.New("the statement ended without a result")

// Summary ends a statement's result. After rows, only Warnings is sent.
type Summary struct {
	AffectedRows uint64 // see Conn.FoundRows
	LastInsertID uint64
	Warnings     uint16
	Info         string // such as "Rows matched: 1  Changed: 1  Warnings: 0"
}

// Results takes a session's answer to one command: any number of results, each
// with or without rows. It chooses the text or the binary format, and tells the
// client whether more results follow. It is valid until the command returns.
type Results struct {
	conn   *Conn
	out    *packets
	binary bool

	// The result being written.
	columns *Columns // nil outside Begin and End
	start   mark
	rows    int
	flags   Status
	cursor  *cursor // if set, takes the rows in place of the client

	// The row being written.
	rowStart int // its offset in out.buf
	next     int // its next column
	scratch  []byte
	spare    []byte // for conversions, as the value may be in scratch
	err      error

	// The last packet of a result waits until we know whether another follows.
	ending    ending
	hasEnding bool
}

type ending struct {
	Summary
	status    Status
	afterRows bool
}

// Begin starts a result with rows.
func (r *Results) Begin(columns *Columns) { r.begin(columns, 0) }

// BeginOutParams starts the one-row result in which a prepared CALL returns its OUT parameters.
func (r *Results) BeginOutParams(columns *Columns) { r.begin(columns, statusOutParams) }

func (r *Results) begin(columns *Columns, flags Status) {
	if r.columns != nil {
		panic("wire: Begin inside a result")
	}
	r.writeEnding(statusMoreResults)
	r.columns, r.flags, r.rows, r.next, r.start = columns, flags, 0, 0, r.out.mark()
	if r.cursor != nil {
		r.cursor.columns = columns
		return
	}
	r.writeHeader(columns, flags)
}

func (r *Results) writeHeader(columns *Columns, flags Status) {
	r.writeColumnCount(columns)
	r.writeDefinitions(columns.definitions)
	r.endDefinitions(flags)
}

func (r *Results) writeColumnCount(columns *Columns) {
	start := r.out.begin()
	r.out.buf = appendLength(r.out.buf, uint64(len(columns.list)))
	r.out.end(start)
}

func (r *Results) writeDefinitions(definitions [][]byte) {
	for _, definition := range definitions {
		r.out.write(definition)
	}
}

func (r *Results) endDefinitions(flags Status) {
	if !r.conn.has(capDeprecateEOF) {
		r.writeEOF(r.conn.status()|flags, 0)
	}
}

// EndRow ends a row, after one value for each column. An error means that the
// statement must stop, as when the client has gone.
func (r *Results) EndRow() error {
	if r.next != len(r.columns.list) {
		panic(fmt.Sprintf("wire: row of %d values for %d columns", r.next, len(r.columns.list)))
	}
	if r.err != nil {
		return r.err
	}
	r.next = 0
	r.rows++
	if r.cursor != nil {
		r.err = r.cursor.add(r.out.cut(r.rowStart))
		return r.err
	}
	r.out.end(r.rowStart)
	return r.out.flushIfFull()
}

// End ends a statement's result, with rows or without. It tells the client
// that the statement succeeded, so an autocommit statement commits first.
func (r *Results) End(summary Summary) {
	if r.err != nil {
		return // a row was lost, so the result cannot end well
	}
	if r.next != 0 {
		panic("wire: End inside a row")
	}
	r.conn.skipUpload()
	r.writeEnding(statusMoreResults)
	r.ending = ending{Summary: summary, status: r.conn.status() | r.flags, afterRows: r.columns != nil}
	r.hasEnding, r.columns, r.flags = true, nil, 0
}

// Retract takes back all that was written since Begin, so that the statement
// can run again. It reports false if some of that has been sent already.
func (r *Results) Retract() bool {
	if r.columns == nil {
		return true
	}
	if !r.out.rewind(r.start) {
		return false
	}
	if r.cursor != nil {
		r.cursor.close()
	}
	r.columns, r.next, r.flags, r.err = nil, 0, 0, nil
	return true
}

// ended passes on what a session returned, unless it left its answer unfinished.
func (r *Results) ended(err error) error {
	if err == nil && (r.columns != nil || !r.hasEnding) {
		return cmp.Or(r.err, errUnfinished)
	}
	return err
}

// finish completes the answer to a command that returned err.
func (r *Results) finish(err error) {
	if err != nil {
		r.fail(err)
	} else if r.cursor != nil && r.cursor.columns != nil {
		r.openCursor()
	}
	r.writeEnding(0)
	r.columns, r.cursor, r.next, r.flags, r.err, r.binary = nil, nil, 0, 0, nil, false
	if max(cap(r.scratch), cap(r.spare)) > bufferBytes {
		r.scratch, r.spare = nil, nil
	}
}

func (r *Results) fail(err error) {
	if r.next > 0 {
		r.out.cut(r.rowStart)
	}
	if r.rows == 0 || r.cursor != nil {
		r.Retract()
	}
	r.writeEnding(statusMoreResults)
	r.out.writeError(clientError(err))
}

func (r *Results) writeEnding(more Status) {
	if !r.hasEnding {
		return
	}
	r.hasEnding = false
	if more != 0 && r.cursor != nil {
		r.abandonCursor()
	}
	if e := &r.ending; e.afterRows {
		r.writeEndOfRows(e.status|more, e.Warnings)
	} else {
		r.writeOK(headerOK, e.status|more, e.Summary)
	}
}

func (r *Results) writeEndOfRows(status Status, warnings uint16) {
	if r.conn.has(capDeprecateEOF) {
		r.writeOK(headerEOF, status, Summary{Warnings: warnings})
	} else {
		r.writeEOF(status, warnings)
	}
}

func (r *Results) writeOK(header byte, status Status, s Summary) {
	start := r.out.begin()
	b := append(r.out.buf, header)
	b = appendLength(b, s.AffectedRows)
	b = appendLength(b, s.LastInsertID)
	b = binary.LittleEndian.AppendUint16(b, uint16(status))
	b = binary.LittleEndian.AppendUint16(b, s.Warnings)
	if s.Info != "" {
		b = appendSized(b, s.Info)
	}
	r.out.buf = b
	r.out.end(start)
}

func (r *Results) writeEOF(status Status, warnings uint16) {
	r.out.write([]byte{headerEOF, byte(warnings), byte(warnings >> 8), byte(status), byte(status >> 8)})
}
