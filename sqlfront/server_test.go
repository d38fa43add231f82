package sqlfront_test

import (
	"strings"
	"testing"
)

func TestAccountsReachEveryNode(t *testing.T) {
	c := startCluster(t, 2)
	root := c.root(1)
	run(t, root, "CREATE TABLE open (id INT PRIMARY KEY); CREATE TABLE secret (id INT PRIMARY KEY); INSERT INTO open VALUES (1)")
	run(t, root, "CREATE USER ann IDENTIFIED BY 'pw'; GRANT SELECT ON test.open TO ann")
	expect(t, c.connect(2, "ann", "wrong", ""), "SELECT 1", "error 1045")
	expect(t, c.connect(2, "root", "", ""), "SELECT 1", "error 1045")

	ann := c.connect(2, "ann", "pw", "test")
	expect(t, c.root(2), "SELECT * FROM secret WHERE id = 1", "")
	for query, want := range map[string]string{
		"SELECT * FROM open WHERE id = 1":           "1",
		"SELECT * FROM secret WHERE id = 1":         "error 1142",
		"DELETE FROM open WHERE id = 1":             "error 1142",
		"RENAME TABLE open TO mine":                 "error 1142",
		"SET GLOBAL max_connections = 1":            "error 1227",
		"GRANT ALL ON *.* TO ann":                   "error 1142",
		"SELECT LOAD_FILE('/etc/hostname') IS NULL": "1",
	} {
		expect(t, ann, query, want)
	}
	run(t, root, "REVOKE SELECT ON test.open FROM ann")
	if got := answer(t, ann, "SELECT * FROM open WHERE id = 1"); !strings.HasPrefix(got, "error") {
		t.Errorf("a cached plan outlived its grant: %q", got)
	}
	expect(t, root, "CREATE USER bob, ann", "error 1396")
	expect(t, root, "SELECT user FROM mysql.user ORDER BY 1", "ann; root")
}

func TestRefusals(t *testing.T) {
	db := startCluster(t, 1).root(1)
	run(t, db, "CREATE TABLE t (id INT PRIMARY KEY, body TEXT)")
	for query, want := range map[string]string{
		"SELEC 1":  "error 1064",
		"SELECT ?": "error 1064",
		"SELECT 1" + strings.Repeat("+1", 100_000):     "error 1436",
		"LOAD DATA INFILE '/nonexistent' INTO TABLE t": "error 1290",
		"UPDATE mysql.user SET host = 'h'":             "error 1044",
		"CREATE VIEW shoal.v AS SELECT 1":              "error 1044",
		"CREATE FULLTEXT INDEX f ON t (body)":          "error 1235",
		"SET sql_mode = 'NO_BACKSLASH_ESCAPES'":        "error 1235",
		"CREATE TABLE r (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN (5))": "error 1235",
	} {
		expect(t, db, query, want)
	}
	expect(t, db, "SHOW TABLES", "t")
	expect(t, db, "SELECT node, state, is_manager FROM shoal.nodes", "1 up 1")
	expect(t, db, "SELECT role, COUNT(*) FROM shoal.replicas GROUP BY role", "owner 8")
}

func TestPreparedStatementsOnBothPaths(t *testing.T) {
	db := startCluster(t, 1).root(1)
	run(t, db, "CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT, price DECIMAL(5,2), at DATETIME(3), span TIME, data BLOB)")
	for _, cache := range []string{"ON", "OFF"} {
		run(t, db, "SET shoal_plan_cache = "+cache+"; TRUNCATE t")
		run(t, db, "INSERT INTO t (price, at, span, data) VALUES (?, ?, ?, ?)", 1.5, "2020-01-02 03:04:05.004", "10:00:00", []byte{0xff, 0})
		expect(t, db, "SELECT LAST_INSERT_ID(), ROW_COUNT()", "1 1")
		expect(t, db, "SELECT id + ?, price, at, span, HEX(data) FROM t WHERE id = ? LIMIT ?", "1001 1.50 2020-01-02 03:04:05.004 10:00:00 FF00", 1000, 1, 5)
	}
}

func TestCutConnectionRollsBack(t *testing.T) {
	c := startCluster(t, 1)
	leaver, stayer := c.root(1), c.root(1)
	run(t, leaver, "CREATE TABLE t (id INT PRIMARY KEY); BEGIN; INSERT INTO t VALUES (1); SELECT GET_LOCK('l', 0)")
	check(t, leaver.Close())
	run(t, stayer, "INSERT INTO t VALUES (1)")
	expect(t, stayer, "SELECT GET_LOCK('l', 30)", "1")
}
