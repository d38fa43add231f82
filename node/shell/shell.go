package shell

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/go-sql-driver/mysql"
)

// Shell runs statements on one connection.
type Shell struct {
	Conn     *sql.Conn
	Out, Err io.Writer
	// Table draws results in boxes. Otherwise they are separated by tabs.
	Table bool
	// NoHeader leaves out the names of columns.
	NoHeader bool
	// Force makes a script go on after a statement has failed.
	Force bool

	// timed adds counts and times, for a person.
	timed bool
}

// Error is a failure in the form that the mysql client prints.
type Error struct {
	Number   uint16
	SQLState string
	Message  string
	// Line is where the statement began in its script, if it was in one.
	Line int
}

// The numbers that MySQL's clients give to their own failures.
const (
	CannotConnect  = 2003
	LostConnection = 2013
)

func (e *Error) Error() string {
	at := ""
	if e.Line > 0 {
		at = fmt.Sprintf(" at line %d", e.Line)
	}
	return fmt.Sprintf("ERROR %d (%s)%s: %s", e.Number, e.SQLState, at, e.Message)
}

// Describe returns the server's error, or else one with the given number and summary.
func Describe(err error, number uint16, summary string) *Error {
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		state := "HY000"
		if refusal.SQLState != [5]byte{} {
			state = string(refusal.SQLState[:])
		}
		return &Error{Number: refusal.Number, SQLState: state, Message: refusal.Message}
	}
	return &Error{Number: number, SQLState: "HY000", Message: fmt.Sprintf("%s (%v)", summary, err)}
}

// Script runs statements until the input ends or, without Force, one fails.
func (s *Shell) Script(ctx context.Context, script io.Reader) error {
	var split splitter
	failures := 0
	for in, more := bufio.NewReader(script), true; more; {
		line, err := in.ReadString('\n')
		if more = err == nil; !more && !errors.Is(err, io.EOF) {
			return err
		}
		statements, err := split.feed(line)
		if err != nil {
			return err
		}
		if !more {
			statements = split.end(statements, false)
		}
		for _, st := range statements {
			err := s.run(ctx, st)
			if failure, ok := errors.AsType[*Error](err); ok {
				if failure.Line = st.line; s.Force && failure.Number != LostConnection {
					failures++
					_, err = fmt.Fprintln(s.Err, failure)
				}
			}
			if err != nil {
				return err
			}
		}
	}
	if failures > 0 {
		return fmt.Errorf("%s failed", english.Plural(failures, "statement", ""))
	}
	return nil
}

// run returns an *Error if the statement failed, and any other if the output did.
func (s *Shell) run(ctx context.Context, st statement) error {
	out := bufio.NewWriter(s.Out)
	err := s.execute(ctx, st, out)
	if flushErr := out.Flush(); flushErr != nil || err == nil {
		return flushErr
	}
	return Describe(err, LostConnection, "Lost connection to the server; the statement may or may not have taken effect")
}

func (s *Shell) execute(ctx context.Context, st statement, out *bufio.Writer) error {
	began := time.Now()
	sumUp := func(outcome string) {
		if s.timed {
			fmt.Fprintf(out, "%s (%.3f sec)\n\n", outcome, time.Since(began).Seconds())
		}
	}

	// The driver gives rows or a count, and must be told which beforehand.
	if s.timed && slices.Contains([]string{"INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD"}, strings.ToUpper(firstWord(st.text))) {
		result, err := s.Conn.ExecContext(ctx, st.text)
		if err != nil {
			return err
		}
		count, err := result.RowsAffected()
		sumUp("Query OK, " + english.Plural(int(count), "row", "") + " affected")
		return err
	}

	rows, err := s.Conn.QueryContext(ctx, st.text)
	if err != nil {
		return err
	}
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		columns, err := rows.ColumnTypes()
		if err != nil {
			return err
		}
		count, err := printRows(rows, columns, s.printer(out, columns, st.vertical))
		switch {
		case err != nil:
			return err
		case len(columns) == 0:
			sumUp("Query OK")
		case count == 0:
			sumUp("Empty set")
		default:
			sumUp(english.Plural(count, "row", "") + " in set")
		}
	}
	return rows.Err()
}
