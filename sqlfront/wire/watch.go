package wire

import (
	"maps"
	"slices"
	"time"
)

// watchPeriod is how often the server looks at its connections. A command that
// is over sooner is never touched.
const watchPeriod = 50 * time.Millisecond

// watch is what the watcher remembers of a connection.
type watch struct {
	activity uint64
	quiet    int64 // periods for which activity has stood still
}

// watchConnections does for all connections what would otherwise cost each
// command a goroutine and a deadline: it notices clients that went away in the
// middle of a command, and those that have idled for too long.
func (s *Server) watchConnections() {
	ticker := time.NewTicker(watchPeriod)
	defer ticker.Stop()
	var conns []*Conn
	for {
		select {
		case <-s.lifetime.Done():
			return
		case <-ticker.C:
		}
		s.mu.Lock()
		conns = slices.AppendSeq(conns[:0], maps.Keys(s.conns))
		s.mu.Unlock()
		for _, c := range conns {
			c.inspect()
		}
		clear(conns)
	}
}

func (c *Conn) inspect() {
	const periodsBeforeWake = int64(time.Second / watchPeriod)

	activity := c.activity.Load()
	if activity != c.watch.activity {
		c.watch = watch{activity: activity}
		return
	}
	c.watch.quiet++
	switch idleLimit := c.idleLimit.Load(); {
	case activity%2 == 1:
		if c.socket.hungUp() {
			c.Close()
		}
	case idleLimit > 0 && c.watch.quiet*int64(watchPeriod) >= idleLimit:
		c.Close()
	case c.watch.quiet == periodsBeforeWake && c.socket.hungUp():
		c.socket.wake()
	}
}
