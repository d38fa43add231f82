//go:build !linux

package mgmt

import "time"

func systemClock() func() time.Duration { return GoClock() }
