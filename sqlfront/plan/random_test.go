package plan

import (
	dbsql "database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const randomColumns = `id INT NOT NULL, a INT, u BIGINT UNSIGNED, d DECIMAL(6,2), f DOUBLE, s VARCHAR(8),
	g VARCHAR(8) COLLATE utf8mb4_general_ci, b VARBINARY(8), w DATETIME`

const randomKeys = `, PRIMARY KEY (id), KEY a_s (a, s), KEY s_a (s DESC, a), KEY u (u DESC), KEY d_f (d, f DESC), KEY f (f),
	KEY g (g), KEY short (g(1), a), KEY b (b(2) DESC), KEY w (w), UNIQUE KEY a_id (a, id)`

var (
	numbers = []string{"NULL", "0", "1", "2", "3", "-1", "1.5", "-0.5", "2.00", "1e0", "2.5e0", "'2'", "255", "256"}
	words   = []string{"NULL", "''", "' '", "'a'", "'A'", "'a '", `'a\t'`, "'ab'", "'a b'", "'áb'", "'b'", `'a\0'`, "'ss'", "'ß'"}
	moments = []string{"NULL", "'2024-01-01'", "'2024-01-01 00:00:01'", "'2023-12-31 23:59:59'", "'2024-01-01 00:00:00.4'"}
	domains = map[string][]string{"id": numbers, "a": numbers, "u": numbers, "d": numbers, "f": numbers, "s": words, "g": words, "b": words, "w": moments}
	names   = []string{"id", "a", "u", "d", "f", "s", "g", "b", "w"}
)

// dice draws parts of statements over a table with the randomColumns, whose name is left as @.
type dice struct{ *rapid.T }

func (d dice) pick(choices ...string) string { return rapid.SampledFrom(choices).Draw(d.T, "") }

func (d dice) below(n int) int { return rapid.IntRange(0, n-1).Draw(d.T, "") }

func (d dice) value(column string) string { return d.pick(domains[column]...) }

func (d dice) repeat(most int, separator string, part func() string) string {
	parts := make([]string, 1+d.below(most))
	for i := range parts {
		parts[i] = part()
	}
	return strings.Join(parts, separator)
}

// member draws a value for a list, whose members must be of one kind.
// Beside a decimal, MySQL takes -1 for the greatest unsigned number, so that is left out.
func (d dice) member(column string) string {
	if v := d.value(column); !slices.Contains([]string{"1e0", "2.5e0", "'2'"}, v) && column+v != "u-1" {
		return v
	}
	return "2"
}

func (d dice) condition(depth int) string {
	c := d.pick(names...)
	switch kind := d.below(9); {
	case kind < 3 && depth > 0:
		return "(" + d.repeat(3, d.pick(" AND ", " AND ", " OR "), func() string { return d.condition(depth - 1) }) + ")"
	case kind == 3:
		return fmt.Sprintf("%s %s %s AND %s", c, d.pick("BETWEEN", "BETWEEN", "NOT BETWEEN"), d.value(c), d.value(c))
	case kind == 4:
		return fmt.Sprintf("%s %s (%s)", c, d.pick("IN", "IN", "NOT IN"), d.repeat(4, ",", func() string { return d.member(c) }))
	case kind == 5:
		return "(s, a) IN (" + d.repeat(3, ",", func() string { return "(" + d.member("s") + "," + d.pick("NULL", "0", "1", "2") + ")" }) + ")"
	case kind == 6:
		return d.pick(c+" IS NULL", c+" IS NOT NULL", d.pick("s", "g", "b")+" LIKE "+d.pick("'a%'", "'a %'", "'A_'", "'%b'", "'ab'", "'á%'"))
	case kind == 7:
		return fmt.Sprintf("%s %s %s", d.value(c), d.pick("=", "<", ">="), c)
	default:
		return fmt.Sprintf("%s %s %s", c, d.pick("=", "=", "<", "<=", ">", ">=", "<>", "<=>"), d.value(c))
	}
}

func (d dice) stored(column string) string {
	if column == "u" {
		return d.pick("NULL", "0", "2", "256", "18446744073709551615")
	}
	return d.value(column)
}

func (d dice) row(id int) string {
	values := []string{fmt.Sprint(id)}
	for _, column := range names[1:] {
		values = append(values, d.stored(column))
	}
	return "(" + strings.Join(values, ",") + ")"
}

// order is total, so that every correct plan gives the same rows.
func (d dice) order() string {
	direction := d.pick("", " DESC")
	return " ORDER BY " + d.pick("", "a"+direction+", ", "a, s DESC, ", "s DESC, a, ", "s, a DESC, ", "u DESC, ", "d, f DESC, ", "g"+direction+", ", "b, ", "w"+direction+", ") +
		"id" + direction + d.pick("", "", " LIMIT 1", " LIMIT 3")
}

func (d dice) statement() string {
	switch where := " WHERE " + d.condition(2); d.below(10) {
	case 0:
		column := d.pick(names[1:]...)
		return "UPDATE @ SET " + d.pick(column+" = "+d.stored(column), "a = a + 1", "d = d * 1.5, f = d") + where + d.pick("", d.order())
	case 1:
		return "DELETE FROM @" + where + " ORDER BY id DESC LIMIT 2"
	case 2:
		return "SELECT " + d.pick("COUNT(*), COUNT(DISTINCT s), SUM(d), AVG(a), MAX(w)", "MIN(a)", "MAX(id)", "MIN(u)", "MAX(f)") + " FROM @" + where
	case 3:
		on := d.pick("x.a = y.id", "x.a = y.d", "x.s = y.s AND x.a < y.a", "x.g = y.g", "x.u = y.a", "x.f = y.d", "x.w > y.w", "x.a <=> y.a")
		return "SELECT x.id, y.id FROM @ x " + d.pick("", "LEFT ") + "JOIN @ y ON " + on + d.pick("", " WHERE x.a = 1", " WHERE y.a > 0") + " ORDER BY 1, 2"
	default:
		return "SELECT " + d.pick("*", "id", "id, a, s", "id, g, b") + " FROM @" + where + d.order() + d.pick("", "", " FOR UPDATE")
	}
}

// subject is a table on some server.
type subject struct {
	conn        *dbsql.Conn
	table, name string
}

func (s subject) run(statement string) []string {
	return outcome(s.conn, strings.ReplaceAll(statement, "@", s.table))
}

func TestIndexesChangeNoAnswer(t *testing.T) {
	conn := connect(t, newFront(t).address)
	plain, others := subject{conn, "plain", ""}, []subject{{conn, "indexed", "with keys"}}
	plain.run("CREATE TABLE @ (" + randomColumns + ")")
	others[0].run("CREATE TABLE @ (" + randomColumns + randomKeys + ")")
	if *mysqlAddress != "" {
		others = append(others, subject{connectToMySQL(t), "plain", "MySQL"})
		others[1].run("CREATE TABLE @ (" + randomColumns + ")")
	}
	rapid.Check(t, func(t *rapid.T) {
		d, id := dice{t}, -2
		statements := []string{"INSERT INTO @ VALUES " + d.repeat(20, ",", func() string { id++; return d.row(id) }), "BEGIN"}
		for range 15 {
			statements = append(statements, d.statement())
		}
		statements = slices.Insert(statements, 2+d.below(15), "COMMIT")
		for _, s := range append(others, plain) {
			s.run("BEGIN")
			s.run("DELETE FROM @")
			s.run("COMMIT")
		}
		for _, statement := range statements {
			want := plain.run(statement)
			if strings.HasPrefix(want[0], "Error") {
				t.Fatalf("%s: %s", statement, want)
			}
			for _, s := range others {
				if s.conn == plain.conn && !strings.Contains(statement, "@") {
					continue
				}
				if got := s.run(statement); !slices.Equal(got, want) {
					t.Fatalf("%s\n%s\n%s: %v\nwithout keys: %v", statements[0], statement, s.name, got, want)
				}
			}
		}
	})
}
