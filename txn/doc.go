// Package txn runs transactions over partitions. Each node is a front, for the
// transactions of its own clients, and an owner, for those that touch its partitions.
//
// Take two transfers, T and U, between the same accounts x and y, whose partitions have owners A and B:
//
//  1. T locks x at A and y at B, which answer with the newest rows (locking.go, owner.go).
//     U asks for x and waits. T's writes stay with its front, which reads them back (writes.go).
//  2. T commits. A and B each get T's writes for their partition, append one record and ship it.
//     A reader that meets those writes now waits, unless its snapshot is too old to see them.
//  3. Both records are held: T is committed, whatever happens next (R2).
//  4. The front takes a timestamp, answers its client, and sends the outcome (commit.go).
//     A and B log it and release the locks. U goes on, and sees T's x.
//  5. In the background the front makes sure that the outcomes are held, and
//     raises its done mark, so that A and B may forget T (confirm.go).
//
// If the front dies after step 2, A and B ask each other and settle T alone (settle.go).
// If A dies, its successor finds T's record and locks x again.
//
// The caller makes a Service, connects Apply, Absorb and Report to the
// manager's heartbeat, and runs transactions through a Txn.
package txn

//go:generate go tool msgp -file messages.go -o messages_gen.go -io=false -tests=false -unexported
