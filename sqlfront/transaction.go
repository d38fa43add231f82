package sqlfront

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/engine"
	"github.com/shoaldb/shoal/sqlfront/wire"
	"github.com/shoaldb/shoal/txn"
)

type characteristics struct {
	isolation txn.Isolation
	readOnly  bool
}

// transaction is a transaction as SQL sees it.
type transaction struct {
	characteristics
	open bool
	// explicit transactions were started by BEGIN, and single ones by a statement under autocommit.
	explicit, single bool
	// firstVersion is the catalog's version at the start. Its tables are older than any snapshot to come.
	firstVersion uint64
	savepoints   []savepoint
}

type savepoint struct {
	name   string
	writes txn.Savepoint
	tables int
}

var (
	errReadOnly = wire.Errorf(1792, "25006", "Cannot execute statement in a READ ONLY transaction.")
	// errFrozen says that a statement must wait for DDL or LOCK TABLES, and start again.
	errFrozen = errors.New("the table is locked")
)

func (s *session) nextCharacteristics() characteristics {
	if s.next != nil {
		return *s.next
	}
	settings := s.sql.Settings()
	return characteristics{isolation: settings.Isolation, readOnly: settings.ReadOnly}
}

func (s *session) begin(explicit bool) {
	settings := s.sql.Settings()
	s.tx = transaction{
		characteristics: s.nextCharacteristics(),
		open:            true,
		explicit:        explicit,
		single:          !explicit && settings.Autocommit,
		firstVersion:    s.server.engine.Catalog().Snapshot().Version(),
		savepoints:      s.tx.savepoints[:0],
	}
	// One statement that reads a snapshot is serializable without locks.
	if s.tx.single && s.tx.isolation == txn.Serializable {
		s.tx.isolation = txn.RepeatableRead
	}
	s.txn.Begin(txn.Options{Isolation: s.tx.isolation, LockWait: settings.RowLockWait})
}

// begun reports whether the client would say that a transaction is in progress.
func (s *session) begun() bool {
	return s.tx.open && (s.tx.explicit || s.tables.Held() > 0 || len(s.tx.savepoints) > 0)
}

func (s *session) commit(ctx context.Context) error {
	if !s.tx.open {
		return nil
	}
	defer s.ended()
	err := s.txn.Commit(ctx)
	if errors.Is(err, txn.ErrOutcomeUnknown) {
		// A procedure's handler must not hide this (R2).
		s.conn.Close()
	}
	return err
}

func (s *session) rollback() {
	if s.tx.open {
		s.txn.Rollback()
		s.ended()
	}
}

func (s *session) ended() {
	if s.begun() {
		s.next = nil
	}
	s.tx.open = false
	s.tables.Release()
}

// Isolation is that of the open transaction.
func (s *session) Isolation() txn.Isolation { return s.tx.isolation }

// useTable registers a table with the transaction.
func (s *session) useTable(t *catalog.Table, access engine.Access) error {
	if access == engine.Write && s.tx.readOnly && !t.IsTemporary() {
		return errReadOnly
	}
	if err := s.tables.Use(t); err != nil || access == engine.Read || s.sql.MayWrite(t) {
		return err
	}
	s.frozen = t
	return errFrozen
}

// Predates takes the snapshot, if there is none yet, only for a table that changed during the transaction.
func (s *session) Predates(ctx context.Context, t *catalog.Table, since layout.Timestamp) (bool, error) {
	if t.Version <= s.tx.firstVersion || t.IsTemporary() || s.tx.isolation != txn.RepeatableRead {
		return false, nil
	}
	snapshot, err := s.txn.Snapshot(ctx)
	return err == nil && snapshot < since, err
}

func (s *session) findSavepoint(name string) (int, error) {
	i := slices.IndexFunc(s.tx.savepoints, func(p savepoint) bool { return strings.EqualFold(p.name, name) })
	if i < 0 || !s.tx.open {
		return 0, wire.Errorf(1305, "42000", "SAVEPOINT %s does not exist", name)
	}
	return i, nil
}

func (s *session) setSavepoint(name string) {
	if !s.tx.open && s.sql.Settings().Autocommit {
		return
	}
	if !s.tx.open {
		s.begin(false)
	}
	if i, err := s.findSavepoint(name); err == nil {
		s.tx.savepoints = slices.Delete(s.tx.savepoints, i, i+1)
	}
	s.tx.savepoints = append(s.tx.savepoints, savepoint{name: name, writes: s.txn.Savepoint(), tables: s.tables.Held()})
}

func (s *session) rollbackToSavepoint(name string) error {
	i, err := s.findSavepoint(name)
	if err == nil {
		s.txn.RollbackTo(s.tx.savepoints[i].writes)
		s.tables.ReleaseTo(s.tx.savepoints[i].tables)
		s.tx.savepoints = s.tx.savepoints[:i+1]
	}
	return err
}

func (s *session) releaseSavepoint(name string) error {
	i, err := s.findSavepoint(name)
	if err == nil {
		s.tx.savepoints = s.tx.savepoints[:i]
	}
	return err
}
