//go:build external

package state

import (
	"strings"
	"testing"

	"github.com/shoaldb/shoal/mgmt/state/pgtest"
)

func openPostgres(t *testing.T, server *pgtest.Server) *Postgres {
	store, err := OpenPostgres(server.URL)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func TestPostgresStore(t *testing.T) {
	for name, test := range storeSuite {
		t.Run(name, func(t *testing.T) { test(t, openPostgres(t, pgtest.Start(t))) })
	}
}

func TestPostgresKeepsASwapThroughACrashWhateverItsDefault(t *testing.T) {
	server := pgtest.Start(t)
	server.Crash("synchronous_commit=off", "wal_writer_delay=10s")
	store := openPostgres(t, server)
	must(t, store.Swap(t.Context(), 0, []Write{{"k", []byte("v")}}))
	server.Crash()
	contents, err := store.Read(t.Context())
	if err != nil { // The pool learns here that its connection is dead.
		contents, err = store.Read(t.Context())
	}
	must(t, err)
	expectContents(t, contents, "1 map[k:v]")
}

func TestPostgresWithoutFsyncIsRefused(t *testing.T) {
	server := pgtest.Start(t)
	server.Crash("fsync=off")
	if _, err := openPostgres(t, server).Lead(t.Context()); err == nil || !strings.Contains(err.Error(), "fsync off") {
		t.Fatalf("got %v", err)
	}
}
