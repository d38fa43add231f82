package sqlfront

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/engine"
	"github.com/shoaldb/shoal/sqlfront/plan"
	"github.com/shoaldb/shoal/sqlfront/wire"
	"github.com/shoaldb/shoal/txn"
)

// session is the SQL side of a connection.
type session struct {
	server *Server
	conn   *wire.Conn
	login  wire.Login

	sql    *engine.Session
	plans  *plan.Session
	scope  plan.Scope
	output engine.ClientOutput
	params []codec.Value

	txn      *txn.Txn
	tables   *catalog.User
	snapshot *catalog.Snapshot
	tx       transaction
	// next is what SET TRANSACTION has asked for the next transaction, or nil.
	next *characteristics

	// frozen is the table behind the last errFrozen.
	frozen *catalog.Table
	// unrepeatable says that the running statement has done what a rollback does not undo.
	unrepeatable bool

	activity atomic.Pointer[activity]
}

// accountSeparator stands between the user and the host in a plan's scope.
const accountSeparator = "\x00"

// host is the session as package engine sees it.
type host struct{ *session }

func (h host) Use(t *catalog.Table, access engine.Access) error { return h.useTable(t, access) }

func (s *Server) newSession(c *wire.Conn, login wire.Login) *session {
	return &session{
		server: s, conn: c, login: login, txn: s.config.Txns.NewTxn(), tables: s.engine.Catalog().NewUser(),
		scope: plan.Scope{Account: login.Account.User + accountSeparator + login.Account.Host},
	}
}

// start gives the session the variables that it has after a login.
func (s *session) start() error {
	client := engine.Client{Connection: s.conn.ID(), User: s.login.Account.User, Host: s.login.Account.Host, FoundRows: s.conn.FoundRows()}
	s.sql = s.server.engine.NewSession(host{s}, client, s.txn)
	s.plans, s.next = s.server.plans.NewSession(s.sql), nil
	s.conn.SetIdleLimit(s.sql.Settings().IdleLimit)
	s.show("")
	return s.sql.SetClientCollation(s.login.Collation)
}

func (s *session) Close() {
	s.server.unregister(s)
	s.rollback()
	s.sql.Close()
	s.tables.Close()
}

func (s *session) Reset(context.Context) error {
	database := s.sql.GetCurrentDatabase()
	s.rollback()
	s.sql.Close()
	err := s.start()
	s.sql.SetCurrentDatabase(database)
	return clientError(err)
}

func (s *session) Status() (status wire.Status) {
	if s.sql.Settings().Autocommit {
		status = wire.StatusAutocommit
	}
	if s.tx.open && !s.tx.single {
		if status |= wire.StatusInTransaction; s.tx.readOnly {
			status |= wire.StatusInReadOnlyTransaction
		}
	}
	return status
}

// lookAround shows the engine the catalog outside a statement.
func (s *session) lookAround(ctx context.Context) error {
	if !s.tx.open {
		s.begin(false)
		defer s.rollback()
	}
	return s.refresh(ctx)
}

func (s *session) Use(ctx context.Context, database string) error {
	err := s.lookAround(ctx)
	if err == nil {
		err = s.sql.ChangeDatabase(ctx, database)
	}
	s.show("")
	return clientError(err)
}

func (s *session) Fields(ctx context.Context, table, pattern string) (columns []wire.Column, _ error) {
	prepared, err := s.Prepare(ctx, "SELECT * FROM `"+strings.ReplaceAll(table, "`", "``")+"`")
	for _, c := range prepared.Columns.List() {
		if pattern == "" || codec.LookupCollation(codec.DefaultCollation).Like(c.Name, pattern, '\\') {
			columns = append(columns, c)
		}
	}
	return columns, err
}

func (s *session) Query(ctx context.Context, text []byte, out *wire.Results) error {
	s.output.Results = out
	text, err := s.sql.Settings().Decode(text)
	if err == nil {
		err = engine.CheckDepth(codec.Text(text).Str())
	}
	for err == nil {
		if text, err = s.queryFirst(ctx, text); len(text) == 0 {
			break
		}
	}
	return s.failed(err)
}

// queryFirst runs the first statement of text, and returns the others.
func (s *session) queryFirst(ctx context.Context, text []byte) (rest []byte, err error) {
	after := func(rest string) ([]byte, error) {
		if rest != "" && !s.conn.MultiStatements() {
			return nil, engine.SyntaxErrorNear(rest)
		}
		return codec.String(rest).Bytes(), nil
	}
	if c, others, ok := parseControl(codec.Text(text).Str()); ok {
		if rest, err = after(others); err != nil {
			return nil, err
		}
		return rest, s.runControl(ctx, c)
	}
	if done, err := s.runCached(ctx, &request{text: text}); done {
		return nil, err
	}
	stmt, others, err := s.sql.Parse(ctx, string(text))
	if err == nil {
		rest, err = after(others)
	}
	if err != nil {
		s.sql.ClearWarnings()
		return nil, err
	}
	if len(rest) > 0 {
		if done, err := s.runCached(ctx, &request{text: []byte(stmt.Text)}); done {
			return rest, err
		}
	}
	return rest, s.runParsed(ctx, stmt, nil)
}

func (s *session) runControl(ctx context.Context, c control) error {
	s.sql.ClearWarnings()
	s.sql.GetLastQueryInfo().RowCount.Store(0)
	return s.answer(engine.Result{}, s.control(ctx, c))
}

func (s *session) runCached(ctx context.Context, r *request) (done bool, err error) {
	r.out = &s.output
	result, err := s.execute(ctx, r)
	if err == errNoPlan { //nolint:errorlint // never wrapped
		return false, nil
	}
	return true, s.answer(result, err)
}

func (s *session) runParsed(ctx context.Context, stmt *engine.Statement, params []codec.Value) error {
	s.server.engineStatements.Add(1)
	if !stmt.KeepsWarnings() {
		s.sql.ClearWarnings()
	}
	s.show(stmt.Text)
	defer s.show("")
	result, err := s.Run(ctx, stmt, params, &s.output)
	s.conn.SetIdleLimit(s.sql.Settings().IdleLimit)
	return s.answer(result, err)
}

func (s *session) answer(result engine.Result, err error) error {
	if err == nil {
		s.output.End(wire.Summary{AffectedRows: result.Affected, LastInsertID: result.InsertID, Warnings: s.sql.WarningCount(), Info: result.Info})
	}
	return err
}

// failed keeps a statement's error for SHOW WARNINGS, and returns it as the client gets it.
func (s *session) failed(err error) error {
	if err == nil {
		return nil
	}
	err = clientError(err)
	if s.server.closing.Load() && errors.Is(err, wire.ErrInterrupted) {
		return wire.Errorf(1053, "08S01", "Server shutdown in progress")
	}
	if known, ok := errors.AsType[*wire.Error](err); ok {
		s.sql.Warn(&sql.Warning{Level: "Error", Code: int(known.Number), Message: known.Message})
		s.sql.GetLastQueryInfo().RowCount.Store(-1)
	}
	return err
}

func clientError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, txn.ErrOutcomeUnknown), errors.Is(err, wire.ErrHangUp):
		return wire.ErrHangUp
	default:
		return engine.ClientError(err)
	}
}
