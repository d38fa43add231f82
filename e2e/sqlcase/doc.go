// Package sqlcase plays SQL scripts that hold a real MySQL's answers.
//
// A case has one statement a line, each followed by its answer on lines that
// start with "  = ". Lines that start with "#" are comments.
//
//	BEGIN
//	  = ok
//	UPDATE bins SET parts = 33 WHERE id = 3
//	  = ok 1
//	b: DELETE FROM bins WHERE id = 3
//	  = blocked
//	COMMIT
//	  = ok
//	b: <wait>
//	  = ok 1
//
// "b: " runs a statement on connection b; the default is a, and a to e take the
// servers in turn. A statement that waits for a lock answers "blocked", and
// "<wait>" collects its answer later. Rows are sorted unless the statement has
// ORDER BY. An error is its number and SQLSTATE. Each case starts in an empty
// database named sqlcase.
//
// To write a case, list its statements and let cmd/sqlcase -record fill in the answers.
package sqlcase
