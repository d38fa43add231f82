package engine

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/sqlfront/wire"
)

// ClientOutput sends rows to the client.
type ClientOutput struct {
	*wire.Results
	schema  sql.Schema
	columns []wire.Column
}

// Begin implements Output.
func (o *ClientOutput) Begin(ctx *sql.Context, schema sql.Schema) {
	o.schema, o.columns = schema, sessionOf(ctx).Columns(schema)
	o.Results.Begin(wire.NewColumns(o.columns))
}

// Columns describes a result to the client.
func (s *Session) Columns(schema sql.Schema) []wire.Column {
	return mapped(schema, func(c *sql.Column) wire.Column {
		engineType := c.Type
		if variable, ok := engineType.(sql.SystemVariableType); ok {
			engineType = variable.UnderlyingType()
		}
		t, err := codec.TypeOf(engineType)
		switch {
		case err != nil:
			t = codec.Type{ID: codec.TypeText, Length: uint32(types.LongTextBlobMax), Collation: codec.DefaultCollation}
		case c.Source == "" && t.IsInteger():
			// The engine's expressions return values beyond their types.
			t.ID, t.Length = codec.TypeBigInt, 0
		case c.Source == "" && t.ID == codec.TypeText:
			t.ID = codec.TypeVarChar
		case t.ID == codec.TypeTime:
			t.Scale = s.declaredScale(c)
		}
		column := exec.ResultColumn(&t, c.Nullable)
		column.Database, column.Table, column.OriginalTable = c.DatabaseSource, c.Source, c.Source
		if column.Name = c.Name; c.Source != "" {
			column.OriginalName = c.Name
		}
		if results := s.GetCharacterSetResults(); !passesAsUTF8(results) && column.Collation == wire.CollationDefault {
			column.Collation = uint16(results.DefaultCollation())
		}
		if c.PrimaryKey {
			column.Flags |= wire.FlagPrimaryKey | wire.FlagPartOfKey
		}
		if c.AutoIncrement {
			column.Flags |= wire.FlagAutoIncrement
		}
		return column
	})
}

// declaredScale finds the precision of a TIME column, which the engine does not keep.
func (s *Session) declaredScale(c *sql.Column) uint8 {
	if t := s.snapshot.Table(c.DatabaseSource, c.Source, s.owner); t != nil && t.PositionOf(c.Name) >= 0 {
		return t.Columns[t.PositionOf(c.Name)].Type.Scale
	}
	return 0
}

// Row implements Output.
func (o *ClientOutput) Row(ctx *sql.Context, row sql.Row) error {
	for i, column := range o.schema {
		if err := o.write(ctx, &o.columns[i], column.Type, row[i]); err != nil {
			return err
		}
	}
	return o.EndRow()
}

func (o *ClientOutput) write(ctx *sql.Context, column *wire.Column, t sql.Type, value any) error {
	if value == nil {
		o.Null()
		return nil
	}
	v, err := codec.FromEngine(ctx, value)
	switch kind := v.Kind(); {
	case err != nil:
	case kind == codec.KindTime:
		o.Bytes(v.RoundSeconds(max(v.Scale(), int(column.Decimals))).AppendText(o.Scratch()))
		return nil
	case (kind == codec.KindInt || kind == codec.KindUint) && (types.IsInteger(t) || types.IsBit(t) || types.IsYear(t)),
		kind == codec.KindFloat && types.IsFloat(t),
		kind == codec.KindString && column.Collation == wire.CollationDefault && types.IsText(t),
		kind == codec.KindJSON:
		exec.WriteValue(o.Results, v)
		return nil
	}
	text, err := t.SQL(ctx, o.Scratch(), value)
	if err == nil {
		o.Bytes(text.Raw())
	}
	return err
}
