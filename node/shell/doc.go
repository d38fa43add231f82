// Package shell is the SQL shell of the shoal command. It splits scripts into
// statements, runs them on one connection, and prints results and errors as the
// mysql client does.
package shell
