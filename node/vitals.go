package node

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/disk"

	"github.com/shoaldb/shoal/partition/layout"
)

// Background work gives way while processors are this busy and clients send this many commands
// in a second. The second condition keeps it from giving way to itself on an idle cluster.
const (
	busyPercent  = 50
	busyRequests = 20
)

// gauges measure the node and its machine.
type gauges struct {
	processorsBusy atomic.Bool

	mu       sync.Mutex
	read     time.Time
	commands uint64
}

// vitals takes a reading. What cannot be measured stays zero.
func (n *Node) vitals() (v layout.Vitals) {
	g := &n.gauges
	if usage, err := disk.Usage(n.dir.root); err == nil {
		v.FreeDisk = usage.Free
	}
	if percent, err := cpu.Percent(0, false); err == nil {
		g.processorsBusy.Store(percent[0] >= busyPercent)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	now, commands := time.Now(), n.sql.Commands()
	v.RequestRate = uint32(float64(commands-g.commands) / max(now.Sub(g.read), time.Millisecond).Seconds())
	g.read, g.commands = now, commands
	return v
}

func (n *Node) busy() bool {
	return n.gauges.processorsBusy.Load() && n.agent.RequestRate() >= busyRequests
}
