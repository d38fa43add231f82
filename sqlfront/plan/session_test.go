package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/txn"
	"github.com/shoaldb/shoal/txn/txntest"
)

const accounts = `CREATE TABLE account (branch INT, id INT, owner VARCHAR(20), balance DECIMAL(12,2), PRIMARY KEY (branch, id), KEY owner (branch, owner, balance))`

// newBank returns a front with 100 accounts in each of two branches.
func newBank(t *testing.T) (*front, func(statement string, args ...any) string) {
	t.Helper()
	f := newFront(t)
	run := newTeller(t, f)
	run(accounts)
	rows := make([]string, 200)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, %d, 'owner %d', %d.50)", i/100, i%100, i%10, i*37%200)
	}
	expect(t, run("INSERT INTO account VALUES "+strings.Join(rows, ",")), "affected 200, id 0")
	return f, run
}

// newTeller returns a connection that tells each statement's outcome, without the header of a result.
func newTeller(t *testing.T, f *front) func(statement string, args ...any) string {
	t.Helper()
	conn := connect(t, f.address)
	return func(statement string, args ...any) string {
		lines := outcome(conn, statement, args...)
		if strings.Contains(statement, "SELECT") && !strings.HasPrefix(lines[0], "Error") {
			lines = lines[1:]
		}
		return strings.Join(lines, " ")
	}
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStatementsOfOneShapeShareAPlan(t *testing.T) {
	f, run := newBank(t)
	misses := f.cache.Misses()
	expect(t, run("SELECT id FROM account WHERE branch = 0 AND id IN (7) /* trace 1 */"), "|7|")
	expect(t, run("/* trace 2 */ SELECT id FROM account WHERE branch = 1 AND id IN /* many */ (9, NULL, 8, 9)"), "|8| |9|")
	expect(t, run("SELECT id FROM account WHERE branch = ? AND id IN (?, 4, ?)", 1, 5, 3), "|3| |4| |5|")
	expect(t, run("INSERT INTO account VALUES (?, ?, ?, ?)", 2, "1", nil, 1.005), "affected 1, id 0")
	expect(t, run("INSERT INTO account VALUES (2, 2, 'x', NULL), (2, 3, 5, '1e1')"), "affected 2, id 0")
	if f.cache.Misses() != misses+1 || f.cache.Hits() != 4 {
		t.Errorf("%d new plans and %d hits, want 1 and 4", f.cache.Misses()-misses, f.cache.Hits())
	}
	expect(t, run("SELECT owner, balance FROM account WHERE branch = 2"), "|NULL|1.01| |x|NULL| |5|10.00|")
}

func TestPreparedStatementFollowsItsParametersAndScope(t *testing.T) {
	f, _ := newBank(t)
	s, stmt := f.newClient().plans, NewStatement("SELECT id FROM account WHERE id = ?")
	newer := testScope
	newer.Schema++
	plans := []*Plan{
		s.Prepared(testScope, stmt, []codec.Value{codec.Int(1)}),
		s.Prepared(testScope, stmt, []codec.Value{codec.String("1")}),
		s.Prepared(newer, stmt, []codec.Value{codec.String("1")}),
	}
	if slices.Contains(plans, nil) || len(slices.Compact(slices.Clone(plans))) != len(plans) {
		t.Errorf("plans %v, want three", plans)
	}
	if s.Prepared(testScope, stmt, []codec.Value{codec.Int(2)}) != plans[0] {
		t.Error("the first plan was not found again")
	}
}

func TestWhatHasNoPlan(t *testing.T) {
	f, _ := newBank(t)
	s := f.newClient().plans
	for _, statement := range []string{
		"SELECT owner FROM account GROUP BY branch",
		"SELECT DISTINCT owner FROM account ORDER BY id",
		"SELECT id FROM account WHERE id < RAND()",
		"SELECT id FROM account WHERE owner = 'a' COLLATE utf8mb4_bin",
		"SELECT id FROM account WHERE owner IN (1, 'a')",
		"SELECT id FROM account FOR UPDATE OF account",
		"SELECT id FROM account FORCE INDEX (missing)",
		"SELECT SQL_CALC_FOUND_ROWS id FROM account LIMIT 1",
		"SELECT SUM(id) OVER () FROM account",
		"SELECT missing FROM account",
		"INSERT INTO account VALUES (1, branch, '', 0)",
	} {
		if s.Text(testScope, []byte(statement)) != nil {
			t.Errorf("%s has a plan", statement)
		}
	}
	quoting := testScope
	quoting.SQLMode = "STRICT_TRANS_TABLES,ANSI_QUOTES"
	if s.Text(quoting, []byte(`SELECT id FROM account WHERE owner = "owner"`)) != nil {
		t.Error("a name was taken for a string")
	}
	refused := []byte("SELECT id FROM account WHERE id < RAND()")
	s.Text(testScope, refused)
	if n := testing.AllocsPerRun(10, func() { s.Text(testScope, refused) }); n != 0 {
		t.Errorf("a refusal that should be remembered takes %v allocations", n)
	}
}

func TestCacheIsBoundedAndKeepsWhatIsUsed(t *testing.T) {
	c, hot := NewCache(), &Plan{}
	c.add([]byte("hot"), hot)
	for i := range 3 * cacheBytes / planBytes {
		c.add(fmt.Append(nil, i), nil)
		if p, _ := c.find([]byte("hot")); p != hot {
			t.Fatalf("the hot plan is lost after %d others", i)
		}
	}
	if n := len(c.young) + len(c.old); n > cacheBytes/planBytes {
		t.Errorf("%d plans", n)
	}
}

// The rows that a locking read leaves free show which part of which index it read.
func TestReadsTouchOnlyTheirRanges(t *testing.T) {
	f, run := newBank(t)
	other := newTeller(t, f)
	for statement, locked := range map[string]int{
		"SELECT id FROM account WHERE id = 5 AND branch = 1":                                                     1,
		"SELECT id FROM account WHERE (branch, id) IN ((0, 1), (1, 2))":                                          2,
		"SELECT id FROM account WHERE branch = 1 AND id < 30 AND id >= 30 - 20":                                  20,
		"SELECT id FROM account WHERE branch = 1 AND (id BETWEEN 1 AND 3 OR id = 50)":                            4,
		"SELECT id FROM account WHERE branch = 1 AND owner = 'OWNER 3' ORDER BY id":                              10,
		"SELECT id FROM account WHERE branch = 1 AND owner LIKE 'owner 3%'":                                      10,
		"SELECT id FROM account WHERE branch = 1 AND owner = 'owner 3' ORDER BY balance DESC LIMIT 1":            1,
		"SELECT id FROM account WHERE branch = 0 ORDER BY id LIMIT 2":                                            2,
		"SELECT MAX(id) FROM account WHERE branch = 0":                                                           1,
		"SELECT a.id FROM account a, account b WHERE a.branch = 0 AND a.id = b.id AND b.branch = 1 AND b.id < 3": 6,
	} {
		run("BEGIN")
		run(statement + " FOR UPDATE")
		if got := other("SELECT COUNT(*) FROM account FORCE INDEX (PRIMARY) FOR SHARE SKIP LOCKED"); got != fmt.Sprintf("|%d|", 200-locked) {
			t.Errorf("%s leaves %s rows of 200 free, and should lock %d", statement, got, locked)
		}
		run("COMMIT")
	}
}

func TestTopRowsAreThoseOfTheWholeSort(t *testing.T) {
	_, run := newBank(t)
	for _, query := range []string{
		"SELECT id FROM account ORDER BY balance DESC",
		"SELECT branch, id FROM account ORDER BY owner",
		"SELECT DISTINCT owner FROM account ORDER BY owner DESC",
	} {
		all := strings.Split(run(query), "| |")
		expect(t, run(query+" LIMIT 2, 3"), "|"+strings.Join(all[2:5], "| |")+"|")
	}
}

func TestWritingAChangedRowShowsItsNewEntries(t *testing.T) {
	f, run := newBank(t)
	const byOwner = "SELECT owner, id FROM account FORCE INDEX (owner) WHERE branch = 0 AND id = 3"
	run("BEGIN")
	expect(t, run(byOwner), "|owner 3|3|")
	newTeller(t, f)("UPDATE account SET owner = 'heir' WHERE branch = 0 AND id = 3")
	expect(t, run(byOwner), "|owner 3|3|")
	run("UPDATE account SET balance = 0 WHERE branch = 0 AND id = 3")
	expect(t, run(byOwner), "|heir|3|")
}

func TestFindingAPlanDoesNotAllocate(t *testing.T) {
	f, _ := newBank(t)
	s := f.newClient().plans
	text := []byte(`UPDATE account SET balance = balance - 1.25, owner = 'it''s' WHERE (branch, id) IN ((1, 2), (1, 3)) /* why */`)
	stmt, params := NewStatement("SELECT owner FROM account WHERE branch = ? AND id = ?"), []codec.Value{codec.Int(1), codec.Int(2)}
	if n := testing.AllocsPerRun(10, func() {
		if s.Text(testScope, text) == nil || s.Prepared(testScope, stmt, params) == nil {
			t.Fatal("no plan")
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestCancellationStopsALongStatement(t *testing.T) {
	f, _ := newBank(t)
	c := f.newClient()
	p := c.plans.Text(testScope, []byte("UPDATE account SET balance = 0"))
	ctx, cancel := context.WithCancel(t.Context())
	c.env.Txn.Begin(txn.Options{})
	defer c.env.Txn.Rollback()
	c.env.Begin(ctx)
	_, err := c.plans.Run(&c.env, p, false, nil)
	check(t, err)
	cancel()
	if _, err = c.plans.Run(&c.env, p, false, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestOwnerRunsADelegatedWrite(t *testing.T) {
	cluster := txntest.New(t, txntest.Options{Nodes: 2, Partitions: 8})
	origin, owner := frontOn(t, cluster.Txns(1)).newClient(), frontOn(t, cluster.Txns(2)).newClient()
	for _, c := range []*client{origin, owner} {
		check(t, c.createTable(accounts))
		check(t, c.createTable("CREATE TABLE login (id INT, name CHAR(9), PRIMARY KEY (id), UNIQUE KEY name (name))"))
	}
	owner.txns.SetEvaluator(func(ctx context.Context, tx *txn.Txn, program []byte) ([]byte, error) {
		request, err := ReadProgram(program)
		if err != nil {
			return nil, err
		}
		env := &exec.Env{Txn: tx, Counters: owner, Settings: request.Settings}
		env.Begin(ctx)
		return owner.plans.Answer(env, owner.plans.Delegated(request))
	})
	hasHome := func(statement string) (remote, ok bool) {
		home, ok := origin.plans.Home(&origin.env, origin.plans.Text(testScope, []byte(statement)))
		return !origin.txns.Owns(home), ok
	}
	delegate := func(statement string) (exec.Result, error) {
		home, _ := origin.plans.Home(&origin.env, origin.plans.Text(testScope, []byte(statement)))
		reply, err := origin.txns.Delegate(t.Context(), home, txn.Options{}, origin.plans.Program(&origin.env))
		check(t, err)
		return ReadReply(&origin.env, reply)
	}

	var id int
	var insert string
	for remote := false; !remote; id++ {
		insert = fmt.Sprintf("INSERT INTO account VALUES (0, %d, 'far', 1.005)", id)
		remote, _ = hasHome(insert)
	}
	where := fmt.Sprintf(" WHERE branch = 0 AND id = %d", id-1)
	if result, err := delegate(insert); err != nil || result.Affected != 1 || !slices.Contains(origin.warnings, "1265") {
		t.Errorf("insert: %+v, %v, warnings %v", result, err, origin.warnings)
	}
	var failure *mysql.SQLError
	if _, err := delegate(insert); !errors.As(err, &failure) || failure.Num != 1062 {
		t.Errorf("duplicate: %v", err)
	}
	_, err := delegate("UPDATE account SET balance = balance + 1" + where)
	check(t, err)
	expect(t, newTeller(t, origin.front)("SELECT balance FROM account"), "|2.01|")

	for _, statement := range []string{
		"UPDATE account SET id = 1000" + where, "DELETE FROM account WHERE branch = 0",
		"INSERT INTO account VALUES (1, 1, '', 0), (1, 2, '', 0)", "INSERT INTO login VALUES (1, 'a')", "SELECT id FROM account" + where,
	} {
		if _, ok := hasHome(statement); ok {
			t.Errorf("%s would be delegated", statement)
		}
	}
}
