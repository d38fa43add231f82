package exec

import (
	"time"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// runState is what a compiled statement works on.
type runState struct {
	started codec.Value
}

func (r *runState) reset() { r.started = codec.Null }

// now returns the time at which the statement first asked, in the session's zone.
func (e *Env) now() codec.Value {
	if e.started.IsNull() {
		e.started = codec.Datetime(codec.CivilOf(time.Now().UTC()), 6).Rezone(nil, e.Settings.Zone)
	}
	return e.started
}

// normalized carries each field's excess into the next.
func normalized(c codec.Civil) codec.Civil { return codec.CivilOf(c.In(time.UTC)) }
