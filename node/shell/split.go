package shell

import (
	"errors"
	"strings"
)

// statement is one piece of a script, without its delimiter.
type statement struct {
	text string
	// line is where it begins, from 1.
	line int
	// vertical says that it ended in \G.
	vertical bool
}

// splitter cuts lines into statements. Its zero value is ready, with the delimiter ";".
type splitter struct {
	delimiter string
	line      int

	// pending is the statement so far. What comes before its first token is left out.
	pending   strings.Builder
	firstLine int
	// closer ends the quote or comment that is open, if any.
	closer string
}

const commentEnd = "*/"

// idle reports whether the splitter is between statements.
func (s *splitter) idle() bool { return s.pending.Len() == 0 && s.closer == "" }

// feed takes a line, with its line break, and returns the statements that it completes.
func (s *splitter) feed(line string) ([]statement, error) {
	s.line++
	if s.delimiter == "" {
		s.delimiter = ";"
	}
	if s.idle() && strings.EqualFold(firstWord(line), "delimiter") {
		words := strings.Fields(line)
		if len(words) < 2 {
			return nil, errors.New("DELIMITER must be followed by the delimiter")
		}
		s.delimiter = words[1]
		return nil, nil
	}

	var done []statement
	for line != "" {
		n := 1
		switch {
		case s.closer != "":
			n = s.quoted(line)
		case strings.HasPrefix(line, s.delimiter):
			done, n = s.end(done, false), len(s.delimiter)
		case strings.HasPrefix(line, `\g`), strings.HasPrefix(line, `\G`):
			done, n = s.end(done, line[1] == 'G'), 2
		case strings.HasPrefix(line, `\c`):
			s.reset()
			n = 2
		case startsLineComment(line):
			n = len(line)
			s.keepFiller(line)
		case strings.HasPrefix(line, "/*") && !strings.HasPrefix(line, "/*!"):
			s.closer, n = commentEnd, 2
			s.keepFiller("/*")
		case line[0] <= ' ':
			s.keepFiller(line[:1])
		default:
			if strings.IndexByte("'\"`", line[0]) >= 0 {
				s.closer = line[:1]
			}
			if s.pending.Len() == 0 {
				s.firstLine = s.line
			}
			s.pending.WriteByte(line[0])
		}
		line = line[n:]
	}
	return done, nil
}

// quoted takes the next bytes of an open quote or comment, and returns how many.
func (s *splitter) quoted(line string) int {
	n := 1
	switch {
	case strings.HasPrefix(line, s.closer):
		n, s.closer = len(s.closer), ""
	case line[0] == '\\' && (s.closer == "'" || s.closer == `"`):
		n = min(2, len(line))
	}
	s.keepFiller(line[:n])
	return n
}

// keepFiller adds text that cannot begin a statement.
func (s *splitter) keepFiller(text string) {
	if s.pending.Len() > 0 {
		s.pending.WriteString(text)
	}
}

// end appends the pending statement, if there is one.
func (s *splitter) end(done []statement, vertical bool) []statement {
	if s.pending.Len() > 0 {
		done = append(done, statement{strings.TrimRight(s.pending.String(), " \t\r\n"), s.firstLine, vertical})
	}
	s.reset()
	return done
}

func (s *splitter) reset() {
	s.pending.Reset()
	s.closer = ""
}

func startsLineComment(text string) bool {
	return text[0] == '#' || strings.HasPrefix(text, "--") && (len(text) == 2 || text[2] <= ' ')
}

func firstWord(text string) string {
	for word := range strings.FieldsSeq(text) {
		return word
	}
	return ""
}
