package wire

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const password = "correct horse"

var (
	accounts = map[string]Account{
		"sha2":   {User: "sha2", Plugin: CachingSHA2, Hash: CachingSHA2.Hash(password)},
		"native": {User: "native", Plugin: NativePassword, Hash: NativePassword.Hash(password)},
		"open":   {User: "open", Plugin: CachingSHA2},
	}
	rsaKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })

	textColumn   = NewColumns([]Column{{Name: "text", Type: TypeVarString, Collation: CollationDefault}})
	numberColumn = NewColumns([]Column{{Name: "n", Type: TypeLongLong, Collation: CollationBinary}})
	errDuplicate = Errorf(1062, "23000", "Duplicate entry")
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fixture is a server whose sessions speak the little language of session.run.
type fixture struct {
	*Server
	address    string
	waiting    chan *Conn // those that run "wait"
	causes     chan error // why they stopped
	sessions   atomic.Int64
	statements atomic.Int64
}

var tlsConfig = sync.OnceValue(func() *tls.Config {
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	certificate := must(x509.CreateCertificate(rand.Reader, template, template, rsaKey().Public(), rsaKey()))
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: rsaKey()}}}
})

// newIdleFixture does not listen.
func newIdleFixture(tb testing.TB, adjust ...func(*Config)) *fixture {
	f := &fixture{waiting: make(chan *Conn, 8), causes: make(chan error, 8)}
	config := Config{
		Handler: f, Version: "8.4.0-test", TLS: tlsConfig(), RSAKey: rsaKey(),
		Logger: slog.New(slog.NewTextHandler(failingLog{tb}, nil)),
	}
	for _, change := range adjust {
		change(&config)
	}
	f.Server = NewServer(config)
	tb.Cleanup(func() {
		if f.Close(); f.sessions.Load() != 0 || f.statements.Load() != 0 {
			tb.Errorf("after Close: %d sessions, %d statements", f.sessions.Load(), f.statements.Load())
		}
	})
	return f
}

func newFixture(tb testing.TB, adjust ...func(*Config)) *fixture {
	f := newIdleFixture(tb, adjust...)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	f.address = listener.Addr().String()
	accepted := make(chan error)
	go func() { accepted <- f.Accept(listener) }()
	tb.Cleanup(func() {
		f.Close()
		if err := <-accepted; err != nil {
			tb.Error(err)
		}
	})
	return f
}

// failingLog turns anything that the server logs, such as a panic, into a failure.
type failingLog struct{ tb testing.TB }

func (l failingLog) Write(p []byte) (int, error) {
	l.tb.Errorf("%s", p)
	return len(p), nil
}

func (*fixture) Account(_ context.Context, _ *Conn, user string) (Account, bool, error) {
	account, found := accounts[user]
	return account, found, nil
}

func (f *fixture) Open(ctx context.Context, c *Conn, login Login) (Session, error) {
	s := &session{fixture: f, conn: c, login: login}
	if err := s.Use(ctx, login.Database); err != nil {
		return nil, err
	}
	f.sessions.Add(1)
	return s, nil
}

type session struct {
	*fixture
	conn   *Conn
	login  Login
	status Status
}

func (s *session) Query(ctx context.Context, sql []byte, r *Results) error {
	if string(sql) == "hot" {
		return hot(r)
	}
	if !s.conn.MultiStatements() {
		return s.run(ctx, string(sql), nil, r)
	}
	return s.runAll(ctx, string(sql), nil, r)
}

func (s *session) runAll(ctx context.Context, sql string, params []Param, r *Results) error {
	for statement := range strings.SplitSeq(sql, ";") {
		if err := s.run(ctx, statement, params, r); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) run(ctx context.Context, sql string, params []Param, r *Results) error {
	verb, argument, _ := strings.Cut(sql, " ")
	n, _ := strconv.Atoi(argument)
	switch verb {
	case "ok":
		r.End(Summary{AffectedRows: uint64(n), LastInsertID: 1 << 25, Warnings: 2, Info: "done"})
	case "begin":
		s.status |= StatusInTransaction
		r.End(Summary{})
	case "release":
		s.conn.CloseAfterReply()
		r.End(Summary{})
	case "idle":
		s.conn.SetIdleLimit(time.Duration(n) * time.Millisecond)
		r.End(Summary{})
	case "count":
		return endRows(r, count(r, n))
	case "break": // fails in the middle of a row
		err := count(r, n)
		r.Int(-1)
		return errors.Join(err, errDuplicate)
	case "retry":
		if err := count(r, n); err != nil || !r.Retract() {
			return errors.Join(err, errDuplicate)
		}
		return texts(r, "again")
	case "samples":
		return writeSamples(r, argument == "text")
	case "mistyped":
		r.Begin(numberColumn)
		r.String("seven")
		return endRows(r, r.EndRow())
	case "bytes":
		return texts(r, strings.Repeat("x", min(n, 40<<20)))
	case "echo":
		return texts(r, argument)
	case "params":
		return texts(r, s.describe(params)...)
	case "who":
		return texts(r, s.login.User, s.login.Database, s.login.Attributes["colour"],
			fmt.Sprint("tls ", s.conn.TLS() != nil), fmt.Sprint("found rows ", s.conn.FoundRows()))
	case "LOAD":
		return load(r, argument)
	case "wait":
		s.waiting <- s.conn
		<-ctx.Done()
		s.causes <- context.Cause(ctx)
		return ctx.Err()
	case "hangup":
		return fmt.Errorf("outcome unknown: %w", ErrHangUp)
	case "panic":
		panic("a fault in the session")
	default:
		return Errorf(1064, "42000", "Bad syntax")
	}
	return nil
}

func endRows(r *Results, err error) error {
	if err == nil {
		r.End(Summary{})
	}
	return err
}

func count(r *Results, n int) error {
	r.Begin(numberColumn)
	for i := range min(n, 200_000) {
		r.Int(int64(i))
		if err := r.EndRow(); err != nil {
			return err
		}
	}
	return nil
}

func texts(r *Results, rows ...string) error {
	r.Begin(textColumn)
	for _, row := range rows {
		r.String(row)
		if err := r.EndRow(); err != nil {
			return err
		}
	}
	return endRows(r, nil)
}

// load takes "some FILE", and reads one byte of it, or anything else that ends in the file's name.
func load(r *Results, argument string) error {
	file, err := r.RequestFile(argument[strings.LastIndex(argument, " ")+1:])
	if err != nil {
		return err
	}
	if strings.HasPrefix(argument, "some ") {
		file = io.LimitReader(file, 1)
	}
	size, err := io.Copy(io.Discard, file)
	if err == nil {
		r.End(Summary{AffectedRows: uint64(size)})
	}
	return err
}

func (s *session) describe(params []Param) (rows []string) {
	for _, p := range params {
		rows = append(rows, describe(p))
	}
	for _, a := range s.conn.Attributes() {
		rows = append(rows, string(a.Name)+"="+describe(a.Value))
	}
	return rows
}

func describe(p Param) string {
	if len(p.Bytes) > 100 {
		p.Bytes = fmt.Appendf(nil, "%x", sha256.Sum256(p.Bytes))
	}
	return map[Kind]string{
		KindNull: "null", KindInt: fmt.Sprint("int ", p.Int), KindUint: fmt.Sprint("uint ", p.Uint),
		KindFloat: fmt.Sprint("float ", p.Float), KindDouble: fmt.Sprint("double ", p.Float),
		KindDecimal: "decimal " + string(p.Bytes), KindText: "text " + string(p.Bytes), KindBinary: "binary " + string(p.Bytes),
		KindDate: "date " + string(p.DateTime.Append(nil, AnyDecimals)), KindDateTime: "datetime " + string(p.DateTime.Append(nil, 6)),
		KindTime: "time " + string(AppendTime(nil, p.Time, 6)),
	}[p.Kind]
}

func (s *session) Prepare(_ context.Context, sql string) (Prepared, error) {
	if sql == "bad" {
		return Prepared{}, Errorf(1064, "42000", "Bad syntax")
	}
	s.statements.Add(1)
	return Prepared{Statement: &prepared{s, sql}, Params: strings.Count(sql, "?"), Columns: textColumn}, nil
}

func (s *session) Use(_ context.Context, database string) error {
	if database == "missing" {
		return Errorf(1049, "42000", "Unknown database")
	}
	s.login.Database = database
	return nil
}

func (*session) Fields(_ context.Context, table, pattern string) ([]Column, error) {
	return []Column{{Table: table, Name: pattern}}, nil
}

func (s *session) Reset(context.Context) error {
	s.status = 0
	return nil
}

func (s *session) Status() Status { return s.status | StatusAutocommit }

func (s *session) Close() { s.sessions.Add(-1) }

type prepared struct {
	*session
	sql string
}

func (p *prepared) Execute(ctx context.Context, params []Param, r *Results) error {
	if strings.HasPrefix(p.sql, "hot") {
		return hot(r)
	}
	return p.runAll(ctx, p.sql, params, r)
}

func (p *prepared) Close() { p.statements.Add(-1) }

// samples pairs values with the text that MySQL 9.6 sends for them.
var samples = []struct {
	column Column
	write  func(*Results)
	text   string
}{
	{Column{Type: TypeTiny}, func(r *Results) { r.Int(-128) }, "-128"},
	{Column{Type: TypeShort, Flags: FlagUnsigned}, func(r *Results) { r.Uint(65535) }, "65535"},
	{Column{Type: TypeInt24}, func(r *Results) { r.Int(-8388608) }, "-8388608"},
	{Column{Type: TypeLong}, (*Results).Null, "NULL"},
	{Column{Type: TypeLongLong}, func(r *Results) { r.Int(-1 << 63) }, "-9223372036854775808"},
	{Column{Type: TypeLongLong, Flags: FlagUnsigned}, func(r *Results) { r.Uint(1<<64 - 1) }, "18446744073709551615"},
	{Column{Type: TypeYear, Flags: FlagUnsigned}, func(r *Results) { r.Uint(2001) }, "2001"},
	{Column{Type: TypeFloat, Decimals: AnyDecimals}, func(r *Results) { r.Float(1.5) }, "1.5"},
	{Column{Type: TypeDouble, Decimals: AnyDecimals}, func(r *Results) { r.Double(-0.1) }, "-0.1"},
	{Column{Type: TypeNewDecimal, Flags: FlagZerofill, Length: 7}, func(r *Results) { r.Decimal(append(r.Scratch(), "1.50"...)) }, "0001.50"},
	{Column{Type: TypeNewDecimal}, func(r *Results) { r.Int(12) }, "12"},
	{Column{Type: TypeBit, Length: 12}, func(r *Results) { r.Uint(0x0541) }, "\x05A"},
	{Column{Type: TypeDate}, func(r *Results) { r.DateTime(DateTime{Year: 987, Month: 6, Day: 5, Hour: 4}) }, "0987-06-05"},
	{Column{Type: TypeDateTime}, func(r *Results) { r.DateTime(DateTime{}) }, "0000-00-00 00:00:00"},
	{Column{Type: TypeDateTime}, func(r *Results) { r.DateTime(DateTime{2024, 2, 29, 0, 0, 1, 0}) }, "2024-02-29 00:00:01"},
	{Column{Type: TypeTimestamp, Decimals: 3}, func(r *Results) { r.DateTime(DateTime{2024, 2, 29, 23, 59, 58, 4000}) }, "2024-02-29 23:59:58.004"},
	{Column{Type: TypeTime}, func(r *Results) { r.Time(0) }, "00:00:00"},
	{Column{Type: TypeTime, Decimals: 6}, func(r *Results) { r.Time(-838*time.Hour - 7*time.Microsecond) }, "-838:00:00.000007"},
	{Column{Type: TypeVarString}, func(r *Results) { r.String("") }, ""},
	{Column{Type: TypeBlob}, func(r *Results) { r.Bytes([]byte{0xfb, 0}) }, "\xfb\x00"},
	{Column{Type: TypeJSON}, (*Results).Null, "NULL"},
}

var sampleColumns = func() *Columns {
	var list []Column
	for _, sample := range samples {
		list = append(list, sample.column)
	}
	return NewColumns(list)
}()

func writeSamples(r *Results, asText bool) error {
	r.Begin(sampleColumns)
	for _, sample := range samples {
		if asText && sample.text != "NULL" {
			r.Bytes([]byte(sample.text))
		} else {
			sample.write(r)
		}
	}
	return endRows(r, r.EndRow())
}

// hot answers without allocating.
func hot(r *Results) error { return writeSamples(r, false) }
