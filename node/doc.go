// Package node makes one running member of a cluster out of Shoal's parts. It
// owns the configuration, the data directory, the three ports, and the order in
// which things start and stop. Call Open, then Run.
//
// An UPDATE of two rows in two partitions crosses the parts like this:
//
//  1. sqlfront reads it from the SQL port, finds its plan and runs it in a txn.Txn.
//  2. txn has each partition's owner lock its row, over rpc's hot lane or by a
//     local call. If this node crashes now, the owners drop the transaction.
//  3. At the commit each owner appends one record, and partition ships it to the
//     backups. A crash here closes the client's connection with the outcome
//     unknown, and the two partitions settle it between them.
//  4. Once every in-sync copy has synced both records, the transaction is durable.
//  5. txn takes a timestamp from mgmt, and sqlfront answers the client.
package node
