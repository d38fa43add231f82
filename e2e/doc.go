// Package e2e tests Shoal as its users run it: real processes on loopback, and
// real clients.
//
// The plain tests need only Go. Those behind the build tag "external" also need
// mysql, sysbench and go-tpc on the PATH; "make test-tools" installs and runs
// them. The flag -load says for how long each test keeps up its load.
//
// Every file testdata/**/*.case is played on three nodes; see package sqlcase.
package e2e
