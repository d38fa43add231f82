// Package cluster runs Shoal nodes as processes on free loopback ports, for
// tests and benchmarks. The caller ends them with Cluster.Kill.
package cluster
