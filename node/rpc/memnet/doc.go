// Package memnet is the in-memory twin of package rpc, for tests. It uses no
// sockets and no timers, so a whole cluster fits in a testing/synctest bubble.
//
// Make a Network, take an Endpoint for each node and service, and give each its
// Handler. Cut, Detach and Intercept inject faults. Close ends every goroutine.
//
// It promises no more than partition.Network does: order holds within one
// service, and a reply may overtake a message.
package memnet
