package wal

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// segmentName holds the offset at which a segment starts, and its salt. Names sort by offset.
	segmentName = "%016x-%08x.log"
	// spareName is a file kept ready to become the next segment.
	spareName = "spare-%d"
	// maxSpares bounds the released segments that are kept for reuse.
	maxSpares = 8
)

// segment is one file of the log. Its blocks reach to where the next one starts.
type segment struct {
	start Offset
	salt  uint32
	file  vfs.File
}

func (s segment) name() string { return fmt.Sprintf(segmentName, uint64(s.start), s.salt) }

func (l *Log) path(name string) string { return l.cfg.FS.PathJoin(l.cfg.Dir, name) }

func (l *Log) sparePath() string { return l.path(fmt.Sprintf(spareName, l.spareCount.Add(1))) }

// startSegment makes the file to which blocks go from offset start on.
func (l *Log) startSegment(start Offset) (segment, error) {
	s := segment{start: start, salt: rand.Uint32()}
	var err error
	select {
	case spare := <-l.spares:
		err = l.cfg.FS.Rename(spare, l.path(s.name()))
	default:
	}
	if err == nil {
		s.file, err = l.cfg.FS.OpenReadWrite(l.path(s.name()), vfs.WriteCategoryUnspecified)
	}
	if err == nil {
		err = l.dir.Sync()
	}
	if err != nil {
		return s, fmt.Errorf("start log segment: %w", err)
	}
	l.mu.Lock()
	l.segments = append(l.segments, s)
	l.mu.Unlock()
	if len(l.spares) == 0 && l.preparing.CompareAndSwap(false, true) {
		l.workers.Go(l.prepareSpare)
	}
	return s, nil
}

// prepareSpare writes a file full of zeros. Syncing over written blocks is far
// cheaper than syncing a file that grows, or one that is merely allocated.
func (l *Log) prepareSpare() {
	defer l.preparing.Store(false)
	path := l.sparePath()
	file, err := l.cfg.FS.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		l.fail(err)
		return
	}
	// Small writes keep the page cache's folios small, and so the cost of syncing one.
	zeros := make([]byte, 4<<10)
	for n := 0; n < l.cfg.SegmentBytes && err == nil; n += len(zeros) {
		_, err = file.Write(zeros)
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = l.keepSpare(path)
	}
	if err != nil {
		l.fail(fmt.Errorf("preallocate log segment: %w", err))
	}
}

func (l *Log) keepSpare(path string) error {
	select {
	case l.spares <- path:
		return nil
	default:
		return l.cfg.FS.Remove(path)
	}
}

// Release gives up the segments that lie wholly below offset, oldest first.
// Calls must not overlap.
func (l *Log) Release(offset Offset) error {
	for {
		l.mu.Lock()
		if len(l.segments) < 2 || l.segments[1].start > offset {
			l.mu.Unlock()
			return nil
		}
		s := l.segments[0]
		l.segments = l.segments[1:]
		l.mu.Unlock()

		l.reading.Lock()
		err := s.file.Close()
		l.reading.Unlock()
		spare := l.sparePath()
		if err = errors.Join(err, l.cfg.FS.Rename(l.path(s.name()), spare), l.dir.Sync()); err == nil {
			err = l.keepSpare(spare)
		}
		if err != nil {
			return fmt.Errorf("release log segment: %w", err)
		}
	}
}

func readFile(file vfs.File) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(io.NewSectionReader(file, 0, info.Size()), data)
	return data, err
}
