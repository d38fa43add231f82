package sqlfront_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/txn/txntest"
)

// startWithRemoteFront has all rows on node 1, so that each step of node 2's statements is a message.
func startWithRemoteFront(t *testing.T) *cluster {
	return startPlaced(t, txntest.Options{Nodes: 2, Partitions: 8, Place: func(layout.Partition) []layout.Node { return []layout.Node{1} }})
}

func TestR7ReadThroughAUniqueIndexSeesOneMoment(t *testing.T) {
	c := startWithRemoteFront(t)
	writer, reader := c.root(1), c.root(2)
	run(t, writer, "CREATE TABLE t (id INT PRIMARY KEY, name CHAR(9), note CHAR(9), UNIQUE (name)); INSERT INTO t VALUES (1, 'ann', 'before')")
	const read = "SELECT name, note FROM t WHERE name = 'ann'"
	expect(t, reader, read, "ann before")

	var steps atomic.Int32
	c.Network.Intercept(func(from, _ layout.Node, service string, _ []byte) bool {
		if from == 2 && service == txntest.Transactions && steps.Add(1) == 2 {
			if _, err := writer.ExecContext(t.Context(), "UPDATE t SET name = 'bob', note = 'after'"); err != nil {
				t.Error(err)
			}
		}
		return true
	})
	expect(t, reader, read, "ann before")
	expect(t, writer, "SELECT name FROM t", "bob")
}

func TestInsertOfADeposedFrontDoesNotEscapeAnIndexBuild(t *testing.T) {
	c := startWithRemoteFront(t)
	admin, deposed := c.root(1), c.root(2)
	run(t, admin, "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES "+numberedRows(10))
	run(t, deposed, "BEGIN; INSERT INTO t VALUES (10, 10)")

	inFlight, built := make(chan struct{}), make(chan struct{})
	var first sync.Once
	c.Network.Intercept(func(from, _ layout.Node, service string, _ []byte) bool {
		if from == 2 && service == txntest.Transactions {
			first.Do(func() { close(inFlight) })
			<-built
		}
		return true
	})
	var commit errgroup.Group
	commit.Go(func() error {
		_, err := deposed.ExecContext(t.Context(), "COMMIT")
		return err
	})
	<-inFlight
	c.Mute(2, true)
	c.Expire(2)
	run(t, admin, "CREATE INDEX by_n ON t (n)")
	close(built)

	if commit.Wait() == nil {
		t.Error("the late commit succeeded")
	}
	for _, index := range []string{"PRIMARY", "by_n"} {
		expect(t, admin, fmt.Sprintf("SELECT COUNT(*) FROM t FORCE INDEX (%s) WHERE n >= 0", index), "10")
	}
}
