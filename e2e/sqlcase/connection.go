package sqlcase

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	// Unlike go-sql-driver, this client keeps the text of numbers as the server sent it.
	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

const (
	database      = "sqlcase"
	waitForAnswer = "<wait>"

	blockedAfter = 700 * time.Millisecond
	giveUpAfter  = 20 * time.Second
)

var (
	blocked = []string{"blocked"}

	changesRows = regexp.MustCompile(`(?i)^(INSERT|UPDATE|DELETE|REPLACE)\b`)
	ordersRows  = regexp.MustCompile(`(?i)ORDER\s+BY`)
)

type answer struct {
	lines   []string
	message string // of an error; wording is not compared
}

type connection struct {
	client  *client.Conn
	socket  net.Conn
	pending chan answer // nil unless a statement is blocked
}

func connect(address, password, database string) (*connection, error) {
	conn, err := client.ConnectWithTimeout(address, "root", password, database, giveUpAfter, func(c *client.Conn) error {
		c.ReadTimeout = 3 * giveUpAfter
		return c.SetCapability(mysql.CLIENT_MULTI_RESULTS)
	})
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", address, err)
	}
	return &connection{client: conn, socket: conn.Conn.Conn}, nil
}

// cut also ends a statement that is still blocked.
func (c *connection) cut() { _ = c.socket.Close() }

func resetDatabase(servers Servers) error {
	conn, err := connect(servers.Addresses[0], servers.Password, "")
	if err != nil {
		return err
	}
	defer conn.cut()
	for _, sql := range []string{"DROP DATABASE IF EXISTS " + database, "CREATE DATABASE " + database} {
		if _, err := conn.client.Execute(sql); err != nil {
			return fmt.Errorf("%s: %w", sql, err)
		}
	}
	return nil
}

func (c *connection) ask(sql string, mayBlock bool) answer {
	if waiting := c.pending != nil; waiting != (sql == waitForAnswer) {
		return answer{lines: []string{"a blocked statement, and only that, is followed by " + waitForAnswer}}
	}
	if c.pending == nil {
		pending := make(chan answer, 1)
		c.pending = pending
		go func() { pending <- c.run(sql) }()
	}
	patience := giveUpAfter
	if mayBlock {
		patience = blockedAfter
	}
	select {
	case got := <-c.pending:
		c.pending = nil
		return got
	case <-time.After(patience):
		return answer{lines: blocked}
	}
}

// run answers with a statement's first result, or its error.
func (c *connection) run(sql string) answer {
	var got answer
	var failure error
	_, err := c.client.ExecuteMultiple(sql, func(result *mysql.Result, err error) {
		if failure = err; err == nil && got.lines == nil {
			got.lines = describe(sql, result)
		}
	})
	if refusal, ok := errors.AsType[*mysql.MyError](failure); ok {
		return answer{[]string{fmt.Sprintf("error %d %s", refusal.Code, refusal.State)}, refusal.Message}
	}
	if err := errors.Join(err, failure); err != nil {
		return answer{[]string{"connection lost"}, err.Error()}
	}
	return got
}

func describe(sql string, result *mysql.Result) (lines []string) {
	switch {
	case !result.HasResultset() && changesRows.MatchString(sql):
		return []string{fmt.Sprint("ok ", result.AffectedRows)}
	case !result.HasResultset():
		return []string{"ok"}
	case len(result.RowDatas) == 0:
		return []string{"no rows"}
	}
	for _, row := range result.RowDatas {
		var cells []string
		for range result.Fields {
			cell, null, size, _ := mysql.LengthEncodedString(row) // the client has parsed it once
			if row = row[size:]; null {
				cell = []byte("NULL")
			}
			cells = append(cells, escape(cell))
		}
		lines = append(lines, "| "+strings.Join(cells, " | ")+" |")
	}
	if !ordersRows.MatchString(sql) {
		slices.Sort(lines)
	}
	return lines
}

// escape keeps a cell on one line of valid UTF-8.
func escape(cell []byte) string {
	var text strings.Builder
	for len(cell) > 0 {
		r, size := utf8.DecodeRune(cell)
		switch {
		case r == '\n':
			text.WriteString(`\n`)
		case r == 0:
			text.WriteString(`\0`)
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&text, `\x%02x`, cell[0])
		default:
			text.WriteRune(r)
		}
		cell = cell[size:]
	}
	return text.String()
}
