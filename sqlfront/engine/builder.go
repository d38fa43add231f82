package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/rowexec"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// builder is offered every node of a plan before the engine builds it: also those in subqueries
// and triggers. It builds the node itself, or refuses it, or declines with nil.
type builder struct{ base *rowexec.BaseBuilder }

var errNoFiles = sqlError(1290, "HY000", "Shoal reads and writes no files of the server's, so it cannot execute this statement")

func (b builder) Build(ctx *sql.Context, node sql.Node, row sql.Row) (sql.RowIter, error) {
	s := sessionOf(ctx)
	x := s.running
	if fixed, err := x.corrected(ctx, node); err != nil {
		return nil, err
	} else if fixed != nil {
		return b.base.Build(ctx, fixed, row)
	}
	var refusal error
	switch n := node.(type) {
	case *plan.Distinct:
		return b.buildDistinct(ctx, n, row)
	case *plan.SetOp:
		return b.buildSetOp(ctx, n, row)
	case *plan.HashLookup:
		collateHashJoin(ctx, n)
	case *plan.ShowCreateTable:
		if t := shownTable(n.Child); t != nil && !n.IsView {
			return t.showCreate(ctx)
		}
	case *plan.ShowColumns:
		if t := shownTable(n.Child); t != nil {
			return t.showColumns(n.Full), nil
		}
	case *plan.InsertInto:
		return b.buildInsert(ctx, x, n, row)
	case *plan.UpdateSource:
		return b.buildUpdateSource(ctx, n, row)
	case *plan.Update:
		x.lockTargets(ctx, n.Child)
		if !n.IsJoin {
			return b.buildUpdate(ctx, x, n, row)
		}
		x.hasWrite, refusal = true, refuseGrantTables(ctx, n.Child)
	case *plan.DeleteFrom:
		x.lockTargets(ctx, n.Child)
		x.hasWrite, refusal = true, refuseGrantTables(ctx, n.Child)
	case *plan.Truncate:
		refusal = refuseGrantTables(ctx, n.Child)
	case *plan.GroupBy:
		return b.buildGroupBy(ctx, n, row)
	case *plan.ShowStatus:
		variables := s.host.StatusVariables()
		return sql.RowsToRowIter(mapped(slices.Sorted(maps.Keys(variables)), func(name string) sql.Row {
			return sql.Row{name, fmt.Sprint(variables[name])}
		})...), nil
	case *plan.Kill:
		return sql.RowsToRowIter(sql.Row{types.NewOkResult(0)}), s.host.Kill(n.ConnID, n.Kt == plan.KillType_Query)
	case *plan.Set:
		refusal = s.checkSet(ctx, n)
	case *plan.LoadData:
		if !n.Local {
			refusal = errNoFiles
		}
	case *plan.Into:
		if n.Outfile != "" || n.Dumpfile != "" {
			refusal = errNoFiles
		}
	case *plan.CreateSpatialRefSys:
		refusal = Unsupported("CREATE SPATIAL REFERENCE SYSTEM")
	}
	return nil, refusal
}

// refuseGrantTables keeps writes off the engine's copy of the accounts, which is only this node's.
func refuseGrantTables(ctx *sql.Context, source sql.Node) (err error) {
	eachTable(ctx, source, false, func(n sql.TableNode) {
		if d := n.Database(); d != nil && strings.EqualFold(d.Name(), "mysql") {
			err = errReadOnlyDatabase(d.Name())
		}
	})
	return err
}

// checkSet guards global variables, which the engine lets anyone set.
func (s *Session) checkSet(ctx *sql.Context, n *plan.Set) error {
	for _, e := range n.Exprs {
		set, ok := e.(*expression.SetField)
		if !ok {
			continue
		}
		variable, ok := set.LeftChild.(*expression.SystemVar)
		if !ok || variable.Scope.IsSessionOnly() {
			continue
		}
		if !variable.Scope.IsGlobalOnly() {
			return Unsupported("SET PERSIST")
		}
		if err := s.requireGlobal(ctx, sql.PrivilegeType_Super); err != nil {
			return err
		}
		value, err := set.RightChild.Eval(ctx, nil)
		if err == nil {
			err = checkVariable(strings.ToLower(variable.Name), value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
