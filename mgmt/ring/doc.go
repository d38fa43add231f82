// Package ring spreads each node's vital signs to all others, without a manager.
//
// The members stand in a ring, in order of their ids. In each round a node swaps
// its list of entries with the next, and both keep the newer of each. It skips a
// node that has failed it several times in a row, and goes on probing that one.
// A ring that reaches a certain size splits in two, again if need be, and the
// members of each half take turns to swap with the other half.
//
// The ring informs. Only the manager decides.
package ring
