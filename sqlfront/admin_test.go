package sqlfront_test

import (
	"context"
	"strings"
	"testing"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/engine"
	"github.com/shoaldb/shoal/txn"
)

func TestOperationsAndViewsOfOtherParts(t *testing.T) {
	c := startCluster(t, 1)
	admin := c.servers[1].Admin()
	admin.AddViews(engine.NewView("tides", sql.Schema{engine.NumberColumn("height")}, func(*sql.Context) ([]sql.Row, error) {
		return []sql.Row{{int64(4)}, {nil}}, nil
	}))
	admin.AddOperations(engine.Operation{
		Name: "echo", Arity: 2, Columns: sql.Schema{engine.NumberColumn("round"), engine.TextColumn("word")},
		Run: func(_ context.Context, call *engine.OperationCall) error {
			word, err := call.Text(0)
			if err != nil {
				return err
			}
			rounds, err := call.Number(1, 1, 9)
			for i := int64(0); i < rounds && err == nil; i++ {
				err = call.Row(i, word)
			}
			return err
		},
	})
	root := c.root(1)
	expect(t, root, "SELECT COUNT(*), SUM(height) FROM shoal.tides", "2 4")
	expect(t, root, "CALL shoal.echo('ho', 1 + 1)", "0 ho; 1 ho")
	expect(t, root, "CALL SHOAL.Echo(?, ?)", "0 hi", "hi", 1)
	expect(t, root, "CALL shoal.echo('ho', 10)", "error 1210")
	expect(t, root, "CALL shoal.echo(NULL, 1)", "error 1210")
	expect(t, root, "CALL shoal.echo('ho')", "error 1318")
	expect(t, root, "CALL shoal.missing()", "error 1305")

	run(t, root, "CREATE PROCEDURE nested() BEGIN CALL shoal.echo('ho', 1); END")
	if got := answer(t, root, "CALL nested()"); !strings.HasPrefix(got, "error") {
		t.Errorf("a procedure ran an operation: %q", got)
	}
	run(t, root, "CREATE USER guest IDENTIFIED BY 'guest'")
	run(t, root, "GRANT SELECT, EXECUTE ON *.* TO guest")
	expect(t, c.connect(1, "guest", "guest", ""), "CALL shoal.echo('ho', 1)", "error 1227")
}

func TestCheckFindsDamage(t *testing.T) {
	c := startCluster(t, 3)
	db := c.root(1)
	run(t, db, "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(20), price DECIMAL(6, 2), UNIQUE (name(3)), KEY by_price (price))")
	run(t, db, "INSERT INTO t VALUES (1, 'herring', 1.5), (2, NULL, NULL), (3, 'Cod', 1.5)")
	run(t, db, "ALTER TABLE t ADD COLUMN weight INT DEFAULT 7")
	run(t, db, "ALTER TABLE t ADD KEY (weight)")
	run(t, db, "UPDATE t SET name = 'COD' WHERE id = 3")
	const sound = "1 2  0 ; 2 2 test.t 3 "
	expect(t, db, "CALL shoal.check_data()", sound)
	finds := func(problem string) {
		t.Helper()
		if got := answer(t, db, "CALL shoal.check_data()"); !strings.Contains(got, problem) {
			t.Errorf("the check gave %q, want %q in it", got, problem)
		}
	}

	// The first entry of by_price is edited behind the back of SQL.
	const table, byPrice = 1, 3
	start, end := codec.IndexSpan(table, byPrice)
	tx := c.Txns(1).NewTxn()
	tx.Begin(txn.Options{})
	scan := tx.Scan(t.Context(), txn.Span{Start: start, End: end}, txn.ScanOptions{})
	if !scan.Next() {
		t.Fatal("the index is empty:", scan.Err())
	}
	key, value := txn.Key{Partition: scan.Key().Partition, Bytes: []byte(string(scan.Key().Bytes))}, string(scan.Value())
	scan.Close()
	tx.Rollback()
	change := func(edit func()) {
		tx.Begin(txn.Options{})
		edit()
		check(t, tx.Commit(t.Context()))
	}

	change(func() { tx.Delete(key) })
	finds("index by_price differs from the rows")
	change(func() { tx.Put(key, []byte(value+"x")) })
	finds("index by_price differs from the rows")
	change(func() { tx.Put(key, []byte(value)) })
	expect(t, db, "CALL shoal.check_data()", sound)

	check(t, c.Txns(3).Discard(start, end))
	finds("the copies of partition")
}
