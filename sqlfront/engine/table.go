package engine

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
)

// compiled is what is derived, once, from each descriptor.
type compiled struct {
	rows *exec.Table
	// schema has virtual columns pass for stored ones, which they are.
	schema        sql.Schema
	caseSensitive bool
}

func (e *Engine) compile(t *catalog.Table) (any, error) {
	rows, err := exec.NewTable(t, e.config.Txns.Partitions())
	if err != nil {
		return nil, err
	}
	c := &compiled{rows: rows}
	for i := range visibleColumns(t) {
		column, err := engineColumn(t, &t.Columns[i])
		if err != nil {
			return nil, err
		}
		c.schema = append(c.schema, column)
		if id := t.Columns[i].Type.Collation; id != 0 && mentionsCaseSensitive(sql.CollationID(id).Name()) {
			c.caseSensitive = true
		}
	}
	return c, nil
}

func compiledOf(t *catalog.Table) *compiled {
	return t.Compiled.(*compiled)
}

func visibleColumns(t *catalog.Table) []catalog.Column {
	if t.HasHiddenKey() {
		return t.Columns[:len(t.Columns)-1]
	}
	return t.Columns
}

func engineColumn(t *catalog.Table, c *catalog.Column) (*sql.Column, error) {
	engineType, err := c.Type.Engine()
	column := &sql.Column{
		Name: c.Name, Source: t.Name, DatabaseSource: t.Database, Type: engineType, Comment: c.Comment,
		Nullable: c.Nullable, AutoIncrement: c.AutoIncrement, HiddenSystem: sql.IsHiddenSystemColumn(c.Name),
		PrimaryKey: slices.ContainsFunc(t.Primary().Columns, func(part catalog.IndexColumn) bool { return part.Column == c.ID }),
		Default:    unresolved(c.Default), OnUpdate: unresolved(c.OnUpdate), Generated: unresolved(c.Generated),
	}
	if c.AutoIncrement {
		column.Extra = "auto_increment"
	}
	return column, err
}

func unresolved(expression string) *sql.ColumnDefaultValue {
	if expression == "" {
		return nil
	}
	return sql.NewUnresolvedColumnDefaultValue(expression)
}

// table adapts a table for one statement.
type table struct {
	session *Session
	stored  *catalog.Table
	// x is the statement that looked the table up.
	x *execution
	// stable tables were named by the statement itself, and must not show its writes. Those of triggers do.
	stable bool
	// projection names the columns that scans return, and positions finds them. Nil means all.
	projection []string
	positions  []int
}

var (
	_ sql.ProjectedTable     = (*table)(nil)
	_ sql.PrimaryKeyTable    = (*table)(nil)
	_ sql.IndexedTable       = (*table)(nil)
	_ sql.StatisticsTable    = (*table)(nil)
	_ sql.CheckTable         = (*table)(nil)
	_ sql.ForeignKeyTable    = (*table)(nil)
	_ sql.AutoIncrementTable = (*table)(nil)
	_ sql.ReplaceableTable   = (*table)(nil)
	_ sql.CommentedTable     = (*table)(nil)
)

func (s *Session) newTable(t *catalog.Table) *table {
	s.running.caseSensitive = s.running.caseSensitive || compiledOf(t).caseSensitive
	return &table{session: s, stored: t, x: s.running, stable: s.running.phase == binding}
}

// unwrap returns our table inside the engine's wrappers, or nil.
func unwrap(t sql.Table) *table {
	for {
		switch wrapper := t.(type) {
		case *table:
			return wrapper
		case *plan.ForeignKeyHandler:
			t = wrapper.Table
		case sql.TableWrapper:
			t = wrapper.Underlying()
		default:
			return nil
		}
	}
}

// desc returns the descriptor, with the pieces of DDL that have been applied since the lookup.
func (t *table) desc() *catalog.Table {
	if d := t.x.definition; d != nil {
		if edited := d.Table(t.stored.Database, t.stored.Name, t.stored.Temporary); edited != nil {
			return edited
		}
	}
	return t.stored
}

func (t *table) Name() string               { return t.stored.Name }
func (t *table) String() string             { return t.stored.Name }
func (t *table) Comment() string            { return t.desc().Comment }
func (t *table) IsTemporary() bool          { return t.stored.IsTemporary() }
func (t *table) Collation() sql.CollationID { return sql.CollationID(t.desc().Collation) }
func (t *table) Projections() []string      { return t.projection }

func (t *table) wholeSchema() sql.Schema {
	d := t.desc()
	if !t.x.describes {
		return compiledOf(d).schema
	}
	// DDL changes the columns that it is given.
	schema := make(sql.Schema, len(compiledOf(d).schema))
	for i := range schema {
		schema[i], _ = engineColumn(d, &d.Columns[i])
		schema[i].Virtual = d.Columns[i].Virtual
	}
	return schema
}

func (t *table) Schema(*sql.Context) sql.Schema {
	schema := t.wholeSchema()
	if t.projection == nil {
		return schema
	}
	return mapped(t.positions, func(i int) *sql.Column { return schema[i] })
}

func (t *table) PrimaryKeySchema(*sql.Context) sql.PrimaryKeySchema {
	d := t.desc()
	if d.HasHiddenKey() {
		return sql.NewPrimaryKeySchema(t.wholeSchema())
	}
	return sql.NewPrimaryKeySchema(t.wholeSchema(), positionsOf(d, d.Primary())...)
}

func positionsOf(t *catalog.Table, ix *catalog.Index) []int {
	return mapped(ix.Columns, func(part catalog.IndexColumn) int { return t.Position(part.Column) })
}

func (t *table) WithProjections(_ *sql.Context, names []string) (sql.Table, error) {
	projected := *t
	projected.projection, projected.positions = names, mapped(names, t.desc().PositionOf)
	if i := slices.Index(projected.positions, -1); i >= 0 {
		return nil, sql.ErrTableColumnNotFound.New(t.Name(), names[i])
	}
	return &projected, nil
}

func (t *table) DataLength(*sql.Context) (uint64, error) {
	return t.session.engine.config.Txns.EstimateBytes(codec.IndexSpan(t.stored.ID, t.stored.Primary().ID)), nil
}

func (t *table) RowCount(ctx *sql.Context) (count uint64, exact bool, err error) {
	// The planner would scan, and so lock, the whole of a table that it took for tiny.
	const bytesPerColumn, leastForPlanning = 12, 1000
	size, err := t.DataLength(ctx)
	count = size / uint64(bytesPerColumn*(1+len(t.stored.Columns)))
	if t.x.phase != executing && !t.x.describes {
		count = max(count, leastForPlanning)
	}
	return count, false, err
}

func (t *table) GetChecks(*sql.Context) ([]sql.CheckDefinition, error) {
	return mapped(t.desc().Checks, func(c catalog.Check) sql.CheckDefinition {
		return sql.CheckDefinition{Name: c.Name, CheckExpression: c.Expression, Enforced: c.Enforced}
	}), nil
}

func (t *table) GetDeclaredForeignKeys(*sql.Context) ([]sql.ForeignKeyConstraint, error) {
	d := t.desc()
	return mapped(d.ForeignKeys, func(key catalog.ForeignKey) sql.ForeignKeyConstraint { return t.session.constraint(d, key) }), nil
}

func (t *table) GetReferencedForeignKeys(*sql.Context) (keys []sql.ForeignKeyConstraint, _ error) {
	for _, child := range t.session.view().Children(t.stored) {
		for _, key := range child.ForeignKeys {
			if refersTo(key, t.stored) {
				keys = append(keys, t.session.constraint(child, key))
			}
		}
	}
	return keys, nil
}

func refersTo(key catalog.ForeignKey, parent *catalog.Table) bool {
	return strings.EqualFold(key.ParentDatabase, parent.Database) && strings.EqualFold(key.ParentTable, parent.Name)
}

func (s *Session) constraint(child *catalog.Table, key catalog.ForeignKey) sql.ForeignKeyConstraint {
	return sql.ForeignKeyConstraint{
		Name: key.Name, Database: child.Database, Table: child.Name, Columns: slices.Clone(key.Columns),
		ParentDatabase: key.ParentDatabase, ParentTable: key.ParentTable, ParentColumns: slices.Clone(key.ParentColumns),
		OnUpdate: sql.ForeignKeyReferentialAction(key.OnUpdate), OnDelete: sql.ForeignKeyReferentialAction(key.OnDelete),
		IsResolved: s.view().Table(key.ParentDatabase, key.ParentTable, catalog.Owner{}) != nil,
	}
}

func (t *table) PeekNextAutoIncrementValue(ctx *sql.Context) (uint64, error) {
	if t.desc().AutoIncrementColumn() == nil {
		return 0, sql.ErrNoAutoIncrementCol
	}
	return t.session.engine.config.Cluster.Reserve(ctx, t.stored.AutoIncrementCounter(), 0, 0)
}

// GetNextAutoIncrementValue leaves a given value alone: writing the row raises the counter.
func (t *table) GetNextAutoIncrementValue(_ *sql.Context, given any) (uint64, error) {
	if given != nil {
		return 0, nil
	}
	if err := t.useForWriting(); err != nil {
		return 0, err
	}
	id, err := t.session.Env.NextAutoIncrement(compiledOf(t.stored).rows, t.x.expectRows)
	if t.x.generated == nil {
		t.x.generated = map[string]uint64{}
	}
	t.x.generated[t.Name()] = id
	return id, err
}

func (t *table) useForWriting() error {
	s := t.session
	if slices.Contains(s.readLocked, t.stored.ID) {
		return sqlError(1099, "HY000", "Table '%s' was locked with a READ lock and can't be updated", t.Name())
	}
	t.x.hasWrite = true
	if err := s.transactor.Use(t.stored, Write); err != nil {
		return t.x.fail(err)
	}
	return nil
}
