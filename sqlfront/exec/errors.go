package exec

import (
	"fmt"
	"strings"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

func sqlError(number int, state, format string, args ...any) *mysql.SQLError {
	return mysql.NewSQLError(number, state, format, args...)
}

func (e *Env) duplicateError(ix *Index, row []codec.Value) *mysql.SQLError {
	desc := ix.Table.Desc
	values := make([]string, ix.own)
	for i, p := range ix.parts[:ix.own] {
		v := p.Cut(e.shown(&desc.Columns[p.Position].Type, row[p.Position]))
		if values[i] = v.String(); v.Kind() == codec.KindBytes {
			values[i] = printable(v.Str())
		}
	}
	return sqlError(1062, "23000", "Duplicate entry '%.64s' for key '%s.%s'", strings.Join(values, "-"), desc.Name, ix.Desc.Name)
}

// printable writes each byte that is not printable ASCII in hexadecimal.
func printable(s string) string {
	var b strings.Builder
	for _, c := range []byte(s) {
		if c >= ' ' && c <= '~' {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, `\x%02X`, c)
		}
	}
	return b.String()
}

// place is a column of the row that a statement is storing, counted from 1.
type place struct {
	column string
	row    int
}

func (p place) outOfRange() *mysql.SQLError {
	return sqlError(1264, "22003", "Out of range value for column '%s' at row %d", p.column, p.row)
}

func (p place) truncated() *mysql.SQLError {
	return sqlError(1265, "01000", "Data truncated for column '%s' at row %d", p.column, p.row)
}

func (p place) tooLong() *mysql.SQLError {
	return sqlError(1406, "22001", "Data too long for column '%s' at row %d", p.column, p.row)
}

func (p place) incorrect(what, value string) *mysql.SQLError {
	return sqlError(1366, "HY000", "Incorrect %s value: '%.128s' for column '%s' at row %d", what, value, p.column, p.row)
}

func (p place) incorrectTime(what string, v codec.Value) *mysql.SQLError {
	err := p.incorrect(what, v.String())
	err.Num, err.State = 1292, "22007"
	return err
}

// noTime is the warning for a date or time that cannot be: out of range if it has the form of one.
func (p place) noTime(v codec.Value, separator string) *mysql.SQLError {
	if v.IsNumber() || strings.Count(v.Str(), separator) >= 2 {
		return p.outOfRange()
	}
	return p.truncated()
}

func nullError(column string) *mysql.SQLError {
	return sqlError(1048, "23000", "Column '%s' cannot be null", column)
}
