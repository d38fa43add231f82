package engine

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/iters"
	"github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// DISTINCT and the set operations, which in the engine ignore collations.

// sieve passes the rows whose keys keep accepts.
type sieve struct {
	sql.RowIter
	keys keyer
	keep func(key []byte) bool
}

func (s *sieve) Next(ctx *sql.Context) (sql.Row, error) {
	for {
		row, err := s.RowIter.Next(ctx)
		if err != nil {
			return nil, err
		}
		if key, err := s.keys.of(ctx, row[max(0, len(row)-len(s.keys.collations)):]); err != nil || s.keep(key) {
			return row, err
		}
	}
}

func keyerOfSchema(ctx *sql.Context, schema sql.Schema) keyer {
	return keyer{collations: mapped(schema, func(c *sql.Column) *codec.Collation {
		if t, ok := c.Type.(sql.TypeWithCollation); ok {
			return collationMeant(ctx, t.Collation())
		}
		return nil
	})}
}

func distinctRows(rows sql.RowIter, keys keyer) sql.RowIter {
	seen := map[string]bool{}
	return &sieve{RowIter: rows, keys: keys, keep: func(key []byte) bool {
		first := !seen[string(key)]
		if first {
			seen[string(key)] = true
		}
		return first
	}}
}

// keyerOfNode prefers a projection's expressions, since the engine gives computed strings its own default collation.
func keyerOfNode(ctx *sql.Context, node sql.Node) keyer {
	if project, ok := node.(*plan.Project); ok {
		return keyerOf(ctx, project.Projections)
	}
	return keyerOfSchema(ctx, node.Schema(ctx))
}

// preferColumns takes the collations of the table columns that the binder has cast to the operands' common type.
func preferColumns(ctx *sql.Context, keys keyer, operand sql.Node) {
	project, ok := operand.(*plan.Project)
	if !ok {
		return
	}
	for i, e := range project.Projections {
		for {
			_, isAlias := e.(*expression.Alias)
			if _, isCast := e.(*expression.Convert); !isAlias && !isCast {
				break
			}
			e = e.Children()[0]
		}
		if field, ok := e.(*expression.GetField); ok && field.Table() != "" && isText(ctx, e) && i < len(keys.collations) {
			keys.collations[i] = collationOf(ctx, e)
		}
	}
}

func (b builder) buildDistinct(ctx *sql.Context, n *plan.Distinct, row sql.Row) (sql.RowIter, error) {
	rows, err := b.base.Build(ctx, n.Child, row)
	return distinctRows(rows, keyerOfNode(ctx, n.Child)), err
}

func (b builder) buildSetOp(ctx *sql.Context, n *plan.SetOp, row sql.Row) (sql.RowIter, error) {
	rows, err := b.base.Build(ctx, n.Left(), row)
	if err != nil {
		return nil, err
	}
	keys := keyerOfNode(ctx, n.Left())
	preferColumns(ctx, keys, n.Right())
	preferColumns(ctx, keys, n.Left())
	right := func(ctx *sql.Context) (sql.RowIter, error) { return b.base.Build(ctx, n.Right(), row) }
	if n.SetOpType == plan.UnionType {
		rows = &iters.UnionIter{Cur: rows, NextIter: right}
	}
	if n.Distinct {
		rows = distinctRows(rows, keys)
	}
	if n.SetOpType != plan.UnionType {
		others, err := right(ctx)
		if err != nil {
			return nil, err
		}
		unmatched := map[string]int{}
		counted := &sieve{RowIter: others, keys: keys, keep: func(key []byte) bool { unmatched[string(key)]++; return false }}
		if err := each(ctx, counted, nil); err != nil {
			return nil, err
		}
		rows = &sieve{RowIter: rows, keys: keys, keep: func(key []byte) bool {
			matched := unmatched[string(key)] > 0
			if matched {
				unmatched[string(key)]--
			}
			return matched == (n.SetOpType == plan.IntersectType)
		}}
	}
	if len(n.SortConditions) > 0 {
		rows = iters.NewSortIter(byWeight(ctx, n.SortConditions), rows)
	}
	if n.Offset != nil {
		skip, err := iters.GetInt64Value(ctx, n.Offset)
		if err != nil {
			return nil, err
		}
		rows = &sieve{RowIter: rows, keep: func([]byte) bool { skip--; return skip < 0 }}
	}
	if n.Limit != nil {
		limit, err := iters.GetInt64Value(ctx, n.Limit)
		return &iters.LimitIter{Limit: limit, ChildIter: rows}, err
	}
	return rows, nil
}
