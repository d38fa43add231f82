// The race detector would multiply this test's memory.
//go:build !race

package rpc

import (
	"bytes"
	"errors"
	"testing"
	"time"
)

func TestLargestPayload(t *testing.T) {
	if testing.Short() {
		t.Skip("moves more than a gigabyte")
	}
	a, b := pair(t)
	a.timing.tick, b.timing.tick = time.Minute, time.Minute
	huge := make([]byte, MaxPayloadBytes+1)
	if _, err := a.hot().Call(t.Context(), 2, huge); !errors.Is(err, ErrTooLarge) {
		t.Errorf("call past the limit: %v", err)
	}
	huge[MaxPayloadBytes] = 1
	a.hot().Send(2, huge[1:])
	if err := a.echo(2, "behind it"); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(<-b.inbox, huge[1:]) {
		t.Error("the payload changed on its way")
	}
}
