package e2e

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shoaldb/shoal/e2e/cluster"
)

const (
	accounts       = 50
	openingBalance = 1000
	deadlock       = "1213 40001"
)

// bank moves money between accounts, and enters each transfer in a journal in the same transaction.
type bank struct {
	lastID atomic.Int64

	mu sync.Mutex
	// committed has what clients were told. A transfer that is missing may have gone either way.
	committed map[int64]bool
}

func (b *bank) transfer(ctx context.Context, random *rand.Rand, via *sql.DB, all []*sql.DB) error {
	id, amount := b.lastID.Add(1), 1+random.IntN(100)
	payer := random.IntN(accounts)
	payee := (payer + 1 + random.IntN(accounts-1)) % accounts
	err := transact(ctx, via, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance - ? WHERE id = ?", amount, payer); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance + ? WHERE id = ?", amount, payee); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "INSERT INTO journal VALUES (?, ?, ?, ?)", id, payer, payee, amount)
		return err
	})
	if err != nil && sqlError(err) != deadlock {
		return fmt.Errorf("transfer %d: %w", id, err)
	}
	b.mu.Lock()
	b.committed[id] = err == nil
	b.mu.Unlock()
	if err != nil {
		return nil //nolint:nilerr // a deadlock is the one error that transfers may meet
	}

	// A read by key takes no snapshot and a range does, so they go different ways.
	condition := []string{"id = %[1]d", "id > %[1]d - 1 AND id < %[1]d + 1"}[random.IntN(2)]
	for _, i := range random.Perm(len(all)) {
		if err := compareRows(ctx, all[i], fmt.Sprintf("SELECT amount FROM journal WHERE "+condition, id), fmt.Sprint(amount)); err != nil {
			return fmt.Errorf("on node %d, just after the commit: %w", i+1, err)
		}
	}
	return nil
}

// audit checks the journal against what clients were told, and the balances against the journal.
func (b *bank) audit(t *testing.T, db *sql.DB) {
	t.Helper()
	journal, err := query(t.Context(), db, "SELECT id, payer, payee, amount FROM journal")
	check(t, err)
	var moved [accounts]int
	entered := map[int64]bool{}
	for _, entry := range journal {
		var id int64
		var payer, payee, amount int
		_, err := fmt.Sscan(entry, &id, &payer, &payee, &amount)
		check(t, err)
		entered[id] = true
		moved[payer] -= amount
		moved[payee] += amount
	}
	for id, committed := range b.committed {
		if entered[id] != committed {
			t.Errorf("transfer %d: reported as committed: %v; in the journal: %v", id, committed, entered[id])
		}
	}
	// From here on, the transfers that were in doubt must stay as they were found.
	for id := range b.lastID.Load() + 1 {
		b.committed[id] = entered[id]
	}
	var balances []string
	for id, change := range moved {
		balances = append(balances, fmt.Sprint(id, openingBalance+change))
	}
	wantRows(t, db, "SELECT id, balance FROM accounts ORDER BY id", balances...)
}

func TestTransfersSurviveKillingEveryNode(t *testing.T) {
	c := startCluster(t, 3)
	db := c.pools()[0]
	run(t, db, "CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT NOT NULL)",
		"CREATE TABLE journal (id BIGINT PRIMARY KEY, payer INT NOT NULL, payee INT NOT NULL, amount INT NOT NULL)")
	insertRows(t, db, "accounts", accounts, func(id int) string { return fmt.Sprintf("(%d, %d)", id, openingBalance) })

	b := &bank{committed: map[int64]bool{}}
	for round, order := range [][]int{{2, 1, 0}, {1, 0, 2}} {
		pools, work := c.pools(), newLoad(t)
		for i, db := range pools {
			for teller := range 3 {
				random := rand.New(rand.NewPCG(uint64(round), uint64(3*i+teller)))
				work.repeat(func(ctx context.Context) error { return b.transfer(ctx, random, db, pools) })
			}
			work.repeat(func(ctx context.Context) error {
				return compareRows(ctx, db, "SELECT COUNT(*), SUM(balance) FROM accounts", fmt.Sprint(accounts, accounts*openingBalance))
			})
		}
		work.sustain()
		work.outage.Store(true)
		c.Kill()
		work.stop()

		c.restart(order)
		for _, db := range c.pools() {
			b.audit(t, db)
		}
		t.Logf("%d transfers so far", b.lastID.Load())
		check(t, c.AwaitBalance(t.Context()))
	}
}

// restart starts each node only once the one before it answers, ready or not.
func (c testCluster) restart(order []int) {
	c.t.Helper()
	for _, i := range order {
		n := c.Nodes[i]
		n.Join = nil
		check(c.t, n.Start())
		check(c.t, cluster.Await(c.t.Context(), func(ctx context.Context) error {
			err := n.Get(ctx, "/readyz", io.Discard)
			if _, answered := errors.AsType[*cluster.StatusError](err); answered {
				return nil
			}
			return err
		}, n.Process))
	}
	for _, n := range c.Nodes {
		check(c.t, n.AwaitReady(c.t.Context()))
	}
}
