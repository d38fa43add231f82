// Package engine joins go-mysql-server, the engine, to Shoal. The engine parses
// and binds every statement, and runs those for which there is no cached plan.
//
// The package has three parts:
//
//   - Adapters show the catalog's databases, tables and indexes to the engine.
//     They read and write rows through package exec, as cached plans do.
//   - DDL runs against a draft of the catalog and touches no row. When the engine
//     has sent all its pieces, the draft is compared with what is stored, and a
//     job does the work on the rows that the difference calls for.
//   - Corrections replace the operators and expressions in which the engine
//     differs from MySQL. They are applied as a plan is built (builder.go).
//
// Transactions are left to the [Host]: it starts a statement, calls
// [Session.Query], and commits or rolls back. The engine believes that there are none.
package engine
