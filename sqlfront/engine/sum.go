package engine

import (
	"io"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shoaldb/shoal/sqlfront/codec"
)

// aggregate corrects one of the engine's aggregates: SUM and AVG of exact
// numbers are exact, and a window's default frame ends with the row's peers.
type aggregate struct {
	sql.Aggregation
	name string // of a SUM or AVG
}

func init() {
	for name, create := range map[string]func(sql.Expression) sql.Aggregation{
		"sum": func(e sql.Expression) sql.Aggregation { return aggregation.NewSum(e) },
		"avg": func(e sql.Expression) sql.Aggregation { return aggregation.NewAvg(e) },
	} {
		functions[name] = sql.Function1{Name: name, Fn: func(_ *sql.Context, e sql.Expression) sql.Expression {
			return &aggregate{create(e), name}
		}}
	}
}

func (a *aggregate) around(inner any) *aggregate {
	engines, _ := inner.(sql.Aggregation)
	return &aggregate{engines, a.name}
}

func (a *aggregate) FunctionName() string         { return a.name }
func (a *aggregate) Description() string          { return a.name }
func (a *aggregate) IsNullable(*sql.Context) bool { return true }
func (a *aggregate) WithId(id sql.ColumnId) sql.IdExpression {
	return a.around(a.Aggregation.WithId(id))
}

func (a *aggregate) WithWindow(ctx *sql.Context, w *sql.WindowDefinition) sql.WindowAdaptableExpression {
	return a.around(a.Aggregation.WithWindow(ctx, w))
}

func (a *aggregate) WithChildren(ctx *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	inner, err := a.Aggregation.WithChildren(ctx, children...)
	return a.around(inner), err
}

// exactScale returns the scale of the result, if it is an exact SUM or AVG.
func (a *aggregate) exactScale(ctx *sql.Context) (scale uint8, exact bool) {
	const averageDigits = 4
	if a.name == "" {
		return 0, false
	}
	t := a.Children()[0].Type(ctx)
	if decimal, ok := t.(sql.DecimalType); ok {
		scale = decimal.Scale()
	}
	if a.name == "avg" {
		scale = min(scale+averageDigits, maxDecimalScale)
	}
	return scale, types.IsInteger(t) || types.IsDecimal(t)
}

func (a *aggregate) Type(ctx *sql.Context) sql.Type {
	if scale, exact := a.exactScale(ctx); exact {
		return types.MustCreateDecimalType(types.DecimalTypeMaxPrecision, scale)
	}
	return a.Aggregation.Type(ctx)
}

func (a *aggregate) NewBuffer(ctx *sql.Context) (sql.AggregationBuffer, error) {
	if _, exact := a.exactScale(ctx); !exact {
		return a.Aggregation.NewBuffer(ctx)
	}
	argument, err := transform.Clone(ctx, a.Children()[0])
	return &exactSum{argument: argument, average: a.name == "avg", total: total{sum: codec.Decimal(0, 0)}}, err
}

type total struct {
	sum   codec.Value
	count int64
}

type exactSum struct {
	argument sql.Expression
	average  bool
	total
}

func (*exactSum) Dispose(*sql.Context) {}

func (s *exactSum) Update(ctx *sql.Context, row sql.Row) error {
	v, err := evalValue(ctx, s.argument, row)
	if err != nil || v.IsNull() {
		return err
	}
	if !v.IsNumber() {
		return sql.ErrTruncatedIncorrect.New("DECIMAL", v)
	}
	s.sum = codec.Add(s.sum, v.Decimal())
	s.count++
	return nil
}

func (s *exactSum) Eval(*sql.Context) (any, error) {
	result := s.sum
	if s.count == 0 {
		result = codec.Null
	} else if s.average {
		result = codec.Div(s.sum, codec.Decimal(s.count, 0)).Round(min(s.sum.Scale()+4, maxDecimalScale))
	}
	return (&codec.Type{ID: codec.TypeDecimal}).ToEngine(result, nil)
}

func (a *aggregate) NewWindowFunction(ctx *sql.Context) (sql.WindowFunction, error) {
	inner, err := a.Aggregation.NewWindowFunction(ctx)
	return &windowFunction{WindowFunction: inner, aggregate: a}, err
}

type windowFunction struct {
	sql.WindowFunction
	aggregate *aggregate
	// totals[i] covers the partition's rows before start+i, for an exact sum.
	totals []total
	start  int
}

func (w *windowFunction) DefaultFramer() sql.WindowFramer {
	if window := w.aggregate.Window(); window != nil && window.Frame == nil && len(window.OrderBy) > 0 {
		return &peerFramer{order: window.OrderBy.ToExpressions()}
	}
	return w.WindowFunction.DefaultFramer()
}

func (w *windowFunction) StartPartition(ctx *sql.Context, partition sql.WindowInterval, rows sql.WindowBuffer) error {
	buffer, err := w.aggregate.NewBuffer(ctx)
	sum, exact := buffer.(*exactSum)
	if err != nil || !exact {
		return w.WindowFunction.StartPartition(ctx, partition, rows)
	}
	w.start, w.totals = partition.Start, append(w.totals[:0], sum.total)
	for _, row := range rows[partition.Start:partition.End] {
		if err := sum.Update(ctx, row); err != nil {
			return err
		}
		w.totals = append(w.totals, sum.total)
	}
	return nil
}

func (w *windowFunction) Compute(ctx *sql.Context, frame sql.WindowInterval, rows sql.WindowBuffer) (any, error) {
	if w.totals == nil {
		return w.WindowFunction.Compute(ctx, frame, rows)
	}
	sum := exactSum{average: w.aggregate.name == "avg"}
	if frame.End > frame.Start {
		before, through := w.totals[frame.Start-w.start], w.totals[frame.End-w.start]
		sum.total = total{sum: codec.Sub(through.sum, before.sum), count: through.count - before.count}
	}
	return sum.Eval(ctx)
}

// peerFramer gives each row the frame from its partition's start to its last peer.
type peerFramer struct {
	order            []sql.Expression
	partition, frame sql.WindowInterval
	next             int
}

func (f *peerFramer) NewFramer(partition sql.WindowInterval) (sql.WindowFramer, error) {
	return &peerFramer{order: f.order, partition: partition, frame: sql.WindowInterval{Start: partition.Start, End: partition.Start}, next: partition.Start}, nil
}

func (f *peerFramer) FirstIdx() int                         { return f.frame.Start }
func (f *peerFramer) LastIdx() int                          { return f.frame.End }
func (f *peerFramer) Interval() (sql.WindowInterval, error) { return f.frame, nil }

func (f *peerFramer) Next(ctx *sql.Context, rows sql.WindowBuffer) (sql.WindowInterval, error) {
	if f.next >= f.partition.End {
		return sql.WindowInterval{}, io.EOF
	}
	if f.next++; f.next <= f.frame.End {
		return f.frame, nil
	}
	keys := keyerOf(ctx, f.order)
	var own []byte
	for ; f.frame.End < f.partition.End; f.frame.End++ {
		values, err := evalAll(ctx, f.order, rows[f.frame.End], nil)
		if err != nil {
			return f.frame, err
		}
		if key, err := keys.of(ctx, values); err != nil || own != nil && !slices.Equal(key, own) {
			return f.frame, err
		} else if own == nil {
			own = slices.Clone(key)
		}
	}
	return f.frame, nil
}
