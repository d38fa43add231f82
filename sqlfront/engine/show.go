package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
)

// SHOW CREATE TABLE and SHOW COLUMNS come from the descriptor. Dumps and migration tools depend on their exact form.

func shownTable(node sql.Node) *table {
	if resolved, ok := node.(*plan.ResolvedTable); ok {
		return unwrap(resolved.Table)
	}
	return nil
}

func typeText(t *catalog.Table, position int) string {
	if c := &t.Columns[position].Type; c.ID == codec.TypeTime && c.Scale == 0 {
		return "time"
	} else if c.ID == codec.TypeTime {
		return fmt.Sprintf("time(%d)", c.Scale)
	}
	engineType := compiledOf(t).schema[position].Type
	if collated, ok := engineType.(sql.TypeWithCollation); ok {
		return collated.StringWithTableCollation(collated.Collation())
	}
	return engineType.String()
}

func (t *table) showCreate(ctx *sql.Context) (sql.RowIter, error) {
	d := t.stored
	var lines []string
	for i, c := range visibleColumns(d) {
		if !sql.IsHiddenSystemColumn(c.Name) {
			lines = append(lines, columnDefinition(d, i))
		}
	}
	for _, unique := range []bool{true, false} {
		for i, ix := range d.Indexes {
			if ix.Unique == unique && ix.Stage == catalog.Public && (i > 0 || !d.HasHiddenKey()) {
				lines = append(lines, indexDefinition(d, i))
			}
		}
	}
	lines = slices.Concat(lines,
		mapped(d.ForeignKeys, func(key catalog.ForeignKey) string { return keyDefinition(d, key) }),
		mapped(d.Checks, func(c catalog.Check) string {
			return "CONSTRAINT " + quoteName(c.Name) + " CHECK (" + c.Expression + ")" + when(!c.Enforced, " /*!80016 NOT ENFORCED */")
		}))

	next, err := t.PeekNextAutoIncrementValue(ctx)
	if err != nil && d.AutoIncrementColumn() != nil {
		return nil, err
	}
	partitionKey := mapped(d.PartitionKey, func(id codec.ColumnID) string { return d.Columns[d.Position(id)].Name })
	statement := "CREATE " + when(d.IsTemporary(), "TEMPORARY ") + "TABLE " + quoteName(d.Name) + " (\n  " + strings.Join(lines, ",\n  ") +
		"\n) ENGINE=InnoDB" + when(next > 1, fmt.Sprintf(" AUTO_INCREMENT=%d", next)) +
		" DEFAULT CHARSET=" + t.Collation().CharacterSet().Name() + " COLLATE=" + t.Collation().Name() +
		when(d.Comment != "", " COMMENT="+quoteText(d.Comment)) +
		when(len(partitionKey) > 0, "\n/*!50100 PARTITION BY KEY ("+nameList(partitionKey, ",")+") */")
	return sql.RowsToRowIter(sql.Row{d.Name, statement}), nil
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func nameList(names []string, separator string) string {
	return strings.Join(mapped(names, quoteName), separator)
}

func columnDefinition(t *catalog.Table, position int) string {
	c := &t.Columns[position]
	text := quoteName(c.Name) + " " + typeText(t, position)
	if id := c.Type.Collation; id != 0 && id != codec.Binary && id != t.Collation {
		collation := sql.CollationID(id)
		text += " CHARACTER SET " + collation.CharacterSet().Name() + " COLLATE " + collation.Name()
	}
	if c.Generated != "" {
		text += " GENERATED ALWAYS AS " + c.Generated + " " + storage(c)
	}
	text += when(!c.Nullable, " NOT NULL") + when(c.Nullable && c.Type.ID == codec.TypeTimestamp, " NULL")
	if c.Type.SRID != nil {
		text += fmt.Sprintf(" /*!80003 SRID %d */", *c.Type.SRID)
	}
	defaultsToNull := c.Nullable && c.Default == "" && c.Generated == "" && c.Type.ID != codec.TypeText
	return text + when(c.Default != "", " DEFAULT "+c.Default) + when(defaultsToNull, " DEFAULT NULL") +
		when(c.OnUpdate != "", " ON UPDATE "+c.OnUpdate) + when(c.AutoIncrement, " AUTO_INCREMENT") +
		when(c.Comment != "", " COMMENT "+quoteText(c.Comment))
}

func storage(c *catalog.Column) string {
	if c.Virtual {
		return "VIRTUAL"
	}
	return "STORED"
}

func indexDefinition(t *catalog.Table, position int) string {
	ix := &t.Indexes[position]
	parts := mapped(ix.Columns, func(part catalog.IndexColumn) string {
		c := &t.Columns[t.Position(part.Column)]
		text := quoteName(c.Name)
		if sql.IsHiddenSystemColumn(c.Name) {
			text = c.Generated
		}
		return text + when(part.Prefix > 0, fmt.Sprintf("(%d)", part.Prefix)) + when(part.Descending, " DESC")
	})
	title := when(ix.Unique, "UNIQUE ") + "KEY " + quoteName(ix.Name)
	if position == 0 {
		title = "PRIMARY KEY"
	}
	return title + " (" + strings.Join(parts, ",") + ")" + when(ix.Comment != "", " COMMENT "+quoteText(ix.Comment))
}

func keyDefinition(t *catalog.Table, key catalog.ForeignKey) string {
	action := func(event, does string) string {
		return when(does != "" && does != string(sql.ForeignKeyReferentialAction_DefaultAction) && does != "NO ACTION", " ON "+event+" "+does)
	}
	return "CONSTRAINT " + quoteName(key.Name) + " FOREIGN KEY (" + nameList(key.Columns, ", ") + ") REFERENCES " +
		when(!strings.EqualFold(key.ParentDatabase, t.Database), quoteName(key.ParentDatabase)+".") + quoteName(key.ParentTable) +
		" (" + nameList(key.ParentColumns, ", ") + ")" + action("DELETE", key.OnDelete) + action("UPDATE", key.OnUpdate)
}

func (t *table) showColumns(full bool) sql.RowIter {
	var rows []sql.Row
	for i, c := range visibleColumns(t.stored) {
		if sql.IsHiddenSystemColumn(c.Name) {
			continue
		}
		var collation, defaultText any
		if c.Type.Collation != 0 && c.Type.Collation != codec.Binary {
			collation = sql.CollationID(c.Type.Collation).Name()
		}
		computed := strings.HasPrefix(c.Default, "(") || strings.HasPrefix(c.Default, "CURRENT_TIMESTAMP")
		if c.Default != "" {
			defaultText = unquoted(c.Default)
		}
		extra := strings.TrimSpace(when(c.AutoIncrement, "auto_increment") + when(computed, "DEFAULT_GENERATED") +
			when(c.Generated != "", storage(&c)+" GENERATED") + when(c.OnUpdate != "", " on update "+c.OnUpdate))
		null, key := when(c.Nullable, "YES")+when(!c.Nullable, "NO"), keyRole(t.stored, c.ID)
		if full {
			rows = append(rows, sql.Row{c.Name, typeText(t.stored, i), collation, null, key, defaultText, extra, "select,insert,update,references", c.Comment})
		} else {
			rows = append(rows, sql.Row{c.Name, typeText(t.stored, i), null, key, defaultText, extra})
		}
	}
	return sql.RowsToRowIter(rows...)
}

// unquoted undoes quoteText, or takes the brackets off an expression.
func unquoted(text string) string {
	switch inner := text[min(1, len(text)-1):max(1, len(text)-1)]; text[0] {
	case '\'':
		return strings.NewReplacer(`''`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00").Replace(inner)
	case '(':
		return inner
	default:
		return text
	}
}

func keyRole(t *catalog.Table, column codec.ColumnID) (role string) {
	if slices.Contains(positionsOf(t, t.Primary()), t.Position(column)) {
		return "PRI"
	}
	for _, ix := range t.Indexes[1:] {
		if ix.Stage != catalog.Public || ix.Columns[0].Column != column {
			continue
		}
		if role = "MUL"; ix.Unique && len(ix.Columns) == 1 {
			return "UNI"
		}
	}
	return role
}
