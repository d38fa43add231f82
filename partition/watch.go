package partition

import (
	"maps"
	"slices"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/wal"
)

const (
	watchInterval = 100 * time.Millisecond
	// Records are sent again after resendRounds without progress, and then ever more rarely.
	resendRounds = 3
	// The manager is told of a node that has made no progress for stallRounds (R9),
	// or that has made none in one partition for laggardRounds.
	stallRounds   = 20
	laggardRounds = 300
	// directRounds is how long the relay is not trusted after records had to be sent again.
	directRounds = 50
	// bytesPerRound is the least that a healthy link and disk take in. A larger frame is given more time.
	bytesPerRound = 1 << 20
	// maxResendBytes bounds what is sent again in a round, but for the last record.
	maxResendBytes = 4 << 20
)

// watch is what watchProgress keeps between rounds. All its counts are of rounds.
type watch struct {
	// grace is added to stallRounds, for as long as the largest recent frame may take.
	grace, graceLeft int
	durable          wal.Offset
	diskIdle         int
	// silent has the backups that owe an acknowledgement, and have sent none.
	silent map[layout.Node]int
	// steps has what short-term syncs are waiting for.
	steps map[syncStep]int
	// directRounds is for how long the relay stays off.
	directRounds int
	stalled      []layout.Node
}

type syncStep struct {
	sync *shortSync
	node layout.Node
	tag  byte
}

// handles notes the size of a frame that is on its way to disks.
func (w *watch) handles(bytes int) {
	if rounds := bytes / bytesPerRound; rounds > 0 && rounds >= w.grace {
		w.grace, w.graceLeft = rounds, stallRounds+rounds
	}
}

type resend struct {
	to      layout.Node
	extents []extent
}

// watchProgress sends again what a broken link has lost, and notes who makes no progress.
func (s *Server) watchProgress() {
	for Pause(s.ctx, watchInterval) == nil {
		for _, again := range s.inspectProgress() {
			if records, err := s.readRecords([]byte{tagShip}, again.extents); err == nil {
				s.cfg.Network.Send(again.to, records)
			}
		}
	}
}

func (s *Server) inspectProgress() []resend {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &s.watch
	w.directRounds, w.graceLeft = max(0, w.directRounds-1), max(0, w.graceLeft-1)
	if w.diskIdle++; len(s.dirty) == 0 || s.durable != w.durable {
		w.durable, w.diskIdle = s.durable, 0
	}
	resends, owing := s.inspectBackups()

	limit := stallRounds + w.grace
	stalled := map[layout.Node]bool{s.cfg.Node: w.diskIdle >= limit}
	maps.DeleteFunc(w.silent, func(node layout.Node, _ int) bool { return owing[node] == 0 })
	for node, idle := range owing {
		w.silent[node]++
		stalled[node] = w.silent[node] >= limit || idle >= laggardRounds+w.grace
	}
	maps.DeleteFunc(w.steps, func(step syncStep, _ int) bool { return !step.sync.live() })
	for step := range w.steps {
		w.steps[step]++
		stalled[step.node] = stalled[step.node] || w.steps[step] >= limit && s.tables.Up(step.node)
	}
	w.stalled = slices.DeleteFunc(slices.Sorted(maps.Keys(stalled)), func(node layout.Node) bool { return !stalled[node] })
	if w.graceLeft == 0 {
		w.grace = 0
	}
	return resends
}

// inspectBackups returns what to send again, and for each backup that is behind, its longest standstill.
func (s *Server) inspectBackups() (resends []resend, owing map[layout.Node]int) {
	owing = map[layout.Node]int{}
	room := maxResendBytes
	for i := range s.replicas {
		r := &s.replicas[i]
		if r.term == nil {
			continue
		}
		for j := range r.term.backups {
			// Only what this node has synced counts, or its own slow disk would be blamed on the backup.
			b := &r.term.backups[j]
			if b.acked >= r.synced {
				continue
			}
			b.idle++
			owing[b.node] = max(owing[b.node], b.idle)
			if room > 0 && b.idle >= b.resent+min(max(b.resent, resendRounds), stallRounds)+s.watch.grace {
				extents := firstExtents(r.after(b.acked)[:r.synced-b.acked], room)
				resends, room = append(resends, resend{b.node, extents}), room-bytesOf(extents)
				b.resent, s.watch.directRounds = b.idle, directRounds
			}
		}
	}
	return resends, owing
}
