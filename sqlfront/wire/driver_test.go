package wire

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
)

// These tests go through go-sql-driver, a client that shares no code with us.

func (f *fixture) open(t *testing.T, user, options string) *sql.DB {
	config := must(mysql.ParseDSN(fmt.Sprintf("%s@tcp(%s)/%s", user, f.address, options)))
	config.Logger = &mysql.NopLogger{}
	db := sql.OpenDB(must(mysql.NewConnector(config)))
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { db.Close() })
	return db
}

// collect returns the cells of all results, and the error that ended them.
func collect(rows *sql.Rows, err error) (cells []string, _ error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		for rows.Next() {
			row := make([]any, len(must(rows.Columns())))
			for i := range row {
				row[i] = &sql.NullString{String: "NULL"}
			}
			if err := rows.Scan(row...); err != nil {
				return cells, err
			}
			for _, cell := range row {
				cells = append(cells, map[bool]string{true: cell.(*sql.NullString).String, false: "NULL"}[cell.(*sql.NullString).Valid])
			}
		}
	}
	return cells, rows.Err()
}

func wantCells(t *testing.T, got []string, err error, want ...string) {
	t.Helper()
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %.200q, %v; want %.200q", got, err, want)
	}
}

func wantError(t *testing.T, err error, number uint16, state string) {
	t.Helper()
	if got, ok := errors.AsType[*mysql.MySQLError](err); !ok || got.Number != number || string(got.SQLState[:]) != state {
		t.Fatalf("got %v, want error %d (%s)", err, number, state)
	}
}

func TestLogin(t *testing.T) {
	for _, security := range []string{"false", "skip-verify"} {
		t.Run("tls="+security, func(t *testing.T) {
			f := newFixture(t)
			options := "shop?clientFoundRows=true&connectionAttributes=colour:red&tls=" + security
			// The first login of sha2 takes the full exchange, and the second the fast one.
			for _, login := range []string{"sha2:" + password, "sha2:" + password, "native:" + password, "open"} {
				user, _, _ := strings.Cut(login, ":")
				cells, err := collect(f.open(t, login, options).Query("who"))
				wantCells(t, cells, err, user, "shop", "red", fmt.Sprint("tls ", security != "false"), "found rows true")
			}
			for _, login := range []string{"sha2:wrong", "sha2", "native:wrong", "native", "open:any", "nobody:" + password, "nobody"} {
				wantError(t, f.open(t, login, options).Ping(), 1045, "28000")
			}
			wantError(t, f.open(t, "open", "missing?tls="+security).Ping(), 1049, "42000")
		})
	}
}

func TestOnlyTheFirstLoginNeedsASecureChannel(t *testing.T) {
	f := newFixture(t, func(c *Config) { c.RSAKey = nil })
	wantError(t, f.open(t, "sha2:"+password, "").Ping(), 3159, "HY000")
	for _, options := range []string{"?tls=skip-verify", ""} {
		if err := f.open(t, "sha2:"+password, options).Ping(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRowFormats(t *testing.T) {
	db := newFixture(t).open(t, "open", "")
	var want []string
	for _, sample := range samples {
		want = append(want, sample.text)
	}
	for _, query := range []string{"samples", "samples text"} {
		cells, err := collect(db.Query(query))
		wantCells(t, cells, err, want...)
		cells, err = collect(must(db.Prepare(query)).Query())
		wantCells(t, cells, err, want...)
	}
	_, err := collect(must(db.Prepare("mistyped")).Query())
	wantError(t, err, 1105, "HY000")
}

func TestSummary(t *testing.T) {
	result := must(newFixture(t).open(t, "open", "").Exec("ok 70000"))
	if affected, id := must(result.RowsAffected()), must(result.LastInsertId()); affected != 70000 || id != 1<<25 {
		t.Fatalf("%d rows, id %d", affected, id)
	}
}

func TestDriverParams(t *testing.T) {
	db := newFixture(t).open(t, "open", "?maxAllowedPacket=4096")
	long := bytes.Repeat([]byte("long"), 10_000) // sent ahead, in pieces
	statement := must(db.Prepare("params ? ? ? ? ? ? ? ? ?"))
	for range 2 {
		cells, err := collect(statement.Query(math.MinInt64, uint64(math.MaxUint64), 0.1, true, nil, "é", long, "", nil))
		wantCells(t, cells, err, "int -9223372036854775808", "uint 18446744073709551615", "double 0.1", "int 1", "null",
			"text é", describe(Param{Kind: KindText, Bytes: long}), "text ", "null")
	}
	_, err := db.Prepare("bad")
	wantError(t, err, 1064, "42000")
}

func TestSeveralResults(t *testing.T) {
	db := newFixture(t).open(t, "open", "?multiStatements=true")
	cells, err := collect(db.Query("count 2;ok 1;echo a;count 0"))
	wantCells(t, cells, err, "0", "1", "a")

	cells, err = collect(db.Query("echo a;nonsense;echo b"))
	wantError(t, err, 1064, "42000")
	wantCells(t, cells, nil, "a")
}

func TestErrorAfterRows(t *testing.T) {
	conn := must(newFixture(t).open(t, "open", "").Conn(t.Context()))
	defer conn.Close()
	for _, rows := range []int{0, 3, 50_000} {
		cells, err := collect(conn.QueryContext(t.Context(), fmt.Sprint("break ", rows)))
		wantError(t, err, 1062, "23000")
		if len(cells) != rows {
			t.Fatalf("%d rows before the error, want %d", len(cells), rows)
		}
	}
}

func TestRetractWorksUntilRowsAreSent(t *testing.T) {
	db := newFixture(t).open(t, "open", "?multiStatements=true")
	cells, err := collect(db.Query("echo first;retry 10"))
	wantCells(t, cells, err, "first", "again")
	_, err = collect(db.Query("retry 50000"))
	wantError(t, err, 1062, "23000")
}

func TestLargePackets(t *testing.T) {
	f := newFixture(t)
	// A row of maxPiece-4 bytes, or a query of maxPiece-6, fills a piece exactly and needs an empty one after it.
	for options, sizes := range map[string][]int{
		"":                 {0, 250, 251, bufferBytes, 1 << 16, maxPiece - 6, maxPiece - 4, 2*maxPiece + 1},
		"?tls=skip-verify": {bufferBytes, maxPiece + 1},
		"?compress=true":   {0, 100, bufferBytes, maxPiece + 1},
	} {
		db := f.open(t, "open", options)
		for _, size := range sizes {
			text := strings.Repeat("abcdefg", size/7+1)[:size]
			cells, err := collect(db.Query("echo " + text))
			wantCells(t, cells, err, text)
		}
	}
}

func TestPacketLimit(t *testing.T) {
	f := newFixture(t, func(c *Config) { c.MaxPacket = func() int { return 1 << 20 } })
	for _, options := range []string{"", "?compress=true"} {
		for _, size := range []int{1 << 20, maxPiece + 1} {
			_, err := f.open(t, "open", options).Exec(strings.Repeat("x", size))
			wantError(t, err, 1153, "08S01")
		}
	}
	_, err := f.open(t, "open", "?maxAllowedPacket=65536").Exec("params ?", make([]byte, 1<<20+1))
	wantError(t, err, 1105, "HY000")
}

func TestLocalFile(t *testing.T) {
	const size = 300_000
	mysql.RegisterReaderHandler("rows", func() io.Reader { return bytes.NewReader(make([]byte, size)) })
	f := newFixture(t)
	for _, options := range []string{"?multiStatements=true", "?multiStatements=true&compress=true"} {
		db := f.open(t, "open", options)
		for query, want := range map[string]int64{
			"LOAD all Reader::rows": size, "LOAD some Reader::rows": 1, "ok 1;LOAD some Reader::rows;ok 5": 5,
		} {
			if got := must(must(db.Exec(query)).RowsAffected()); got != want {
				t.Errorf("%s: %d, want %d", query, got, want)
			}
		}
	}
}

func TestWaitingStatementIsCancelled(t *testing.T) {
	f := newFixture(t)
	for _, options := range []string{"", "?tls=skip-verify"} {
		conn := must(f.open(t, "open", options).Conn(t.Context()))
		defer conn.Close()

		go func() { (<-f.waiting).Interrupt() }()
		_, err := conn.ExecContext(t.Context(), "wait")
		wantError(t, err, 1317, "70100")
		wantCause(t, f, ErrInterrupted)

		// The driver cuts the connection when its context ends.
		ctx, cut := context.WithCancel(t.Context())
		go func() { <-f.waiting; cut() }()
		if _, err := conn.ExecContext(ctx, "wait"); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		wantCause(t, f, ErrConnectionClosed)

		go func() { (<-f.waiting).Close() }()
		if _, err := f.open(t, "open", options).Exec("wait"); err == nil {
			t.Fatal("a killed statement succeeded")
		}
		wantCause(t, f, ErrConnectionClosed)
	}
}

func wantCause(t *testing.T, f *fixture, want error) {
	t.Helper()
	if got := <-f.causes; !errors.Is(got, want) {
		t.Fatalf("cancelled by %v, want %v", got, want)
	}
}

func TestHangUpAndPanicCloseOnlyTheirConnection(t *testing.T) {
	f := newFixture(t, func(c *Config) { c.Logger = slog.New(slog.DiscardHandler) })
	db := f.open(t, "open", "")
	for _, query := range []string{"hangup", "panic"} {
		if _, err := db.Exec(query); !errors.Is(err, mysql.ErrInvalidConn) {
			t.Errorf("%s: %v", query, err)
		}
		cells, err := collect(db.Query("echo alive"))
		wantCells(t, cells, err, "alive")
	}
}
