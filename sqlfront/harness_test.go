package sqlfront_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/shoaldb/shoal/node/rpc/memnet"
	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront"
	"github.com/shoaldb/shoal/txn/txntest"
)

const rootPassword = "sesame"

// cluster is SQL servers on real transactions and storage, in memory. It plays the manager's counters itself.
type cluster struct {
	*txntest.Cluster
	t         *testing.T
	network   *memnet.Network
	servers   map[layout.Node]*sqlfront.Server
	addresses []string

	mu       sync.Mutex
	counters map[uint64]uint64 // the last value of each
}

func startCluster(t *testing.T, nodes int) *cluster {
	t.Helper()
	return startPlaced(t, txntest.Options{Nodes: nodes, Partitions: 8})
}

func startPlaced(t *testing.T, options txntest.Options) *cluster {
	t.Helper()
	nodes := options.Nodes
	c := &cluster{
		Cluster: txntest.New(t, options), t: t, network: memnet.New(),
		servers: map[layout.Node]*sqlfront.Server{}, counters: map[uint64]uint64{},
	}
	t.Cleanup(c.network.Close)
	for n := range layout.Node(nodes) {
		c.serve(n + 1)
	}
	for n := range layout.Node(nodes) {
		check(t, c.servers[n+1].Start(t.Context()))
	}
	run(t, c.connect(1, "root", rootPassword, ""), "CREATE DATABASE test")
	return c
}

func (c *cluster) serve(n layout.Node) {
	endpoint := c.network.Endpoint(n, "sql")
	config := sqlfront.Config{Node: n, Txns: c.Txns(n), Cluster: c, Network: endpoint, Logger: slog.New(slog.NewTextHandler(c.t.Output(), nil))}
	if n == 1 {
		config.RootPassword = rootPassword
	}
	config.RSAKey = rsaKey()
	server, err := sqlfront.New(config)
	check(c.t, err)
	c.t.Cleanup(func() { check(c.t, server.Close()) })
	endpoint.Handle(server)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(c.t, err)
	go func() { _ = server.Accept(listener) }()
	c.servers[n], c.addresses = server, append(c.addresses, listener.Addr().String())
}

func (c *cluster) Reserve(_ context.Context, counter, count, above uint64) (uint64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := max(c.counters[counter], above)
	c.counters[counter] = last + count
	return last + 1, nil
}

func (c *cluster) SetCounter(_ context.Context, counter, next uint64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counters[counter] = max(next, 1) - 1
	return nil
}

func (c *cluster) Status(context.Context) (layout.Status, error) {
	tables := c.Tables()
	return layout.Status{Tables: *tables, Leader: 1, Vitals: make([]*layout.Vitals, len(tables.Members))}, nil
}

// connect returns a pool of one connection, so that it is one session.
func (c *cluster) connect(n layout.Node, user, password, database string) *sql.DB {
	db, err := sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s)/%s?multiStatements=true", user, password, c.addresses[n-1], database))
	check(c.t, err)
	db.SetMaxOpenConns(1)
	c.t.Cleanup(func() { _ = db.Close() })
	return db
}

func (c *cluster) root(n layout.Node) *sql.DB { return c.connect(n, "root", rootPassword, "test") }

var rsaKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, db *sql.DB, statement string, args ...any) {
	t.Helper()
	if _, err := db.ExecContext(t.Context(), statement, args...); err != nil {
		t.Fatalf("%.200s: %v", statement, err)
	}
}

// answer returns rows as "a b; c d", or an error as "error NUMBER".
func answer(t *testing.T, db *sql.DB, query string, args ...any) string {
	t.Helper()
	var lines []string
	rows, err := db.QueryContext(t.Context(), query, args...)
	if err == nil {
		defer rows.Close()
		columns, _ := rows.Columns()
		for rows.Next() {
			cells, targets := make([]string, len(columns)), make([]any, len(columns))
			for i := range cells {
				targets[i] = new(sql.NullString)
			}
			check(t, rows.Scan(targets...))
			for i, target := range targets {
				cells[i] = target.(*sql.NullString).String
			}
			lines = append(lines, strings.Join(cells, " "))
		}
		err = rows.Err()
	}
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return fmt.Sprint("error ", refusal.Number)
	}
	check(t, err)
	return strings.Join(lines, "; ")
}

func expect(t *testing.T, db *sql.DB, query, want string, args ...any) {
	t.Helper()
	if got := answer(t, db, query, args...); got != want {
		t.Errorf("%.200s: got %q, want %q", query, got, want)
	}
}
