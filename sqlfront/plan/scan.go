package plan

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// template is a statement with its values lifted out.
type template struct {
	// text has a ? for each hole.
	text  []byte
	holes []hole
	lists []list
	// values are in the order of the statement, so a list has some for each of its rows.
	values []codec.Value
	// marks are the places in values of a prepared statement's parameters.
	marks []int
}

type hole struct {
	// stored says that the value only goes into a column, so that its kind does not shape the plan.
	stored bool
}

// list is an IN list or VALUES whose rows are alike but for their values. The text keeps the first.
type list struct {
	firstHole, width, rows int
	isValues               bool
}

type clause uint8

const (
	noStatement clause = iota
	// keeping is a select list, GROUP BY or ORDER BY, where literals name columns.
	keeping
	lifting
	insertHead
	assignments
)

// scanner makes templates, and reuses their memory. It knows just enough SQL
// for that: a template that makes no sense fails to compile, and the engine runs the statement.
type scanner struct {
	template
	src      []byte
	at       int
	prepared bool

	clause clause
	depth  int
	// keepDepth, unless zero, is the depth from which literals belong to a type or a format.
	keepDepth int
	open      openList
	unescaped []byte
}

type openList struct {
	list
	active, alike bool
	// depth is that of the commas between rows.
	depth int
	// The first row is text[start:firstEnd], and the current one begins at rowStart.
	start, firstEnd, rowStart int
}

// scan makes the template of src, whose strings it shares. It reports false if
// src is not one simple SELECT, INSERT, REPLACE, UPDATE or DELETE.
func (s *scanner) scan(src []byte, prepared bool) bool {
	*s = scanner{
		template: template{s.text[:0], s.holes[:0], s.lists[:0], s.values[:0], s.marks[:0]},
		src:      src, prepared: prepared, unescaped: s.unescaped[:0],
	}
	for s.skipSpace() && s.at < len(src) {
		if !s.token() || s.clause == noStatement {
			return false
		}
	}
	if s.open.active && s.depth == 0 {
		s.closeList()
	}
	s.trimSpace()
	return s.at == len(src) && s.depth == 0 && s.clause != noStatement
}

var isWordByte = func() (table [256]bool) {
	for c := range table {
		table[c] = c >= 0x80 || c == '_' || c == '$' || isDigit(byte(c)) || c|0x20 >= 'a' && c|0x20 <= 'z'
	}
	return table
}()

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }

// peek returns the byte at an offset from the current one, or zero.
func (s *scanner) peek(offset int) byte {
	if at := s.at + offset; at >= 0 && at < len(s.src) {
		return s.src[at]
	}
	return 0
}

// upcoming returns the first byte from the current one on that is no space, or zero.
func (s *scanner) upcoming() byte {
	offset := 0
	for isSpace(s.peek(offset)) {
		offset++
	}
	return s.peek(offset)
}

// previous returns the last byte of the template that is no space.
func (s *scanner) previous() byte {
	for _, c := range slices.Backward(s.text) {
		if !isSpace(c) {
			return c
		}
	}
	return 0
}

func (s *scanner) trimSpace() {
	for len(s.text) > 0 && isSpace(s.text[len(s.text)-1]) {
		s.text = s.text[:len(s.text)-1]
	}
}

// skipSpace passes spaces and comments. It reports false at a comment that is code, or has no end.
func (s *scanner) skipSpace() bool {
	for s.at < len(s.src) {
		switch c := s.src[s.at]; {
		case isSpace(c):
			if s.at++; s.clause == keeping {
				s.text = append(s.text, c) // it may be part of a column's name
				continue
			}
		case c == '#' || c == '-' && s.peek(1) == '-' && s.peek(2) <= ' ':
			for s.at < len(s.src) && s.src[s.at] != '\n' {
				s.at++
			}
		case c == '/' && s.peek(1) == '*':
			length := bytes.Index(s.src[s.at+2:], []byte("*/"))
			if length < 0 || s.peek(2) == '!' {
				return false
			}
			s.at += length + len("/**/")
		default:
			return true
		}
		if n := len(s.text); n > 0 && s.text[n-1] != ' ' && s.text[n-1] != '(' && s.text[n-1] != ',' {
			s.text = append(s.text, ' ')
		}
	}
	return true
}

func (s *scanner) token() bool {
	c := s.src[s.at]
	if s.open.active && s.open.isValues && s.depth == 0 && c != '(' && c != ',' {
		s.closeList()
		s.text = append(s.text, ' ')
	}
	switch {
	case isDigit(c), c == '.' && isDigit(s.peek(1)) && !isWordByte[s.peek(-1)] && s.peek(-1) != '`':
		return s.number()
	case c == '-' && isDigit(s.peek(1)) && s.lifts() && strings.IndexByte("(,=<>", s.previous()) >= 0:
		return s.number()
	case isWordByte[c]:
		return s.word()
	case c == '\'' || c == '"' || c == '`':
		return s.quotedToken()
	}
	s.at++
	switch c {
	case '?':
		s.marks = append(s.marks, len(s.values))
		s.lift(codec.Null)
		return s.prepared
	case ';':
		return s.skipSpace() && s.at == len(s.src)
	case '@', ':', '{', '\\', 0:
		return false
	case '(':
		s.depth++
	case ')':
		s.closeParenthesis()
	case ',':
		if s.open.active {
			if s.trimSpace(); s.depth == s.open.depth {
				s.endRow()
			}
		}
	}
	s.text = append(s.text, c)
	return true
}

func (s *scanner) closeParenthesis() {
	if s.open.active {
		if s.trimSpace(); s.depth == s.open.depth {
			s.closeList()
		}
	}
	if s.depth--; s.depth < s.keepDepth {
		s.keepDepth = 0
	}
}

func (s *scanner) lifts() bool { return s.clause != keeping && s.keepDepth == 0 }

// lift makes a hole for the value that has just been read.
func (s *scanner) lift(v codec.Value) {
	var h hole
	if s.open.active && s.open.isValues && s.depth == 1 {
		before, after := s.previous(), s.upcoming()
		h.stored = (before == '(' || before == ',') && (after == ')' || after == ',')
	} else if s.clause == assignments && s.depth == 0 {
		after := s.upcoming()
		h.stored = s.previous() == '=' && (after == ',' || after == 0 || after|0x20 == 'w')
	}
	s.text, s.holes, s.values = append(s.text, '?'), append(s.holes, h), append(s.values, v)
	if isWordByte[s.peek(0)] {
		s.text = append(s.text, ' ')
	}
}

func (s *scanner) openList(isValues bool) {
	s.open = openList{
		list:   list{firstHole: len(s.holes), isValues: isValues},
		active: true, alike: true, depth: s.depth, start: len(s.text), rowStart: len(s.text),
	}
}

func (s *scanner) endRow() {
	l := &s.open
	if l.rows++; l.rows == 1 {
		l.firstEnd, l.width = len(s.text), len(s.holes)-l.firstHole
	} else if l.alike {
		l.alike = bytes.Equal(s.text[l.start:l.firstEnd], s.text[l.rowStart:])
	}
	l.rowStart = len(s.text) + len(",")
}

func (s *scanner) closeList() {
	l := &s.open
	s.trimSpace()
	if l.active = false; l.rowStart >= len(s.text) {
		return // no row, or a stray comma
	}
	if s.endRow(); l.alike && (l.width > 0 || l.isValues) {
		s.text, s.holes, s.lists = s.text[:l.firstEnd], s.holes[:l.firstHole+l.width], append(s.lists, l.list)
	}
}

func (s *scanner) skipDigits() {
	for isDigit(s.peek(0)) {
		s.at++
	}
}

func (s *scanner) number() bool {
	start := s.at
	if s.peek(0) == '-' {
		s.at++
	}
	s.skipDigits()
	exact, whole := true, s.peek(0) != '.'
	if !whole {
		s.at++
		s.skipDigits()
	}
	if signed := s.peek(1) == '-' || s.peek(1) == '+'; s.peek(0)|0x20 == 'e' && (isDigit(s.peek(1)) || signed && isDigit(s.peek(2))) {
		s.at, exact = s.at+2, false
		s.skipDigits()
	}
	if isWordByte[s.peek(0)] || s.peek(0) == '.' || start > 0 && s.src[start-1] == '.' {
		return false // hexadecimal, or a name that starts with digits
	}
	if !s.lifts() {
		s.text = append(s.text, s.src[start:s.at]...)
		return true
	}
	v, ok := numberValue(codec.Text(s.src[start:s.at]).Str(), exact, whole)
	s.lift(v)
	return ok
}

func numberValue(text string, exact, whole bool) (codec.Value, bool) {
	if !exact {
		f, err := strconv.ParseFloat(text, 64)
		return codec.Float(f), err == nil && !math.IsInf(f, 0)
	}
	if len(text) > codec.MaxPrecision {
		return codec.Null, false
	}
	d, ok := codec.ParseDecimal(text)
	if whole {
		if n, fits := d.Integer(); fits {
			return n, ok
		}
	}
	return d, ok && d.Scale() <= codec.MaxScale
}

func (s *scanner) quotedToken() bool {
	start, afterWord := s.at, isWordByte[s.peek(-1)]
	content, ok := s.quoted()
	switch {
	case s.src[start] != '`' && afterWord && !isWordByte[s.peek(start-s.at-2)]:
		return false // x'..', b'..' or n'..'
	case s.src[start] == '`' || !s.lifts():
		s.text = append(s.text, s.src[start:s.at]...)
		// The engine's parser would drop the backslash of \_ and \%.
		return ok && !bytes.Contains(content, []byte(`\_`)) && !bytes.Contains(content, []byte(`\%`))
	default:
		s.lift(codec.Text(content))
	}
	return ok
}

var escapes = [256]byte{'b': '\b', 'n': '\n', 'r': '\r', 't': '\t', 'Z': 0x1A}

// quoted reads a string or a quoted name, and returns its content.
func (s *scanner) quoted() (content []byte, ok bool) {
	quote := s.src[s.at]
	s.at++
	rest := s.src[s.at:]
	if end := bytes.IndexByte(rest, quote); end >= 0 && s.peek(end+1) != quote && bytes.IndexByte(rest[:end], '\\') < 0 {
		s.at += end + 1
		return rest[:end], true
	}
	start := len(s.unescaped)
	for ; s.at < len(s.src); s.at++ {
		c := s.src[s.at]
		switch {
		case c == quote && s.peek(1) != quote:
			s.at++
			return s.unescaped[start:], true
		case c == quote:
			s.at++
		case c == '\\' && quote != '`' && s.at+1 < len(s.src):
			s.at++
			switch c = s.src[s.at]; {
			case c == '%' || c == '_':
				s.unescaped = append(s.unescaped, '\\')
			case c == '0' || escapes[c] != 0:
				c = escapes[c]
			}
		}
		s.unescaped = append(s.unescaped, c)
	}
	return nil, false
}
