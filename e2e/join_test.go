package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/shoaldb/shoal/e2e/cluster"
)

// stockKeeper is the only one to change its rows, so it knows what each must
// hold, and has no excuse for an error, not even a deadlock.
type stockKeeper struct {
	db     *sql.DB
	random *rand.Rand
	ids    []int
	nextID int
	amount map[int]int
}

const stockKeepers = 4

func (k *stockKeeper) step(ctx context.Context) error {
	at := k.random.IntN(len(k.ids))
	id := k.ids[at]
	if err := compareRows(ctx, k.db, fmt.Sprint("SELECT amount FROM stock WHERE id = ", id), fmt.Sprint(k.amount[id])); err != nil {
		return err
	}
	if k.random.IntN(2) == 0 {
		k.amount[id]++
		_, err := k.db.ExecContext(ctx, "UPDATE stock SET amount = amount + 1 WHERE id = ?", id)
		return err
	}

	// Move the row to a new id, and so most likely to another partition.
	newID := k.nextID
	k.ids[at], k.amount[newID], k.nextID = newID, k.amount[id], newID+stockKeepers
	delete(k.amount, id)
	return transact(ctx, k.db, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, "DELETE FROM stock WHERE id = ?", id); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "INSERT INTO stock VALUES (?, ?, REPEAT('x', 200))", newID, k.amount[newID])
		return err
	})
}

func TestTwoNodesJoinUnderLoad(t *testing.T) {
	const rows = 20_000
	c := startCluster(t, 1)
	db := c.pools()[0]
	run(t, db, "CREATE TABLE stock (id INT PRIMARY KEY, amount INT NOT NULL, filler VARCHAR(200) NOT NULL, KEY by_amount (amount))")
	insertRows(t, db, "stock", rows, func(id int) string { return fmt.Sprintf("(%d, %d, REPEAT('x', 200))", id, id%100) })

	work := newLoad(t)
	keepers := make([]*stockKeeper, stockKeepers)
	for i := range keepers {
		k := &stockKeeper{db: db, random: rand.New(rand.NewPCG(1, uint64(i))), nextID: rows + i, amount: map[int]int{}}
		for id := i; id < rows; id += stockKeepers {
			k.ids, k.amount[id] = append(k.ids, id), id%100
		}
		keepers[i] = k
		work.repeat(k.step)
	}
	work.sustain()
	check(t, c.Grow(t.Context(), 2))
	work.sustain()
	work.stop()

	amount := map[int]int{}
	for _, k := range keepers {
		maps.Copy(amount, k.amount)
	}
	var want []string
	for _, id := range slices.Sorted(maps.Keys(amount)) {
		want = append(want, fmt.Sprint(id, amount[id]))
	}
	wantSpread := cluster.Spread{Copies: map[int]int{3: 128}, Owned: []int{42, 43, 43}}
	// A node reads its own copies, so this checks all three.
	for i, db := range c.pools() {
		if spread, err := cluster.ReadSpread(t.Context(), db); err != nil || !reflect.DeepEqual(spread, wantSpread) {
			t.Errorf("node %d sees %+v, %v; want %+v", i+1, spread, err, wantSpread)
		}
		wantRows(t, db, "SELECT id, amount FROM stock WHERE filler = REPEAT('x', 200) ORDER BY id", want...)
		wantRows(t, db, "SELECT id, amount FROM stock FORCE INDEX (by_amount) WHERE amount >= 0 ORDER BY id", want...)
	}
}
