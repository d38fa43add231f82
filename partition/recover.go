package partition

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shoaldb/shoal/partition/store"
	"github.com/shoaldb/shoal/partition/wal"
)

// recover opens Pebble, reads the last checkpoint's note, and replays the log over it.
func (s *Server) recover() (err error) {
	cfg := s.cfg
	s.rows, err = store.Open(store.Config{
		FS: cfg.FS, Dir: cfg.FS.PathJoin(cfg.Dir, "rows"), Partitions: cfg.Partitions,
		CacheBytes: s.budget.cache, MemtableBytes: s.budget.memtable, Logger: cfg.Logger, Fail: s.fail,
	})
	if err != nil {
		return err
	}
	n, err := s.readNote()
	if err == nil {
		s.log, err = wal.Open(wal.Config{
			FS: cfg.FS, Dir: cfg.FS.PathJoin(cfg.Dir, "log"), SegmentBytes: s.budget.segment, Synced: s.logSynced, Fail: s.fail,
		}, s.replay)
	}
	if err != nil {
		return errors.Join(err, s.rows.Close())
	}

	start, end := s.log.Bounds()
	if start > n.LogFrom || end < n.LogTo {
		err = fmt.Errorf("%w: it covers offsets %d to %d, and the rows need %d to %d", wal.ErrDamaged, start, end, n.LogFrom, n.LogTo)
	} else {
		err = syncDir(cfg.FS, cfg.Dir)
	}
	if err != nil {
		return errors.Join(err, s.log.Close(), s.rows.Close())
	}
	s.durable = end
	s.checkpointed.Store(uint64(n.LogTo))
	for i := range s.replicas {
		s.replicas[i].advanceSynced(end)
	}
	return nil
}

func syncDir(fs vfs.FS, name string) error {
	dir, err := fs.OpenDir(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (s *Server) readNote() (n note, err error) {
	encoded, err := s.rows.Note()
	if err != nil || encoded == nil {
		return n, err
	}
	if _, err = n.UnmarshalMsg(encoded); n.Format > formatVersion {
		return n, fmt.Errorf("the rows have format %d, and this version of Shoal knows formats up to %d", n.Format, formatVersion)
	} else if err != nil {
		return n, fmt.Errorf("read the checkpoint: %w", err)
	}
	if len(n.Replicas) != len(s.replicas) {
		return n, fmt.Errorf("the rows are in %d partitions, and the cluster has %d", len(n.Replicas), len(s.replicas))
	}
	for i := range s.replicas {
		s.replicas[i].load(n.Replicas[i])
	}
	s.raiseDone(n.Done)
	return n, nil
}

func (s *Server) replay(offset wal.Offset, records []byte) error {
	for len(records) > 0 {
		var rec record
		size, err := rec.parse(records)
		if err != nil || int(rec.partition) >= len(s.replicas) {
			return errors.Join(wal.ErrDamaged, err)
		}
		if r := &s.replicas[rec.partition]; offset >= r.LogFrom && !r.Torn {
			if last := r.last(); rec.kind != kindCut && rec.position.Sequence != last.Sequence+1 {
				return fmt.Errorf("%w: in partition %d, record %v follows %v", wal.ErrDamaged, r.id, rec.position, last)
			}
			r.apply(s.rows, &rec, offset, size)
		}
		records, offset = records[size:], offset+wal.Offset(size)
	}
	return nil
}
