package wal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrDamaged says that a part of the log that had been synced cannot be read.
var ErrDamaged = errors.New("the log is damaged")

// Replay is given the frames of one block, and the offset of their first byte. It may keep them.
type Replay func(offset Offset, frames []byte) error

// recover replays the segments in the directory and returns where the log ends.
func (l *Log) recover(replay Replay) (end Offset, err error) {
	if err := l.openSegments(); err != nil {
		return 0, err
	}
	for i, s := range l.segments {
		if i > 0 && s.start != end {
			return 0, fmt.Errorf("%w: nothing can be read from offset %d to %s", ErrDamaged, end, s.name())
		}
		if end, err = replaySegment(s, replay); err != nil {
			return 0, err
		}
	}
	if len(l.segments) == 0 {
		return 0, nil
	}
	// If only the process died, the last block may still be in the page cache alone.
	last := l.segments[len(l.segments)-1]
	return end, last.file.SyncData()
}

func (l *Log) openSegments() error {
	names, err := l.cfg.FS.List(l.cfg.Dir)
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		var s segment
		if _, err := fmt.Sscanf(name, spareName, new(int)); err == nil {
			if err := l.cfg.FS.Remove(l.path(name)); err != nil {
				return err
			}
		} else if _, err := fmt.Sscanf(name, segmentName, &s.start, &s.salt); err == nil {
			if s.file, err = l.cfg.FS.OpenReadWrite(l.path(name), vfs.WriteCategoryUnspecified); err != nil {
				return err
			}
			l.segments = append(l.segments, s)
		}
	}
	return nil
}

func replaySegment(s segment, replay Replay) (end Offset, err error) {
	data, err := readFile(s.file)
	if err != nil {
		return 0, err
	}
	end = s.start
	for {
		frames, ok := openBlock(data, end, s.salt)
		if !ok {
			break
		}
		// The clone lets the file's contents go while a few frames live on.
		if err := replay(end+headerBytes, slices.Clone(frames)); err != nil {
			return 0, fmt.Errorf("replay %s at offset %d: %w", s.name(), end, err)
		}
		data = data[headerBytes+len(frames):]
		end += Offset(headerBytes + len(frames))
	}
	for i := 1; i < len(data); i++ {
		if _, ok := openBlock(data[i:], end+Offset(i), s.salt); ok {
			return 0, fmt.Errorf("%w: %s has a bad block at offset %d, and a good one after it", ErrDamaged, s.name(), end)
		}
	}
	return end, nil
}

// resume returns the segment to write to. It never writes over a torn block:
// what was left of that could complete a later torn block of the same place.
func (l *Log) resume(end Offset) (segment, error) {
	if n := len(l.segments); n > 0 && l.segments[n-1].start == end {
		// An empty segment gets a new salt in place, since its name may be all that says where the log ends.
		empty := l.segments[n-1]
		l.segments = l.segments[:n-1]
		if err := empty.file.Close(); err != nil {
			return segment{}, err
		}
		l.spares <- l.path(empty.name())
	}
	return l.startSegment(end)
}
