package wire

import (
	"bytes"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestBothWaysToEndRows(t *testing.T) {
	f := newFixture(t)
	old := f.login(t, capMultiStatements)
	old.send(comQuery, "begin;count 1")
	old.expect("ok 0xb", "\x01", "column n", "end 0x3", "\x010", "end 0x3")
	old.send(comPrepare, "params ?")
	old.expect("*", "column ?", "end 0x3", "column text", "end 0x3")

	modern := f.login(t, capMultiStatements|capDeprecateEOF)
	modern.send(comQuery, "count 1;begin")
	modern.expect("\x01", "column n", "\x010", "end 0xa", "ok 0x3")
}

func TestSmallCommands(t *testing.T) {
	c := newFixture(t).login(t, capDeprecateEOF)
	c.send(comPing)
	c.expect("ok 0x2")
	c.send(comInitDatabase, "missing")
	c.expect("error 1049")
	c.send(comInitDatabase, "shop")
	c.expect("ok 0x2")
	c.send(comFieldList, "t", 0, "a%")
	c.expect("column a%", "end 0x2")
	c.send(0x63)
	c.expect("error 1047")
	c.send(comStatistics)
	if got := string(c.receive()); !strings.HasPrefix(got, "Uptime: ") || !strings.Contains(got, "Threads: 1  Questions: 5 ") {
		t.Fatal(got)
	}

	c.send(comQuery, "echo a;begin")
	c.expectTexts(false, "a;begin")
	c.send(comSetOption, 0, 0)
	c.expect("end 0x2")
	c.send(comQuery, "begin;begin")
	c.expect("ok 0xb", "ok 0x3")

	id := c.prepare("echo a")
	c.send(comResetConnection)
	c.expect("ok 0x2")
	c.send(comExecute, id, 0, u32(1))
	c.expect("error 1243")

	c.send(comQuit)
	c.expectClosed()
}

func TestChangeUser(t *testing.T) {
	c := newFixture(t).login(t, capDeprecateEOF)
	id := c.prepare("echo a")
	changeTo := func(user, password string) {
		c.send(comChangeUser, user, 0, 0, "shop", 0, 45, 0, CachingSHA2, 0)
		nonce := bytes.TrimPrefix(c.receive(), command(headerEOF, NativePassword, 0))[:nonceBytes]
		once := sha1Sum([]byte(password))
		c.write(xor(once, sha1Sum(nonce, sha1Sum(once))))
		_ = c.flush()
	}
	changeTo("native", password)
	c.expect("ok 0x2")
	c.send(comQuery, "who")
	c.expectTexts(false, "native", "shop", "", "tls false", "found rows false")
	c.send(comExecute, id, 0, u32(1))
	c.expect("error 1243")

	changeTo("native", "wrong")
	c.expect("error 1045")
	c.expectClosed()
}

func TestEveryParamType(t *testing.T) {
	const unsigned = 0x80
	ones := strings.Repeat("\xff", 8)
	c := newFixture(t).login(t, capDeprecateEOF)
	id := c.prepare("params ?")
	for want, typeAndValue := range map[string][]byte{
		"int -1":                              command(TypeTiny, 0, 0xff),
		"uint 255":                            command(TypeTiny, unsigned, 0xff),
		"int -32768":                          command(TypeShort, 0, 0, 0x80),
		"int 2024":                            command(TypeYear, 0, 0xe8, 7),
		"int -2":                              command(TypeInt24, 0, u32(math.MaxUint32-1)),
		"uint 4294967295":                     command(TypeLong, unsigned, ones[:4]),
		"uint 18446744073709551615":           command(TypeLongLong, unsigned, ones),
		"float 0.10000000149011612":           command(TypeFloat, 0, u32(math.Float32bits(0.1))),
		"decimal -1.50":                       command(TypeNewDecimal, 0, 5, "-1.50"),
		"binary \x00\xff":                     command(TypeBlob, 0, 2, 0, 0xff),
		"text {}":                             command(TypeJSON, 0, 2, "{}"),
		"null":                                command(TypeNull, 0),
		"date 2024-02-29 00:00:00":            command(TypeDate, 0, 7, 0xe8, 7, 2, 29, 1, 2, 3),
		"datetime 0000-00-00 00:00:00.000000": command(TypeDateTime, 0, 0),
		"datetime 2024-02-29 00:00:00.000000": command(TypeTimestamp, 0, 4, 0xe8, 7, 2, 29),
		"datetime 2024-02-29 01:02:03.004000": command(TypeDateTime, 0, 11, 0xe8, 7, 2, 29, 1, 2, 3, u32(4000)),
		"time 00:00:00.000000":                command(TypeTime, 0, 0),
		"time -49:02:03.000004":               command(TypeTime, 0, 12, 1, u32(2), 1, 2, 3, u32(4)),
	} {
		c.send(comExecute, id, 0, u32(1), 0, 1, typeAndValue)
		c.expectTexts(true, want)
		// Again, with the type left out.
		c.send(comExecute, id, 0, u32(1), 0, 0, typeAndValue[2:])
		c.expectTexts(true, want)
	}
	for _, malformed := range [][]byte{
		command(0, 1, TypeLong, 0, 1), command(0, 1, TypeDate, 0, 1, 1), command(0, 1, 200, 0, 0), command(0, 1), {},
	} {
		c.send(comExecute, id, 0, u32(1), malformed)
		c.expect("error 1835")
	}
	c.send(comExecute, c.prepare("params ?"), 0, u32(1), 0, 0, 1)
	c.expect("error 1835")
}

func TestQueryAttributes(t *testing.T) {
	c := newFixture(t).login(t, capDeprecateEOF|capQueryAttributes)
	c.send(comQuery, 2, 1, 0b10, 1, TypeString, 0, 1, "a", TypeTiny, 0, 1, "b", 2, "hi", "params")
	c.expectTexts(false, "a=text hi", "b=null")
	c.send(comQuery, 0, 1, "params")
	c.expectTexts(false)

	c.send(comExecute, c.prepare("params ?"), 0, u32(1), 2, 0, 1, TypeTiny, 0, 0, TypeTiny, 0, 1, "a", 5, 6)
	c.expectTexts(true, "int 5", "a=int 6")
	id := c.prepare("params")
	c.send(comExecute, id, executeHasCount, u32(1), 1, 0, 1, TypeTiny, 0, 1, "a", 7)
	c.expectTexts(true, "a=int 7")
	c.send(comExecute, id, 0, u32(1))
	c.expectTexts(true)
}

func TestLongDataServesOneExecution(t *testing.T) {
	c := newFixture(t).login(t, capDeprecateEOF)
	id := c.prepare("params ?")
	execute := func(value ...any) { c.send(comExecute, id, 0, u32(1), 0, 1, TypeBlob, 0, command(value...)) }

	c.send(comSendLongData, id, 0, 0, "ab")
	c.send(comSendLongData, id, 0, 0, "cd")
	execute()
	c.expectTexts(true, "binary abcd")
	execute(1, "e")
	c.expectTexts(true, "binary e")

	c.send(comSendLongData, id, 0, 0, "dropped")
	c.send(comResetStatement, id)
	c.expect("ok 0x2")
	execute(1, "f")
	c.expectTexts(true, "binary f")

	c.send(comSendLongData, id, 1, 0, "no such mark")
	execute(1, "g")
	c.expect("error 1210")
}

func TestCursor(t *testing.T) {
	c := newFixture(t).login(t, capDeprecateEOF)
	row := func(n int) string { return string(appendUint([]byte{0, 0}, uint64(n), 8)) }

	const rows = 60_000 // more than a cursor keeps in memory
	id := c.prepare("count 60000")
	c.send(comFetch, id, u32(1))
	c.expect("error 1421")
	c.send(comExecute, id, executeWithCursor, u32(1))
	c.expect("\x01", "column n", "end 0x42")
	for next := 0; next < rows; {
		c.send(comQuery, "echo between")
		c.expectTexts(false, "between")
		c.send(comFetch, id, u32(rows/3))
		for range rows / 3 {
			c.expect(row(next))
			next++
		}
		c.expect("end 0x42")
	}
	c.send(comFetch, id, u32(1))
	c.expect("end 0x82")
	c.send(comFetch, id, u32(1))
	c.expect("error 1421")

	// No cursor opens for a statement that has no rows, several results or an error.
	for sql, want := range map[string][]string{
		"ok 1":            {"ok 0x2"},
		"count 1;count 1": {"\x01", "column n", row(0), "end 0xa", "\x01", "column n", row(0), "end 0x2"},
		"break 3":         {"error 1062"},
	} {
		id := c.prepare(sql)
		c.send(comExecute, id, executeWithCursor, u32(1))
		c.expect(want...)
		c.send(comFetch, id, u32(1))
		c.expect("error 1421")
	}
}

func TestStatementLimit(t *testing.T) {
	c := newFixture(t, func(c *Config) { c.MaxStatements = 1 }).login(t, capDeprecateEOF)
	id := c.prepare("ok")
	c.send(comPrepare, "ok")
	c.expect("error 1461")
	c.send(comCloseStatement, id)
	c.prepare("ok")
}

func TestZstd(t *testing.T) {
	c := newFixture(t).login(t, capDeprecateEOF|capZstd)
	for _, size := range []int{1, 1000, 1 << 20} {
		text := strings.Repeat("z", size)
		c.send(comQuery, "echo ", text)
		c.expectTexts(false, text)
	}
	must(c.conn.Write(command(3, 0, 0, 0, 100, 0, 0, "bad")))
	c.expect("error 1157")
}

func TestPipelinedCommands(t *testing.T) {
	c := newFixture(t).login(t, 0)
	const commands = 10_000 // several buffers' worth
	go func() { _, _ = c.conn.Write(bytes.Repeat(command(1, 0, 0, 0, comPing), commands)) }()
	for range commands {
		c.sequence = 1
		c.expect("ok 0x2")
	}
}

func TestHalfClosedClientIsAnsweredThenDropped(t *testing.T) {
	f := newFixture(t)
	clients := make([]*client, 20)
	for i := range clients {
		clients[i] = f.login(t, 0)
		clients[i].send(comPing)
		_ = clients[i].conn.CloseWrite()
	}
	for _, c := range clients {
		c.expect("ok 0x2")
		c.expectClosed()
	}
}

func TestCutUploadIsNotAShortFile(t *testing.T) {
	in := packets{stream: bytes.NewBuffer(command(2, 0, 0, 0, "ab")), limit: 10}
	file := &upload{packets: &in}
	if _, err := bytes.NewBuffer(nil).ReadFrom(file); err == nil {
		t.Fatal("the file ended without its empty packet")
	}
}

func TestCloseAfterReply(t *testing.T) {
	c := newFixture(t).login(t, 0)
	c.send(comQuery, "release")
	c.expect("ok 0x2")
	c.expectClosed()
}

func TestTimeLimits(t *testing.T) {
	newFixture(t, func(c *Config) { c.LoginTimeout = 200 * time.Millisecond }).dial(t).expectClosed()

	c := newFixture(t).login(t, 0)
	c.send(comQuery, "idle 100")
	c.expect("ok 0x2")
	c.expectClosed()
}

func TestRefusedBeforeLogin(t *testing.T) {
	f := newFixture(t, func(c *Config) { c.TLS = nil })
	for want, packet := range map[string][]byte{
		"error 1043": loginPacket(basicClient|capTLS, "open"),
		"error 1251": loginPacket(0, "open"),
		"error 1153": make([]byte, maxLoginPacket+1),
	} {
		c := f.dial(t)
		if got := c.describe(must(c.exchange(packet))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		c.expectClosed()
	}
}

// script is a connection that plays back a client's bytes and counts the server's calls.
type script struct {
	net.Conn
	input         bytes.Reader
	reads, writes int
}

func (s *script) Read(p []byte) (int, error)     { s.reads++; return s.input.Read(p) }
func (s *script) Write(p []byte) (int, error)    { s.writes++; return len(p), nil }
func (*script) Close() error                     { return nil }
func (*script) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*script) SetReadDeadline(time.Time) error  { return nil }
func (*script) SetWriteDeadline(time.Time) error { return nil }

func framed(sequence byte, payload []byte) []byte {
	p := packets{sequence: sequence}
	p.write(payload)
	return p.buf
}

func TestShortCommandAllocatesNothing(t *testing.T) {
	c := newFixture(t).login(t, capDeprecateEOF)
	reply := make([]byte, bufferBytes)
	for _, packet := range [][]byte{
		command(comQuery, "hot"),
		command(comExecute, c.prepare("hot ? ?"), 0, u32(1), 0, 1, TypeTiny, 0, TypeString, 0, 7, 1, "a"),
	} {
		request := framed(0, packet)
		// The count is of the whole process, so it takes in the server.
		allocations := testing.AllocsPerRun(1000, func() {
			must(c.conn.Write(request))
			must(c.conn.Read(reply))
		})
		if allocations != 0 || int(reply[headerBytes]) != len(samples) {
			t.Errorf("%q: %v allocations, reply %q", packet, allocations, reply[:20])
		}
	}
}

func TestShortCommandIsOneReadAndOneWrite(t *testing.T) {
	var s script
	c := newIdleFixture(t).newConn(&s)
	defer c.closeSession()
	s.input.Reset(framed(1, loginPacket(basicClient, "open")))
	if err := c.handshake(); err != nil {
		t.Fatal(err)
	}
	for _, sql := range []string{"hot", "bytes 1000000", "echo " + strings.Repeat("x", 1<<20), "count 100"} {
		s.input.Reset(framed(0, command(comQuery, sql)))
		s.reads, s.writes = 0, 0
		if err := c.serveCommand(); err != nil {
			t.Fatal(err)
		}
		if held := cap(c.packets.buf) + cap(c.packets.in); held > keptBytes+bufferBytes {
			t.Errorf("%.20s: keeps %d bytes", sql, held)
		}
	}
	if s.reads != 1 || s.writes != 1 {
		t.Errorf("%d reads and %d writes", s.reads, s.writes)
	}
}

// FuzzConnection plays arbitrary bytes as a login, as a raw stream after one,
// and as commands, which are separated by 0xee. The fixture fails on a panic.
func FuzzConnection(f *testing.F) {
	const separator = 0xee
	id := u32(1)
	f.Add(uint32(0), loginPacket(basicClient|capConnectAttributes|capLongProof, "sha2"))
	f.Add(uint32(capZlib), command(5, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, comPing))
	f.Add(uint32(capZstd), command(5, 0, 0, 0, 9, 0, 0, 0x28, 0xb5, 0x2f, 0xfd, 0))
	f.Add(uint32(capQueryAttributes), command(comQuery, 1, 1, 0, 1, TypeTime, 0, 1, "a", 8, 1, u32(2), 1, 2, 3, "params"))
	f.Add(uint32(capLocalFiles|capMultiStatements), command(comQuery, "count 2;LOAD f", separator, comFieldList, "t", 0))
	f.Add(uint32(capConnectAttributes), command(comChangeUser, "open", 0, 0, "db", 0, 45, 0, CachingSHA2, 0, 4, 1, "a", 1, "b"))
	f.Add(uint32(capDeprecateEOF), command(comPrepare, "params ? ?", separator, comSendLongData, id, 1, 0, "x", separator,
		comExecute, id, 1, id, 0, 1, TypeDate, 0, TypeBlob, 0, 4, 1, 2, 3, 4, separator, comFetch, id, id, separator,
		comResetStatement, id, separator, comCloseStatement, id))

	f.Fuzz(func(t *testing.T, extra uint32, data []byte) {
		if bytes.Contains(data, []byte("wait")) || bytes.Contains(data, []byte("panic")) {
			return // these words do just that to the fixture
		}
		login := framed(1, loginPacket(basicClient|capability(extra)&^(capTLS|capConnectWithDatabase), "open"))
		commands := slices.Clone(login)
		for packet := range bytes.SplitSeq(data, []byte{separator}) {
			commands = append(commands, framed(0, packet)...)
		}
		server := newIdleFixture(t)
		for _, input := range [][]byte{framed(1, data), slices.Concat(login, data), commands} {
			var s script
			s.input.Reset(input)
			server.serve(server.newConn(&s))
		}
	})
}
