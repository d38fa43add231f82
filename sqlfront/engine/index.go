package engine

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
)

// index adapts a public index.
type index struct {
	table   *catalog.Table
	desc    *catalog.Index
	columns []sql.ColumnExpressionType
}

var _ sql.OrderedIndex = (*index)(nil)

func (t *table) GetIndexes(ctx *sql.Context) (indexes []sql.Index, _ error) {
	d := t.desc()
	for i := range d.Indexes {
		ix := &d.Indexes[i]
		if ix.Stage != catalog.Public || i == 0 && d.HasHiddenKey() {
			continue
		}
		if ix.Since != 0 && !t.x.describes && !t.x.stmt.writes() {
			if incomplete, err := t.session.transactor.Predates(ctx, d, ix.Since); err != nil {
				return nil, t.x.fail(err)
			} else if incomplete {
				continue
			}
		}
		indexes = append(indexes, &index{table: d, desc: ix, columns: mapped(positionsOf(d, ix), func(p int) sql.ColumnExpressionType {
			return sql.ColumnExpressionType{Expression: d.Name + "." + d.Columns[p].Name, Type: compiledOf(d).schema[p].Type}
		})})
	}
	return indexes, nil
}

// PreciseMatch is false because a scan may return more rows than its ranges hold.
func (t *table) PreciseMatch() bool { return false }

func (t *table) IndexedAccess(*sql.Context, sql.IndexLookup) sql.IndexedTable { return t }

func (ix *index) ID() string                                                    { return ix.desc.Name }
func (ix *index) Database() string                                              { return ix.table.Database }
func (ix *index) Table() string                                                 { return ix.table.Name }
func (ix *index) IsUnique() bool                                                { return ix.desc.Unique }
func (ix *index) IsSpatial() bool                                               { return false }
func (ix *index) IsFullText() bool                                              { return false }
func (ix *index) IsVector() bool                                                { return false }
func (ix *index) IsGenerated() bool                                             { return false }
func (ix *index) Comment() string                                               { return ix.desc.Comment }
func (ix *index) IndexType() string                                             { return "BTREE" }
func (ix *index) ColumnExpressionTypes(*sql.Context) []sql.ColumnExpressionType { return ix.columns }
func (ix *index) CanSupport(*sql.Context, ...sql.Range) bool                    { return true }
func (ix *index) CanSupportOrderBy(sql.Expression) bool                         { return false }
func (ix *index) Reversible(*sql.Context) bool                                  { return true }

func (ix *index) Expressions() []string {
	return mapped(ix.columns, func(c sql.ColumnExpressionType) string { return c.Expression })
}

func (ix *index) CoversColumns([]string) bool { return ix.desc == ix.table.Primary() }

func (ix *index) PrefixLengths() []uint16 {
	lengths := mapped(ix.desc.Columns, func(part catalog.IndexColumn) uint16 { return uint16(part.Prefix) })
	if slices.Max(lengths) == 0 {
		return nil
	}
	return lengths
}

func (ix *index) Order(*sql.Context) sql.IndexOrder {
	if slices.ContainsFunc(ix.desc.Columns, func(part catalog.IndexColumn) bool { return part.Prefix > 0 || part.Descending }) {
		return sql.IndexOrderNone
	}
	return sql.IndexOrderAsc
}

// convertRange keeps a range's leading equalities and the bounds of the column after them.
func convertRange(ctx *sql.Context, columns sql.MySQLRange) (r exec.Range, empty bool, err error) {
	for _, column := range columns {
		low, high := exec.Bound{}, exec.Bound{}
		var lowKey, highKey any
		switch cut := column.LowerBound.(type) {
		case sql.AboveAll:
			return r, true, nil
		case sql.BelowNull:
			low.Kind = exec.Inclusive
		case sql.AboveNull:
			low.Kind = exec.Exclusive
		case sql.Below:
			low.Kind, lowKey = exec.Inclusive, cut.Key
		case sql.Above:
			low.Kind, lowKey = exec.Exclusive, cut.Key
		}
		switch cut := column.UpperBound.(type) {
		case sql.BelowNull:
			return r, true, nil
		case sql.AboveNull:
			high.Kind = exec.Inclusive
		case sql.Below:
			high.Kind, highKey = exec.Exclusive, cut.Key
		case sql.Above:
			high.Kind, highKey = exec.Inclusive, cut.Key
		}
		if low.Value, err = codec.FromEngine(ctx, lowKey); err != nil {
			return r, false, err
		}
		if high.Value, err = codec.FromEngine(ctx, highKey); err != nil {
			return r, false, err
		}
		if low != high || low.Kind != exec.Inclusive {
			r.Low, r.High = low, high
			break
		}
		r.Equal = append(r.Equal, low.Value)
	}
	return r, false, nil
}
