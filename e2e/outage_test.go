package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/shoaldb/shoal/e2e/cluster"
)

// wantStatus waits until "shoal status" says all the phrases.
func (c testCluster) wantStatus(via *cluster.Node, phrases ...string) {
	c.t.Helper()
	check(c.t, cluster.Await(c.t.Context(), func(context.Context) error {
		output, err := c.shoal(via, "status")
		for _, phrase := range phrases {
			if err == nil && !strings.Contains(output, phrase) {
				err = fmt.Errorf("the status lacks %q:\n%s", phrase, output)
			}
		}
		return err
	}))
}

func wantUnavailable(t *testing.T, c client, statement string, phrases ...string) {
	t.Helper()
	_, err := query(t.Context(), c, statement)
	t.Logf("%s: %v", statement, err)
	for _, phrase := range phrases {
		if sqlError(err) == "" || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%s: got %v, want an error with %q", statement, err, phrase)
		}
	}
}

func TestAPartitionWithoutACopyIsNamed(t *testing.T) {
	t.Parallel() // It mostly waits.
	c := startCluster(t, 1, "--copies", "1")
	c.Copies = 1
	check(t, c.Grow(t.Context(), 2))
	db := c.pools()[0]
	b := openBank(t, db)
	_ = c.Nodes[2].Stop(os.Kill)
	c.wantStatus(c.Nodes[0], "Unavailable: ", "waiting for nodes [3]", "Start nodes [3]")
	wantUnavailable(t, db, "SELECT SUM(balance) FROM accounts", "partition ", "[3]")
	c.restart([]int{2})
	b.audit(t, db)
}

func TestRecoveryAfterTwoOfThreeNodesAreLost(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	db, survivor := c.pools()[2], c.Nodes[2]
	b := openBank(t, db)
	work := b.staff(newLoad(t), c.pools())
	work.sustain()
	work.outage.Store(true)
	for _, n := range c.Nodes[:2] {
		n.Signal(os.Kill)
	}
	c.wantStatus(survivor, "Unavailable: 128 partitions", "Start nodes [1 2]", "shoal recover")
	wantUnavailable(t, db, "UPDATE accounts SET balance = 0", "manager", "[1 2]")
	_ = survivor.Stop(os.Kill)
	work.stop()

	recoverWith := func(flags ...string) (string, error) {
		args := append([]string{"recover", "--data", survivor.Dir, "--lost", "1,2"}, flags...)
		output, err := exec.CommandContext(t.Context(), *binary, args...).CombinedOutput()
		return string(output), err
	}
	if output, err := recoverWith(); err == nil || !strings.Contains(output, "What may be lost") {
		t.Fatalf("without consent: %v\n%s", err, output)
	}
	if output, err := recoverWith("--accept-loss"); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	c.Nodes = c.Nodes[2:]
	c.restart([]int{0})
	b.audit(t, db)
	check(t, c.Grow(t.Context(), 2))
	c.mustRun(survivor, "check")
}
