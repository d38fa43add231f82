package sqlfront

import (
	"context"
	"errors"
	"time"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/engine"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/sqlfront/plan"
	"github.com/shoaldb/shoal/txn"
)

// request is a statement for the plan cache, as text or prepared, or a parsed one for the engine.
type request struct {
	text     []byte
	prepared *plan.Statement
	parsed   *engine.Statement
	params   []codec.Value
	out      engine.Output
}

// errNoPlan says that the engine must run the statement.
var errNoPlan = errors.New("no cached plan")

// failoverRetries bounds how often a statement is silently run again (R8).
const failoverRetries = 10

// execute runs a request as one statement of a transaction.
func (s *session) execute(ctx context.Context, r *request) (engine.Result, error) {
	s.unrepeatable = false
	for failovers := 0; ; {
		if !s.tx.open {
			s.begin(false)
		}
		single, held, next := s.tx.single, s.tables.Held(), s.next
		result, err := s.attempt(ctx, r)
		if err == nil || err == errNoPlan { //nolint:errorlint // never wrapped
			return result, err
		}

		lost := errors.Is(err, txn.ErrLocksLost) || errors.Is(err, txn.ErrSnapshotLost)
		repeatable := errors.Is(err, catalog.ErrStale) || errors.Is(err, errFrozen) || lost && single && failovers < failoverRetries
		if !repeatable || s.unrepeatable || !r.out.Retract() {
			return result, s.givenUp(err)
		}
		s.next = next
		s.tables.ReleaseTo(held)
		s.sql.ClearWarnings()
		if lost {
			failovers++
			time.Sleep(time.Duration(failovers) * 10 * time.Millisecond)
		} else if errors.Is(err, errFrozen) {
			if err := s.awaitThaw(ctx); err != nil {
				return result, err
			}
		}
	}
}

// givenUp makes true what the client will be told of a statement that could not start again.
func (s *session) givenUp(err error) error {
	if errors.Is(err, errFrozen) || errors.Is(err, catalog.ErrStale) {
		s.rollback()
		return catalog.ErrStale
	}
	return err
}

// awaitThaw waits for the next version of the catalog, in which the frozen table may be free.
func (s *session) awaitThaw(ctx context.Context) error {
	// The transaction keeps a descriptor that it has used, and the thaw waits for that.
	if s.tables.Uses(s.frozen) {
		s.rollback()
		return txn.ErrDeadlock
	}
	limit := s.sql.Settings().TableLockWait
	if s.tables.Held() > 0 {
		limit = min(limit, s.sql.Settings().RowLockWait)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, txn.ErrLockWaitTimeout)
	defer cancel()
	return s.server.engine.Catalog().AwaitNewer(ctx, s.snapshot.Version())
}

func (s *session) attempt(ctx context.Context, r *request) (result engine.Result, err error) {
	settings := s.sql.Settings()
	start := s.txn.Statement()
	s.txn.SetLockWait(settings.RowLockWait)
	s.sql.Env.Begin(ctx)
	if err = s.refresh(ctx); err == nil && r.parsed == nil {
		result, err = s.runPlan(ctx, r, settings)
	} else if err == nil {
		result, err = s.sql.Query(ctx, r.parsed, r.params, start, r.out)
	}

	// What the statements of a procedure have done stays, and so does their transaction.
	call := r.parsed != nil && r.parsed.Kind() == engine.Call
	s.unrepeatable = s.unrepeatable || call
	switch {
	case !s.tx.open:
	case err != nil && (s.tx.single || !s.begun() || errors.Is(err, txn.ErrAborted)):
		s.rollback()
	case err != nil && !call && err != errNoPlan: //nolint:errorlint // never wrapped
		s.txn.RollbackTo(start)
	case err == nil && (s.tx.single || !s.begun() || !settings.Autocommit && s.sql.Settings().Autocommit):
		err = s.commit(ctx)
	}
	return result, err
}

func (s *session) refresh(ctx context.Context) error {
	snapshot, err := s.tables.Refresh(ctx, s.txn.Incarnation())
	if err == nil && snapshot != s.snapshot {
		s.snapshot = snapshot
		s.scope.Schema, s.scope.Grants = snapshot.Version(), snapshot.Accounts().Version
	}
	s.sql.See(s.snapshot)
	return err
}

func (s *session) runPlan(ctx context.Context, r *request, settings *engine.Settings) (engine.Result, error) {
	if !settings.Cacheable || s.snapshot.Private() || s.sql.HasTemporaryTables() || s.sql.HoldsTableLocks() {
		return engine.Result{}, errNoPlan
	}
	s.scope.Database, s.scope.SQLMode, s.scope.Collation = settings.Database, settings.SQLMode, settings.Collation
	var p *plan.Plan
	if r.prepared != nil {
		p = s.plans.Prepared(s.scope, r.prepared, r.params)
	} else {
		p = s.plans.Text(s.scope, r.text)
	}
	if p == nil {
		return engine.Result{}, errNoPlan
	}
	access := engine.Read
	if p.Writes() {
		access = engine.Write
	} else if p.Locks() {
		access = engine.LockingRead
	}
	for _, t := range p.Tables() {
		if err := s.usePlanned(ctx, t, access); err != nil {
			return engine.Result{}, err
		}
	}

	s.sql.ClearWarnings()
	result, err := s.runFound(ctx, p, settings)
	if err == nil {
		s.remember(&result)
	}
	return engine.Result{Affected: result.Affected, InsertID: result.InsertID, Info: result.Info}, err
}

// usePlanned leaves it to the engine if the snapshot is too old for the table or one of its indexes.
func (s *session) usePlanned(ctx context.Context, t *exec.Table, access engine.Access) error {
	if err := s.useTable(t.Desc, access); err != nil || access == engine.Write || t.Desc.Version <= s.tx.firstVersion {
		return err
	}
	since := t.Desc.Since
	for i := range t.Desc.Indexes {
		since = max(since, t.Desc.Indexes[i].Since)
	}
	tooOld, err := s.Predates(ctx, t.Desc, since)
	if tooOld {
		return errNoPlan
	}
	return err
}

// remember keeps ROW_COUNT, FOUND_ROWS and LAST_INSERT_ID where the engine looks for them.
func (s *session) remember(result *exec.Result) {
	last := s.sql.GetLastQueryInfo()
	if result.HasRows {
		last.RowCount.Store(-1)
		last.FoundRows.Store(int64(result.Rows))
	} else {
		last.RowCount.Store(int64(result.Affected))
	}
	if result.Generated {
		last.LastInsertId.Store(int64(result.InsertID))
	}
}

// Run runs a parsed statement of any kind: the client's, a procedure's, or one that DDL made up.
func (s *session) Run(ctx context.Context, stmt *engine.Statement, params []codec.Value, out engine.Output) (engine.Result, error) {
	// The transaction in which a CALL was bound is not that of its statements.
	if s.tx.single {
		if err := s.commit(ctx); err != nil {
			return engine.Result{}, err
		}
	}
	if handled, err := s.setNextTransaction(stmt.AST); handled {
		return engine.Result{}, err
	}
	switch kind := stmt.Kind(); kind {
	case engine.Control:
		return engine.Result{}, s.parsedControl(ctx, stmt.AST)
	case engine.Dynamic:
		return s.sql.Dynamic(ctx, stmt, out)
	case engine.Definition, engine.TemporaryDefinition:
		return s.define(ctx, stmt)
	default:
		return s.execute(ctx, &request{parsed: stmt, params: params, out: out})
	}
}

func (s *session) define(ctx context.Context, stmt *engine.Statement) (engine.Result, error) {
	if stmt.Params > 0 {
		return engine.Result{}, engine.Unsupported("parameters in DDL")
	}
	unlocks := stmt.Unlocks()
	if stmt.Kind() == engine.Definition && (!unlocks || s.sql.HoldsTableLocks()) {
		if !unlocks && (s.tx.open && s.tx.readOnly || s.sql.Settings().ReadOnly) {
			return engine.Result{}, errReadOnly
		}
		if err := s.commit(ctx); err != nil {
			return engine.Result{}, err
		}
	}
	return s.sql.Define(ctx, stmt)
}
