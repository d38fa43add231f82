package codec

import (
	"bytes"
	"cmp"
	"strings"
	"sync"
	"unicode/utf8"

	"vitess.io/vitess/go/mysql/collations"
	"vitess.io/vitess/go/mysql/collations/charset"
	"vitess.io/vitess/go/mysql/collations/colldata"
)

// CollationID is MySQL's number for a collation.
type CollationID uint16

const (
	// Binary is the collation of binary strings.
	Binary CollationID = 63
	// DefaultCollation is utf8mb4_0900_ai_ci.
	DefaultCollation CollationID = 255
)

// Collation orders strings, which it takes as UTF-8 whatever its character set.
type Collation struct {
	ID      CollationID
	weights colldata.Collation
	// native says that weights takes our strings as they are.
	native bool
	// space is the weight of a space if trailing spaces are ignored (PAD SPACE).
	space []byte
	// ascii holds the one weight, or zero if in doubt, of each ASCII character. It is
	// set for common collations in which no neighbour can change that weight.
	ascii *[utf8.RuneSelf]uint16
}

var loadedCollations sync.Map

// LookupCollation returns a collation, or nil if its weights are not known.
func LookupCollation(id CollationID) *Collation {
	if c, ok := loadedCollations.Load(id); ok {
		return c.(*Collation)
	}
	weights := colldata.Lookup(collations.ID(id))
	if weights == nil {
		return nil
	}
	name := weights.Name()
	c := &Collation{ID: id, weights: weights, native: id == Binary || strings.HasPrefix(name, "utf8")}
	if id != Binary && !strings.Contains(name, "_0900_") {
		c.space = c.appendWeights(nil, " ")
	}
	switch name {
	case "utf8mb4_0900_ai_ci", "utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_unicode_520_ci", "utf8mb3_general_ci":
		ascii := new([utf8.RuneSelf]uint16)
		for r := range ascii {
			if w := c.appendWeights(nil, string(rune(r))); len(w) > 0 {
				ascii[r] = uint16(w[0])<<8 | uint16(w[1])
			}
		}
		c.ascii = ascii
	}
	loaded, _ := loadedCollations.LoadOrStore(id, c)
	return loaded.(*Collation)
}

// Name returns the collation's name in SQL.
func (c *Collation) Name() string { return c.weights.Name() }

// Charset returns the name of its character set.
func (c *Collation) Charset() string { return c.weights.Charset().Name() }

// MaxCharBytes returns the most bytes that a character takes in its character set.
func (c *Collation) MaxCharBytes() int { return c.weights.Charset().MaxWidth() }

// PadsSpace reports whether trailing spaces make no difference.
func (c *Collation) PadsSpace() bool { return c.space != nil }

// Holds reports whether the character set has r.
func (c *Collation) Holds(r rune) bool {
	var buf [utf8.UTFMax]byte
	if c.native {
		return utf8.RuneLen(r) <= c.MaxCharBytes()
	}
	return c.weights.Charset().EncodeRune(buf[:], r) > 0
}

// Encode returns s in the character set, with a question mark for each character that it lacks.
func (c *Collation) Encode(s string) []byte {
	if c.native {
		return bytesOf(s)
	}
	encoded, _ := charset.ConvertFromUTF8(nil, c.weights.Charset(), bytesOf(s))
	return encoded
}

func (c *Collation) appendWeights(dst []byte, s string) []byte {
	if c.ascii == nil {
		return c.weights.WeightString(dst, c.Encode(s), 0)
	}
	start := len(dst)
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf || c.ascii[s[i]] == 0 {
			return c.weights.WeightString(dst[:start], bytesOf(s), 0)
		}
		w := c.ascii[s[i]]
		dst = append(dst, byte(w>>8), byte(w))
	}
	return dst
}

// AppendKey appends bytes that order as s does. No key is a prefix of another.
func (c *Collation) AppendKey(dst []byte, s string) []byte {
	start := len(dst)
	dst = c.appendWeights(dst, s)
	if c.space != nil {
		return c.markSpaces(dst, start)
	}
	return append(escapeZeros(dst, start), 0x00, 0x01)
}

// AppendPrefix appends bytes that start the key of each string that begins with s.
// It appends fewer, perhaps none, where what follows s could change its weights.
func (c *Collation) AppendPrefix(dst []byte, s string) []byte {
	start := len(dst)
	switch {
	case c.ascii == nil && (!c.native || !c.weights.IsBinary()):
		return dst
	case c.space == nil:
		return escapeZeros(c.appendWeights(dst, s), start)
	}
	// The mark after a space depends on what follows it, so stop at the last other weight.
	dst = c.AppendKey(dst, s)
	return dst[:len(dst)-len(c.space)-1]
}

// escapeZeros follows each zero in dst[start:] with 0xFF.
func escapeZeros(dst []byte, start int) []byte {
	zeros := bytes.Count(dst[start:], []byte{0})
	from := len(dst)
	for dst = append(dst, make([]byte, zeros)...); zeros > 0; {
		from--
		if dst[from] == 0 {
			dst[from+zeros] = 0xFF
			zeros--
		}
		dst[from+zeros] = dst[from]
	}
	return dst
}

// markSpaces makes the weights in dst[start:] order as if endless spaces followed
// them. Each inner space gets a mark that says whether the next other weight is below
// or above a space's, and the end is a space with a mark between those two.
func (c *Collation) markSpaces(dst []byte, start int) []byte {
	const below, endless, above = 0, 1, 2
	width, end, spaces := len(c.space), len(dst), 0
	for at := start; at+width <= end; at += width {
		order := bytes.Compare(dst[at:at+width], c.space)
		if order == 0 {
			spaces++
			continue
		}
		mark := byte(above)
		if order < 0 {
			mark = below
		}
		for ; spaces > 0; spaces-- {
			dst = append(append(dst, c.space...), mark)
		}
		dst = append(dst, dst[at:at+width]...)
	}
	return append(append(append(dst[:start], dst[end:]...), c.space...), endless)
}

// Compare orders two strings as their keys do.
func (c *Collation) Compare(a, b string) int {
	if c.ascii != nil {
		for i := range min(len(a), len(b)) {
			if a[i]|b[i] >= utf8.RuneSelf || c.ascii[a[i]] == 0 || c.ascii[b[i]] == 0 {
				break
			}
			if x, y := c.ascii[a[i]], c.ascii[b[i]]; x != y {
				return cmp.Compare(x, y)
			}
		}
	} else if c.space == nil && c.weights.IsBinary() {
		return strings.Compare(a, b)
	}
	if a == b {
		return 0
	}
	scratch := keyScratch.Get().(*[]byte)
	defer keyScratch.Put(scratch)
	keys := c.AppendKey((*scratch)[:0], a)
	split := len(keys)
	*scratch = c.AppendKey(keys, b)
	return bytes.Compare((*scratch)[:split], (*scratch)[split:])
}

var keyScratch = sync.Pool{New: func() any { return new([]byte) }}

// Like reports whether s matches a LIKE pattern.
func (c *Collation) Like(s, pattern string, escape rune) bool {
	// On a mismatch the last % takes one more character, and matching resumes behind it.
	var resumeText, resumePattern string
	canResume := false
	for s != "" {
		if strings.HasPrefix(pattern, "%") && escape != '%' {
			pattern = pattern[1:]
			resumeText, resumePattern, canResume = s, pattern, true
			continue
		}
		if pattern != "" {
			got, want := c.firstChar(s), c.firstChar(pattern)
			rest, wild := pattern[len(want):], want == "_"
			if r, _ := utf8.DecodeRuneInString(want); r == escape && rest != "" {
				want = c.firstChar(rest)
				rest, wild = rest[len(want):], false
			}
			if wild || c.sameChar(got, want) {
				s, pattern = s[len(got):], rest
				continue
			}
		}
		if !canResume {
			return false
		}
		resumeText = resumeText[len(c.firstChar(resumeText)):]
		s, pattern = resumeText, resumePattern
	}
	return pattern == "" || escape != '%' && strings.Trim(pattern, "%") == ""
}

func (c *Collation) firstChar(s string) string {
	if c.ID == Binary || s[0] < utf8.RuneSelf {
		return s[:1]
	}
	_, width := utf8.DecodeRuneInString(s)
	return s[:width]
}

func (c *Collation) sameChar(a, b string) bool { return a == b || c.Compare(a, b) == 0 }

// Cut returns the first n characters of s.
func (c *Collation) Cut(s string, n int) string {
	if len(s) <= n {
		return s
	}
	if c.ID == Binary {
		return s[:n]
	}
	for at := range s {
		if n == 0 {
			return s[:at]
		}
		n--
	}
	return s
}
