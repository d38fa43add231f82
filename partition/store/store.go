package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/tidwall/btree"

	"github.com/shoaldb/shoal/partition/layout"
)

// Keys that start with 0x00 are the store's own.
var (
	horizonKey = []byte("\x00horizon")
	noteKey    = []byte("\x00note")
)

// Config describes a store.
type Config struct {
	FS            vfs.FS
	Dir           string
	Partitions    int
	CacheBytes    int64
	MemtableBytes int64
	Logger        *slog.Logger
	// Fail is told of disk errors that no call can return.
	Fail func(error)
}

// Store is safe for concurrent use.
type Store struct {
	db *pebble.DB

	// writing orders all changes to Pebble.
	writing sync.Mutex

	mu      sync.RWMutex
	recent  *btree.BTreeG[*entry]
	byKey   map[string]*entry
	pending map[*Batch]struct{}
	// recentBytes estimates the memory that the map holds.
	recentBytes atomic.Int64

	view atomic.Pointer[view]
	// viewing orders changes of view.
	viewing sync.Mutex
}

// Open opens or creates a store. It serves no partition until Serve names some.
func Open(cfg Config) (*Store, error) {
	options := &pebble.Options{
		FS:                 cfg.FS,
		DisableWAL:         true,
		FormatMajorVersion: pebble.FormatColumnarBlocks,
		CacheSize:          cfg.CacheBytes,
		MemTableSize:       uint64(cfg.MemtableBytes),
		// Writers are slowed before they log, by the size of the map; Pebble should not stall as well.
		MemTableStopWritesThreshold: 4,
		L0StopWritesThreshold:       64,
		Logger:                      pebbleLogger{cfg.Logger, cfg.Fail},
		EventListener:               &pebble.EventListener{BackgroundError: cfg.Fail},
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.Levels[0].BlockSize = 16 << 10
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	db, err := pebble.Open(cfg.Dir, options)
	if err != nil {
		return nil, fmt.Errorf("open the row store: %w", err)
	}
	s := &Store{
		db:      db,
		recent:  btree.NewBTreeGOptions(func(a, b *entry) bool { return a.key < b.key }, btree.Options{NoLocks: true}),
		byKey:   map[string]*entry{},
		pending: map[*Batch]struct{}{},
	}
	stored, err := s.own(horizonKey)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	horizon, _ := binary.Uvarint(stored)
	s.view.Store(newView(cfg.Partitions, layout.Timestamp(horizon)))
	return s, nil
}

// Close drops whatever has not been flushed. No read may be under way.
func (s *Store) Close() error {
	s.unpin(func(*pin) bool { return true })
	return s.db.Close()
}

func (s *Store) own(key []byte) ([]byte, error) {
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return bytes.Clone(value), closer.Close()
}

// Note returns what was last given to Flush, or nil.
func (s *Store) Note() ([]byte, error) { return s.own(noteKey) }

// Flush makes all that has been written to Pebble durable, and the caller's
// note with it. After a crash the note is never newer than the rows.
func (s *Store) Flush(note []byte) error {
	if err := s.db.Set(noteKey, note, pebble.NoSync); err != nil {
		return err
	}
	return s.db.Flush()
}

// Discard deletes the rows in [start, end), also under open pins. Writes that
// are still pending there stay, until a later Discard.
func (s *Store) Discard(start, end []byte) error {
	if err := s.dropRecent(start, end, func(e *entry) bool { return e.newest.batch.decided() }); err != nil {
		return err
	}
	rows, err := s.db.NewIter(&pebble.IterOptions{LowerBound: start, UpperBound: end})
	if err != nil {
		return err
	}
	found := rows.First()
	if err := rows.Close(); err != nil || !found {
		return err
	}
	return s.db.Excise(context.Background(), pebble.KeyRange{Start: start, End: end})
}

// EstimateBytes tells roughly how much of Pebble's files [start, end) takes. It is zero if that is not known.
func (s *Store) EstimateBytes(start, end []byte) uint64 {
	size, _ := s.db.EstimateDiskUsage(start, end)
	return size
}

// appendStored appends what Pebble holds for a row:
//
//	partition uvarint | sequence uvarint | value
func appendStored(buf []byte, p layout.Partition, sequence layout.Sequence, value []byte) []byte {
	buf = binary.AppendUvarint(buf, uint64(p))
	buf = binary.AppendUvarint(buf, uint64(sequence))
	return append(buf, value...)
}

func splitStored(stored []byte) (p layout.Partition, sequence layout.Sequence, value []byte) {
	partition, n := binary.Uvarint(stored)
	written, m := binary.Uvarint(stored[n:])
	return layout.Partition(partition), layout.Sequence(written), stored[n+m:]
}

type pebbleLogger struct {
	log  *slog.Logger
	fail func(error)
}

func (l pebbleLogger) Infof(format string, args ...any) { l.log.Debug(fmt.Sprintf(format, args...)) }

func (l pebbleLogger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

// Fatalf must not return: Pebble goes on as if the process were gone.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	l.fail(err)
	panic(err)
}
