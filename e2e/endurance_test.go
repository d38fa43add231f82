//go:build external

package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/shoaldb/shoal/e2e/cluster"
)

func TestSaturationCausesNoFailover(t *testing.T) {
	const connections, roles = 256, "SELECT partition_id, node, role, epoch FROM shoal.replicas ORDER BY 1, 2"
	c := startCluster(t, 3)
	pools := c.pools()
	loadBallast(t, pools[0])
	b := openBank(t, pools[0])
	b.orderly = true
	before, err := query(t.Context(), pools[0], roles)
	check(t, err)
	leader := c.leader(pools[0])

	work := b.staff(newLoad(t), pools)
	for i := range connections {
		conn, err := pools[i%len(pools)].Conn(t.Context())
		check(t, err)
		random := rand.New(rand.NewPCG(1, uint64(i)))
		work.repeat(func(ctx context.Context) error {
			statement := []string{"SELECT n FROM ballast WHERE id = ", "UPDATE ballast SET n = n + 1 WHERE id = "}[i%2]
			_, err := query(ctx, conn, fmt.Sprint(statement, random.IntN(ballastRows())))
			return err
		})
	}
	for _, db := range pools {
		work.repeat(func(ctx context.Context) error {
			return compareRows(ctx, db, "SELECT COUNT(*) FROM ballast WHERE filler NOT LIKE '%-%'", fmt.Sprint(ballastRows()))
		})
	}
	// An index build here may outlast the patience of the usual pools.
	builder, err := sql.Open("mysql", fmt.Sprintf("root:%s@tcp(%s)/test", c.Password, c.Nodes[0].SQL))
	check(t, err)
	defer builder.Close()
	builds := 0
	work.repeat(func(ctx context.Context) error {
		_, err := builder.ExecContext(ctx, []string{"CREATE INDEX by_n ON ballast (n)", "DROP INDEX by_n ON ballast"}[builds%2])
		builds++
		return err
	})
	rate := work.rateDuring(work.sustain)
	work.stop()
	t.Logf("%.0f steps a second, and %d index builds", rate, (builds+1)/2)

	wantRows(t, pools[0], roles, before...)
	if now := c.leader(pools[0]); now != leader {
		t.Errorf("node %d leads in place of node %d", now+1, leader+1)
	}
	b.audit(t, pools[0])
	c.mustRun(c.Nodes[0], "check")
}

// replace kills the last node, and starts an empty one in its place.
func (c testCluster) replace() *cluster.Node {
	old := c.Nodes[len(c.Nodes)-1]
	_ = old.Stop(os.Kill)
	c.remove(old)
	check(c.t, os.RemoveAll(old.Dir))
	n, err := c.NewNode()
	check(c.t, err)
	check(c.t, n.Start())
	return n
}

// awaitRows returns once a node's sorted files hold a share of the ballast.
func awaitRows(t *testing.T, n *cluster.Node, share float64) {
	check(t, cluster.Await(t.Context(), func(context.Context) error {
		var bytes int64
		_ = filepath.Walk(n.Dir, func(path string, info fs.FileInfo, err error) error {
			if err == nil && filepath.Ext(path) == ".sst" {
				bytes += info.Size()
			}
			return nil
		})
		if float64(bytes) < share*float64(*ballast)*1e6 {
			return fmt.Errorf("%s has %d bytes of rows", n.Dir, bytes)
		}
		return nil
	}, n.Process))
}

// lastLogged returns the number in the pattern's last match in a node's log.
func lastLogged(t *testing.T, n *cluster.Node, pattern string) int {
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(n.Log(), -1)
	if matches == nil {
		t.Fatalf("the log of %s lacks %s", n.Dir, pattern)
	}
	number, err := strconv.Atoi(matches[len(matches)-1][1])
	check(t, err)
	return number
}

// The copy must last long enough to be broken off: give -ballast some hundreds.
func TestRefill(t *testing.T) {
	const copiedBytes, source = `"copied partitions".* bytes=(\d+)`, `"copying partitions".* source=(\d+)`
	c := startCluster(t, 3)
	inserting := loadBallast(t, c.pools()[0])

	n, began := c.replace(), time.Now()
	check(t, c.AwaitBalance(t.Context()))
	whole := lastLogged(t, n, copiedBytes)
	t.Logf("%d MB: inserted in %v, refilled in %v", *ballast, inserting, time.Since(began))

	for _, end := range []string{"candidate", "source"} {
		n = c.replace()
		awaitRows(t, n, 0.5)
		victim := n
		if end == "source" {
			victim = c.Nodes[lastLogged(t, n, source)-1]
		}
		_ = victim.Stop(os.Kill)
		check(t, victim.Start())
		check(t, victim.AwaitReady(t.Context()))
		check(t, c.AwaitBalance(t.Context()))
		rest := lastLogged(t, n, copiedBytes)
		t.Logf("after the %s was killed, %d%% remained to be copied", end, 100*rest/whole)
		if rest > whole*9/10 {
			t.Error("the copy began again")
		}
	}
	wantRows(t, c.pools()[2], "SELECT COUNT(*) FROM ballast", fmt.Sprint(ballastRows()))
	c.mustRun(n, "check")
}

// Galera is the yardstick for TestRefill.
func TestRefillOfGalera(t *testing.T) {
	dir, err := os.MkdirTemp("", "shoal-galera-") //nolint:usetesting // the servers' account cannot enter t.TempDir
	check(t, err)
	port, err := cluster.FreePorts(43)
	check(t, err)
	peer := func(args ...string) {
		if output, err := exec.Command("./peer", args...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	defer peer("down", dir)
	peer("up", "galera", dir, strconv.Itoa(port))
	inserting := loadBallast(t, openPool(t, cluster.Loopback(port), "", "sbtest"))
	peer("wipe", dir)
	began := time.Now()
	peer("rejoin", dir, strconv.Itoa(port))
	t.Logf("%d MB: inserted in %v, refilled in %v", *ballast, inserting, time.Since(began))
	wantRows(t, openPool(t, cluster.Loopback(port+2), "", "sbtest"), "SELECT COUNT(*) FROM ballast", fmt.Sprint(ballastRows()))
}
