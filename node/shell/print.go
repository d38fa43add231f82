package shell

import (
	"bufio"
	"database/sql"
	"fmt"
	"strings"

	"github.com/chzyer/readline"

	"github.com/shoaldb/shoal/sqlfront/wire"
)

// printer lays out one result. Like the mysql client, it prints nothing for one without rows.
type printer interface {
	row(cells []string)
	finish()
}

func (s *Shell) printer(out *bufio.Writer, columns []*sql.ColumnType, vertical bool) printer {
	names, numeric := make([]string, len(columns)), make([]bool, len(columns))
	for i, c := range columns {
		names[i], numeric[i] = c.Name(), isNumeric(c.DatabaseTypeName())
	}
	if vertical {
		return &verticalPrinter{out: out, names: names}
	}
	if s.NoHeader {
		names = nil
	}
	if s.Table {
		return &tablePrinter{out: out, names: names, numeric: numeric}
	}
	return &tabPrinter{out: out, names: names}
}

func isNumeric(typeName string) bool {
	return strings.HasSuffix(typeName, "INT") || typeName == "DECIMAL" || typeName == "FLOAT" || typeName == "DOUBLE"
}

func printRows(rows *sql.Rows, columns []*sql.ColumnType, p printer) (count int, err error) {
	defer p.finish()
	values, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for ; rows.Next(); count++ {
		if err := rows.Scan(targets...); err != nil {
			return count, err
		}
		cells := make([]string, len(columns))
		for i, v := range values {
			cells[i] = cellText(v, columns[i])
		}
		p.row(cells)
	}
	return count, rows.Err()
}

// cellText undoes the driver's parsing of numbers.
func cellText(value any, column *sql.ColumnType) string {
	switch v := value.(type) {
	case nil:
		return "NULL"
	case []byte:
		return string(v)
	case float32:
		return string(wire.AppendFloat(nil, v, decimals(column)))
	case float64:
		return string(wire.AppendDouble(nil, v, decimals(column)))
	}
	return fmt.Sprint(value)
}

func decimals(column *sql.ColumnType) uint8 {
	_, scale, _ := column.DecimalSize()
	return uint8(min(scale, int64(wire.AnyDecimals)))
}

// tabPrinter streams, with the escapes that LOAD DATA reads.
type tabPrinter struct {
	out   *bufio.Writer
	names []string
}

var tabEscapes = strings.NewReplacer("\\", `\\`, "\t", `\t`, "\n", `\n`, "\x00", `\0`)

func (p *tabPrinter) row(cells []string) {
	if names := p.names; names != nil {
		p.names = nil
		p.row(names)
	}
	for i, cell := range cells {
		cells[i] = tabEscapes.Replace(cell)
	}
	fmt.Fprintln(p.out, strings.Join(cells, "\t"))
}

func (p *tabPrinter) finish() {}

type verticalPrinter struct {
	out   *bufio.Writer
	names []string
	count int
}

func (p *verticalPrinter) row(cells []string) {
	const stars = "***************************"
	p.count++
	fmt.Fprintf(p.out, "%s %d. row %s\n", stars, p.count, stars)
	widest := 0
	for _, name := range p.names {
		widest = max(widest, width(name))
	}
	for i, name := range p.names {
		fmt.Fprintf(p.out, "%s: %s\n", pad(name, widest, true), cells[i])
	}
}

func (p *verticalPrinter) finish() {}

// tablePrinter keeps all rows, to size the columns.
type tablePrinter struct {
	out     *bufio.Writer
	names   []string
	numeric []bool
	rows    [][]string
}

func (p *tablePrinter) row(cells []string) { p.rows = append(p.rows, cells) }

func (p *tablePrinter) finish() {
	if len(p.rows) == 0 {
		return
	}
	widths := make([]int, len(p.numeric))
	for _, cells := range append(p.rows, p.names) {
		for i, cell := range cells {
			widths[i] = max(widths[i], width(cell))
		}
	}
	dashes := make([]string, len(widths))
	for i, w := range widths {
		dashes[i] = strings.Repeat("-", w+2)
	}
	rule := "+" + strings.Join(dashes, "+") + "+"
	line := func(cells []string, isHeader bool) {
		for i, cell := range cells {
			fmt.Fprintf(p.out, "| %s ", pad(cell, widths[i], p.numeric[i] && !isHeader))
		}
		fmt.Fprintln(p.out, "|")
	}
	if p.names != nil {
		fmt.Fprintln(p.out, rule)
		line(p.names, true)
	}
	fmt.Fprintln(p.out, rule)
	for _, cells := range p.rows {
		line(cells, false)
	}
	fmt.Fprintln(p.out, rule)
}

// width counts a terminal's cells.
func width(text string) int { return readline.Runes{}.WidthAll([]rune(text)) }

func pad(text string, to int, alignRight bool) string {
	if alignRight {
		return strings.Repeat(" ", to-width(text)) + text
	}
	return text + strings.Repeat(" ", to-width(text))
}
