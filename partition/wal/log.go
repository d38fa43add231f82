package wal

import (
	"errors"
	"fmt"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Offset is a place in the log. It counts bytes since the log began, over all segments.
type Offset uint64

// Urgency says whether somebody waits for a frame's sync.
type Urgency bool

const (
	// Urgent frames are synced as soon as the disk is free.
	Urgent Urgency = true
	// Lazy frames ride with the next urgent one, or are synced after lazyDelay.
	Lazy Urgency = false
)

const (
	lazyDelay = 10 * time.Millisecond
	// maxIdleBufferBytes bounds the buffer that is kept after a large block.
	maxIdleBufferBytes = 4 << 20
)

// ErrClosed says that the log was closed before it could do what was asked.
var ErrClosed = errors.New("the log is closed")

// Config describes a log. Its callbacks run on the log's goroutines, with no lock held.
type Config struct {
	FS  vfs.FS
	Dir string
	// SegmentBytes is the size at which a file is left for the next one.
	SegmentBytes int
	// Synced is told each offset below which the log has become durable.
	Synced func(Offset)
	// Fail is told of the first disk error. Nothing is synced after it.
	Fail func(error)
}

// Log is safe for concurrent use.
type Log struct {
	cfg     Config
	dir     vfs.File
	wake    chan struct{}
	closing chan struct{}
	workers sync.WaitGroup

	spares     chan string
	spareCount atomic.Int64
	preparing  atomic.Bool
	// reading keeps a segment's file open under its readers.
	reading sync.RWMutex

	mu       sync.Mutex
	progress sync.Cond
	segments []segment
	// block gathers the frames that end at end, behind room for a header.
	block  []byte
	end    Offset
	synced Offset
	// lazyEnd is what lazyTimer is to get synced, or zero while it is stopped.
	lazyEnd   Offset
	lazyTimer *time.Timer
	err       error
}

// Open replays the log in cfg.Dir, creating it if need be. All that it replays is durable.
func Open(cfg Config, replay Replay) (*Log, error) {
	if err := cfg.FS.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := cfg.FS.OpenDir(cfg.Dir)
	if err != nil {
		return nil, err
	}
	l := &Log{
		cfg: cfg, dir: dir,
		wake: make(chan struct{}, 1), closing: make(chan struct{}), spares: make(chan string, maxSpares),
	}
	l.progress.L = &l.mu
	end, err := l.recover(replay)
	var current segment
	if err == nil {
		l.end, l.synced = end, end
		current, err = l.resume(end)
	}
	if err != nil {
		return nil, errors.Join(err, l.closeFiles())
	}
	l.lazyTimer = time.AfterFunc(lazyDelay, l.syncLazy)
	l.workers.Go(func() { l.write(current) })
	return l, nil
}

// Append copies a frame to the end of the log and returns the offset of its first byte.
func (l *Log) Append(frame []byte, urgency Urgency) Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.block) == 0 {
		l.block = append(l.block, make([]byte, headerBytes)...)
		l.end += headerBytes
	}
	offset := l.end
	l.block = append(l.block, frame...)
	l.end += Offset(len(frame))
	if urgency == Urgent {
		l.urge()
	} else if l.lazyEnd == 0 {
		l.armLazy()
	}
	return offset
}

func (l *Log) urge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *Log) armLazy() {
	l.lazyEnd = l.end
	l.lazyTimer.Reset(lazyDelay)
}

func (l *Log) syncLazy() {
	l.mu.Lock()
	defer l.mu.Unlock()
	overdue := l.lazyEnd > l.synced
	l.lazyEnd = 0
	if overdue {
		l.urge()
	} else if len(l.block) > 0 && l.err == nil {
		l.armLazy()
	}
}

// Bounds returns where the oldest segment starts, and where the last frame ends.
func (l *Log) Bounds() (start, end Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.segments[0].start, l.end
}

// Sync returns once the log is durable below offset.
func (l *Log) Sync(offset Offset) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.synced < offset {
		if l.err != nil {
			return l.err
		}
		l.urge()
		l.progress.Wait()
	}
	return nil
}

// Read fills buf with a part of one frame, from offset on. It waits for that to be synced.
func (l *Log) Read(offset Offset, buf []byte) error {
	if err := l.Sync(offset + Offset(len(buf))); err != nil {
		return err
	}
	l.reading.RLock()
	defer l.reading.RUnlock()
	l.mu.Lock()
	segments, err := l.segments, l.err
	l.mu.Unlock()
	if err != nil {
		return err
	}
	i := sort.Search(len(segments), func(i int) bool { return segments[i].start > offset }) - 1
	if i < 0 {
		return fmt.Errorf("the log below offset %d has been released", segments[0].start)
	}
	_, err = segments[i].file.ReadAt(buf, int64(offset-segments[i].start))
	return err
}

// write is the log's goroutine. It turns what has gathered into a block, again and again.
func (l *Log) write(current segment) {
	var block []byte
	for closing := false; !closing; {
		select {
		case <-l.wake:
		case <-l.closing:
			closing = true
		}
		if cap(block) > maxIdleBufferBytes {
			block = nil
		}
		l.mu.Lock()
		block, l.block = l.block, block[:0]
		start, end, err := l.synced, l.end, l.err
		l.mu.Unlock()
		if len(block) == 0 || err != nil {
			continue
		}

		sealBlock(block, start, current.salt)
		if _, err = current.file.WriteAt(block, int64(start-current.start)); err == nil {
			err = current.file.SyncData()
		}
		if err != nil {
			l.fail(fmt.Errorf("write the log: %w", err))
			continue
		}
		l.mu.Lock()
		l.synced = end
		l.progress.Broadcast()
		l.mu.Unlock()
		l.cfg.Synced(end)

		if end-current.start >= Offset(l.cfg.SegmentBytes) {
			if current, err = l.startSegment(end); err != nil {
				l.fail(err)
			}
		}
	}
}

// stop makes err the answer to everything that waits, and reports whether it is the first.
func (l *Log) stop(err error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return false
	}
	l.err = err
	l.progress.Broadcast()
	return true
}

func (l *Log) fail(err error) {
	if l.stop(err) {
		l.cfg.Fail(err)
	}
}

// Close syncs what has been appended and closes the files. Later frames are never synced.
func (l *Log) Close() error {
	close(l.closing)
	l.workers.Wait()
	l.stop(ErrClosed)
	l.lazyTimer.Stop()
	l.reading.Lock()
	defer l.reading.Unlock()
	return l.closeFiles()
}

func (l *Log) closeFiles() error {
	err := l.dir.Close()
	for _, s := range l.segments {
		err = errors.Join(err, s.file.Close())
	}
	return err
}
