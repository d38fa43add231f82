package plan

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTemplates(t *testing.T) {
	for _, c := range []struct{ statement, template, values string }{
		{"SELECT a, 1, 'x' FROM t1 WHERE b = 'it''s\\n' AND c>-1.50 ORDER BY 2 LIMIT 3;", "SELECT a, 1, 'x' FROM t1 WHERE b = ? AND c>? ORDER BY 2 LIMIT ?", "[it's\n -1.50 3]"},
		{"/* id 1 */ delete -- why\n from t # so\n where a - 1 = 2e0 /*+ hint */", "delete from t where a - ? = ?", "[1 2]"},
		{"SELECT `a'1` FROM t WHERE t.limit IN ( 1, 2 ,NULL ) AND b IN/**/(4)", "SELECT `a'1` FROM t WHERE t.limit IN (?) AND b IN (?)", "[1 2 NULL 4]"},
		{"DELETE FROM t WHERE (a, b) IN (\n(1, 2),\n(3,4)\n)", "DELETE FROM t WHERE (a,b) IN ((?,?))", "[1 2 3 4]"},
		{"DELETE FROM t WHERE a IN (1, b, 2)", "DELETE FROM t WHERE a IN (?,b,?)", "[1 2]"},
		{"INSERT INTO t (a) VALUES(1, NOW(3)), (NULL,NOW(3)) ON DUPLICATE KEY UPDATE a = VALUES(a) + 5", "INSERT INTO t (a) VALUES (?,NOW(3)) ON DUPLICATE KEY UPDATE a = VALUES(a) + ?", "[1 NULL 5]"},
		{"INSERT INTO t VALUES (1, DEFAULT), (2, 3)", "INSERT INTO t VALUES (?,DEFAULT),(?,?)", "[1 2 3]"},
		{"UPDATE t SET a=NULL WHERE b LIKE 'x\\_%' ESCAPE '|' AND c IS NULL", "UPDATE t SET a=? WHERE b LIKE ? ESCAPE '|' AND c IS NULL", `[NULL x\_%]`},
	} {
		var s scanner
		if ok := s.scan([]byte(c.statement), false); !ok || string(s.text) != c.template || fmt.Sprint(s.values) != c.values {
			t.Errorf("%s\nscanned %v: %s with %v", c.statement, ok, s.text, s.values)
		}
	}
}

func TestStatementsWithoutTemplates(t *testing.T) {
	for _, statement := range []string{
		"", "SHOW TABLES", "SELECT 1; SELECT 2", "SELECT @a", "SELECT ?", "SELECT 'open", "SELECT (1", "SELECT 1 /* open",
		"SELECT /*!40001 SQL_NO_CACHE */ 1", "SELECT a FROM t WHERE b = 0x41", "SELECT a FROM t WHERE b = x'41'",
		"SELECT (SELECT 1)", "SELECT a INTO b FROM t", "INSERT INTO t SELECT 1",
	} {
		if new(scanner).scan([]byte(statement), false) {
			t.Errorf("%q has a template", statement)
		}
	}
}

func TestAnyTextIsSurvived(t *testing.T) {
	f := newFront(t)
	c := f.newClient()
	check(t, c.createTable("CREATE TABLE t (a INT, b VARCHAR(5))"))
	starts := rapid.SampledFrom([]string{"SELECT ", "SELECT a FROM t WHERE ", "SELECT a FROM t WHERE a IN (", "INSERT INTO t VALUES (", "UPDATE t SET a = "})
	tokens := rapid.SampledFrom(strings.Fields(`( ( ) ) ) , , 1 1 -2.5 'x' '' ' \ a b a t . = + - * NULL IN VALUES /* */ -- ; DATE ESCAPE LIKE AND COUNT( LIMIT`))
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			c.plans.Text(testScope, []byte(starts.Draw(t, "start")+strings.Join(rapid.SliceOfN(tokens, 0, 8).Draw(t, "tokens"), " ")))
		}
	})
}
