//go:build external

package e2e

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/shoaldb/shoal/mgmt/state/pgtest"
)

func TestEachOfTwoNodesFailsWithPostgres(t *testing.T) {
	store := pgtest.Start(t)
	c := startCluster(t, 2, "--manager-store", store.URL)
	store.Crash()
	failEachNode(c)
}

func TestRecoveryAfterPostgresIsRestored(t *testing.T) {
	store := pgtest.Start(t)
	c := startCluster(t, 1, "--manager-store", store.URL)
	postgres, err := pgx.Connect(t.Context(), store.URL)
	check(t, err)
	defer postgres.Close(t.Context())
	_, err = postgres.Exec(t.Context(), "CREATE TABLE old_revision AS TABLE shoal_revision; CREATE TABLE old_state AS TABLE shoal_state")
	check(t, err)

	check(t, c.Nodes[0].Stop(syscall.SIGTERM))
	c.restart([]int{0})
	b := openBank(t, c.pools()[0])
	work := b.staff(newLoad(t), c.pools())
	work.sustain()
	work.stop()
	c.Kill()
	_, err = postgres.Exec(t.Context(), `TRUNCATE shoal_revision, shoal_state;
		INSERT INTO shoal_revision TABLE old_revision; INSERT INTO shoal_state TABLE old_state`)
	check(t, err)

	n := c.Nodes[0]
	check(t, n.Start())
	if err := n.Wait(); err == nil || !strings.Contains(n.Log(), "is behind") {
		t.Fatalf("on a store that has gone back, the node ends with %v", err)
	}
	recovery := exec.CommandContext(t.Context(), *binary, "recover", "--data", n.Dir, "--manager-store", store.URL, "--accept-loss")
	if output, err := recovery.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	c.restart([]int{0})
	b.audit(t, c.pools()[0])
}
