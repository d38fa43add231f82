package wire

import "context"

// Handler is what a [Server] serves. It is called from many goroutines.
type Handler interface {
	// Account finds the account that a client at c.Host() means by user.
	// Without one, the login fails just as it does for a wrong password.
	Account(ctx context.Context, c *Conn, user string) (account Account, found bool, err error)

	// Open starts the session of a client that has proved its password. An
	// error (locked account, unknown database, TLS required, too many
	// connections) is sent to the client and ends the connection.
	// COM_CHANGE_USER closes the old session, then opens another on the same Conn.
	Open(ctx context.Context, c *Conn, login Login) (Session, error)
}

// Account says how a user proves who they are.
type Account struct {
	User, Host string // the account's own name; only handed back in Login
	Plugin     Plugin
	Hash       string // from Plugin.Hash; empty for an empty password
}

// Login is what a client asked for when it logged in.
type Login struct {
	User       string // as the client sent it
	Account    Account
	Database   string
	Collation  uint16 // MySQL's id; it implies the client's character set
	Attributes map[string]string
}

// Session is the SQL side of one connection. Its methods, and those of its
// statements, are called one at a time.
//
// A ctx is good for that command only. It is cancelled, with the cause
// [ErrInterrupted] or [ErrConnectionClosed], by [Conn.Interrupt], by
// [Conn.Close] and when the client goes away.
//
// An error that wraps an [*Error] reaches the client as that error, after any
// results already written. One that wraps [ErrHangUp] closes the connection
// without an answer. A cancelled context becomes 1317, and anything else 1105.
type Session interface {
	// Query runs sql, and each statement in it if Conn.MultiStatements allows
	// several. It ends each result with r.End. sql is valid until it returns.
	Query(ctx context.Context, sql []byte, r *Results) error

	// Prepare compiles one statement, which may hold ? marks.
	Prepare(ctx context.Context, sql string) (Prepared, error)

	// Use changes the default database.
	Use(ctx context.Context, database string) error

	// Fields describes the columns of a table whose names are LIKE pattern;
	// an empty pattern means all.
	Fields(ctx context.Context, table, pattern string) ([]Column, error)

	// Reset rolls back and returns the session to its state after login, but
	// for the default database. Its statements have been closed already.
	Reset(ctx context.Context) error

	// Status is asked at the end of every result, so it must be cheap.
	Status() Status

	// Close rolls back and frees the session. Its statements have been closed already.
	Close()
}

// Prepared describes a statement to the client that prepared it.
type Prepared struct {
	Statement Statement
	Params    int      // the number of ? marks
	Columns   *Columns // nil if it returns no rows, or they are not known yet
	Warnings  uint16
}

// Statement is a prepared statement.
type Statement interface {
	// Execute is like Session.Query. It gets exactly Prepared.Params
	// parameters, which are valid until it returns.
	Execute(ctx context.Context, params []Param, r *Results) error
	Close()
}

// Status is the set of flags that ends every result.
type Status uint16

// The flags that a session reports.
const (
	StatusInTransaction         Status = 0x0001
	StatusAutocommit            Status = 0x0002
	StatusNoBackslashEscapes    Status = 0x0200
	StatusInReadOnlyTransaction Status = 0x2000
)

// The flags that this package adds.
const (
	statusMoreResults  Status = 0x0008
	statusCursorExists Status = 0x0040
	statusLastRowSent  Status = 0x0080
	statusOutParams    Status = 0x1000
)
