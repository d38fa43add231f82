// Package peerpb is the protocol between nodes, generated from peer.proto.
package peerpb

//go:generate go run github.com/bufbuild/buf/cmd/buf@v1.66.0 generate
