package wire

import (
	"bytes"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Plugin is a way to store and prove a password.
type Plugin string

// The plugins that Shoal has.
const (
	CachingSHA2    Plugin = "caching_sha2_password"
	NativePassword Plugin = "mysql_native_password"
)

// MaxPasswordBytes bounds a caching_sha2_password, whose hash takes quadratic time.
const MaxPasswordBytes = 256

// Hash returns what mysql.user.authentication_string holds for a password.
func (p Plugin) Hash(password string) string {
	switch {
	case password == "":
		return ""
	case p == NativePassword:
		return fmt.Sprintf("*%X", sha1Sum(sha1Sum([]byte(password))))
	default:
		h := sha2Hash{rounds: defaultRounds, salt: rand.Text()[:saltBytes]}
		return fmt.Sprintf("$A$%03X$%s%s", h.rounds/roundsUnit, h.salt, h.crypt([]byte(password)))
	}
}

// ValidHash reports whether hash has the plugin's format, as IDENTIFIED ... AS demands.
func (p Plugin) ValidHash(hash string) bool {
	_, native := parseNativeHash(hash)
	_, sha2 := parseSHA2Hash(hash)
	return p == NativePassword && (native || hash == "") || p == CachingSHA2 && (sha2 || hash == "")
}

// Check reports whether password is the one that hash was made from.
func (p Plugin) Check(hash, password string) bool {
	switch {
	case !p.ValidHash(hash):
		return false
	case hash == "":
		return password == ""
	case p == NativePassword:
		stored, _ := parseNativeHash(hash)
		return equal(stored, sha1Sum(sha1Sum([]byte(password))))
	default:
		h, _ := parseSHA2Hash(hash)
		return len(password) <= MaxPasswordBytes && equal([]byte(h.digest), h.crypt([]byte(password)))
	}
}

func parseNativeHash(hash string) (digest []byte, ok bool) {
	digits, starred := strings.CutPrefix(hash, "*")
	digest, err := hex.DecodeString(digits)
	return digest, starred && err == nil && len(digest) == sha1.Size
}

// sha2Hash is "$A$", the rounds in thousands as three hex digits, "$", the salt and the digest.
type sha2Hash struct {
	rounds       int
	salt, digest string
}

const (
	roundsUnit    = 1000
	minRounds     = 5000
	defaultRounds = 10000
	saltBytes     = 20
	digestBytes   = 43
)

func parseSHA2Hash(hash string) (sha2Hash, bool) {
	const saltStart = len("$A$005$")
	if len(hash) != saltStart+saltBytes+digestBytes || hash[:3] != "$A$" || hash[saltStart-1] != '$' {
		return sha2Hash{}, false
	}
	thousands, err := strconv.ParseUint(hash[3:saltStart-1], 16, 16)
	h := sha2Hash{rounds: int(thousands) * roundsUnit, salt: hash[saltStart:][:saltBytes], digest: hash[saltStart+saltBytes:]}
	return h, err == nil && h.rounds >= minRounds
}

// crypt is Drepper's SHA-crypt. Libraries cut the salt at 16 bytes; MySQL does not.
func (h sha2Hash) crypt(password []byte) []byte {
	salt := []byte(h.salt)
	stretch := func(digest []byte, n int) []byte { return bytes.Repeat(digest, n/len(digest)+1)[:n] }

	alternate := sha256Sum(password, salt, password)
	input := slices.Concat(password, salt, stretch(alternate, len(password)))
	for bits := len(password); bits > 0; bits >>= 1 {
		input = append(input, pick(bits&1 != 0, alternate, password)...)
	}
	digest := sha256.Sum256(input)
	p := stretch(sha256Sum(bytes.Repeat(password, len(password))), len(password))
	s := stretch(sha256Sum(bytes.Repeat(salt, 16+int(digest[0]))), len(salt))

	for round := range h.rounds {
		odd := round%2 != 0
		input = append(input[:0], pick(odd, p, digest[:])...)
		input = append(input, pick(round%3 != 0, s, nil)...)
		input = append(input, pick(round%7 != 0, p, nil)...)
		input = append(input, pick(odd, digest[:], p)...)
		digest = sha256.Sum256(input)
	}
	return cryptBase64(digest)
}

func pick(first bool, a, b []byte) []byte {
	if first {
		return a
	}
	return b
}

func cryptBase64(d [sha256.Size]byte) []byte {
	const alphabet = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	text := make([]byte, 0, digestBytes+1)
	group := func(high, middle, low byte) {
		bits := uint(high)<<16 | uint(middle)<<8 | uint(low)
		for shift := 0; shift < 24; shift += 6 {
			text = append(text, alphabet[bits>>shift&63])
		}
	}
	for i := range 10 {
		group(d[21*i%30], d[(21*i+10)%30], d[(21*i+20)%30])
	}
	group(0, d[31], d[30])
	return text[:digestBytes]
}

// provesNative checks a client's SHA1(password) XOR SHA1(nonce, SHA1(SHA1(password))).
func provesNative(proof, nonce []byte, hash string) bool {
	twice, ok := parseNativeHash(hash)
	return ok && len(proof) == sha1.Size && equal(twice, sha1Sum(xor(proof, sha1Sum(nonce, twice))))
}

// passwordCache is the cache in caching_sha2_password: SHA256(SHA256(password))
// for accounts that have logged in the slow way. It is keyed by the stored
// hash, so a change of password needs no invalidation.
type passwordCache struct {
	mu      sync.Mutex
	digests map[string][]byte
}

func (c *passwordCache) remember(hash string, password []byte) {
	const maxEntries = 1 << 14
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.digests == nil || len(c.digests) >= maxEntries {
		c.digests = map[string][]byte{}
	}
	c.digests[hash] = sha256Sum(sha256Sum(password))
}

// proves checks a client's SHA256(password) XOR SHA256(SHA256(SHA256(password)), nonce).
func (c *passwordCache) proves(proof, nonce []byte, hash string) bool {
	c.mu.Lock()
	twice, ok := c.digests[hash]
	c.mu.Unlock()
	return ok && len(proof) == sha256.Size && equal(twice, sha256Sum(xor(proof, sha256Sum(twice, nonce))))
}

func sha1Sum(parts ...[]byte) []byte {
	sum := sha1.Sum(slices.Concat(parts...))
	return sum[:]
}

func sha256Sum(parts ...[]byte) []byte {
	sum := sha256.Sum256(slices.Concat(parts...))
	return sum[:]
}

// xor repeats the mask as often as data needs.
func xor(data, mask []byte) []byte {
	out := make([]byte, len(data))
	for i := range data {
		out[i] = data[i] ^ mask[i%len(mask)]
	}
	return out
}

func equal(a, b []byte) bool { return subtle.ConstantTimeCompare(a, b) == 1 }
