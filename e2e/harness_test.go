package e2e

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/shoaldb/shoal/e2e/cluster"
)

var (
	loadTime = flag.Duration("load", time.Second, "how long each test keeps up its load")
	runs     = flag.Int("runs", 1, "how many times each node meets each kind of failure")
	ballast  = flag.Int("ballast", 10, "how many `megabytes` of rows a test has where their size matters")
	binary   = flag.String("binary", "", "the `program` to test, in place of a fresh build")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	if *binary == "" {
		dir, err := os.MkdirTemp("", "shoal-e2e-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		*binary = filepath.Join(dir, "shoal")
		build := exec.Command("go", "build", "-tags", "gms_pure_go", "-o", *binary, "../node/cmd/shoal")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build shoal: %w\n%s", err, output)
		}
	}
	m.Run()
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testCluster has an empty database named test.
type testCluster struct {
	*cluster.Cluster
	t *testing.T
}

func startCluster(t *testing.T, nodes int, flags ...string) testCluster {
	t.Helper()
	c := testCluster{cluster.New(*binary, t.TempDir(), append(flags, "--pprof")...), t}
	t.Cleanup(func() {
		c.Kill()
		showLogs(t, c.Dir)
	})
	check(t, c.Grow(t.Context(), nodes))
	run(t, openPool(t, c.Nodes[0].SQL, c.Password, ""), "CREATE DATABASE test")
	return c
}

// showLogs shows the logs in dir if the test has failed. A panic in one fails it.
func showLogs(t *testing.T, dir string) {
	const shownBytes = 12 << 10
	paths, _ := filepath.Glob(filepath.Join(dir, "*.log"))
	logs := make([]string, len(paths))
	for i, path := range paths {
		text, _ := os.ReadFile(path)
		logs[i] = string(text)
		if strings.Contains(logs[i], "panic") {
			t.Errorf("%s tells of a panic", path)
		}
	}
	for i, log := range logs {
		if len(log) > 2*shownBytes {
			log = log[:shownBytes] + "\n...\n" + log[len(log)-shownBytes:]
		}
		if t.Failed() {
			t.Logf("%s:\n%s", paths[i], log)
		}
	}
}

func openPool(t *testing.T, address, password, database string) *sql.DB {
	db := cluster.Open(address, password, database)
	t.Cleanup(func() { db.Close() })
	return db
}

// pools returns a new pool for each node.
func (c testCluster) pools() (pools []*sql.DB) {
	for _, n := range c.Nodes {
		pools = append(pools, openPool(c.t, n.SQL, c.Password, "test"))
	}
	return pools
}

// shoal runs one of the commands that connect like a client, and returns all that it prints.
func (c testCluster) shoal(via *cluster.Node, args ...string) (string, error) {
	cmd := exec.CommandContext(c.t.Context(), *binary, append(args, "--sql", via.SQL)...)
	cmd.Env = append(os.Environ(), "SHOAL_ROOT_PASSWORD="+c.Password)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("shoal %s: %w\n%s", args[0], err, output)
	}
	return string(output), err
}

func (c testCluster) mustRun(via *cluster.Node, args ...string) {
	c.t.Helper()
	_, err := c.shoal(via, args...)
	check(c.t, err)
}

// remove drops a node, dead or alive, from the cluster and from c.Nodes.
func (c testCluster) remove(n *cluster.Node) {
	c.t.Helper()
	c.Nodes = slices.DeleteFunc(c.Nodes, func(other *cluster.Node) bool { return other == n })
	c.mustRun(c.Nodes[0], "remove", n.SQL)
}

func without[T any](all []T, i int) []T { return slices.Concat(all[:i], all[i+1:]) }

// client is a pool, a connection or a transaction.
type client interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func run(t *testing.T, c client, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := c.ExecContext(t.Context(), statement); err != nil {
			t.Fatalf("%.200s: %v", statement, err)
		}
	}
}

// query returns each row as its cells with spaces between.
func query(ctx context.Context, c client, statement string) (lines []string, err error) {
	rows, err := c.QueryContext(ctx, statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, targets := make([]string, len(columns)), make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		lines = append(lines, strings.Join(cells, " "))
	}
	return lines, rows.Err()
}

// errWrongAnswer marks an error that no outage excuses.
var errWrongAnswer = errors.New("wrong answer")

func compareRows(ctx context.Context, c client, statement string, want ...string) error {
	got, err := query(ctx, c, statement)
	if err != nil {
		return fmt.Errorf("%s: %w", statement, err)
	}
	if slices.Equal(got, want) {
		return nil
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	excerpt := func(rows []string) []string { return rows[same:min(same+5, len(rows))] }
	return fmt.Errorf("%w: %s: %d rows, want %d; from row %d: %q, want %q",
		errWrongAnswer, statement, len(got), len(want), same, excerpt(got), excerpt(want))
}

func wantRows(t *testing.T, c client, statement string, want ...string) {
	t.Helper()
	check(t, compareRows(t.Context(), c, statement, want...))
}

// sqlError is "NUMBER SQLSTATE" for a server's error, and empty for any other.
func sqlError(err error) string {
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return fmt.Sprintf("%d %s", refusal.Number, refusal.SQLState[:])
	}
	return ""
}

// transact commits what do does, or rolls it back.
func transact(ctx context.Context, db *sql.DB, do func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}

// insertRows inserts row(i), such as "(1, 'a')", for each i below count.
func insertRows(t *testing.T, c client, table string, count int, row func(i int) string) {
	t.Helper()
	rows := make([]string, count)
	for i := range rows {
		rows[i] = row(i)
	}
	for batch := range slices.Chunk(rows, 1000) {
		run(t, c, "INSERT INTO "+table+" VALUES "+strings.Join(batch, ", "))
	}
}
