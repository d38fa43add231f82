package plan

import (
	"context"
	dbsql "database/sql"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	sqle "github.com/dolthub/go-mysql-server"
	"github.com/dolthub/go-mysql-server/memory"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/vt/sqlparser"
	driver "github.com/go-sql-driver/mysql"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/sqlfront/wire"
	"github.com/shoaldb/shoal/txn"
	"github.com/shoaldb/shoal/txn/txntest"
)

// front is a server that has only plans. The engine keeps its schema and binds for
// it, but runs nothing, so a statement that has no plan is an error that says why.
type front struct {
	txns     *txn.Service
	cache    *Cache
	provider *memory.DbProvider
	engine   *sqle.Engine
	address  string

	mu       sync.Mutex
	tables   map[string]*exec.Table
	counters map[uint64]uint64
}

const noPlan = 1235

func newFront(tb testing.TB) *front {
	tb.Helper()
	return frontOn(tb, txntest.Single(tb))
}

func frontOn(tb testing.TB, txns *txn.Service) *front {
	tb.Helper()
	database := memory.NewDatabase("test")
	f := &front{txns: txns, cache: NewCache(), provider: memory.NewDBProvider(database), tables: map[string]*exec.Table{}, counters: map[uint64]uint64{}}
	f.engine = sqle.NewDefault(f.provider)
	check(tb, database.SetCollation(sql.NewEmptyContext(), sql.Collation_utf8mb4_0900_ai_ci))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(tb, err)
	server := wire.NewServer(wire.Config{Handler: f, Version: "9.0.0"})
	go func() { _ = server.Accept(listener) }()
	tb.Cleanup(server.Close)
	f.address = listener.Addr().String()
	return f
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func connect(tb testing.TB, address string) *dbsql.Conn {
	tb.Helper()
	db, err := dbsql.Open("mysql", "root@tcp("+address+")/?collation=utf8mb4_0900_ai_ci")
	check(tb, err)
	conn, err := db.Conn(tb.Context())
	check(tb, err)
	tb.Cleanup(func() { _, _ = conn.Close(), db.Close() })
	return conn
}

// rowsOf returns a query's columns as name:TYPE, and its rows with their values separated by |.
func rowsOf(conn *dbsql.Conn, query string, args ...any) (columns, lines []string, err error) {
	rows, err := conn.QueryContext(context.Background(), query, args...)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = rows.Close() }()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, nil, err
	}
	cells, targets := make([]dbsql.NullString, len(types)), make([]any, len(types))
	for i, t := range types {
		columns, targets[i] = append(columns, t.Name()+":"+t.DatabaseTypeName()), &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, nil, err
		}
		texts := make([]string, len(cells))
		for i, cell := range cells {
			if texts[i] = strings.Trim(strconv.Quote(cell.String), `"`); !cell.Valid {
				texts[i] = "NULL"
			}
		}
		lines = append(lines, "|"+strings.Join(texts, "|")+"|")
	}
	return columns, lines, rows.Err()
}

// outcome describes all that a statement answers.
func outcome(conn *dbsql.Conn, statement string, args ...any) (lines []string) {
	var err error
	if strings.Contains(statement, "SELECT") {
		var columns []string
		columns, lines, err = rowsOf(conn, statement, args...)
		lines = append([]string{strings.Join(columns, ", ")}, lines...)
	} else {
		var result dbsql.Result
		if result, err = conn.ExecContext(context.Background(), statement, args...); err == nil {
			affected, _ := result.RowsAffected()
			id, _ := result.LastInsertId()
			lines = []string{fmt.Sprintf("affected %d, id %d", affected, id)}
		}
	}
	if failure, ok := errors.AsType[*driver.MySQLError](err); ok {
		if failure.Number == 1690 || failure.Number == 3140 {
			failure.Message, _, _ = strings.Cut(failure.Message, " in ") // what follows quotes a parser's own view
			failure.Message, _, _ = strings.Cut(failure.Message, ":")
		}
		return []string{failure.Error()}
	} else if err != nil {
		return []string{err.Error()}
	}
	return lines
}

func (f *front) Reserve(_ context.Context, counter, count, above uint64) (uint64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	last := max(f.counters[counter], above)
	f.counters[counter] = last + count
	return last + 1, nil
}

func (f *front) Account(context.Context, *wire.Conn, string) (wire.Account, bool, error) {
	return wire.Account{Plugin: wire.NativePassword}, true, nil
}

func (f *front) Open(context.Context, *wire.Conn, wire.Login) (wire.Session, error) {
	return f.newClient(), nil
}

// client is one connection to a front.
type client struct {
	*front
	ctx      *sql.Context
	plans    *Session
	env      exec.Env
	open     bool
	warnings []string
	params   []codec.Value
}

var testScope = Scope{Database: "test", Collation: codec.DefaultCollation}

func (f *front) newClient() *client {
	c := &client{front: f, ctx: sql.NewContext(context.Background(), sql.WithSession(memory.NewSession(sql.NewBaseSession(), f.provider)))}
	c.ctx.SetCurrentDatabase("test")
	c.plans = f.cache.NewSession(c)
	c.env = exec.Env{Txn: f.txns.NewTxn(), Counters: f, Engine: c.Context, Warn: c.noteAs("Warning"), Note: c.noteAs("Note")}
	c.setStrict(true)
	return c
}

func (c *client) noteAs(level string) func(int, string) {
	return func(code int, message string) {
		c.warnings = append(c.warnings, level, strconv.Itoa(code), message)
	}
}

func (c *client) setStrict(on bool) {
	s := &c.env.Settings
	s.Strict, s.NoZeroDate, s.NoZeroInDate, s.ErrorForDivisionByZero = on, on, on, on
}

func (c *client) Context() *sql.Context { return c.ctx }

func (c *client) Bind(stmt sqlparser.Statement, query string, bindings map[string]sql.Expression) (sql.Node, error) {
	builder := planbuilder.New(c.ctx, c.engine.Analyzer.Catalog, nil)
	builder.SetBindingsWithExpr(bindings)
	node, _, err := builder.BindOnly(stmt, query, nil)
	return node, err
}

func (c *client) Table(t sql.Table) (*exec.Table, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tables[t.Name()], true
}

// keyPrefix matches what the engine's own tables do not support.
var keyPrefix = regexp.MustCompile(`\b([a-z]+)\(\d+\)`)

func (c *client) createTable(text string) error {
	_, rows, _, err := c.engine.Query(c.ctx, keyPrefix.ReplaceAllString(text, "$1"))
	if err == nil {
		_, err = sql.RowIterToRows(c.ctx, rows)
	}
	if err != nil {
		return err
	}
	parsed, _ := sqlparser.Parse(text)
	ddl := parsed.(*sqlparser.DDL)
	created, _, err := c.engine.Analyzer.Catalog.Table(c.ctx, "test", ddl.Table.Name.String())
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	desc := &catalog.Table{ID: codec.TableID(len(c.tables) + 1), Database: "test", Name: created.Name()}
	for i, column := range created.Schema(c.ctx) {
		t, err := codec.TypeOf(column.Type)
		if err != nil {
			return err
		}
		if t.ID == codec.TypeTime && ddl.TableSpec.Columns[i].Type.Length == nil {
			t.Scale = 0
		}
		desc.AddColumn(i, catalog.Column{Name: column.Name, Type: t, Nullable: column.Nullable, AutoIncrement: column.AutoIncrement})
	}
	addIndexes(desc, ddl.TableSpec.Indexes)
	c.tables[desc.Name], err = exec.NewTable(desc, c.txns.Partitions())
	return err
}

// addIndexes takes keys that are declared apart from their columns, the primary one first.
func addIndexes(desc *catalog.Table, definitions []*sqlparser.IndexDefinition) {
	if len(definitions) == 0 || !definitions[0].Info.Primary {
		desc.AddHiddenKey()
	}
	for _, d := range definitions {
		ix := catalog.Index{Name: d.Info.Name.String(), Unique: d.Info.Unique}
		for _, field := range d.Fields {
			part := catalog.IndexColumn{Column: desc.Columns[desc.PositionOf(field.Column.String())].ID, Descending: field.Order == sqlparser.DescScr}
			if field.Length != nil {
				part.Prefix, _ = strconv.Atoi(string(field.Length.Val))
			}
			ix.Columns = append(ix.Columns, part)
		}
		desc.AddIndex(ix)
	}
}

func (c *client) Query(ctx context.Context, text []byte, out *wire.Results) error {
	if p := c.plans.Text(testScope, text); p != nil {
		return c.run(ctx, p, out)
	}
	var err error
	switch statement := string(text); {
	case statement == "SHOW WARNINGS":
		out.Begin(wire.NewColumns([]wire.Column{{Type: wire.TypeVarString}, {Type: wire.TypeVarString}, {Type: wire.TypeVarString}}))
		for i, cell := range c.warnings {
			if out.String(cell); i%3 == 2 {
				err = errors.Join(err, out.EndRow())
			}
		}
	case strings.HasPrefix(statement, "CREATE TABLE"):
		err = c.createTable(statement)
	case strings.HasPrefix(statement, "SET sql_mode"):
		c.setStrict(strings.HasSuffix(statement, "DEFAULT"))
	case statement == "SET time_zone = '+02:00'":
		c.env.Settings.Zone = time.FixedZone("", 2*3600)
	case statement == "SET time_zone = '+00:00'":
		c.env.Settings.Zone = nil
	case statement == "BEGIN":
		c.env.Txn.Rollback()
		c.env.Txn.Begin(txn.Options{})
		c.open = true
	case statement == "COMMIT":
		c.open, err = false, c.env.Txn.Commit(ctx)
	default:
		return c.explainRefusal(text, false)
	}
	if err == nil {
		out.End(wire.Summary{})
	}
	return err
}

func (c *client) explainRefusal(text []byte, bound bool) error {
	err := errors.New("it has no template")
	if s := c.plans; bound || s.scanner.scan(text, false) && s.bind(&s.scanner.template) {
		_, err = compile(c, testScope, s.template, s.kinds)
	}
	return wire.Errorf(noPlan, "42000", "no plan: %v", err)
}

func (c *client) run(ctx context.Context, p *Plan, out *wire.Results) error {
	tx := c.env.Txn
	if !c.open {
		tx.Begin(txn.Options{})
		defer tx.Rollback()
	}
	start := tx.Statement()
	c.warnings = c.warnings[:0]
	c.env.Begin(ctx)
	result, err := c.plans.Run(&c.env, p, !c.open, out)
	if err == nil && !c.open {
		err = tx.Commit(ctx)
	}
	if err == nil {
		if out != nil {
			out.End(wire.Summary{AffectedRows: result.Affected, LastInsertID: result.InsertID, Info: result.Info})
		}
		return nil
	}
	tx.RollbackTo(start)
	if failure, ok := errors.AsType[*mysql.SQLError](err); ok {
		return wire.Errorf(uint16(failure.Num), failure.State, "%s", failure.Message)
	}
	return err
}

type prepared struct {
	*client
	statement *Statement
}

func (c *client) Prepare(_ context.Context, text string) (wire.Prepared, error) {
	return wire.Prepared{Statement: prepared{c, NewStatement(text)}, Params: strings.Count(text, "?")}, nil
}

func (p prepared) Execute(ctx context.Context, params []wire.Param, out *wire.Results) error {
	p.params = p.params[:0]
	for i := range params {
		v, err := exec.ParamValue(&params[i])
		if err != nil {
			return err
		}
		p.params = append(p.params, v)
	}
	if found := p.plans.Prepared(testScope, p.statement, p.params); found != nil {
		return p.run(ctx, found, out)
	}
	return p.explainRefusal(nil, p.statement.template != nil)
}

func (prepared) Close() {}

func (*client) Use(context.Context, string) error { return nil }

func (*client) Fields(context.Context, string, string) ([]wire.Column, error) { return nil, nil }

func (*client) Reset(context.Context) error { return nil }

func (*client) Status() wire.Status { return wire.StatusAutocommit }

func (c *client) Close() { c.env.Txn.Rollback() }
