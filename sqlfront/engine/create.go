package engine

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
)

// MySQL's limits.
const (
	maxColumns      = 1017
	maxIndexes      = 64
	maxIndexColumns = 16
)

func (d *definition) createTable(ctx *sql.Context, t *catalog.Table, schema sql.PrimaryKeySchema, primary sql.IndexDef) error {
	if err := d.checkFree(t.Database, t.Name, t.Temporary); err != nil {
		return err
	}
	if len(schema.Schema) == 0 {
		return sqlError(1113, "42000", "A table must have at least 1 column")
	}
	if !t.IsTemporary() && d.Table(t.Database, t.Name, d.session.owner) != nil {
		return Unsupported("creating a table that a temporary one hides")
	}
	t.ID = d.NewTableID()
	for i, c := range schema.Schema {
		column, err := d.column(ctx, t, c)
		if err != nil {
			return err
		}
		t.AddColumn(i, column)
	}
	if len(primary.Columns) == 0 {
		primary.Columns = mapped(schema.PkOrdinals, func(i int) sql.IndexColumn { return sql.IndexColumn{Name: schema.Schema[i].Name} })
	}
	if len(primary.Columns) == 0 {
		t.AddHiddenKey()
	} else if err := d.setPrimaryKey(t, primary.Columns); err != nil {
		return err
	}
	if err := d.setPartitionKey(t); err != nil {
		return err
	}
	return d.PutTable(t)
}

// setPartitionKey reads PARTITION BY, which the engine ignores. The number of partitions is the cluster's.
func (d *definition) setPartitionKey(t *catalog.Table) error {
	if like := d.ddl().OptLike; like != nil {
		name := like.LikeTables[0]
		database := name.DbQualifier.String()
		if database == "" {
			database = d.session.GetCurrentDatabase()
		}
		if model := d.Table(database, name.Name.String(), d.session.owner); model != nil {
			t.PartitionKey = mapped(model.PartitionKey, func(id codec.ColumnID) codec.ColumnID { return t.Columns[model.Position(id)].ID })
		}
		return nil
	}
	spec := d.ddl().TableSpec
	if spec == nil || spec.PartitionOpt == nil {
		return nil
	}
	option := spec.PartitionOpt
	names := option.ColList
	if column, ok := option.Expr.(*sqlparser.ColName); ok {
		names = sqlparser.Columns{column.Name}
	}
	if kind := strings.ToUpper(option.PartitionType); kind != "KEY" && kind != "HASH" {
		return Unsupported("PARTITION BY " + kind)
	} else if len(names) == 0 {
		return Unsupported("PARTITION BY HASH of an expression")
	}
	for _, name := range names {
		p := t.PositionOf(name.String())
		switch {
		case p < 0:
			return sqlError(1488, "HY000", "Field in list of fields for partition function not found in table")
		case t.HasHiddenKey(): // rows go by the hidden key
		case !slices.Contains(t.Primary().Columns, catalog.IndexColumn{Column: t.Columns[p].ID}):
			return sqlError(1503, "HY000", "A PRIMARY KEY must include all columns in the table's partitioning function")
		default:
			t.PartitionKey = append(t.PartitionKey, t.Columns[p].ID)
		}
	}
	return nil
}

// column converts one of the engine's columns, for t.
func (d *definition) column(ctx *sql.Context, t *catalog.Table, c *sql.Column) (column catalog.Column, err error) {
	if len(t.Columns) > maxColumns {
		return column, sqlError(1117, "HY000", "Too many columns")
	}
	column = catalog.Column{
		Name: c.Name, Nullable: c.Nullable && !c.PrimaryKey, AutoIncrement: c.AutoIncrement, Comment: c.Comment,
		OnUpdate: c.OnUpdate.String(), Generated: c.Generated.String(), Virtual: c.Virtual,
	}
	if column.Type, err = codec.TypeOf(c.Type); err != nil {
		return column, err
	}
	switch column.Type.ID {
	case codec.TypeNull:
		column.Type = codec.Type{ID: codec.TypeChar, Collation: codec.Binary}
	case codec.TypeTime:
		column.Type.Scale = d.timeScale(t, c.Name)
	}
	if c.Generated != nil || c.Default == nil {
		return column, nil
	}
	if !c.Default.Resolved() || !c.Default.IsLiteral() {
		column.Default = c.Default.String()
		return column, nil
	}
	v, err := d.defaultValue(ctx, &column, c.Default)
	if !v.IsNull() {
		column.Default, err = d.session.literal(&column.Type, v)
	}
	return column, err
}

func (d *definition) defaultValue(ctx *sql.Context, column *catalog.Column, expression *sql.ColumnDefaultValue) (codec.Value, error) {
	env := d.session.Env
	env.Begin(ctx)
	defer func(strict bool) { env.Settings.Strict = strict }(env.Settings.Strict)
	env.Settings.Strict = env.Settings.Strict || !column.Type.IsDate()
	value, err := expression.Expr.Eval(ctx, nil)
	if err != nil {
		return codec.Null, err
	}
	v, err := env.StoreEngine(column, value, 1)
	if err != nil {
		return codec.Null, sql.ErrInvalidColumnDefaultValue.New(column.Name)
	}
	return v.Clone(), nil
}

// literal spells a stored value as SHOW CREATE TABLE does.
func (s *Session) literal(t *codec.Type, v codec.Value) (string, error) {
	switch {
	case t.ID == codec.TypeBit:
		return "b'" + strconv.FormatUint(v.Uint(), 2) + "'", nil
	case v.Kind() == codec.KindBytes && v.Str() != "":
		return "0x" + hex.EncodeToString(v.Bytes()), nil
	case t.ID == codec.TypeTimestamp:
		v = v.Rezone(nil, s.Env.Settings.Zone)
	case t.ID == codec.TypeEnum || t.ID == codec.TypeSet:
		engineType, err := t.Engine()
		if err != nil {
			return "", err
		}
		number, _ := t.ToEngine(v, nil)
		label, _ := labelled(number, engineType).(string)
		v = codec.String(label)
	}
	return quoteText(v.String()), nil
}

func quoteText(text string) string {
	return "'" + strings.NewReplacer(`'`, `''`, `\`, `\\`, "\n", `\n`, "\r", `\r`, "\x00", `\0`).Replace(text) + "'"
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// timeScale reads the precision of a TIME column from the statement, or else from the table: the engine drops it.
func (d *definition) timeScale(t *catalog.Table, name string) uint8 {
	for _, clause := range d.clauses() {
		if strings.EqualFold(clause.ToColumn.String(), name) {
			name = clause.Column.String()
		}
		if clause.TableSpec == nil {
			continue
		}
		for _, c := range clause.TableSpec.Columns {
			if c.Name.EqualString(name) && c.Type.Length == nil {
				return 0
			} else if c.Name.EqualString(name) {
				digits, _ := strconv.ParseUint(string(c.Type.Length.Val), 10, 8)
				return uint8(digits)
			}
		}
	}
	if p := t.PositionOf(name); p >= 0 {
		return t.Columns[p].Type.Scale
	}
	return 0
}

// setPrimaryKey gives a key to a table that has a hidden one, or none yet.
func (d *definition) setPrimaryKey(t *catalog.Table, columns []sql.IndexColumn) error {
	primary, err := d.index(t, sql.IndexDef{Name: catalog.PrimaryName, Constraint: sql.IndexConstraint_Primary, Columns: columns})
	if err != nil {
		return err
	}
	for _, p := range positionsOf(t, &primary) {
		t.Columns[p].Nullable = false
	}
	t.Columns = visibleColumns(t)
	replacePrimaryKey(t, func() { t.AddIndex(primary) })
	return nil
}

// replacePrimaryKey has add append the new key, while the table has no index.
func replacePrimaryKey(t *catalog.Table, add func()) {
	secondary := t.Indexes[min(1, len(t.Indexes)):]
	t.Indexes, t.PartitionKey = nil, nil
	add()
	t.Indexes = append(t.Indexes, secondary...)
}

func (d *definition) index(t *catalog.Table, def sql.IndexDef) (catalog.Index, error) {
	ix := catalog.Index{Name: def.Name, Unique: def.IsUnique() || def.IsPrimary(), Comment: def.Comment}
	switch {
	case def.IsSpatial() || def.IsVector() || def.Predicate != nil:
		return ix, Unsupported("SPATIAL, VECTOR and partial indexes")
	case len(def.Columns) > maxIndexColumns:
		return ix, sqlError(1070, "42000", "Too many key parts specified; max %d parts allowed", maxIndexColumns)
	case len(t.Indexes) > maxIndexes:
		return ix, sqlError(1069, "42000", "Too many keys specified; max %d keys allowed", maxIndexes)
	}
	fields := d.indexFields(def)
	for i, c := range def.Columns {
		p := t.PositionOf(c.Name)
		if p < 0 {
			return ix, refuseIf(c.Expression != nil, "functional indexes in CREATE TABLE", sql.ErrKeyColumnDoesNotExist.New(c.Name))
		}
		part := catalog.IndexColumn{Column: t.Columns[p].ID, Prefix: int(c.Length)}
		part.Descending = fields != nil && fields[i].Order == sqlparser.DescScr
		ix.Columns = append(ix.Columns, part)
	}
	return ix, checkName(ix.Name)
}

// indexFields finds an index in the statement, for the directions that the engine drops.
func (d *definition) indexFields(def sql.IndexDef) []*sqlparser.IndexField {
	matches := func(name sqlparser.ColIdent, fields []*sqlparser.IndexField) bool {
		return (name.IsEmpty() || name.EqualString(def.Name)) &&
			slices.EqualFunc(fields, def.Columns, func(f *sqlparser.IndexField, c sql.IndexColumn) bool { return f.Column.EqualString(c.Name) })
	}
	for _, clause := range d.clauses() {
		if spec := clause.IndexSpec; spec != nil && matches(spec.ToName, spec.Fields) {
			return spec.Fields
		}
		if clause.TableSpec == nil {
			continue
		}
		for _, ix := range clause.TableSpec.Indexes {
			if matches(ix.Info.Name, ix.Fields) {
				return ix.Fields
			}
		}
	}
	return nil
}
