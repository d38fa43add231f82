package txn

import (
	"errors"
	"fmt"

	"github.com/shoaldb/shoal/partition/layout"
)

// These errors fail a statement and leave its transaction open. So do a
// context's error, *DuplicateError and *UnavailableError.
var (
	// ErrLockWaitTimeout says that a lock was not granted within Options.LockWait.
	ErrLockWaitTimeout = errors.New("lock wait timeout exceeded")
	// ErrLocked says that a NoWait request met a lock.
	ErrLocked = errors.New("row is locked")
	// ErrTooLarge says that the transaction's writes would exceed MaxWriteBytes.
	ErrTooLarge = errors.New("transaction is too large")
)

// ErrAborted is wrapped by every error after which the transaction is known not
// to have committed and cannot go on. The caller rolls it back and may start it again.
var ErrAborted = errors.New("transaction aborted")

var (
	// ErrDeadlock says that the transaction was chosen to break a cycle of lock waits.
	ErrDeadlock = fmt.Errorf("%w: deadlock", ErrAborted)
	// ErrLocksLost says that an owner or the front itself failed while the transaction was open.
	ErrLocksLost = fmt.Errorf("%w: its locks were lost in a failover", ErrAborted)
	// ErrSnapshotLost says that no copy can answer for the transaction's snapshot any more.
	ErrSnapshotLost = fmt.Errorf("%w: its snapshot was lost in a failover", ErrAborted)
)

// ErrOutcomeUnknown says that the transaction may or may not commit. The
// caller must neither retry it nor report a rollback: it closes the client's connection.
var ErrOutcomeUnknown = errors.New("outcome of the commit is unknown")

// DuplicateError says that an inserted key exists.
type DuplicateError struct {
	Key Key
	// Value is what the failed Insert would have written.
	Value []byte
}

func (e *DuplicateError) Error() string { return "duplicate key" }

// UnavailableError says that a partition was not served in time.
type UnavailableError struct {
	Partition layout.Partition
	// Nodes are those that the partition waits for.
	Nodes []layout.Node
}

func (e *UnavailableError) Error() string {
	return fmt.Sprintf("partition %d is unavailable: it waits for nodes %v", e.Partition, e.Nodes)
}

// ErrNoManager says that the manager gave no timestamp or lease in time.
var ErrNoManager = errors.New("the cluster's manager is unavailable")

// errBounced is statusBounced within a node. It never leaves the package.
var errBounced = errors.New("the node cannot answer for the partition")

var statusErrors = [...]error{
	statusOK:           nil,
	statusBounced:      errBounced,
	statusLocksLost:    ErrLocksLost,
	statusSnapshotLost: ErrSnapshotLost,
	statusDeadlock:     ErrDeadlock,
	statusTimeout:      ErrLockWaitTimeout,
	statusLocked:       ErrLocked,
	statusUnknown:      ErrOutcomeUnknown,
}

func (s status) err() error {
	if int(s) >= len(statusErrors) {
		return fmt.Errorf("unknown status %d", s)
	}
	return statusErrors[s]
}

// statusOf returns the status that stands for err, and err itself if there is none.
func statusOf(err error) (status, error) {
	for s, known := range statusErrors {
		if errors.Is(err, known) {
			return status(s), nil
		}
	}
	return statusOK, err
}
