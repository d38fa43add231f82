package state

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func expectContents(t *testing.T, got Contents, want string) {
	t.Helper()
	if text := fmt.Sprintf("%d %s", got.Revision, got.Values); text != want {
		t.Fatalf("contents are %s, want %s", text, want)
	}
}

// storeSuite is what the manager needs of any store. Each test gets an empty one.
var storeSuite = map[string]func(*testing.T, Store){
	"compares and swaps": func(t *testing.T, store Store) {
		empty := lead(t, store)
		must(t, store.Swap(t.Context(), 0, []Write{{"a", []byte("1")}, {"b", []byte("2")}}))
		must(t, store.Swap(t.Context(), 1, []Write{{"a", nil}, {"c", []byte("0")}, {"c", []byte("3")}}))
		for _, wrong := range []uint64{1, 3} {
			if err := store.Swap(t.Context(), wrong, []Write{{"b", nil}, {"d", []byte("4")}}); !errors.Is(err, ErrConflict) {
				t.Fatalf("a swap at revision %d returns %v", wrong, err)
			}
		}
		must(t, store.Swap(t.Context(), 2, nil))
		expectContents(t, lead(t, store), "3 map[b:2 c:3]")
		expectContents(t, empty, "0 map[]")
	},
	"lets one of many rivals win": func(t *testing.T, store Store) {
		lead(t, store)
		var winner atomic.Int32
		var rivals sync.WaitGroup
		for i := int32(1); i <= 8; i++ {
			rivals.Go(func() {
				err := store.Swap(t.Context(), 0, []Write{{fmt.Sprint(i), []byte("won")}})
				if err == nil && winner.Swap(i) != 0 || err != nil && !errors.Is(err, ErrConflict) {
					t.Errorf("rival %d gets %v", i, err)
				}
			})
		}
		rivals.Wait()
		expectContents(t, lead(t, store), fmt.Sprintf("1 map[%d:won]", winner.Load()))
	},
	"keeps large binary values": func(t *testing.T, store Store) {
		lead(t, store)
		value := bytes.Repeat([]byte{0, '\\', '\'', 0xff}, 1<<18)
		must(t, store.Swap(t.Context(), 0, []Write{{"k", value}}))
		if !bytes.Equal(lead(t, store).Values["k"], value) {
			t.Fatal("the value has changed")
		}
	},
	"never overstates the age": func(t *testing.T, store Store) {
		lead(t, store)
		began := time.Now()
		must(t, store.Swap(t.Context(), 0, nil))
		time.Sleep(100 * time.Millisecond)
		if age := lead(t, store).Age; age < 100*time.Millisecond || age > time.Since(began) {
			t.Fatalf("the age is %v, %v after a swap", age, time.Since(began))
		}
	},
}

func lead(t *testing.T, store Store) Contents {
	t.Helper()
	contents, err := store.Lead(t.Context())
	must(t, err)
	return contents
}

func TestEmbeddedStores(t *testing.T) {
	for name, test := range storeSuite {
		t.Run("memory "+name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, new(Memory)) }) })
		t.Run("raft "+name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, newGroup(t, 1).node(1)) }) })
	}
}
