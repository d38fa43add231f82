package wire

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

type capability uint32

const (
	capLongPassword capability = 1 << iota
	capFoundRows
	capLongFlag
	capConnectWithDatabase
	_
	capZlib
	_
	capLocalFiles
	_
	capProtocol41
	capInteractive
	capTLS
	_
	capTransactions
	_
	capSecureConnection
	capMultiStatements
	capMultiResults
	capPreparedMultiResults
	capPluginAuth
	capConnectAttributes
	capLongProof
	_
	_
	capDeprecateEOF
	_
	capZstd
	capQueryAttributes
)

const alwaysOffered = capLongPassword | capFoundRows | capLongFlag | capConnectWithDatabase | capZlib |
	capLocalFiles | capProtocol41 | capInteractive | capTransactions | capSecureConnection |
	capMultiStatements | capMultiResults | capPreparedMultiResults | capPluginAuth |
	capConnectAttributes | capLongProof | capDeprecateEOF | capZstd | capQueryAttributes

const (
	protocolVersion = 10
	nonceBytes      = 20
	// maxLoginPacket has room for 64 KiB of connection attributes.
	maxLoginPacket = 80 << 10
)

// handshake greets the client and logs it in.
func (c *Conn) handshake() error {
	defer c.limitLoginTime()()

	offered := alwaysOffered
	if c.server.config.TLS != nil {
		offered |= capTLS
	}
	copy(c.nonce[:], rand.Text())
	response, err := c.packets.exchange(c.greeting(offered))
	if err != nil {
		return err
	}
	// A client that wants TLS first sends only the head of its response.
	if head := (decoder{rest: response}); capability(head.uint(4))&capTLS != 0 {
		if response, err = c.startTLS(); err != nil {
			return err
		}
	}
	login, err := c.parseResponse(response, offered)
	if err != nil {
		return err
	}
	if err := c.login(login); err != nil {
		return err
	}
	c.packets.limit = min(c.server.config.MaxPacket(), largestPacket)
	c.startCompression()
	return nil
}

func (c *Conn) limitLoginTime() (stop func() bool) {
	return time.AfterFunc(c.server.config.LoginTimeout, c.Close).Stop
}

func (c *Conn) greeting(offered capability) []byte {
	const reservedBytes, firstNonceBytes = 10, 8
	b := appendTerminated([]byte{protocolVersion}, c.server.config.Version)
	b = appendUint(b, uint64(c.id), 4)
	b = appendTerminated(b, c.nonce[:firstNonceBytes])
	b = appendUint(b, uint64(offered), 2)
	b = appendUint(b, uint64(CollationDefault), 1)
	b = appendUint(b, uint64(StatusAutocommit), 2)
	b = appendUint(b, uint64(offered>>16), 2)
	b = append(b, nonceBytes+1)
	b = append(b, make([]byte, reservedBytes)...)
	b = appendTerminated(b, c.nonce[firstNonceBytes:])
	return appendTerminated(b, CachingSHA2)
}

// readAheadConn first yields what was read from its Conn too early.
type readAheadConn struct {
	net.Conn
	reader io.Reader
}

func (c readAheadConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// startTLS returns the first packet that arrives under TLS.
func (c *Conn) startTLS() ([]byte, error) {
	if c.server.config.TLS == nil {
		return nil, errBadHandshake
	}
	c.tls = tls.Server(readAheadConn{c.socket, c.packets.takeUnread()}, c.server.config.TLS)
	if err := c.tls.Handshake(); err != nil {
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	c.packets.stream = c.tls
	return c.packets.read()
}

func (c *Conn) startCompression() {
	var chosen algorithm
	switch {
	case c.has(capZlib):
		chosen = sharedZlib
	case c.has(capZstd):
		chosen = sharedZstd()
	default:
		return
	}
	p := &c.packets
	p.compressed = &compressor{r: bufio.NewReader(p.takeUnread()), w: p.stream, algorithm: chosen}
	p.stream = p.compressed
}

func (c *Conn) parseResponse(packet []byte, offered capability) (credentials, error) {
	const maxPacketBytes, reservedBytes = 4, 23
	var login credentials
	d := decoder{rest: packet}
	c.capabilities = capability(d.uint(4)) & offered
	if !d.failed && (!c.has(capProtocol41) || !c.has(capSecureConnection)) {
		return login, errOldClient
	}
	d.take(maxPacketBytes)
	login.Collation = uint16(d.byte())
	d.take(reservedBytes)
	login.User = string(d.terminated())
	if c.has(capLongProof) {
		login.proof = d.sized()
	} else {
		login.proof = d.take(int(d.byte()))
	}
	if c.has(capConnectWithDatabase) {
		login.Database = string(d.terminated())
	}
	return login, c.parsePluginAndAttributes(&d, &login)
}

// parsePluginAndAttributes reads the end of a login, which clients may leave out.
func (c *Conn) parsePluginAndAttributes(d *decoder, login *credentials) error {
	login.plugin = NativePassword
	if c.has(capPluginAuth) && d.more() {
		login.plugin = Plugin(d.terminated())
	}
	if c.has(capConnectAttributes) && d.more() {
		pairs := decoder{rest: d.sized()}
		login.Attributes = map[string]string{}
		for pairs.more() {
			name, value := pairs.sized(), pairs.sized()
			login.Attributes[string(name)] = string(value)
		}
		d.require(!pairs.failed)
	}
	if d.failed {
		return errBadHandshake
	}
	login.proof = bytes.Clone(login.proof)
	return nil
}

// changeUser logs the client in anew. As in MySQL, a failure ends the connection.
func (c *Conn) changeUser(d *decoder) error {
	defer c.limitLoginTime()()

	var login credentials
	d.require(len(d.rest) <= maxLoginPacket)
	login.User = string(d.terminated())
	login.proof = d.take(int(d.byte()))
	login.Database = string(d.terminated())
	login.Collation = CollationDefault
	if d.more() {
		login.Collation = uint16(d.uint(2))
	}
	if err := c.parsePluginAndAttributes(d, &login); err != nil {
		return err
	}
	return c.login(login)
}

// sayGoodbye tells the client why its connection ends, if that is for it to know.
func (c *Conn) sayGoodbye(reason error) {
	const patience = 2 * time.Second

	told, ok := errors.AsType[*Error](reason)
	if !ok {
		return
	}
	deadline := time.Now().Add(patience)
	if told == errPacketTooLarge {
		_ = c.socket.SetReadDeadline(deadline)
		c.packets.skipRefused(deadline)
	}
	_ = c.socket.SetWriteDeadline(deadline.Add(patience))
	c.packets.writeError(told)
	_ = c.packets.flush()
}
