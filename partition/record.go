package partition

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
)

// A record has the same bytes in the log and on the network. A frame is some records, one after another.
//
//	record:   length u32 | kind | partition | epoch | sequence | body
//	hold:     front | commit number | txn number | floor | participants | trace | locks | writes
//	outcome:  front | commit number | decision | timestamp
//
// The length counts what follows it. Numbers are uvarints. Participants, trace
// and locks each follow their length; the writes take the rest.
type recordKind uint8

const (
	// kindHold carries all that a transaction did in the partition.
	kindHold recordKind = 1 + iota
	// kindOutcome settles a transaction. Without a hold record before it, it refuses one.
	kindOutcome
	// kindEpoch is the first record of an epoch.
	kindEpoch
	// kindCut drops the records after its sequence. It stays in its node's log and has no sequence of its own.
	kindCut
)

// Decision is how a transaction ends. Its zero value means not yet.
type Decision uint8

const (
	// Aborted transactions leave nothing.
	Aborted Decision = 1 + iota
	// Committed transactions are visible from their timestamp on.
	Committed
	// Settled transactions committed without their front, at some time between their floor and their timestamp (R5).
	Settled
)

// Outcome is a decision and, unless that is to abort, its timestamp.
type Outcome struct {
	Decision Decision
	Time     layout.Timestamp
}

type record struct {
	kind      recordKind
	partition layout.Partition
	position  layout.Position
	commit    layout.CommitID

	txn          uint64
	floor        layout.Timestamp
	participants []byte
	trace        []byte
	locks        []byte
	writes       store.Writes

	outcome Outcome
}

// maxRecordOverhead bounds a record's bytes besides its participants, trace, locks and writes.
const maxRecordOverhead = 96

var errMalformed = errors.New("malformed record")

func (r *record) appendTo(frame []byte) []byte {
	start := len(frame)
	frame = append(frame, 0, 0, 0, 0, byte(r.kind))
	frame = appendNumbers(frame, uint64(r.partition), uint64(r.position.Epoch), uint64(r.position.Sequence))
	switch r.kind {
	case kindHold:
		frame = appendNumbers(frame, uint64(r.commit.Front), r.commit.Number, r.txn, uint64(r.floor))
		for _, field := range [...][]byte{r.participants, r.trace, r.locks} {
			frame = append(appendNumbers(frame, uint64(len(field))), field...)
		}
		frame = append(frame, r.writes...)
	case kindOutcome:
		frame = appendNumbers(frame, uint64(r.commit.Front), r.commit.Number, uint64(r.outcome.Decision), uint64(r.outcome.Time))
	case kindEpoch, kindCut:
	}
	binary.LittleEndian.PutUint32(frame[start:], uint32(len(frame)-start-4))
	return frame
}

// parse fills r from the start of frame, whose bytes it keeps, and returns the record's size.
func (r *record) parse(frame []byte) (size int, err error) {
	if len(frame) < 5 {
		return 0, errMalformed
	}
	if size = sizeOf(frame); size < 5 || size > len(frame) {
		return 0, errMalformed
	}
	in := fields{rest: frame[5:size:size]}
	*r = record{kind: recordKind(frame[4]), partition: layout.Partition(in.number())}
	r.position = layout.Position{Epoch: layout.Epoch(in.number()), Sequence: layout.Sequence(in.number())}
	switch r.kind {
	case kindHold:
		r.commit = layout.CommitID{Front: layout.Incarnation(in.number()), Number: in.number()}
		r.txn, r.floor = in.number(), layout.Timestamp(in.number())
		r.participants, r.trace, r.locks = in.bytes(), in.bytes(), in.bytes()
		r.writes = in.rest
		if _, ok := r.writes.Count(); !ok {
			return 0, errMalformed
		}
	case kindOutcome:
		r.commit = layout.CommitID{Front: layout.Incarnation(in.number()), Number: in.number()}
		r.outcome = Outcome{Decision: Decision(in.number()), Time: layout.Timestamp(in.number())}
		if d := r.outcome.Decision; d < Aborted || d > Settled || d != Aborted && r.outcome.Time == 0 {
			return 0, errMalformed
		}
	case kindEpoch, kindCut:
	default:
		return 0, fmt.Errorf("%w: unknown kind %d", errMalformed, r.kind)
	}
	if in.short {
		return 0, errMalformed
	}
	return size, nil
}

// eachRecord yields the records of a well-formed frame, with their partitions, without parsing their bodies.
func eachRecord(records []byte) iter.Seq2[layout.Partition, []byte] {
	return func(yield func(layout.Partition, []byte) bool) {
		for len(records) > 0 {
			size := sizeOf(records)
			in := fields{rest: records[5:]}
			if !yield(layout.Partition(in.number()), records[:size:size]) {
				return
			}
			records = records[size:]
		}
	}
}

func sizeOf(raw []byte) int { return 4 + int(binary.LittleEndian.Uint32(raw)) }

func kindOf(raw []byte) recordKind { return recordKind(raw[4]) }

func positionOf(raw []byte) layout.Position {
	in := fields{rest: raw[5:]}
	in.number()
	return layout.Position{Epoch: layout.Epoch(in.number()), Sequence: layout.Sequence(in.number())}
}

func appendNumbers(buf []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		buf = binary.AppendUvarint(buf, n)
	}
	return buf
}

// fields reads numbers and byte strings. After running short it yields zeros.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) number() uint64 {
	n, size := binary.Uvarint(f.rest)
	if size <= 0 {
		f.rest, f.short = nil, true
		return 0
	}
	f.rest = f.rest[size:]
	return n
}

func (f *fields) bytes() []byte {
	n := f.number()
	if n > uint64(len(f.rest)) {
		f.rest, f.short = nil, true
		return nil
	}
	field := f.rest[:n:n]
	f.rest = f.rest[n:]
	return field
}

// appendRuns writes a set as pairs of first partition and count, which keeps both one partition and all of them short.
func appendRuns(buf []byte, set layout.Set) []byte {
	var first, count uint64
	for p := range set.All() {
		if count > 0 && uint64(p) != first+count {
			buf, count = appendNumbers(buf, first, count), 0
		}
		if count++; count == 1 {
			first = uint64(p)
		}
	}
	return appendNumbers(buf, first, count)
}

func parseRuns(runs []byte) layout.Set {
	var set layout.Set
	for in := (fields{rest: runs}); len(in.rest) > 0; {
		first, count := in.number(), in.number()
		for p := first; p < min(first+count, layout.MaxPartitions); p++ {
			set.Add(layout.Partition(p))
		}
	}
	return set
}
