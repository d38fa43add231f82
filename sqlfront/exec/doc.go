// Package exec reads and writes tables, and runs compiled statements.
//
// Its lower half is the only way to a table's rows, for the engine too:
// [Env.Read] scans an index, [Env.Store] converts a value for a column, and
// [Env.Insert], [Env.Update] and [Env.Delete] keep every index in step. The
// upper half is typed expressions and the statements built from them. Those are
// immutable and shared between connections; all that changes is in an [Env].
//
// For each statement the caller starts one in the transaction, calls
// [Env.Begin], reads and writes, and calls [Env.Flush]. After an error it rolls
// the statement back. SQL errors are *mysql.SQLError; those of the transaction
// and the context pass through unchanged.
//
// Foreign keys, triggers and generated columns are left to the engine.
package exec
