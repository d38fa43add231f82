package engine

import (
	"io"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// keyer makes keys that are equal exactly when the values of some expressions compare equal.
// The engine's are hashes, which may collide, and most of them ignore collations.
type keyer struct {
	collations []*codec.Collation
	key        []byte
}

func collationOf(ctx *sql.Context, e sql.Expression) *codec.Collation {
	id, _ := sql.GetCoercibility(ctx, e)
	if t, ok := e.Type(ctx).(sql.TypeWithCollation); ok && id == sql.Collation_binary {
		id = t.Collation()
	}
	return collationMeant(ctx, id)
}

// collationMeant corrects the engine's own default, which it gives to many computed strings.
// That stands only if something in the statement asks for a case-sensitive collation.
func collationMeant(ctx *sql.Context, id sql.CollationID) *codec.Collation {
	if s := sessionOf(ctx); id == sql.Collation_Default && !s.running.caseSensitive {
		return codec.LookupCollation(s.Settings().Collation)
	}
	return codec.LookupCollation(codec.CollationID(id))
}

func mentionsCaseSensitive(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, "_bin") || strings.Contains(text, "_cs")
}

func keyerOf(ctx *sql.Context, exprs []sql.Expression) keyer {
	return keyer{collations: mapped(exprs, func(e sql.Expression) *codec.Collation { return collationOf(ctx, e) })}
}

// of returns the key of some values, which is valid until the next call.
func (k *keyer) of(ctx *sql.Context, values []any) ([]byte, error) {
	k.key = k.key[:0]
	for i, value := range values {
		v, err := codec.FromEngine(ctx, value)
		if err != nil {
			return nil, err
		}
		switch v.Kind() {
		case codec.KindString:
			if i < len(k.collations) && k.collations[i] != nil {
				v = codec.Bytes(k.collations[i].AppendKey(nil, v.Str()))
			}
		case codec.KindDecimal:
			v = v.Round(maxDecimalScale)
		case codec.KindFloat:
			v = codec.Float(v.Float() + 0)
		}
		k.key = appendIdentity(k.key, v)
	}
	return k.key, nil
}

const maxDecimalScale = 30

func evalAll(ctx *sql.Context, exprs []sql.Expression, row sql.Row, into []any) (_ []any, err error) {
	into = into[:0]
	for _, e := range exprs {
		value, err := e.Eval(ctx, row)
		if err != nil {
			return nil, err
		}
		into = append(into, value)
	}
	return into, nil
}

// groups replaces the engine's GROUP BY, which also uses the transaction from two goroutines.
type groups struct {
	sql.RowIter
	node     *plan.GroupBy
	computed bool
	pending  [][]sql.AggregationBuffer
}

func (b builder) buildGroupBy(ctx *sql.Context, n *plan.GroupBy, row sql.Row) (sql.RowIter, error) {
	if len(n.GroupByExprs) == 0 {
		return nil, nil
	}
	source, err := b.base.Build(ctx, n.Child, row)
	return &groups{RowIter: source, node: n}, err
}

func (g *groups) Next(ctx *sql.Context) (row sql.Row, err error) {
	if !g.computed {
		g.computed = true
		if err := g.compute(ctx); err != nil {
			return nil, err
		}
	}
	if len(g.pending) == 0 {
		return nil, io.EOF
	}
	row = make(sql.Row, len(g.node.SelectDeps))
	for i, buffer := range g.pending[0] {
		if row[i], err = buffer.Eval(ctx); err != nil {
			return nil, err
		}
		buffer.Dispose(ctx)
	}
	g.pending[0], g.pending = nil, g.pending[1:]
	return row, nil
}

func (g *groups) compute(ctx *sql.Context) error {
	keys := keyerOf(ctx, g.node.GroupByExprs)
	byKey := map[string][]sql.AggregationBuffer{}
	var values []any
	return each(ctx, unclosed{g.RowIter}, func(row sql.Row) (err error) {
		if values, err = evalAll(ctx, g.node.GroupByExprs, row, values); err != nil {
			return err
		}
		key, err := keys.of(ctx, values)
		if err != nil {
			return err
		}
		buffers, known := byKey[string(key)]
		if !known {
			if buffers, err = g.newBuffers(ctx); err != nil {
				return err
			}
			byKey[string(key)], g.pending = buffers, append(g.pending, buffers)
		}
		for i := 0; i < len(buffers) && err == nil; i++ {
			err = buffers[i].Update(ctx, row)
		}
		return err
	})
}

func (g *groups) newBuffers(ctx *sql.Context) (buffers []sql.AggregationBuffer, err error) {
	buffers = make([]sql.AggregationBuffer, len(g.node.SelectDeps))
	for i := 0; i < len(buffers) && err == nil; i++ {
		aggregate, ok := g.node.SelectDeps[i].(sql.Aggregation)
		if !ok {
			aggregate = aggregation.NewFirst(g.node.SelectDeps[i])
		}
		buffers[i], err = aggregate.NewBuffer(ctx)
	}
	return buffers, err
}

// unclosed leaves the closing of an iterator to its owner.
type unclosed struct{ sql.RowIter }

func (unclosed) Close(*sql.Context) error { return nil }
