package mgmt

import (
	"context"
	"time"
)

// Safety rests on these two alone.
const (
	// leaseTerm is how long a lease lasts for its holder, counted from the request.
	leaseTerm = time.Second
	// leaseMargin is the share, one in so many, that others add for clocks that drift.
	leaseMargin = 10
)

const (
	heartbeatEvery = 100 * time.Millisecond
	renewEvery     = 100 * time.Millisecond
	planEvery      = 50 * time.Millisecond
	retryPause     = 25 * time.Millisecond
	callTimeout    = 2 * time.Second
	probeTimeout   = time.Second
	storeTimeout   = 3 * time.Second
	warnEvery      = 5 * time.Second
)

func withMargin(d time.Duration) time.Duration { return d + d/leaseMargin }

// GoClock returns a clock that reads Go's monotonic time.
func GoClock() func() time.Duration {
	start := time.Now()
	return func() time.Duration { return time.Since(start) }
}

// sleep reports whether ctx lasted for d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// bell wakes one goroutine. Rings that come while it is busy count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
