// Package e2e tests Shoal as its users run it: real processes on loopback, and
// real clients.
//
// The plain tests need only Go. Those behind the build tag "external" also need
// outside programs, or take long; "make help" lists the targets that run them.
// The flags -load, -runs and -ballast scale the tests up.
//
// Every file testdata/**/*.case is played on three nodes; see package sqlcase.
package e2e
