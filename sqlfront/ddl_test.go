package sqlfront_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/shoaldb/shoal/partition/layout"
)

func numberedRows(count int) string {
	rows := make([]string, count)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, %d)", i, i)
	}
	return strings.Join(rows, ", ")
}

func TestAlterLosesNoConcurrentWrite(t *testing.T) {
	const rows = 2500
	c := startCluster(t, 3)
	admin := c.root(1)
	run(t, admin, "CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL); INSERT INTO t VALUES "+numberedRows(rows))

	var increments atomic.Int64
	writing, stop := context.WithCancel(t.Context())
	var writers errgroup.Group
	for n := range layout.Node(3) {
		db, random := c.root(n+1), rand.New(rand.NewPCG(1, uint64(n)))
		writers.Go(func() error {
			for writing.Err() == nil {
				_, err := db.ExecContext(t.Context(), "UPDATE t SET n = n + 1 WHERE id = ?", random.IntN(rows))
				if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && refusal.Number == 1213 {
					continue
				} else if err != nil {
					return err
				}
				increments.Add(1)
			}
			return nil
		})
	}
	for _, change := range []string{
		"ADD KEY early (n)", "ADD COLUMN note INT DEFAULT 7", "MODIFY n DECIMAL(12, 0) NOT NULL", "ADD KEY late (n, note)", "DROP KEY early",
	} {
		run(t, admin, "ALTER TABLE t "+change)
	}
	stop()
	check(t, writers.Wait())

	want := fmt.Sprint(rows, rows*(rows-1)/2+increments.Load(), 7*rows)
	expect(t, c.root(2), "SELECT COUNT(*), SUM(n), SUM(note) FROM t", want)
	expect(t, c.root(3), "SELECT COUNT(*), SUM(n), SUM(note) FROM t FORCE INDEX (late) WHERE n >= 0", want)
}

func TestDDLWaitsOnlyForItsOwnTable(t *testing.T) {
	c := startCluster(t, 2)
	holder, admin := c.root(2), c.root(1)
	run(t, admin, "CREATE TABLE used (id INT PRIMARY KEY); CREATE TABLE free (id INT PRIMARY KEY)")
	run(t, holder, "BEGIN; INSERT INTO used VALUES (1)")

	var dropper errgroup.Group
	blocked := c.root(1)
	dropper.Go(func() error {
		_, err := blocked.ExecContext(t.Context(), "DROP TABLE used")
		return err
	})
	c.Await("the DROP runs", func() bool { return strings.Contains(answer(t, admin, "SHOW PROCESSLIST"), "DROP TABLE used") })
	run(t, admin, "ALTER TABLE free ADD COLUMN n INT")
	run(t, holder, "INSERT INTO free VALUES (1, 2); INSERT INTO used VALUES (2); COMMIT")
	check(t, dropper.Wait())
	expect(t, holder, "SHOW TABLES", "free")
}

func TestOthersCleanUpAfterADeadNode(t *testing.T) {
	c := startCluster(t, 3)
	admin, doomed := c.root(1), c.root(3)
	run(t, admin, "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES "+numberedRows(10))

	// Node 2 hears of the rewrite's first step, which freezes the table, and of nothing after it.
	frozen := make(chan struct{})
	var calls atomic.Int32
	c.network.Intercept(func(from, to layout.Node, _ string, _ []byte) bool {
		if from != 3 || to != 2 {
			return true
		}
		call := calls.Add(1)
		if call == 2 {
			close(frozen)
		}
		return call < 2
	})
	var alter errgroup.Group
	alter.Go(func() error {
		_, err := doomed.ExecContext(t.Context(), "ALTER TABLE t MODIFY n CHAR(5)")
		return err
	})
	<-frozen
	c.network.Detach(3)
	c.CrashUnder(func() { check(t, c.servers[3].Close()) }, 3)
	c.Expire(3)
	if alter.Wait() == nil {
		t.Fatal("the ALTER succeeded")
	}

	run(t, admin, "UPDATE t SET n = 1000000 WHERE id = 1")
	run(t, c.root(2), "CREATE INDEX by_n ON t (n)")
	expect(t, admin, "SELECT id FROM t WHERE n = 1000000", "1")
}
