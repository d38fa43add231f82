package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shoaldb/shoal/partition/layout"
)

const partitions = 4

var all = layout.FullSet(partitions)

func open(t *testing.T, fs vfs.FS) *Store {
	t.Helper()
	s, err := Open(Config{
		FS: fs, Dir: "/", Partitions: partitions, CacheBytes: 1 << 20, MemtableBytes: 1 << 20,
		Logger: slog.New(slog.DiscardHandler), Fail: func(err error) { t.Error(err) },
	})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	s.Serve(all)
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func partitionOf(key string) layout.Partition { return layout.Partition(key[len(key)-1]) % partitions }

// stage writes one key; an empty value deletes it.
func stage(s *Store, key, value string, floor layout.Timestamp) *Batch {
	var writes Writes
	writes.Add(Write{Key: []byte(key), Value: []byte(value), Delete: value == ""})
	return s.Stage(partitionOf(key), 1, floor, writes)
}

func get(s *Store, key string, ts layout.Timestamp) (string, error) {
	row, err := s.Get(context.Background(), partitionOf(key), []byte(key), ts, nil)
	return string(row.Value), err
}

func scan(s *Store, r Range) (rows []string, err error) {
	var sc Scanner
	s.Scan(context.Background(), r, &sc)
	defer sc.Close()
	for sc.Next() {
		rows = append(rows, fmt.Sprintf("%s=%s", sc.Key(), sc.Row().Value))
	}
	return rows, sc.Err()
}

// Snapshots see what a copy of a map saw, wherever their versions have gone since.
func TestSnapshotsMatchAMap(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s, random := open(t, vfs.NewMem()), rand.New(rand.NewPCG(seed, 0))
			name := func() string { return fmt.Sprintf("k%03d", random.IntN(600)) }
			rows, snapshots := map[string]string{}, map[layout.Timestamp]map[string]string{}
			for now := layout.Timestamp(1); now < 4000; now++ {
				key, value := name(), []string{"", "a", fmt.Sprint(now)}[random.IntN(3)]
				if b := stage(s, key, value, now-1); random.IntN(5) == 0 {
					s.Abort(b)
				} else if s.Commit(b, now, true); value == "" {
					delete(rows, key)
				} else {
					rows[key] = value
				}

				open := slices.Sorted(maps.Keys(snapshots))
				switch dice := random.IntN(300); {
				case dice < 3:
					snapshots[now] = maps.Clone(rows)
				case dice < 5 && len(open) > 0:
					delete(snapshots, open[random.IntN(len(open))])
				case dice < 7:
					must(t, s.WriteOut(layout.Snapshots{Floor: now, Long: open}, random.IntN(2) == 0))
				case dice < 30:
					at, want := layout.Latest, rows
					if i := random.IntN(len(open) + 1); i < len(open) {
						at, want = open[i], snapshots[open[i]]
					}
					r := Range{Start: []byte(name()), End: []byte(name()), Partitions: layout.Set{1 + random.Uint64N(15)}, At: at, Reverse: random.IntN(2) == 0}
					got, err := scan(s, r)
					if must(t, err); !slices.Equal(got, expected(want, r)) {
						t.Fatalf("%+v: got %v, want %v", r, got, expected(want, r))
					}
					if got, err := get(s, key, at); err != nil || got != want[key] {
						t.Fatalf("%s at %d: got %q and %v, want %q", key, at, got, err, want[key])
					}
				}
			}
			must(t, s.WriteOut(layout.Snapshots{Floor: 4000}, false))
			if bytes, pins := s.RecentBytes(), len(s.view.Load().pins); bytes != 0 || pins != 0 {
				t.Fatalf("%d bytes and %d pins are left", bytes, pins)
			}
		})
	}
}

func expected(rows map[string]string, r Range) (want []string) {
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		if string(r.Start) <= key && key < string(r.End) && r.Partitions.Has(partitionOf(key)) {
			want = append(want, key+"="+rows[key])
		}
	}
	if r.Reverse {
		slices.Reverse(want)
	}
	return want
}

func TestReaderOfAPendingWrite(t *testing.T) {
	for _, test := range []struct {
		name  string
		end   func(*Store, *Batch)
		value string
		err   error
	}{
		{"committed before the snapshot", func(s *Store, b *Batch) { s.Commit(b, 7, true) }, "new", nil},
		{"committed after it", func(s *Store, b *Batch) { s.Commit(b, 9, true) }, "old", nil},
		{"settled around it", func(s *Store, b *Batch) { s.Commit(b, 9, false) }, "", ErrUncertain},
		{"aborted", (*Store).Abort, "old", nil},
		{"the copy leaves", func(s *Store, _ *Batch) { s.Serve(nil) }, "", ErrNotServed},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := open(t, vfs.NewMem())
				s.Commit(stage(s, "k", "old", 0), 1, true)
				pending := stage(s, "k", "new", 5)
				if value, err := get(s, "k", 5); value != "old" || err != nil {
					t.Fatalf("a snapshot at the floor got %q and %v", value, err)
				}
				go func() {
					synctest.Wait()
					test.end(s, pending)
				}()
				rows, err := scan(s, Range{Start: []byte("a"), End: []byte("z"), Partitions: all, At: 8})
				if !errors.Is(err, test.err) || err == nil && !slices.Equal(rows, []string{"k=" + test.value}) {
					t.Fatalf("the scan got %v and %v", rows, err)
				}
				if value, err := get(s, "k", 8); value != test.value || !errors.Is(err, test.err) {
					t.Fatalf("the read got %q and %v", value, err)
				}
			})
		})
	}
}

func TestUnreportedSnapshotIsRefusedAlsoAfterARestart(t *testing.T) {
	disk := vfs.NewCrashableMem()
	s := open(t, disk)
	s.Commit(stage(s, "k", "new", 0), 9, true)
	must(t, s.WriteOut(layout.Snapshots{Floor: 10}, false))
	must(t, s.Flush([]byte("note")))
	for _, s := range []*Store{s, open(t, disk.CrashClone(vfs.CrashCloneCfg{}))} {
		if _, err := get(s, "k", 8); !errors.Is(err, ErrTooOld) {
			t.Fatalf("got %v, want ErrTooOld", err)
		}
		if value, err := get(s, "k", 9); value != "new" || err != nil {
			t.Fatalf("got %q and %v", value, err)
		}
	}
}

func TestDiscardAndEmptyRemoveOnlyTheirRows(t *testing.T) {
	s := open(t, vfs.NewMem())
	for i, key := range []string{"a0", "a1", "b0", "b1", "c0", "c1"} {
		s.Commit(stage(s, key, "v", 0), layout.Timestamp(1+i%3), true)
	}
	must(t, s.WriteOut(layout.Snapshots{Floor: 2}, false))
	must(t, s.Discard([]byte("b"), []byte("c")))
	must(t, s.Empty(layout.SetOf(1), func() error { return nil }))
	rows, err := scan(s, Range{Start: []byte("a"), End: []byte("z"), Partitions: all, At: layout.Latest})
	if must(t, err); !slices.Equal(rows, []string{"a0=v", "c0=v"}) {
		t.Fatalf("left %v", rows)
	}
}
