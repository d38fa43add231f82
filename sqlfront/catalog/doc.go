// Package catalog keeps the databases, tables, views, triggers, procedures and
// accounts of a cluster. They are rows, written by ordinary transactions, and
// each node caches them as an immutable [Snapshot].
//
// # Changing
//
// A change is made in steps. [Catalog.Change] locks the head row, lets the
// caller edit a [Draft], and commits the edits with the next version number.
// It then settles that version: every live node loads it, and waits for its
// transactions that still use an older descriptor of a changed table. A node
// that does not answer is waited for until its incarnation is done. A step
// settles the tables that it changes once more before it commits, since the
// node that made the last step may have died before settling it. So at most
// two descriptors of a table are in use at a time, and they are neighbours.
//
// A change of several steps marks its tables with an [Owner]. Whatever an
// owner leaves behind is removed by [Catalog.Finish], which any node calls once
// the owner is gone.
//
// # Using
//
// Each session has a [User]. It calls Refresh before a statement, Use for each
// table that the statement touches, and Release when the transaction ends. A
// transaction keeps the descriptor that it used first; other tables move on.
package catalog
