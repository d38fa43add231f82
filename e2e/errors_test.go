package e2e

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/shoaldb/shoal/e2e/cluster"
)

func wantError(t *testing.T, c client, statement, want string) {
	t.Helper()
	if _, err := c.ExecContext(t.Context(), statement); sqlError(err) != want {
		t.Errorf("%s: got %v, want error %s", statement, err, want)
	}
}

// begin opens a transaction on a connection of its own.
func begin(t *testing.T, db *sql.DB, statements ...string) *sql.Conn {
	t.Helper()
	conn, err := db.Conn(t.Context())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	run(t, conn, "BEGIN")
	run(t, conn, statements...)
	return conn
}

// cutDuring has the driver close the socket, without a word, in the middle of a statement.
func cutDuring(t *testing.T, conn *sql.Conn, statement string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if _, err := conn.ExecContext(ctx, statement); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("%s ended with %v before it was cut", statement, err)
	}
}

func TestErrorsLeaveNothingHalfDone(t *testing.T) {
	c := startCluster(t, 3)
	pools := c.pools()
	run(t, pools[0], "CREATE TABLE users (id INT PRIMARY KEY, mail VARCHAR(40) NOT NULL UNIQUE)",
		"INSERT INTO users VALUES (1, 'ann'), (2, 'bob')")
	// The locking read would also wait for any lock that was left behind.
	wantUnchanged := func(t *testing.T) {
		t.Helper()
		for _, db := range pools {
			wantRows(t, db, "SELECT id, mail FROM users ORDER BY id FOR UPDATE", "1 ann", "2 bob")
			wantRows(t, db, "SELECT mail FROM users WHERE mail > '' ORDER BY mail", "ann", "bob")
		}
	}

	t.Run("login", func(t *testing.T) {
		for _, n := range c.Nodes {
			wantError(t, openPool(t, n.SQL, "wrong", ""), "SELECT 1", "1045 28000")
			wantError(t, openPool(t, n.SQL, "", ""), "SELECT 1", "1045 28000")
			wantError(t, openPool(t, n.SQL, c.Password, "missing"), "SELECT 1", "1049 42000")

			config, err := mysql.ParseDSN("nobody:" + c.Password + "@tcp(" + n.SQL + ")/?tls=skip-verify")
			check(t, err)
			connector, err := mysql.NewConnector(config)
			check(t, err)
			if _, err := connector.Connect(t.Context()); sqlError(err) != "1045 28000" {
				t.Errorf("an unknown user got %v", err)
			}
		}
	})

	t.Run("bad SQL", func(t *testing.T) {
		wantError(t, pools[1], "SELEC 1", "1064 42000")
		wantError(t, pools[1], "DELETE FROM users; SELECT 1", "1064 42000") // the client has not allowed several
		wantError(t, pools[1], "DELETE FROM missing", "1146 42S02")
		wantError(t, pools[1], "UPDATE users SET missing = 1", "1054 42S22")
		wantError(t, pools[1], "INSERT INTO users VALUES (3, 'cy'), (4, NULL)", "1048 23000")
		wantError(t, pools[1], "INSERT INTO users VALUES (3, 'cy'), (4, REPEAT('x', 41))", "1406 22001")
		wantUnchanged(t)
	})

	t.Run("duplicate key", func(t *testing.T) {
		for _, db := range pools {
			wantError(t, db, "INSERT INTO users VALUES (3, 'cy'), (4, 'di'), (1, 'ed')", "1062 23000")
			wantError(t, db, "INSERT INTO users VALUES (3, 'cy'), (4, 'ANN')", "1062 23000")
			wantError(t, db, "UPDATE users SET mail = 'same'", "1062 23000")
		}
		conn := begin(t, pools[2], "INSERT INTO users VALUES (3, 'cy')")
		wantError(t, conn, "INSERT INTO users VALUES (4, 'di'), (5, 'cy')", "1062 23000")
		wantRows(t, conn, "SELECT id FROM users ORDER BY id", "1", "2", "3")
		run(t, conn, "ROLLBACK")
		wantUnchanged(t)
	})

	t.Run("cut in a transaction", func(t *testing.T) {
		conn := begin(t, pools[1], "UPDATE users SET mail = 'gone' WHERE id = 1", "INSERT INTO users VALUES (3, 'cy')")
		cutDuring(t, conn, "SELECT SLEEP(3600)")
		wantUnchanged(t)
	})

	t.Run("cut while waiting for a lock", func(t *testing.T) {
		holder := begin(t, pools[0], "UPDATE users SET mail = 'held' WHERE id = 1")
		waiter := begin(t, pools[1], "SET innodb_lock_wait_timeout = 3600", "UPDATE users SET mail = 'gone' WHERE id = 2")
		cutDuring(t, waiter, "UPDATE users SET mail = 'late' WHERE id = 1")
		// The waiter lets go of its row though the holder has not.
		wantRows(t, pools[2], "SELECT mail FROM users WHERE id = 2 FOR UPDATE", "bob")
		run(t, holder, "ROLLBACK")
		wantUnchanged(t)
	})
}

// wantRefusal starts a node that must fail, and say why.
func wantRefusal(t *testing.T, n *cluster.Node, reason string) {
	t.Helper()
	check(t, n.Start())
	err := n.Wait()
	log := strings.TrimSpace(n.Log())
	if last := log[strings.LastIndex(log, "\n")+1:]; err == nil || !strings.Contains(last, reason) {
		t.Fatalf("the node ended with %v and %q, want a refusal with %q", err, last, reason)
	}
}

func TestWrongDataDirectoryIsRefused(t *testing.T) {
	c := startCluster(t, 1)
	n := c.Nodes[0]
	run(t, c.pools()[0], "CREATE TABLE kept (id INT PRIMARY KEY)", "INSERT INTO kept VALUES (7)")

	second, err := c.NewNode()
	check(t, err)
	second.Dir = n.Dir
	wantRefusal(t, second, "in use")
	c.Nodes = c.Nodes[:1]
	check(t, n.Stop(syscall.SIGTERM))

	// With the same key, only their identities tell the two clusters apart.
	other := cluster.New(*binary, t.TempDir())
	other.Key = c.Key
	t.Cleanup(other.Kill)
	check(t, other.Grow(t.Context(), 1))
	n.Join = []string{other.Nodes[0].Peer}
	wantRefusal(t, n, "another cluster")
	n.Join = nil

	path := filepath.Join(n.Dir, "shoal.json")
	original, err := os.ReadFile(path)
	check(t, err)
	var manifest map[string]any
	check(t, json.Unmarshal(original, &manifest))
	manifest["format"] = 1000
	newer, err := json.Marshal(manifest)
	check(t, err)
	check(t, os.WriteFile(path, newer, 0o600))
	wantRefusal(t, n, "newer")
	check(t, os.WriteFile(path, original, 0o600))

	c.restart([]int{0})
	wantRows(t, c.pools()[0], "SELECT id FROM kept", "7")
}
