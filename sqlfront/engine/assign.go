package engine

import (
	"fmt"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
)

// store returns value, of type from if that is known, as a column holds it.
func (s *Session) store(column *catalog.Column, value any, from sql.Type, rowNumber int) (any, error) {
	if from != nil && !column.Type.IsNumber() {
		value = labelled(value, from)
	}
	v, err := s.Env.StoreEngine(column, value, rowNumber)
	if err != nil {
		return nil, err
	}
	return column.Type.ToEngine(v, s.Env.Settings.Zone)
}

// labelled returns the text of an ENUM or SET, which the engine holds as a number, and other values as they are.
func labelled(value any, t sql.Type) any {
	switch n := value.(type) {
	case uint16:
		if enum, ok := t.(sql.EnumType); ok {
			label, _ := enum.At(int(n))
			return label
		}
	case uint64:
		if set, ok := t.(sql.SetType); ok {
			labels, _ := set.BitsToString(n)
			return labels
		}
	}
	return value
}

// assignments are those of a SET list, then those of generated and ON UPDATE columns.
type assignments struct {
	session  *Session
	list     []assignment
	explicit int
}

type assignment struct {
	position int
	column   catalog.Column
	value    sql.Expression
}

func (s *Session) newAssignments(ctx *sql.Context, exprs *plan.UpdateExprs) (assignments, error) {
	a := assignments{session: s}
	if !exprs.HasUpdates() {
		return a, nil
	}
	a.explicit = len(exprs.ExplicitUpdateExprs())
	for _, e := range exprs.AllExpressions() {
		set, ok := e.(*expression.SetField)
		if !ok {
			return a, fmt.Errorf("assignment of type %T", e)
		}
		field, ok := set.LeftChild.(*expression.GetField)
		if !ok {
			return a, Unsupported("assignment to " + set.LeftChild.String())
		}
		t, err := codec.TypeOf(field.Type(ctx))
		if err != nil {
			return a, err
		}
		value, err := correct(ctx, set.RightChild)
		if err != nil {
			return a, err
		}
		a.list = append(a.list, assignment{field.Index(), catalog.Column{Name: field.Name(), Type: t, Nullable: true}, value})
	}
	return a, nil
}

// apply returns a changed copy of row. The derived columns follow only if another has changed.
func (a assignments) apply(ctx *sql.Context, row sql.Row, rowNumber int) (sql.Row, error) {
	changed := slices.Clone(row)
	for i := range a.list {
		if i == a.explicit && sameRow(ctx, row, changed) {
			break
		}
		set := &a.list[i]
		value, err := set.value.Eval(ctx, changed)
		if err == nil {
			changed[set.position], err = a.session.store(&set.column, value, set.value.Type(ctx), rowNumber)
		}
		if err != nil {
			return nil, err
		}
	}
	return changed, nil
}

func sameRow(ctx *sql.Context, a, b sql.Row) bool {
	return slices.EqualFunc(a, b, func(x, y any) bool { return identical(ctx, x, y) })
}

// validate applies NOT NULL, which may change row, and the checks.
func (t *table) validate(ctx *sql.Context, row sql.Row, checks sql.CheckConstraints) (err error) {
	for i := range visibleColumns(t.stored) {
		if column := &t.stored.Columns[i]; row[i] == nil && !column.Nullable {
			if row[i], err = t.session.store(column, nil, types.Null, 1); err != nil {
				return err
			}
		}
	}
	for _, check := range checks {
		if !check.Enforced {
			continue
		}
		if holds, err := sql.EvaluateCondition(ctx, check.Expr, row); err != nil {
			return err
		} else if sql.IsFalse(holds) {
			return sqlError(3819, "HY000", "Check constraint '%s' is violated.", check.Name)
		}
	}
	return nil
}

// skips reports whether IGNORE passes over a row that met err, and then warns of it.
func (t *table) skips(ignore bool, err error) bool {
	if !ignore || err == nil || t.x.failure != nil {
		return false
	}
	cause := ClientError(err)
	if cause.State != "23000" && cause.Number != 3819 {
		return false
	}
	t.session.Env.Warn(int(cause.Number), cause.Message)
	return true
}
