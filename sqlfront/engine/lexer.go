package engine

import "strings"

// Lexer splits SQL into words, quoted texts and single marks, without allocating. It
// skips comments, but reads what is inside a versioned one, as the parser does.
type Lexer struct {
	text       string
	start, end int
	versioned  bool
}

// NewLexer returns a lexer that stands before the first token.
func NewLexer(text string) Lexer { return Lexer{text: text} }

// Next returns the next token, with its quotes if it has any. At the end it returns "".
func (l *Lexer) Next() string {
	l.skipBlanks()
	l.start = l.end
	if l.end == len(l.text) {
		return ""
	}
	first := l.text[l.end]
	l.end++
	if first == '\'' || first == '"' || first == '`' {
		l.skipQuoted(first)
	} else if isWordByte(first) {
		for l.end < len(l.text) && isWordByte(l.text[l.end]) {
			l.end++
		}
	}
	return l.text[l.start:l.end]
}

// Accept takes the given words, in any case, if they all come next.
func (l *Lexer) Accept(words ...string) bool {
	ahead := *l
	for _, word := range words {
		if !strings.EqualFold(ahead.Next(), word) {
			return false
		}
	}
	*l = ahead
	return true
}

// Rest returns the text after the last token, or "" if that has only blanks, comments and semicolons.
func (l *Lexer) Rest() string {
	for ahead := *l; ; {
		switch ahead.Next() {
		case "":
			return ""
		case ";":
		default:
			return l.text[l.end:]
		}
	}
}

func isWordByte(c byte) bool {
	return c|0x20 >= 'a' && c|0x20 <= 'z' || isDigit(c) || c == '_' || c == '$' || c >= 0x80
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func (l *Lexer) skipQuoted(quote byte) {
	for l.end < len(l.text) {
		c := l.text[l.end]
		l.end++
		if c == quote {
			return
		}
		if c == '\\' && quote != '`' && l.end < len(l.text) {
			l.end++
		}
	}
}

func (l *Lexer) skipBlanks() {
	for l.end < len(l.text) {
		switch rest := l.text[l.end:]; {
		case rest[0] <= ' ':
			l.end++
		case isWordByte(rest[0]):
			return
		case rest[0] == '#' || strings.HasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' '):
			l.skipPast("\n")
		case strings.HasPrefix(rest, "/*!"):
			l.end, l.versioned = l.end+len("/*!"), true
			for l.end < len(l.text) && isDigit(l.text[l.end]) {
				l.end++
			}
		case strings.HasPrefix(rest, "/*"):
			l.end += len("/*")
			l.skipPast("*/")
		case l.versioned && strings.HasPrefix(rest, "*/"):
			l.end, l.versioned = l.end+len("*/"), false
		default:
			return
		}
	}
}

func (l *Lexer) skipPast(closer string) {
	if i := strings.Index(l.text[l.end:], closer); i >= 0 {
		l.end += i + len(closer)
	} else {
		l.end = len(l.text)
	}
}

// contains reports whether the words come, one after another, in the text.
func contains(text string, words ...string) bool {
	for l := NewLexer(text); !l.Accept(words...); {
		if l.Next() == "" {
			return false
		}
	}
	return true
}

// maxDepth bounds the depth of a statement's tree. Every pass over it
// recurses, and a stack that overflows would end the process.
const maxDepth = 20_000

// CheckDepth refuses a statement whose chains of operators, joins or unions are too long.
// Each token is taken for a level, but the items of a list do not add up.
func CheckDepth(text string) error {
	if len(text) <= maxDepth {
		return nil
	}
	type level struct{ outer, chained int }
	var open []level
	var here level
	inItem := 0
	for l := NewLexer(text); here.outer+here.chained+inItem <= maxDepth; {
		switch token := l.Next(); {
		case token == "":
			return nil
		case token == ",":
			inItem = 0
		case token == ";":
			here, inItem = level{outer: here.outer}, 0
		case token == "(":
			open = append(open, here, level{chained: inItem})
			here, inItem = level{outer: here.outer + here.chained + inItem + 1}, 0
		case token == ")" && len(open) > 0:
			here, inItem, open = open[len(open)-2], open[len(open)-1].chained, open[:len(open)-2]
		case strings.EqualFold(token, "select"):
			here.chained++
		case !isDigit(token[0]) && token[0] != '\'':
			inItem++
		}
	}
	return sqlError(1436, "HY000", "Thread stack overrun: the statement is more than %d levels deep", maxDepth)
}
