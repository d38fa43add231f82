// Package txntest runs real partition and txn code in one process, on an
// in-memory network and disks that lose what was not synced.
//
// Its manager allocates nothing and suspects nobody: a test says who takes which role
// and when an incarnation ends. So a history can be played step by step, also under testing/synctest.
package txntest
