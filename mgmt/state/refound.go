package state

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/shoaldb/shoal/partition/layout"
)

// refoundingLead puts a refounded store's index and term beyond those of any
// other seat that survives, which then takes its snapshot in place of its own log.
const refoundingLead = 1 << 32

// currentTermKey is where Raft keeps its term.
const currentTermKey = "CurrentTerm"

// Seat is the share of a Raft store that a stopped node has: every entry that reached it, committed or not.
type Seat struct {
	Contents Contents
	Seats    []layout.Node

	dir         string
	index, term uint64
}

// ReadSeat reads the store in dir.
func ReadSeat(dir string) (*Seat, error) {
	s := &Seat{dir: dir}
	return s, s.withFiles(s.read)
}

func (s *Seat) withFiles(do func(*raftboltdb.BoltStore, raft.SnapshotStore) error) error {
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(s.dir, keptSnapshots, hclog.NewNullLogger())
	if err != nil {
		return err
	}
	disk, err := raftboltdb.NewBoltStore(filepath.Join(s.dir, logFile))
	if err != nil {
		return err
	}
	return errors.Join(do(disk, snapshots), disk.Close())
}

func (s *Seat) read(disk *raftboltdb.BoltStore, snapshots raft.SnapshotStore) error {
	m := &machine{clock: func() time.Duration { return 0 }}
	var configuration raft.Configuration
	kept, err := snapshots.List()
	if err != nil {
		return err
	}
	if len(kept) > 0 {
		meta, data, err := snapshots.Open(kept[0].ID)
		if err != nil {
			return err
		}
		if err := errors.Join(m.Restore(data), data.Close()); err != nil {
			return err
		}
		s.index, s.term, configuration = meta.Index, meta.Term, meta.Configuration
	}
	last, err := disk.LastIndex()
	for ; err == nil && s.index < last; s.index++ {
		var entry raft.Log
		if err := disk.GetLog(s.index+1, &entry); err != nil {
			return fmt.Errorf("entry %d of the manager's store: %w", s.index+1, err)
		}
		if s.term = entry.Term; entry.Type == raft.LogCommand {
			m.Apply(&entry)
		} else if entry.Type == raft.LogConfiguration {
			configuration = raft.DecodeConfiguration(entry.Data)
		}
	}
	s.Contents, s.Seats = m.contents(), withSuffrage(configuration, raft.Voter)
	return err
}

// Refound makes node the only seat, of a store that has the seat's contents and then the writes.
func (s *Seat) Refound(node layout.Node, writes []Write) error {
	m := &machine{image: image{s.Contents.Revision, s.Contents.Values}}
	if err := m.image.apply(swap{s.Contents.Revision, writes}); err != nil {
		return err
	}
	image, err := m.Snapshot()
	if err != nil {
		return err
	}
	index, term := s.index+refoundingLead, s.term+refoundingLead
	return s.withFiles(func(disk *raftboltdb.BoltStore, snapshots raft.SnapshotStore) error {
		if err := disk.SetUint64([]byte(currentTermKey), term); err != nil {
			return err
		}
		_, peerEncoder := raft.NewInmemTransport("")
		sink, err := snapshots.Create(raft.SnapshotVersionMax, index, term, onlySeat(node), index, peerEncoder)
		if err != nil {
			return err
		}
		if err := image.Persist(sink); err != nil {
			return err
		}
		return disk.DeleteRange(0, s.index)
	})
}
