package wal

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"pgregory.net/rapid"
)

func config(fs vfs.FS) Config {
	return Config{FS: fs, Dir: "/", SegmentBytes: 16 << 10, Synced: func(Offset) {}, Fail: func(error) {}}
}

// open returns the log and all that it replays.
func open(cfg Config) (*Log, []byte, error) {
	var replayed []byte
	l, err := Open(cfg, func(_ Offset, frames []byte) error {
		replayed = append(replayed, frames...)
		return nil
	})
	return l, replayed, err
}

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func appendSynced(l *Log, frame []byte) (Offset, error) {
	offset := l.Append(frame, Urgent)
	return offset, l.Sync(offset + Offset(len(frame)))
}

// After any number of power cuts, the log has every synced frame that was not released, and then whole frames in order.
func TestPowerCutsKeepWhatWasSynced(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		disk := vfs.NewCrashableMem()
		var frames [][]byte
		var kept, synced int // The frames from kept up to synced must be there.
		for range 4 {
			l, replayed, err := open(config(disk))
			must(t, err)
			first, end := findRun(frames, replayed)
			if first < 0 || len(replayed) > 0 && (first > kept || end < synced) || len(replayed) == 0 && kept < synced {
				t.Fatalf("replayed frames %d to %d, and need %d to %d", first, end, kept, synced)
			}
			frames = frames[first:end]
			kept, synced = 0, len(frames)

			for range random.IntN(40) {
				frame := make([]byte, 8+random.IntN(6000))
				for i := range frame {
					frame[i] = byte(random.Uint32())
				}
				frames = append(frames, frame)
				offset := l.Append(frame, random.IntN(2) == 0)
				if random.IntN(3) == 0 {
					back := make([]byte, len(frame))
					if must(t, l.Read(offset, back)); !bytes.Equal(back, frame) {
						t.Fatal("read other bytes than were appended")
					}
					if synced = len(frames); random.IntN(4) == 0 {
						must(t, l.Release(offset))
						kept = synced - 1
					}
				}
			}
			disk = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: random.IntN(101), RNG: random})
			must(t, l.Close())
		}
	})
}

// findRun returns the run of frames that makes up data, or -1.
func findRun(frames [][]byte, data []byte) (first, end int) {
	if len(data) == 0 {
		return 0, 0
	}
	first = slices.IndexFunc(frames, func(frame []byte) bool { return bytes.HasPrefix(data, frame) })
	for end = first; first >= 0 && end < len(frames) && bytes.HasPrefix(data, frames[end]); end++ {
		data = data[len(frames[end]):]
	}
	if len(data) > 0 {
		return -1, -1
	}
	return first, end
}

func TestBadBlockIsATornTailOnlyIfNothingFollows(t *testing.T) {
	for _, test := range []struct {
		name            string
		frames, spoiled int
		damaged         bool
	}{
		{"last block", 3, 2, false},
		{"earlier block", 3, 1, true},
		{"last block of an earlier segment", 5, 3, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			disk := vfs.NewMem()
			l, _, err := open(config(disk))
			must(t, err)
			var offsets []Offset
			for i := range test.frames {
				offset, err := appendSynced(l, bytes.Repeat([]byte{byte('a' + i)}, 5000))
				must(t, err)
				offsets = append(offsets, offset)
			}
			must(t, l.Close())
			file, err := disk.OpenReadWrite(l.path(l.segments[0].name()), vfs.WriteCategoryUnspecified)
			must(t, err)
			_, err = file.WriteAt([]byte{0}, int64(offsets[test.spoiled])+100)
			must(t, errors.Join(err, file.Close()))

			l, replayed, err := open(config(disk))
			if errors.Is(err, ErrDamaged) != test.damaged {
				t.Fatalf("got %v; damaged should be %v", err, test.damaged)
			}
			if !test.damaged {
				if must(t, l.Close()); len(replayed) != test.spoiled*5000 {
					t.Fatalf("replayed %d bytes", len(replayed))
				}
			}
		})
	}
}

func TestLazyFrameIsSyncedWithoutBeingAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		synced := make(chan Offset, 8)
		cfg := config(vfs.NewMem())
		cfg.Synced = func(offset Offset) { synced <- offset }
		l, _, err := open(cfg)
		must(t, err)
		defer func() { must(t, l.Close()) }()
		time.Sleep(time.Second)
		start := time.Now()
		l.Append([]byte("one"), Lazy)
		last := l.Append([]byte("two"), Lazy)
		if end := <-synced; end != last+3 || time.Since(start) != lazyDelay {
			t.Fatalf("synced up to %d after %v", end, time.Since(start))
		}
	})
}

func TestFailedSyncStopsTheLog(t *testing.T) {
	failing := &errorfs.Toggle{Injector: errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData && strings.HasSuffix(op.Path, ".log") {
			return errorfs.ErrInjected
		}
		return nil
	})}
	failures := make(chan error, 1)
	cfg := config(errorfs.Wrap(vfs.NewMem(), failing))
	cfg.Fail = func(err error) { failures <- err }
	l, _, err := open(cfg)
	must(t, err)
	defer func() { must(t, l.Close()) }()

	failing.On()
	_, first := appendSynced(l, []byte("lost"))
	failing.Off()
	_, second := appendSynced(l, []byte("after the failure"))
	for _, err := range []error{first, second, <-failures} {
		if !errors.Is(err, errorfs.ErrInjected) {
			t.Fatalf("got %v, want the disk's error", err)
		}
	}
}
