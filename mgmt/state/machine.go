package state

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"github.com/tinylib/msgp/msgp"
)

// format leads every log entry and snapshot.
const format = 1

func encode(m msgp.Marshaler) ([]byte, error) { return m.MarshalMsg([]byte{format}) }

func decode(data []byte, into msgp.Unmarshaler) error {
	if len(data) == 0 || data[0] != format {
		return fmt.Errorf("the manager's store is not in format %d, the one that this version reads", format)
	}
	_, err := into.UnmarshalMsg(data[1:])
	return err
}

// machine is the state machine that Raft replicates.
type machine struct {
	clock func() time.Duration
	// received is when the latest swap reached this node, or later. A swap is
	// applied only once it is known to be committed, which may take an election.
	received atomic.Int64

	mu    sync.Mutex
	image image
}

func (m *machine) noteSwap() { m.received.Store(int64(m.clock())) }

func (m *machine) contents() Contents {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.clock()
	return m.image.contents(max(0, now-time.Duration(m.received.Load())))
}

func (m *machine) Apply(entry *raft.Log) any {
	var s swap
	if err := decode(entry.Data, &s); err != nil {
		// To skip an entry would make this seat differ from the others.
		panic(fmt.Errorf("entry %d: %w", entry.Index, err))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.image.apply(s)
}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, err := encode(&m.image)
	return snapshot(data), err
}

func (m *machine) Restore(from io.ReadCloser) error {
	data, err := io.ReadAll(from)
	if err != nil {
		return err
	}
	var restored image
	if err := decode(data, &restored); err != nil {
		return err
	}
	m.noteSwap()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.image = restored
	return nil
}

type snapshot []byte

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if _, err := sink.Write(s); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}

// watchedLog tells the machine when swaps arrive, and the transport when the disk hangs.
type watchedLog struct {
	raft.LogStore
	machine   *machine
	transport *transport
}

func (l watchedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l watchedLog) StoreLogs(entries []*raft.Log) error {
	if slices.ContainsFunc(entries, func(e *raft.Log) bool { return e.Type == raft.LogCommand }) {
		l.machine.noteSwap()
	}
	l.transport.writing.Store(new(time.Now()))
	defer l.transport.writing.Store(nil)
	return l.LogStore.StoreLogs(entries)
}
