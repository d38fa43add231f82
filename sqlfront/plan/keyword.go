package plan

import "github.com/shoaldb/shoal/sqlfront/codec"

// word reads a name or a keyword.
func (s *scanner) word() bool {
	start, qualified := s.at, s.peek(-1) == '.'
	for s.at < len(s.src) && isWordByte[s.src[s.at]] {
		s.at++
	}
	word := s.src[start:s.at]
	var buffer [len("CURRENT_TIMESTAMP")]byte
	keyword := buffer[:0]
	if !qualified && len(word) <= len(buffer) {
		for _, c := range word {
			if c >= 'a' {
				c &^= 0x20
			}
			keyword = append(keyword, c)
		}
	}
	if s.lifts() && s.clause != noStatement {
		if lifted, ok := s.typedLiteral(keyword); lifted {
			return ok
		}
	}
	if string(keyword) == "PRIMARY" {
		word = []byte("`PRIMARY`") // in an index hint, the engine's parser takes only a name
	}
	s.text = append(s.text, word...)
	if s.clause == noStatement {
		s.begin(keyword)
		return true
	}
	return s.follow(keyword)
}

// typedLiteral lifts a literal that starts with a keyword, if this is one.
func (s *scanner) typedLiteral(keyword []byte) (lifted, ok bool) {
	switch string(keyword) {
	case "NULL":
		before := s.previous()
		if s.open.active && (before == '(' || before == ',') || s.clause == assignments && before == '=' {
			s.lift(codec.Null)
			return true, true
		}
	case "_BINARY", "DATE":
		if s.upcoming() != '\'' || !s.skipSpace() {
			break
		}
		content, ok := s.quoted()
		v := codec.Bytes(content)
		if keyword[0] == 'D' {
			var rest string
			v, rest = codec.ParseDatetime(v.Str(), nil)
			ok = v.Kind() == codec.KindDate && rest == "" && !v.Civil().HasZeroPart()
		}
		s.lift(v)
		return true, ok
	}
	return false, false
}

func (s *scanner) begin(keyword []byte) {
	switch string(keyword) {
	case "SELECT":
		s.clause = keeping
	case "INSERT", "REPLACE":
		s.clause = insertHead
	case "UPDATE", "DELETE":
		s.clause = lifting
	}
}

// follow notes what a keyword says about the tokens after it.
func (s *scanner) follow(keyword []byte) bool {
	switch string(keyword) {
	case "SELECT", "INTO":
		return s.clause == insertHead && keyword[0] == 'I'
	case "IN":
		if s.lifts() && !s.open.active && s.skipSpace() && s.peek(0) == '(' {
			s.trimSpace()
			s.at, s.depth, s.text = s.at+1, s.depth+1, append(s.text, " ("...)
			s.openList(false)
		}
	case "ESCAPE":
		if s.upcoming() == '\'' && s.skipSpace() {
			start := s.at
			_, ok := s.quoted()
			s.text = append(s.text, s.src[start:s.at]...)
			return ok
		}
	case "ROUND", "NOW", "CURRENT_TIMESTAMP":
		if s.keepDepth == 0 && s.peek(0) == '(' {
			s.keepDepth = s.depth + 1
		}
	}
	if s.depth > 0 {
		return true
	}
	switch string(keyword) {
	case "VALUES", "VALUE":
		if s.clause == insertHead && s.skipSpace() && s.peek(0) == '(' {
			s.trimSpace()
			s.clause, s.text = lifting, append(s.text, ' ')
			s.openList(true)
		}
	case "SET", "UPDATE":
		s.clause = assignments
	case "FROM", "WHERE", "HAVING", "LIMIT":
		s.clause = lifting
	case "ORDER", "GROUP":
		s.clause = keeping
	}
	return true
}
