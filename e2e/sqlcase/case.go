package sqlcase

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const answerPrefix = "  = "

var connectionPrefix = regexp.MustCompile(`^[a-e]: `)

// Case is a parsed script.
type Case struct{ steps []step }

// step is a line that is no answer, with the answer that follows it.
type step struct {
	number int
	line   string
	answer []string
}

// Parse reads a case.
func Parse(text string) (*Case, error) {
	c := &Case{}
	for i, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
		answer, isAnswer := strings.CutPrefix(line, answerPrefix)
		if !isAnswer {
			c.steps = append(c.steps, step{number: i + 1, line: line})
			continue
		}
		last := len(c.steps) - 1
		if last < 0 || !c.steps[last].isStatement() {
			return nil, fmt.Errorf("line %d: an answer without a statement", i+1)
		}
		c.steps[last].answer = append(c.steps[last].answer, answer)
	}
	return c, nil
}

// String is the inverse of Parse.
func (c *Case) String() string {
	var text strings.Builder
	for _, s := range c.steps {
		fmt.Fprintln(&text, s.line)
		for _, answer := range s.answer {
			fmt.Fprintln(&text, answerPrefix+answer)
		}
	}
	return text.String()
}

// Servers are what a case is played on, as root.
type Servers struct {
	Addresses []string
	Password  string
}

// Check plays the case, and reports the first answer that differs from the recorded one.
func (c *Case) Check(servers Servers) error {
	return c.play(servers, func(s *step, conn *connection, sql string, _ int) error {
		got := conn.ask(sql, slices.Equal(s.answer, blocked))
		if !slices.Equal(got.lines, s.answer) {
			return fmt.Errorf("line %d: %s\n  want %q\n  got  %q %s", s.number, s.line, s.answer, got.lines, got.message)
		}
		return nil
	})
}

// Record plays the case and takes its answers from the servers.
func (c *Case) Record(servers Servers) error {
	return c.play(servers, func(s *step, conn *connection, sql string, connections int) error {
		s.answer = conn.ask(sql, connections > 1 && sql != waitForAnswer).lines
		return nil
	})
}

func (c *Case) play(servers Servers, run func(s *step, conn *connection, sql string, connections int) error) error {
	if err := resetDatabase(servers); err != nil {
		return err
	}
	connections := map[int]*connection{}
	for i := range c.steps {
		s := &c.steps[i]
		if !s.isStatement() {
			continue
		}
		name, sql := s.statement()
		if connections[name] == nil {
			conn, err := connect(servers.Addresses[name%len(servers.Addresses)], servers.Password, database)
			if err != nil {
				return err
			}
			defer conn.cut()
			connections[name] = conn
		}
		if err := run(s, connections[name], sql, len(connections)); err != nil {
			return err
		}
	}
	return nil
}

func (s *step) isStatement() bool {
	return strings.TrimSpace(s.line) != "" && !strings.HasPrefix(s.line, "#")
}

// statement numbers the connections from 0.
func (s *step) statement() (connection int, sql string) {
	if prefix := connectionPrefix.FindString(s.line); prefix != "" {
		return int(prefix[0] - 'a'), s.line[len(prefix):]
	}
	return 0, s.line
}
