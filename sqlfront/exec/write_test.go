package exec

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/txn"
	"github.com/shoaldb/shoal/txn/txntest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// users is (tenant, id, name), keyed by the first two, with one more index on some columns.
func users(t *testing.T, edit func(*catalog.Table), index catalog.Index, columns ...codec.ColumnID) *Table {
	t.Helper()
	desc := &catalog.Table{ID: 7, Name: "users"}
	desc.AddColumn(0, catalog.Column{Name: "tenant", Type: codec.Type{ID: codec.TypeInt}})
	desc.AddColumn(1, catalog.Column{Name: "id", Type: codec.Type{ID: codec.TypeInt}})
	desc.AddColumn(2, catalog.Column{Name: "name", Type: codec.Type{ID: codec.TypeVarChar, Length: 9, Collation: codec.DefaultCollation}, Nullable: true})
	desc.AddIndex(catalog.Index{Name: catalog.PrimaryName, Unique: true, Columns: []catalog.IndexColumn{{Column: 1}, {Column: 2}}})
	for _, id := range columns {
		index.Name, index.Columns = "extra", append(index.Columns, catalog.IndexColumn{Column: id})
	}
	if desc.AddIndex(index); edit != nil {
		edit(desc)
	}
	table, err := NewTable(desc, 16)
	check(t, err)
	return table
}

func uniqueName(t *testing.T, stage catalog.Stage) *Table {
	t.Helper()
	return users(t, nil, catalog.Index{Unique: true, Stage: stage}, 3)
}

func user(id int, name string) []codec.Value {
	return []codec.Value{codec.Int(1), codec.Int(int64(id)), codec.String(name)}
}

// commit runs a statement in a transaction of its own.
func commit(txns *txn.Service, statement func(*Env) error) error {
	e := &Env{Txn: txns.NewTxn()}
	e.Txn.Begin(txn.Options{})
	defer e.Txn.Rollback()
	e.Begin(context.Background())
	if err := statement(e); err != nil {
		return err
	}
	if err := e.Flush(); err != nil {
		return err
	}
	return e.Txn.Commit(context.Background())
}

func insertUsers(table *Table, names ...string) func(*Env) error {
	return func(e *Env) (err error) {
		for id, name := range names {
			err = errors.Join(err, e.Insert(table, user(id, name)))
		}
		return err
	}
}

func readAll(e *Env, ix *Index, r Range, opts ReadOptions) (rows [][]codec.Value, err error) {
	c := e.Read(ix, []Range{r}, opts)
	defer c.Close()
	for c.Next() {
		rows = append(rows, e.hold(c.Row()))
	}
	return rows, c.Err()
}

// rewrite replaces a user's name, or with none deletes the user.
func rewrite(table *Table, id int, name string) func(*Env) error {
	return func(e *Env) error {
		rows, err := readAll(e, table.primary(), Range{Equal: user(id, "")[:2]}, ReadOptions{Locking: exclusive})
		if err != nil {
			return err
		}
		if name == "" {
			return e.Delete(table, rows[0])
		}
		return e.Update(table, rows[0], user(id, name))
	}
}

func expectRows(t *testing.T, e *Env, ix *Index, opts ReadOptions, want string) {
	t.Helper()
	opts.Columns = []int{0, 1, 2}
	if rows, err := readAll(e, ix, Range{}, opts); err != nil || fmt.Sprint(rows) != want {
		t.Errorf("index %s has %v, want %s: %v", ix.Desc.Name, rows, want, err)
	}
}

func backfill(txns *txn.Service, ix *Index) error {
	var from []byte
	for {
		err := commit(txns, func(e *Env) (err error) {
			from, err = e.Backfill(ix, from, 2)
			return err
		})
		if err != nil || from == nil {
			return err
		}
	}
}

func TestUniqueIndexIsBuiltInStages(t *testing.T) {
	txns := txntest.Single(t)
	deleteOnly, writeOnly := uniqueName(t, catalog.DeleteOnly), uniqueName(t, catalog.WriteOnly)
	check(t, commit(txns, insertUsers(deleteOnly, "ann", "bob", "cy", "dee", "eve")))
	// Row 1 takes the entry for a name that row 0, which has no entry, also has. Only row 1 may remove it.
	check(t, commit(txns, rewrite(writeOnly, 1, "ANN")))
	var failure *mysql.SQLError
	if err := backfill(txns, writeOnly.Indexes[1]); !errors.As(err, &failure) || failure.Message != "Duplicate entry 'ann' for key 'users.extra'" {
		t.Fatalf("backfill over a duplicate: %v", err)
	}
	check(t, commit(txns, rewrite(deleteOnly, 0, "")))
	check(t, commit(txns, func(e *Env) error {
		expectRows(t, e, writeOnly.Indexes[1], ReadOptions{}, "[[1 1 ANN]]")
		return nil
	}))
	check(t, commit(txns, rewrite(writeOnly, 2, "zoe")))
	check(t, backfill(txns, writeOnly.Indexes[1]))
	check(t, commit(txns, func(e *Env) error {
		expectRows(t, e, uniqueName(t, catalog.Public).Indexes[1], ReadOptions{}, "[[1 1 ANN] [1 3 dee] [1 4 eve] [1 2 zoe]]")
		return nil
	}))
}

func TestRouting(t *testing.T) {
	byTenant := func(desc *catalog.Table) { desc.PartitionKey = []codec.ColumnID{1} }
	partitions := func(ix *Index, row func(int) []codec.Value) (all []int) {
		for i := range 20 {
			all = append(all, int(ix.key(new([]byte), row(i)).Partition))
		}
		return all
	}
	varyID := func(i int) []codec.Value { return user(i, []string{"é", "E"}[i%2]) }
	varyTenant := func(i int) []codec.Value { return []codec.Value{codec.Int(int64(i)), codec.Int(0), codec.Null} }

	ordinary := users(t, nil, catalog.Index{}, 3)
	// These partitions are where users' rows are.
	if got := partitions(ordinary.primary(), varyID)[:6]; !slices.Equal(got, []int{2, 11, 13, 1, 8, 4}) {
		t.Errorf("rows go to %v", got)
	}
	if !slices.Equal(partitions(ordinary.primary(), varyID), partitions(ordinary.Indexes[1], varyID)) {
		t.Error("an ordinary entry is not with its row")
	}
	if got := slices.Compact(partitions(uniqueName(t, catalog.Public).Indexes[1], varyID)); len(got) != 1 {
		t.Errorf("equal unique entries go to %v", got)
	}
	tenants := users(t, byTenant, catalog.Index{Unique: true}, 3, 1)
	if !slices.Equal(partitions(tenants.primary(), varyTenant), partitions(tenants.Indexes[1], varyTenant)) {
		t.Error("a unique entry that has the partition key is not with its row")
	}
	other := users(t, func(desc *catalog.Table) {
		desc.ID, desc.Columns[0].Type, desc.Indexes[0].Columns[0].Descending = 8, codec.Type{ID: codec.TypeBigInt}, true
		byTenant(desc)
	}, catalog.Index{}, 3)
	if !slices.Equal(partitions(tenants.primary(), varyTenant), partitions(other.primary(), varyTenant)) {
		t.Error("equal keys of two tables are apart")
	}
}

func TestWritingAChangedRowMovesItsEntriesInTheSnapshot(t *testing.T) {
	txns, table := txntest.Single(t), uniqueName(t, catalog.Public)
	check(t, commit(txns, insertUsers(table, "ann", "bob")))
	check(t, commit(txns, func(e *Env) error {
		expectRows(t, e, table.Indexes[1], ReadOptions{}, "[[1 0 ann] [1 1 bob]]")
		for _, change := range []func(*Env) error{rewrite(table, 0, "tmp"), rewrite(table, 1, "ann"), rewrite(table, 0, "bob")} {
			check(t, commit(txns, change))
		}
		check(t, rewrite(table, 0, "bob")(e))
		check(t, rewrite(table, 1, "ann")(e))
		expectRows(t, e, table.Indexes[1], ReadOptions{}, "[[1 1 ann] [1 0 bob]]")
		return nil
	}))
}

func TestReadAsOfHidesTheStatementsWrites(t *testing.T) {
	txns, table := txntest.Single(t), uniqueName(t, catalog.Public)
	check(t, commit(txns, insertUsers(table, "ann")))
	check(t, commit(txns, func(e *Env) error {
		start := e.Txn.Statement()
		check(t, rewrite(table, 0, "zoe")(e))
		expectRows(t, e, table.Indexes[1], ReadOptions{AsOf: start, Locking: exclusive}, "[[1 0 ann]]")
		expectRows(t, e, table.Indexes[1], ReadOptions{Locking: exclusive}, "[[1 0 zoe]]")
		return nil
	}))
}

func TestUpsertsOfANewKeyWaitForEachOther(t *testing.T) {
	txns, table := txntest.Single(t), users(t, nil, catalog.Index{}, 3)
	var running sync.WaitGroup
	for range 4 {
		running.Go(func() {
			for id := range 30 {
				err := commit(txns, func(e *Env) error {
					existing, _, err := e.Conflict(table, user(id, ""), nil)
					if err != nil {
						return err
					}
					if existing == nil {
						return e.Insert(table, user(id, "x"))
					}
					return e.Update(table, existing, user(id, existing[2].Str()+"x"))
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	check(t, commit(txns, func(e *Env) error {
		rows, err := readAll(e, table.Indexes[1], Range{Equal: []codec.Value{codec.String("xxxx")}}, ReadOptions{})
		if len(rows) != 30 {
			t.Errorf("%d rows have all four updates", len(rows))
		}
		return err
	}))
}

type counter struct{ last, calls uint64 }

func (c *counter) Reserve(_ context.Context, _, count, above uint64) (uint64, error) {
	first := max(c.last, above) + 1
	c.last, c.calls = first-1+count, c.calls+1
	return first, nil
}

func TestAutoIncrement(t *testing.T) {
	txns, ids := txntest.Single(t), &counter{}
	table := users(t, func(desc *catalog.Table) { desc.Columns[1].AutoIncrement = true }, catalog.Index{}, 3)
	// A zero asks for a value.
	expect := func(given, want []uint64, calls uint64) {
		t.Helper()
		check(t, commit(txns, func(e *Env) (err error) {
			e.Counters, e.Settings = ids, Settings{AutoIncrementIncrement: 10, AutoIncrementOffset: 3}
			for i := range given {
				if given[i] == 0 && err == nil {
					given[i], err = e.NextAutoIncrement(table, len(given)-i)
				}
				err = errors.Join(err, e.Insert(table, user(int(given[i]), "")))
			}
			return err
		}))
		if !slices.Equal(given, want) || ids.calls != calls {
			t.Errorf("ids %v after %d calls, want %v after %d", given, ids.calls, want, calls)
		}
	}
	expect([]uint64{0, 0, 0}, []uint64{3, 13, 23}, 1)
	expect([]uint64{0, 100, 0}, []uint64{33, 100, 103}, 3)
	expect([]uint64{200}, []uint64{200}, 4)
	expect([]uint64{150}, []uint64{150}, 4)
	expect([]uint64{0}, []uint64{203}, 5)
}
