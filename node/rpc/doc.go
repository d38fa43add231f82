// Package rpc carries opaque payloads between nodes, on gRPC streams under mutual TLS.
//
// The caller makes a Transport from the cluster's key and has it Serve the peer
// port. At that stage it can only Visit other nodes, and refuses whoever calls.
// Once the node knows who it is, it takes an Endpoint for each service, gives
// each a Handler, and calls Start.
//
// Between two nodes, each Lane is one link: a connection of its own with one
// long-lived stream, which whichever end speaks first dials and both ends use.
// Messages, requests, replies and cancellations share the link's queue. Its
// writer never waits for company; what piles up during one write is merged into
// the next. When a link breaks, its queue is dropped and its calls fail. The
// next use dials again.
//
// Nothing is ever sent twice. Retries belong to the caller, who knows what is safe.
package rpc
