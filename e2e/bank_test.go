package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
)

const (
	accounts       = 50
	openingBalance = 1000
	deadlock       = "1213 40001"
)

// bank moves money between accounts, and enters each transfer in a journal in the same transaction.
type bank struct {
	lastID atomic.Int64
	// orderly transfers lock the lower account first, and so have no excuse for any error.
	orderly bool

	mu sync.Mutex
	// committed has what clients were told. A transfer that is missing may have gone either way.
	committed map[int64]bool
}

func openBank(t *testing.T, db *sql.DB) *bank {
	run(t, db, "CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT NOT NULL)",
		"CREATE TABLE journal (id BIGINT PRIMARY KEY, payer INT NOT NULL, payee INT NOT NULL, amount INT NOT NULL)")
	insertRows(t, db, "accounts", accounts, func(id int) string { return fmt.Sprintf("(%d, %d)", id, openingBalance) })
	return &bank{committed: map[int64]bool{}}
}

// staff gives each pool three tellers, who look for their transfers through all the pools, and one who sums the balances.
func (b *bank) staff(work *load, pools []*sql.DB) *load {
	for _, db := range pools {
		for range 3 {
			random := rand.New(rand.NewPCG(uint64(b.lastID.Load()), uint64(len(work.steps))))
			work.repeat(func(ctx context.Context) error {
				return b.insist(func() error { return b.transfer(ctx, random, db, pools) })
			})
		}
		work.repeat(func(ctx context.Context) error {
			return b.insist(func() error {
				return compareRows(ctx, db, "SELECT COUNT(*), SUM(balance) FROM accounts", fmt.Sprint(accounts, accounts*openingBalance))
			})
		})
	}
	return work
}

// insist tries again after the error that asks for that.
func (b *bank) insist(try func() error) error {
	for {
		if err := try(); b.orderly || sqlError(err) != deadlock {
			return err
		}
	}
}

// newestCommit returns the highest transfer that a client knows to be committed.
func (b *bank) newestCommit() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	id := b.lastID.Load()
	for id > 0 && !b.committed[id] {
		id--
	}
	return id
}

// findTransfer reads by key, which takes no snapshot, or by range, which does.
func findTransfer(ctx context.Context, c client, id int64, byKey bool) error {
	condition := "id > %[1]d - 1 AND id < %[1]d + 1"
	if byKey {
		condition = "id = %d"
	}
	return compareRows(ctx, c, fmt.Sprintf("SELECT id FROM journal WHERE "+condition, id), fmt.Sprint(id))
}

func (b *bank) transfer(ctx context.Context, random *rand.Rand, via *sql.DB, all []*sql.DB) error {
	id, amount := b.lastID.Add(1), 1+random.IntN(100)
	payer := random.IntN(accounts)
	payee := (payer + 1 + random.IntN(accounts-1)) % accounts
	if b.orderly && payee < payer {
		payer, payee, amount = payee, payer, -amount
	}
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
		return err
	}
	byKey := random.IntN(2) == 0
	for _, i := range random.Perm(len(all)) {
		if err := findTransfer(ctx, all[i], id, byKey); err != nil {
			return fmt.Errorf("just after the commit: %w", err)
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
