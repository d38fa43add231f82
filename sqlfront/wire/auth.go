package wire

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"sync"
)

// The one-byte messages of caching_sha2_password.
const (
	askPublicKey      = 2
	fastAuthSucceeded = 3
	askFullAuth       = 4
)

// decoyHash stands in for an unknown user's, so that their login takes the
// same steps and the same time as a wrong password under the default plugin.
var decoyHash = sync.OnceValue(func() string { return CachingSHA2.Hash(rand.Text()) })

// credentials are what a client sends to log in or to change user.
type credentials struct {
	Login
	plugin Plugin
	proof  []byte
}

// login checks the credentials, opens a session in place of any other, and sends OK.
func (c *Conn) login(offered credentials) error {
	handler := c.server.config.Handler
	account, found, err := handler.Account(c.lifetime, c, offered.User)
	if err != nil {
		return clientError(err)
	}
	if !found || !account.Plugin.ValidHash(account.Hash) {
		found, account = false, Account{Plugin: CachingSHA2, Hash: decoyHash()}
	}
	if err := c.authenticate(offered, account, found); err != nil {
		return err
	}

	c.closeSession()
	offered.Account = account
	session, err := handler.Open(c.lifetime, c, offered.Login)
	if err != nil {
		return clientError(err)
	}
	c.session = session
	c.results.writeOK(headerOK, c.status(), Summary{})
	return c.packets.flush()
}

func (c *Conn) authenticate(offered credentials, account Account, found bool) error {
	proof, err := c.proofFor(account.Plugin, offered)
	if err != nil {
		return err
	}
	var proved bool
	usedPassword := "YES"
	switch {
	case len(proof) == 0 || bytes.Equal(proof, []byte{0}):
		proved, usedPassword = account.Hash == "", "NO"
	case account.Plugin == NativePassword:
		proved = provesNative(proof, c.nonce[:], account.Hash)
	case c.server.passwords.proves(proof, c.nonce[:], account.Hash):
		proved = true
		c.packets.write([]byte{headerMoreAuth, fastAuthSucceeded})
	default:
		if proved, err = c.fullAuth(account.Hash); err != nil {
			return err
		}
	}
	if !proved || !found {
		return Errorf(1045, "28000", "Access denied for user '%.48s'@'%s' (using password: %s)", offered.User, c.Host(), usedPassword)
	}
	return nil
}

// proofFor has the client switch plugins if it started with another.
func (c *Conn) proofFor(plugin Plugin, offered credentials) ([]byte, error) {
	if offered.plugin == plugin {
		return offered.proof, nil
	}
	if !c.has(capPluginAuth) {
		return nil, errOldClient
	}
	return c.packets.exchange(appendTerminated(appendTerminated([]byte{headerEOF}, plugin), c.nonce[:]))
}

// fullAuth asks for the password itself, which travels under TLS or our RSA key.
func (c *Conn) fullAuth(hash string) (proved bool, err error) {
	password, err := c.packets.exchange([]byte{headerMoreAuth, askFullAuth})
	if err == nil && c.tls == nil && c.RemoteAddr().Network() != "unix" {
		password, err = c.decryptPassword(password)
	}
	password, terminated := bytes.CutSuffix(password, []byte{0})
	if err != nil || !terminated || !CachingSHA2.Check(hash, string(password)) {
		return false, err
	}
	c.server.passwords.remember(hash, password)
	return true, nil
}

// decryptPassword returns nothing for what does not decrypt, which then counts as a wrong password.
func (c *Conn) decryptPassword(reply []byte) ([]byte, error) {
	key := c.server.config.RSAKey
	if key == nil {
		return nil, Errorf(3159, generalState, "caching_sha2_password needs a TLS connection on this server")
	}
	if bytes.Equal(reply, []byte{askPublicKey}) {
		public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
		if err != nil {
			return nil, fmt.Errorf("encode the RSA key: %w", err)
		}
		text := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})
		if reply, err = c.packets.exchange(append([]byte{headerMoreAuth}, text...)); err != nil {
			return nil, err
		}
	}
	masked, _ := rsa.DecryptOAEP(sha1.New(), nil, key, reply, nil)
	return xor(masked, c.nonce[:]), nil
}
