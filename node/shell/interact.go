package shell

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/chzyer/readline"
)

const help = `End a statement with ; or, for one line a column, with \G.
DELIMITER X  makes X end statements, as stored programs need
Ctrl-C       drops what is typed, or stops the statement that runs
exit         leaves, as do quit and Ctrl-D
`

// Interact reads statements from the terminal until its user leaves. It takes a
// second connection from pool to stop a statement. History is not saved, as it may hold passwords.
func (s *Shell) Interact(ctx context.Context, pool *sql.DB) error {
	var connection uint64
	if err := s.Conn.QueryRowContext(ctx, "SELECT CONNECTION_ID()").Scan(&connection); err != nil {
		return err
	}
	terminal, err := readline.NewEx(&readline.Config{})
	if err != nil {
		return err
	}
	defer terminal.Close()

	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer close(interrupts)
	defer signal.Stop(interrupts)
	go func() {
		for range interrupts {
			if _, err := pool.ExecContext(ctx, fmt.Sprint("KILL QUERY ", connection)); err != nil {
				fmt.Fprintln(s.Err, "cannot stop the statement:", err)
			}
		}
	}()

	s.timed = true
	fmt.Fprint(s.Out, "Shoal. End statements with ; and type help for more.\n\n")
	return s.converse(ctx, terminal)
}

func (s *Shell) converse(ctx context.Context, terminal *readline.Instance) error {
	var split splitter
	for {
		terminal.SetPrompt(prompt(&split))
		line, err := terminal.Readline()
		switch {
		case errors.Is(err, readline.ErrInterrupt):
			split.reset()
			continue
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		if split.idle() {
			switch strings.ToLower(strings.Trim(line, " \t;")) {
			case "exit", "quit", `\q`:
				return nil
			case "help", `\h`, "?":
				fmt.Fprint(s.Out, help, "\n")
				continue
			}
			// As in the mysql client, USE needs no delimiter.
			if words := strings.Fields(line); len(words) == 2 && strings.EqualFold(words[0], "use") {
				line += `\g`
			}
		}
		statements, err := split.feed(line + "\n")
		for i := 0; err == nil && i < len(statements); i++ {
			err = s.run(ctx, statements[i])
		}
		// A new connection would carry on outside the user's transaction.
		if failure, ok := errors.AsType[*Error](err); ok && failure.Number == LostConnection {
			return err
		}
		if err != nil {
			fmt.Fprintln(s.Err, err)
		}
	}
}

func prompt(split *splitter) string {
	switch {
	case split.idle():
		return "shoal> "
	case split.closer == "":
		return "    -> "
	}
	return fmt.Sprintf("%5s> ", split.closer)
}
