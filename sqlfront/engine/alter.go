package engine

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/txn"
)

// The pieces of ALTER TABLE, and the later ones of CREATE TABLE. Each only edits the draft.

var (
	_ sql.AlterableTable           = (*table)(nil)
	_ sql.IndexAlterableTable      = (*table)(nil)
	_ sql.PrimaryKeyAlterableTable = (*table)(nil)
	_ sql.CheckAlterableTable      = (*table)(nil)
	_ sql.CollationAlterableTable  = (*table)(nil)
	_ sql.CommentAlterableTable    = (*table)(nil)
	_ sql.TruncateableTable        = (*table)(nil)
)

func (t *table) edit(change func(*catalog.Table) error) error {
	if t.x.definition == nil {
		return Unsupported("DDL in a trigger")
	}
	return t.x.definition.EditTable(t.desc(), change)
}

func place(t *catalog.Table, order *sql.ColumnOrder, otherwise int) int {
	switch {
	case order == nil:
		return otherwise
	case order.First:
		return 0
	default:
		return t.PositionOf(order.AfterColumn) + 1
	}
}

func (t *table) AddColumn(ctx *sql.Context, c *sql.Column, order *sql.ColumnOrder) error {
	return t.edit(func(e *catalog.Table) error {
		d := t.x.definition
		column, err := d.column(ctx, e, c)
		if err != nil {
			return err
		}
		if c.Default != nil && !computedPerRow(&column) {
			column.Missing, err = d.defaultValue(ctx, &column, c.Default)
		} else if !column.Nullable {
			column.Missing = column.Type.Zero()
		}
		e.AddColumn(place(e, order, len(visibleColumns(e))), column)
		if c.PrimaryKey && err == nil {
			return t.addPrimaryKey(e, []sql.IndexColumn{{Name: c.Name}})
		}
		return err
	})
}

// computedPerRow reports whether the rows that predate a column need values of their own.
func computedPerRow(c *catalog.Column) bool {
	return c.AutoIncrement || c.Generated != "" || strings.HasPrefix(c.Default, "(")
}

func (t *table) DropColumn(_ *sql.Context, name string) error {
	return t.edit(func(e *catalog.Table) error {
		p := e.PositionOf(name)
		if p < 0 {
			return sql.ErrCantDropFieldOrKey.New(name)
		}
		if len(visibleColumns(e)) == 1 {
			return sqlError(1090, "42000", "You can't delete all columns with ALTER TABLE; use DROP TABLE instead")
		}
		id := e.Columns[p].ID
		if slices.Contains(e.PartitionKey, id) {
			return sqlError(3855, "HY000", "Column '%s' has a partitioning function dependency and cannot be dropped or renamed.", name)
		}
		e.Columns = slices.Delete(e.Columns, p, p+1)
		for i := range e.Indexes {
			ix := &e.Indexes[i]
			if parts := slices.DeleteFunc(slices.Clone(ix.Columns), func(part catalog.IndexColumn) bool { return part.Column == id }); len(parts) < len(ix.Columns) {
				e.LastIndex++
				ix.ID, ix.Columns = e.LastIndex, parts
			}
		}
		if len(e.Primary().Columns) == 0 {
			replacePrimaryKey(e, e.AddHiddenKey)
		}
		e.Indexes = slices.DeleteFunc(e.Indexes, func(ix catalog.Index) bool { return len(ix.Columns) == 0 })
		return nil
	})
}

func (t *table) ModifyColumn(ctx *sql.Context, name string, c *sql.Column, order *sql.ColumnOrder) error {
	return t.edit(func(e *catalog.Table) error {
		p := e.PositionOf(name)
		if p < 0 {
			return sql.ErrTableColumnNotFound.New(e.Name, name)
		}
		column, err := t.x.definition.column(ctx, e, c)
		if err != nil {
			return err
		}
		wasKey := slices.Contains(positionsOf(e, e.Primary()), p)
		column.ID, column.Missing, column.Nullable = e.Columns[p].ID, e.Columns[p].Missing, column.Nullable && !wasKey
		e.Columns = slices.Delete(e.Columns, p, p+1)
		e.Columns = slices.Insert(e.Columns, place(e, order, p), column)
		if c.PrimaryKey && !wasKey {
			return t.addPrimaryKey(e, []sql.IndexColumn{{Name: c.Name}})
		}
		return nil
	})
}

func (t *table) addPrimaryKey(e *catalog.Table, columns []sql.IndexColumn) error {
	if !e.HasHiddenKey() {
		return sql.ErrMultiplePrimaryKeysDefined.New()
	}
	return t.x.definition.setPrimaryKey(e, columns)
}

func (t *table) CreatePrimaryKey(_ *sql.Context, columns []sql.IndexColumn) error {
	return t.edit(func(e *catalog.Table) error { return t.addPrimaryKey(e, columns) })
}

func (t *table) DropPrimaryKey(*sql.Context) error {
	return t.edit(func(e *catalog.Table) error {
		if e.HasHiddenKey() {
			return sql.ErrCantDropFieldOrKey.New(catalog.PrimaryName)
		}
		replacePrimaryKey(e, e.AddHiddenKey)
		return nil
	})
}

func (t *table) CreateIndex(_ *sql.Context, def sql.IndexDef) error {
	return t.edit(func(e *catalog.Table) error {
		if e.IndexNamed(def.Name) != nil {
			return sql.ErrDuplicateKey.New(def.Name)
		}
		ix, err := t.x.definition.index(e, def)
		e.AddIndex(ix)
		return err
	})
}

func (t *table) CreateIndexForForeignKey(ctx *sql.Context, def sql.IndexDef) error {
	return t.CreateIndex(ctx, def)
}

func (t *table) DropIndex(ctx *sql.Context, name string) error {
	if strings.EqualFold(name, catalog.PrimaryName) {
		return t.DropPrimaryKey(ctx)
	}
	return t.edit(func(e *catalog.Table) error {
		ix := e.IndexNamed(name)
		if ix == nil {
			return sql.ErrIndexNotFound.New(name)
		}
		id := ix.ID
		e.Indexes = slices.DeleteFunc(e.Indexes, func(ix catalog.Index) bool { return ix.ID == id })
		return nil
	})
}

func (t *table) RenameIndex(_ *sql.Context, from, to string) error {
	return t.edit(func(e *catalog.Table) error {
		ix := e.IndexNamed(from)
		if ix == nil || ix == e.Primary() {
			return sqlError(1176, "42000", "Key '%s' doesn't exist in table '%s'", from, e.Name)
		}
		if other := e.IndexNamed(to); other != nil && other != ix {
			return sql.ErrDuplicateKey.New(to)
		}
		ix.Name = to
		return checkName(to)
	})
}

func (t *table) CreateCheck(_ *sql.Context, def *sql.CheckDefinition) error {
	return t.edit(func(e *catalog.Table) error {
		check := catalog.Check{Name: def.Name, Expression: def.CheckExpression, Enforced: def.Enforced}
		taken := func(c catalog.Check) bool { return strings.EqualFold(c.Name, check.Name) }
		for n := 1; def.Name == "" && (check.Name == "" || slices.ContainsFunc(e.Checks, taken)); n++ {
			check.Name = e.Name + "_chk_" + codec.Int(int64(n)).String()
		}
		if slices.ContainsFunc(e.Checks, taken) {
			return sql.ErrDuplicateCheckName.New(check.Name)
		}
		if e.Checks = append(e.Checks, check); check.Enforced {
			t.x.definition.checks = append(t.x.definition.checks, check)
		}
		return nil
	})
}

func (t *table) DropCheck(_ *sql.Context, name string) error {
	return t.edit(func(e *catalog.Table) error {
		e.Checks = slices.DeleteFunc(e.Checks, func(c catalog.Check) bool { return strings.EqualFold(c.Name, name) })
		return nil
	})
}

func foreignKey(c sql.ForeignKeyConstraint) catalog.ForeignKey {
	return catalog.ForeignKey{
		Name: c.Name, Columns: c.Columns, ParentDatabase: c.ParentDatabase, ParentTable: c.ParentTable, ParentColumns: c.ParentColumns,
		OnUpdate: string(c.OnUpdate), OnDelete: string(c.OnDelete),
	}
}

func (t *table) AddForeignKey(_ *sql.Context, c sql.ForeignKeyConstraint) error {
	return t.edit(func(e *catalog.Table) error {
		if e.ForeignKeys = append(e.ForeignKeys, foreignKey(c)); t.session.Settings().foreignKeyChecks {
			t.x.definition.keys = append(t.x.definition.keys, foreignKey(c))
		}
		return nil
	})
}

func (t *table) editForeignKey(name string, replacements ...catalog.ForeignKey) error {
	return t.edit(func(e *catalog.Table) error {
		i := slices.IndexFunc(e.ForeignKeys, func(key catalog.ForeignKey) bool { return strings.EqualFold(key.Name, name) })
		if i < 0 {
			return sql.ErrForeignKeyNotFound.New(name, e.Name)
		}
		e.ForeignKeys = slices.Replace(e.ForeignKeys, i, i+1, replacements...)
		return nil
	})
}

func (t *table) DropForeignKey(_ *sql.Context, name, _, _ string) error {
	return t.editForeignKey(name)
}

func (t *table) UpdateForeignKey(_ *sql.Context, name string, c sql.ForeignKeyConstraint) error {
	return t.editForeignKey(name, foreignKey(c))
}

func (t *table) ModifyComment(_ *sql.Context, comment string) error {
	return t.edit(func(e *catalog.Table) error { e.Comment = comment; return nil })
}

func (t *table) ModifyDefaultCollation(ctx *sql.Context, collation sql.CollationID) error {
	if contains(ctx.Query(), "convert", "to") {
		return t.ModifyStoredCollation(ctx, collation)
	}
	return t.edit(func(e *catalog.Table) error { e.Collation = codec.CollationID(collation); return nil })
}

func (t *table) ModifyStoredCollation(_ *sql.Context, collation sql.CollationID) error {
	return t.edit(func(e *catalog.Table) error {
		e.Collation = codec.CollationID(collation)
		for i := range e.Columns {
			if own := &e.Columns[i].Type.Collation; *own != 0 && *own != codec.Binary {
				*own = e.Collation
			}
		}
		return refuseIf(codec.LookupCollation(e.Collation) == nil, "collation "+collation.Name(), nil)
	})
}

// Truncate gives the table a new id. The engine also calls it for a DELETE without a filter in a trigger.
func (t *table) Truncate(ctx *sql.Context) (deleted int, err error) {
	if d := t.x.definition; d != nil {
		return 0, t.edit(func(e *catalog.Table) error { e.ID = d.NewTableID(); return nil })
	}
	rows, _ := t.PartitionRows(ctx, &lookup{ranges: wholeIndex, mode: txn.Exclusive})
	err = each(ctx, rows, func(row sql.Row) error {
		deleted++
		return editor{t}.Delete(ctx, row)
	})
	return deleted, err
}

func (t *table) AutoIncrementSetter(*sql.Context) sql.AutoIncrementSetter { return editor{t} }

func (editor) AcquireAutoIncrementLock(*sql.Context) (func(), error) { return func() {}, nil }

func (e editor) SetAutoIncrementValue(_ *sql.Context, next uint64) error {
	return e.edit(func(*catalog.Table) error {
		e.x.definition.counter = max(next, 1)
		return nil
	})
}
