package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/txn"
)

// Access is what a statement does with a table.
type Access uint8

// Locking reads and writes need a table that is not frozen; writes also a transaction that is not READ ONLY.
const (
	Read Access = iota
	LockingRead
	Write
)

// Transactor is the transaction in which a session's statements run.
type Transactor interface {
	// Use is called before a statement touches the rows of a table.
	Use(t *catalog.Table, access Access) error
	// Predates reports whether plain reads have a snapshot below since, a timestamp in t's descriptor.
	Predates(ctx context.Context, t *catalog.Table, since layout.Timestamp) (bool, error)
	Isolation() txn.Isolation
	// Run runs a statement, of any kind, as if the client had sent it.
	Run(ctx context.Context, stmt *Statement, params []codec.Value, out Output) (Result, error)
}

// Host is the connection, and the server, that a session belongs to.
type Host interface {
	Transactor
	Processes() []sql.Process
	// Kill interrupts a connection's statement, and closes the connection too unless queryOnly.
	Kill(connection uint32, queryOnly bool) error
	// StatusVariables are what SHOW STATUS lists.
	StatusVariables() map[string]any
	// ClientFile reads a file of the client's, for LOAD DATA LOCAL.
	ClientFile(name string) (io.Reader, error)
}

// Client says whom a session serves.
type Client struct {
	Connection uint32
	// User and Host name the account.
	User, Host string
	FoundRows  bool
}

// maxWarnings is max_error_count.
const maxWarnings = 1024

// Session is the engine's side of a connection. It is for one goroutine at a time.
type Session struct {
	*sql.BaseSession
	// Env is what the session's statements run in, on either path.
	Env *exec.Env

	engine     *Engine
	host       Host
	transactor Transactor

	snapshot *catalog.Snapshot
	// guarded is the analyzer whose accounts the cached privileges come from.
	guarded *analyzer.Analyzer
	current *Settings // nil after a change

	// owner has the session's temporary tables, and locker its table locks.
	owner, locker catalog.Owner
	readLocked    []codec.TableID
	namedLocks    map[string]*namedLock
	prepared      map[string]*Statement

	running *execution
	// source, if set, reads the tables that are not temporary: a job copies through two transactions.
	source *exec.Env
	// inserted, if set, is called between the rows of an INSERT.
	inserted func() error
}

// NewSession returns a session that works in tx. The caller must close it.
func (e *Engine) NewSession(host Host, client Client, tx *txn.Txn) *Session {
	identity := sql.Client{User: client.User, Address: client.Host}
	if client.FoundRows {
		identity.Capabilities = mysql.CapabilityClientFoundRows
	}
	s := &Session{
		BaseSession: sql.NewBaseSessionWithClientServer("", identity, client.Connection),
		engine:      e,
		host:        host,
		transactor:  host,
		snapshot:    e.catalog.Snapshot(),
	}
	s.Env = s.newEnv(tx)
	s.Settings()
	return s
}

func (s *Session) newEnv(tx *txn.Txn) *exec.Env {
	return &exec.Env{
		Txn:      tx,
		Counters: s.engine.config.Cluster,
		Warn:     func(code int, message string) { s.Warn(&sql.Warning{Level: "Warning", Code: code, Message: message}) },
		Note:     func(code int, message string) { s.Warn(&sql.Warning{Level: "Note", Code: code, Message: message}) },
		Engine:   s.Context,
	}
}

// Close frees the session's locks and temporary tables. Its transaction must have ended.
func (s *Session) Close() {
	s.releaseNamedLocks()
	s.engine.catalog.Abandon(s.owner)
	s.engine.catalog.Abandon(s.locker)
}

// ActAs has the session bind statements as another one would.
func (s *Session) ActAs(client Client, database, sqlMode string, collation codec.CollationID) error {
	s.SetClient(sql.Client{User: client.User, Address: client.Host})
	s.checkPrivilegesWith(nil)
	s.SetCurrentDatabase(database)
	err := errors.Join(s.SetSessionVariable(s.Context(), "sql_mode", sqlMode), s.SetClientCollation(uint16(collation)))
	s.Settings()
	return err
}

// See sets the catalog in which the next statement's names are looked up.
func (s *Session) See(snapshot *catalog.Snapshot) { s.snapshot = snapshot }

// HasTemporaryTables reports whether a name may mean something else to this session than to others.
func (s *Session) HasTemporaryTables() bool {
	return s.owner != catalog.Owner{} && len(s.snapshot.TemporaryTables(s.owner)) > 0
}

// MayWrite reports whether t is free for the session to change: no job has frozen it, and nobody else has locked it.
func (s *Session) MayWrite(t *catalog.Table) bool {
	return !t.Frozen && (t.LockedBy == catalog.Owner{} || t.LockedBy == s.locker)
}

// ChangeDatabase changes the default database.
func (s *Session) ChangeDatabase(ctx context.Context, name string) (err error) {
	defer s.contain(&err)
	a, err := s.analyzer()
	if err != nil {
		return err
	}
	database, err := a.Catalog.Database(s.newContext(ctx, ""), name)
	if err == nil {
		s.SetCurrentDatabase(database.Name())
	}
	return err
}

// SetCurrentDatabase implements sql.Session.
func (s *Session) SetCurrentDatabase(name string) {
	s.BaseSession.SetCurrentDatabase(name)
	s.current = nil
}

// Warn implements sql.Session.
func (s *Session) Warn(warning *sql.Warning) {
	if s.WarningCount() < maxWarnings {
		s.BaseSession.Warn(warning)
	}
}

// Warnings implements sql.Session, with the oldest first.
func (s *Session) Warnings() []*sql.Warning {
	warnings := s.BaseSession.Warnings()
	slices.Reverse(warnings)
	return warnings
}

// Context returns a context for the engine's expressions outside its own statements.
func (s *Session) Context() *sql.Context { return s.newContext(context.Background(), "") }

func (s *Session) newContext(ctx context.Context, query string) *sql.Context {
	c := sql.NewContext(ctx,
		sql.WithSession(s),
		sql.WithQuery(query),
		sql.WithMemoryManager(s.engine.memory),
		sql.WithProcessList(processList{host: s.host}),
		sql.WithServices(sql.Services{LoadInfile: s.openClientFile}),
	)
	c.SetQueryTime(time.Now())
	return c
}

func (s *Session) openClientFile(name string) (io.ReadCloser, error) {
	file, err := s.host.ClientFile(name)
	return io.NopCloser(file), err
}

// sessionOf returns the session for which the engine calls.
func sessionOf(ctx *sql.Context) *Session {
	return ctx.Session.(*Session)
}

// contain, when deferred, turns a panic in the engine into the statement's error.
func (s *Session) contain(err *error) {
	if cause := recover(); cause != nil {
		s.engine.config.Logger.Error("a statement panicked", "connection", s.ID(), "panic", cause, "stack", string(debug.Stack()))
		*err = sqlError(1815, "HY000", "Internal error: %.200s", fmt.Sprint(cause))
	}
}

// processList lists the host's connections, and tracks no progress.
type processList struct {
	sql.EmptyProcessList
	host Host
}

func (p processList) Processes() []sql.Process { return p.host.Processes() }
