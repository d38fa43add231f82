// Package sqlfront is the SQL face of a node: it logs clients in, keeps their
// sessions and transactions, and sends each statement the cheapest way.
//
// A statement is tried three ways, in this order:
//
//  1. BEGIN, COMMIT and ROLLBACK are recognised by their words (control.go).
//  2. The plan cache is asked for a compiled plan, which package exec runs. This
//     path builds nothing of the engine's and takes no lock that sessions share.
//  3. Package engine parses it and runs it.
//
// The last two run inside the same frame (statement.go), which opens a
// transaction if there is none, undoes a statement that fails, commits under
// autocommit, and starts again where R8 allows. A client hears of success only after that.
package sqlfront
