//go:build external

package e2e

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/shoaldb/shoal/e2e/sysbench"
)

func TestMySQLClientThroughEveryNode(t *testing.T) {
	d := startDemo(t, t.TempDir())
	mysql := func(node int, flags, script string) string {
		t.Helper()
		host, port, _ := net.SplitHostPort(d.addresses[node])
		args := []string{"--defaults-file=" + d.defaultsFile, "-h", host, "-P", port, "--skip-column-names", "harbour"}
		client := exec.CommandContext(t.Context(), "mysql", append(args, strings.Fields(flags)...)...)
		client.Stdin = strings.NewReader(script)
		output, err := client.CombinedOutput()
		if err != nil {
			t.Fatalf("mysql %s: %s: %v\n%s", flags, script, err, output)
		}
		return string(output)
	}

	mysql(0, "", "CREATE TABLE visits (node INT PRIMARY KEY, note VARCHAR(20))")
	var want strings.Builder
	for node, flags := range []string{"", "--ssl-mode=DISABLED --get-server-public-key", "--compression-algorithms=zstd"} {
		fmt.Fprintf(&want, "%d\thello\n", node)
		script := fmt.Sprintf("BEGIN; INSERT INTO visits VALUES (%d, 'hello'); COMMIT; SELECT * FROM visits ORDER BY node;", node)
		if got := mysql(node, flags, script); got != want.String() {
			t.Errorf("node %d: got %q, want %q", node+1, got, &want)
		}
		if got := mysql(node, flags, "USE harbour; SHOW TABLES;"); !strings.Contains(got, "boats\n") {
			t.Errorf("node %d lists the tables %q", node+1, got)
		}
	}
}

func onOneNodeAndThree(t *testing.T, test func(*testing.T, testCluster)) {
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint("nodes=", nodes), func(t *testing.T) { test(t, startCluster(t, nodes)) })
	}
}

func TestSysbench(t *testing.T) {
	onOneNodeAndThree(t, func(t *testing.T, c testCluster) {
		pools := c.pools()
		for _, test := range []string{
			"oltp_point_select", "oltp_read_only", "oltp_update_index", "oltp_update_non_index",
			"oltp_write_only", "oltp_read_write", "oltp_insert", "oltp_delete",
		} {
			t.Run(test, func(t *testing.T) {
				run(t, pools[0], "DROP DATABASE IF EXISTS "+sysbench.Database, "CREATE DATABASE "+sysbench.Database)
				setup := sysbench.Setup{Ports: c.SQLPorts(), Password: c.Password, Tables: 2, Rows: 2000, Threads: 6}
				check(t, setup.Prepare(t.Context(), test))
				for _, setup.Text = range []bool{false, true} {
					report, err := setup.Run(t.Context(), test, *loadTime/2)
					if err != nil {
						t.Error(err)
					}
					t.Logf("text %v: %.0f transactions, %.0f deadlocks", setup.Text, report.Transactions, report.Deadlocks)
				}
				for _, db := range pools {
					const summary = "SELECT COUNT(*), COALESCE(SUM(id), 0), COALESCE(SUM(k), 0) FROM sbtest.sbtest1 "
					byKey, err := query(t.Context(), db, summary+"WHERE c <> ''")
					check(t, err)
					wantRows(t, db, summary+"FORCE INDEX (k_1) WHERE k >= 0", byKey...)
				}
				check(t, setup.Cleanup(t.Context(), test))
			})
		}
	})
}

// tpcc runs go-tpc, whose status is 0 even when statements fail, and fails on any error but a deadlock.
func (c testCluster) tpcc(node int, args ...string) (string, error) {
	args = append([]string{"tpcc", "--warehouses=1", "--host=127.0.0.1", fmt.Sprint("--port=", c.Nodes[node].SQLPort),
		"--password=" + c.Password, "--db=test"}, args...)
	output, err := exec.CommandContext(c.t.Context(), "go-tpc", args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("go-tpc: %w\n%s", err, output)
	}
	for line := range strings.Lines(string(output)) {
		if (strings.Contains(line, "fail") || strings.Contains(line, "error")) && !strings.Contains(line, "Error 1213") {
			return "", fmt.Errorf("go-tpc: %s", line)
		}
	}
	return string(output), nil
}

// tpccConditions are TPC-C's consistency conditions (clause 3.3.2), each a count of what breaks it.
// go-tpc has them too, but one of its queries takes MySQL itself many minutes.
var tpccConditions = map[string]string{
	"1, 8": `SELECT COUNT(*) FROM warehouse
		WHERE NOT (w_ytd <=> (SELECT SUM(d_ytd) FROM district) AND w_ytd <=> (SELECT SUM(h_amount) FROM history))`,
	"2": `SELECT COUNT(*) FROM district
		LEFT JOIN (SELECT o_d_id, MAX(o_id) newest FROM orders GROUP BY o_d_id) o ON o_d_id = d_id
		LEFT JOIN (SELECT no_d_id, MAX(no_o_id) newest FROM new_order GROUP BY no_d_id) n ON no_d_id = d_id
		WHERE NOT d_next_o_id - 1 <=> o.newest OR d_next_o_id - 1 <> n.newest`,
	"3": `SELECT COUNT(*) FROM (SELECT MAX(no_o_id) - MIN(no_o_id) + 1 - COUNT(*) gaps FROM new_order GROUP BY no_d_id) n WHERE gaps <> 0`,
	"4, 6, 7": `SELECT COUNT(*) FROM (
			SELECT MAX(o_ol_cnt) ordered, COUNT(ol_number) entered, COUNT(o_carrier_id) carried, COUNT(ol_delivery_d) delivered
			FROM orders LEFT JOIN order_line ON ol_w_id = o_w_id AND ol_d_id = o_d_id AND ol_o_id = o_id GROUP BY o_d_id, o_id) o
		WHERE ordered <> entered OR carried <> delivered`,
	"4, for lines without an order": `SELECT (SELECT COUNT(*) FROM order_line) - (SELECT SUM(o_ol_cnt) FROM orders)`,
	"5": `SELECT COUNT(*) FROM orders LEFT JOIN new_order ON no_w_id = o_w_id AND no_d_id = o_d_id AND no_o_id = o_id
		WHERE (o_carrier_id IS NULL) <> (no_o_id IS NOT NULL)`,
	"9": `SELECT COUNT(*) FROM district LEFT JOIN (SELECT h_d_id, SUM(h_amount) paid FROM history GROUP BY h_d_id) h ON h_d_id = d_id
		WHERE NOT d_ytd <=> paid`,
	"10, 12": `SELECT COUNT(*) FROM (
			SELECT SUM(balance) balance, SUM(delivered) delivered, SUM(paid) paid, SUM(entered) entered FROM (
				SELECT c_d_id d, c_id c, c_balance balance, 0 delivered, c_ytd_payment paid, 0 entered FROM customer
				UNION ALL SELECT h_c_d_id, h_c_id, 0, 0, 0, h_amount FROM history
				UNION ALL SELECT o_d_id, o_c_id, 0, ol_amount, 0, 0 FROM orders
					JOIN order_line ON ol_w_id = o_w_id AND ol_d_id = o_d_id AND ol_o_id = o_id WHERE ol_delivery_d IS NOT NULL
			) parts GROUP BY d, c) c
		WHERE balance <> delivered - entered OR paid <> entered`,
}

func TestTPCC(t *testing.T) {
	onOneNodeAndThree(t, func(t *testing.T, c testCluster) {
		// go-tpc reports a failed batch only if it may try again.
		_, err := c.tpcc(0, "prepare", "--no-check", "--threads=2", "--retry-count=5", "--retry-interval=100ms")
		check(t, err)

		// A count, because at the end of a time go-tpc cuts its transactions and reports them as errors.
		count := fmt.Sprintf("--count=%.0f", 900*max(loadTime.Seconds(), 1)/float64(len(c.Nodes)))
		var runs errgroup.Group
		for node := range c.Nodes {
			runs.Go(func() error {
				output, err := c.tpcc(node, "run", "--threads=4", count, "--ignore-error")
				for _, kind := range []string{"NEW_ORDER", "PAYMENT", "DELIVERY", "ORDER_STATUS", "STOCK_LEVEL"} {
					if err == nil && !strings.Contains(output, "[Summary] "+kind+" ") {
						err = fmt.Errorf("no %s succeeded:\n%s", kind, output)
					}
				}
				return err
			})
		}
		check(t, runs.Wait())

		db := c.pools()[len(c.Nodes)-1]
		wantRows(t, db, "SELECT COUNT(*) > 30000, (SELECT COUNT(*) FROM stock), (SELECT COUNT(*) FROM customer) FROM orders", "1 100000 30000")
		for clauses, violations := range tpccConditions {
			t.Run("conditions "+clauses, func(t *testing.T) { wantRows(t, db, violations, "0") })
		}
	})
}
