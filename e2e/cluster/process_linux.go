package cluster

import "syscall"

// endWithParent leaves no process behind a test that crashes or times out.
func endWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
}
