package txn_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/txn"
	"github.com/shoaldb/shoal/txn/txntest"
)

// Tests use six partitions. A key's last character says which it is in: "x0" and "y6" are in partition 0.
// With three nodes, node 1 owns partitions 0 and 3, node 2 owns 1 and 4, and node 3 owns 2 and 5.
const partitions = 6

func key(name string) txn.Key {
	return txn.Key{Partition: layout.Partition(name[len(name)-1]-'0') % partitions, Bytes: []byte(name)}
}

func span(start, end string) txn.Span { return txn.Span{Start: []byte(start), End: []byte(end)} }

var forUpdate = txn.Locking{Mode: txn.Exclusive}

// world is a cluster on virtual time.
type world struct {
	*txntest.Cluster
	t *testing.T
}

func play(t *testing.T, opts txntest.Options, history func(w *world)) {
	t.Helper()
	opts.Partitions = partitions
	synctest.Test(t, func(t *testing.T) { history(&world{txntest.New(t, opts), t}) })
}

func playOnThree(t *testing.T, history func(w *world)) {
	t.Helper()
	play(t, txntest.Options{Nodes: 3}, history)
}

// client is a transaction whose errors fail the test, unless a method returns them.
type client struct {
	*txn.Txn
	t   *testing.T
	ctx context.Context
}

func (w *world) begin(n layout.Node) *client { return w.beginWith(n, txn.Options{}) }

func (w *world) beginWith(n layout.Node, opts txn.Options) *client {
	tx := w.Txns(n).NewTxn()
	tx.Begin(opts)
	return &client{tx, w.t, w.t.Context()}
}

// set commits pairs such as "x0=1" through a node.
func (w *world) set(n layout.Node, pairs ...string) {
	w.t.Helper()
	w.begin(n).put(pairs...).commit()
}

// expect checks all rows, as a new snapshot shows them through each of the nodes.
func (w *world) expect(rows string, nodes ...layout.Node) {
	w.t.Helper()
	for _, n := range nodes {
		c := w.begin(n)
		if got := c.all(); got != rows {
			w.t.Fatalf("node %d has %q, want %q", n, got, rows)
		}
		c.Rollback()
	}
}

func (c *client) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *client) tryPut(pairs ...string) error {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		c.Put(key(name), []byte(value))
	}
	return c.Flush(c.ctx)
}

func (c *client) put(pairs ...string) *client {
	c.t.Helper()
	c.must(c.tryPut(pairs...))
	return c
}

func (c *client) tryCommit() error { return c.Commit(c.ctx) }

func (c *client) commit() {
	c.t.Helper()
	c.must(c.tryCommit())
}

func (c *client) get(name string) string {
	c.t.Helper()
	value, _, err := c.Get(c.ctx, key(name), nil)
	c.must(err)
	return string(value)
}

func (c *client) tryLock(name string, how txn.Locking) (string, error) {
	rows, err := c.Lock(c.ctx, []txn.Key{key(name)}, how, nil)
	if err != nil {
		return "", err
	}
	return string(rows[0].Value), nil
}

func (c *client) lock(name string) string {
	c.t.Helper()
	value, err := c.tryLock(name, forUpdate)
	c.must(err)
	return value
}

// tryScan returns rows as "x0=1 y1=2". It takes no more than opts.Expect, if that is set.
func (c *client) tryScan(s txn.Span, opts txn.ScanOptions) (string, error) {
	it := c.Scan(c.ctx, s, opts)
	defer it.Close()
	var rows []string
	for (opts.Expect == 0 || len(rows) < opts.Expect) && it.Next() {
		rows = append(rows, fmt.Sprintf("%s=%s", it.Key().Bytes, it.Value()))
	}
	return strings.Join(rows, " "), it.Err()
}

func (c *client) scan(s txn.Span, opts txn.ScanOptions) string {
	c.t.Helper()
	rows, err := c.tryScan(s, opts)
	c.must(err)
	return rows
}

func (c *client) all() string {
	c.t.Helper()
	return c.scan(span("a", "~"), txn.ScanOptions{})
}

// pending is a call that runs beside the test.
type pending struct {
	t      *testing.T
	result chan error
}

// blocked starts a call, and checks that it is still waiting a little later.
func (w *world) blocked(call func() error) pending {
	w.t.Helper()
	p := pending{w.t, make(chan error, 1)}
	go func() { p.result <- call() }()
	p.stillWaits()
	return p
}

func (p pending) stillWaits() {
	p.t.Helper()
	select {
	case err := <-p.result:
		p.t.Fatalf("the call returned %v, and should have waited", err)
	case <-time.After(250 * time.Millisecond):
	}
}

func (p pending) ends(want error) {
	p.t.Helper()
	is(p.t, <-p.result, want)
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}
