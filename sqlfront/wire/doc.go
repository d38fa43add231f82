// Package wire is the server's side of the MySQL protocol: packets, TLS,
// compression, login, and the text and binary row formats. It knows no SQL.
//
// The caller supplies a [Handler], which names accounts and opens a [Session]
// for each client that logs in. One goroutine serves a connection from start to
// end. It reads a command, calls the session, and sends what the session wrote
// to [Results]:
//
//	r.Begin(columns)            // encoded once, by NewColumns
//	r.Int(7); r.String("seven") // one call per column
//	err := r.EndRow()           // for each row
//	r.End(wire.Summary{})       // once the statement has succeeded
//
// A statement without rows calls only End. A short command costs one read and
// one write on the socket, and allocates nothing: the statement's text and its
// parameters point into the input buffer, and rows go straight to the output
// buffer.
//
// Left to the session: splitting a query into statements, converting between
// character sets, privileges, and the limit on connections.
package wire
