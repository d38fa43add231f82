package mgmt

import (
	"time"

	"golang.org/x/sys/unix"
)

// systemClock reads CLOCK_BOOTTIME. Go's own clock stands still while the
// machine is suspended, so a lease would outlive its term.
func systemClock() func() time.Duration {
	return func() time.Duration {
		var now unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &now); err != nil {
			panic(err) // every kernel that Go supports has this clock
		}
		return time.Duration(now.Nano())
	}
}
