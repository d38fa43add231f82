package store

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shoaldb/shoal/partition/layout"
)

// A chunk ends at chunkBytes of rows, or after chunkKeys keys if few of them are wanted.
const (
	chunkBytes = 1 << 20
	chunkKeys  = 32 << 10
)

// FirstCursor is where the first chunk starts.
var FirstCursor = []byte{0x01}

// Chunk is a run of Pebble's rows, in the form in which Pebble holds them.
type Chunk struct {
	Rows Writes
	// Next is the key at which the next chunk starts, or nil after the last.
	Next []byte
	// Horizon is the store's, after the rows were read.
	Horizon layout.Timestamp
}

// Export reads the chunk that starts at cursor.
// It takes no snapshot: each chunk shows Pebble at a moment of its own.
func (s *Store) Export(cursor []byte, wanted func(layout.Partition, layout.Sequence) bool) (Chunk, error) {
	rows, err := s.db.NewIter(&pebble.IterOptions{LowerBound: cursor})
	if err != nil {
		return Chunk{}, err
	}
	chunk := Chunk{Rows: make(Writes, 0, chunkBytes+chunkBytes/16)}
	seen := 0
	for ok := rows.First(); ok; ok = rows.Next() {
		if seen++; seen > chunkKeys || len(chunk.Rows) >= chunkBytes {
			chunk.Next = bytes.Clone(rows.Key())
			break
		}
		if p, sequence, _ := splitStored(rows.Value()); wanted(p, sequence) {
			chunk.Rows.Add(Write{Key: rows.Key(), Value: rows.Value()})
		}
	}
	chunk.Horizon = s.Horizon()
	return chunk, rows.Close()
}

// Import writes another store's chunk of the given partitions, and gives them its horizon.
func (s *Store) Import(partitions layout.Set, chunk Chunk) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	batch := s.db.NewBatchWithSize(len(chunk.Rows) + len(chunk.Rows)/8)
	defer batch.Close()
	if err := s.raiseHorizon(batch, partitions, chunk.Horizon); err != nil {
		return err
	}
	for row := range chunk.Rows.All() {
		if err := batch.Set(row.Key, row.Value, nil); err != nil {
			return err
		}
	}
	return batch.Commit(pebble.NoSync)
}

// Empty deletes all rows of some partitions that are not served and get no new
// writes. It calls pause after each chunk, and gives up if that fails.
func (s *Store) Empty(partitions layout.Set, pause func() error) error {
	if err := s.dropRecent(nil, nil, func(e *entry) bool { return partitions.Has(e.newest.batch.partition) }); err != nil {
		return err
	}
	for cursor := FirstCursor; cursor != nil; {
		chunk, err := s.Export(cursor, func(p layout.Partition, _ layout.Sequence) bool { return partitions.Has(p) })
		if err == nil {
			err = s.deleteRows(chunk.Rows)
		}
		if err == nil {
			err = pause()
		}
		if err != nil {
			return err
		}
		cursor = chunk.Next
	}
	return nil
}

func (s *Store) deleteRows(rows Writes) error {
	batch := s.db.NewBatch()
	defer batch.Close()
	for row := range rows.All() {
		if err := batch.Delete(row.Key, nil); err != nil {
			return err
		}
	}
	return batch.Commit(pebble.NoSync)
}
