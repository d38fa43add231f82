package partition

import (
	"slices"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/wal"
)

const (
	watchInterval = 100 * time.Millisecond
	// Records are sent again after resendRounds without progress, and the manager is told after stallRounds (R9).
	resendRounds = 3
	stallRounds  = 20
	// bytesPerRound is the least that a healthy link and disk take in. A larger frame is given time.
	bytesPerRound = 1 << 20
	// maxResendBytes bounds what is sent again to one backup for one partition in a round.
	maxResendBytes = 1 << 20
)

// watch is what watchProgress keeps between rounds.
type watch struct {
	graceBytes int
	durable    wal.Offset
	diskIdle   int
	// busy says that the log grew during the last round.
	busy    bool
	stalled []layout.Node
}

func (w *watch) sent(bytes int) { w.graceBytes = max(w.graceBytes, bytes) }

func (s *Server) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.watch.busy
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

func (s *Server) inspectProgress() (resends []resend) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &s.watch
	w.busy = s.durable != w.durable
	if w.graceBytes = max(0, w.graceBytes-bytesPerRound); w.graceBytes > 0 {
		return nil
	}
	w.stalled = nil
	if w.diskIdle++; len(s.dirty) == 0 || w.busy {
		w.durable, w.diskIdle = s.durable, 0
	} else if w.diskIdle >= stallRounds {
		w.stalled = append(w.stalled, s.cfg.Node)
	}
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
			if b.idle++; b.idle%resendRounds == 0 {
				resends = append(resends, resend{b.node, firstExtents(r.after(b.acked)[:r.synced-b.acked], maxResendBytes)})
			}
			if b.idle >= stallRounds && !slices.Contains(w.stalled, b.node) {
				w.stalled = append(w.stalled, b.node)
			}
		}
	}
	return resends
}
