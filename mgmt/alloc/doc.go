// Package alloc decides which nodes hold each partition, and in what role.
//
// Next, the first allocator, is quick: it gives roles only to nodes that have
// the data. Target, the second, is patient: it says where the data should be,
// and the nodes that it names fill themselves until Next can use them.
//
// Both are pure functions. They change none of their arguments, share with
// them the rows that stay the same, and leave their own results as they are,
// so a cluster comes to rest.
package alloc
