package wire

import (
	"bufio"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"
)

const basicClient = capProtocol41 | capSecureConnection | capPluginAuth | capMultiResults

// client sends what go-sql-driver never does, and describes the replies.
type client struct {
	packets
	t            testing.TB
	conn         *net.TCPConn
	capabilities capability
}

// dial returns once the server has greeted.
func (f *fixture) dial(tb testing.TB) *client {
	conn := must(net.Dial("tcp", f.address)).(*net.TCPConn)
	tb.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	c := &client{packets: packets{stream: conn, limit: largestPacket}, t: tb, conn: conn}
	c.receive()
	return c
}

func loginPacket(capabilities capability, user string) []byte {
	head := slices.Concat(appendUint(nil, uint64(capabilities), 8), []byte{45}, make([]byte, 23))
	return appendTerminated(append(appendTerminated(head, user), 0), CachingSHA2)
}

func (f *fixture) login(tb testing.TB, extra capability) *client {
	c := f.dial(tb)
	c.capabilities = basicClient | extra
	if reply := must(c.exchange(loginPacket(c.capabilities, "open"))); reply[0] != headerOK {
		tb.Fatalf("login: %q", reply)
	}
	if extra&capZstd != 0 {
		c.compressed = &compressor{r: bufio.NewReader(c.conn), w: c.conn, algorithm: sharedZstd()}
		c.stream = c.compressed
	}
	return c
}

// command concatenates strings, single bytes and byte slices.
func command(parts ...any) (packet []byte) {
	for _, part := range parts {
		switch part := part.(type) {
		case int:
			packet = append(packet, byte(part))
		case Type:
			packet = append(packet, byte(part))
		default:
			packet = fmt.Appendf(packet, "%s", part)
		}
	}
	return packet
}

func u32(v uint32) []byte { return appendUint(nil, uint64(v), 4) }

func (c *client) send(parts ...any) {
	if c.sequence = 0; c.compressed != nil {
		c.compressed.sequence = 0
	}
	c.write(command(parts...))
	if err := c.flush(); err != nil {
		c.t.Fatal(err)
	}
}

func (c *client) receive() []byte {
	c.t.Helper()
	packet, err := c.read()
	if err != nil {
		c.t.Fatal(err)
	}
	return packet
}

// expect reads one packet for each of want: "ok STATUS", "end STATUS" (after
// rows or definitions), "error NUMBER", "column NAME", "*" or the packet itself.
func (c *client) expect(want ...string) {
	c.t.Helper()
	for i, w := range want {
		packet := c.receive()
		if got := c.describe(packet); got != w && string(packet) != w && w != "*" {
			c.t.Fatalf("packet %d is %q (%s), want %q", i, packet, got, w)
		}
	}
}

func (c *client) describe(packet []byte) string {
	d := decoder{rest: packet}
	switch header := d.byte(); {
	case header == headerError:
		return fmt.Sprint("error ", d.uint(2))
	case header == headerEOF && c.capabilities&capDeprecateEOF == 0:
		d.take(2)
		return fmt.Sprintf("end %#x", d.uint(2))
	case header == headerEOF, header == headerOK:
		d.length()
		d.length()
		return fmt.Sprintf("%s %#x", map[byte]string{headerOK: "ok", headerEOF: "end"}[header], d.uint(2))
	case strings.HasPrefix(string(packet), "\x03def"):
		d.take(3)
		d.sized()
		d.sized()
		d.sized()
		return "column " + string(d.sized())
	default:
		return "other"
	}
}

// prepare is for clients with capDeprecateEOF.
func (c *client) prepare(sql string) (id []byte) {
	c.send(comPrepare, sql)
	id = slices.Clone(c.receive()[1:5])
	c.expect(slices.Repeat([]string{"column ?"}, strings.Count(sql, "?"))...)
	c.expect("column text")
	return id
}

// expectTexts reads a result of textColumn, for clients with capDeprecateEOF.
func (c *client) expectTexts(binary bool, rows ...string) {
	c.t.Helper()
	c.expect("\x01", "column text")
	for _, row := range rows {
		c.expect(string(appendSized(pick(binary, []byte{0, 0}, nil), row)))
	}
	c.expect("end 0x2")
}

func (c *client) expectClosed() {
	c.t.Helper()
	packet, err := c.read()
	if timeout, ok := err.(net.Error); err == nil || ok && timeout.Timeout() { //nolint:errorlint // never wrapped
		c.t.Fatalf("the connection is open: %q, %v", packet, err)
	}
}
