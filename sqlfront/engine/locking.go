package engine

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/txn"
)

// lockPlan says how a statement's scans lock. The engine tells a table neither of a locking
// clause nor that it feeds an UPDATE. A table that is named twice gets the stronger lock.
type lockPlan struct {
	byName map[string]txn.Locking
	// others is for the tables inside views, derived tables and triggers.
	others txn.Locking
	// limit is the statement's LIMIT, so that a scan does not lock far ahead of it; or zero.
	limit int
}

func (p *lockPlan) of(table string) txn.Locking {
	if how, ok := p.byName[strings.ToLower(table)]; ok {
		return how
	}
	return p.others
}

func (p *lockPlan) raise(table string, how txn.Locking) {
	if p.byName == nil {
		p.byName = map[string]txn.Locking{}
	}
	table = strings.ToLower(table)
	if known, ok := p.byName[table]; !ok || known.Mode < how.Mode {
		p.byName[table] = how
	}
}

func (s *Session) planLocks(stmt *Statement, params []codec.Value) lockPlan {
	var p lockPlan
	if outer := s.running.outer; outer != nil && outer.insideTrigger() {
		p.others = outer.locks.others
	}
	// As in InnoDB, what a write has read must not change before it commits.
	if stmt.writes() && s.source == nil && s.transactor.Isolation() != txn.ReadCommitted {
		p.others.Mode = txn.Shared
	}
	p.limit = limitOf(stmt.AST, params)
	plain := p.others
	outermost := true
	_ = sqlparser.Walk(func(node sqlparser.SQLNode) (bool, error) {
		var clause *sqlparser.Lock
		switch n := node.(type) {
		case *sqlparser.Select:
			clause = n.Lock
			p.addSelect(n.From, clause, stmt.locking(clause, plain), plain)
		case *sqlparser.SetOp:
			clause = n.Lock
			if last, ok := n.Right.(*sqlparser.Select); ok {
				p.addSelect(last.From, clause, stmt.locking(clause, plain), plain)
			}
		default:
			return true, nil
		}
		if outermost && clause != nil && len(clause.Tables) == 0 {
			p.others = stmt.locking(clause, plain)
		}
		outermost = false
		return true, nil
	}, stmt.AST)
	return p
}

func limitOf(tree sqlparser.Statement, params []codec.Value) int {
	var limit *sqlparser.Limit
	switch n := tree.(type) {
	case *sqlparser.Select:
		limit = n.Limit
	case *sqlparser.Update:
		limit = n.Limit
	case *sqlparser.Delete:
		limit = n.Limit
	}
	if limit == nil {
		return 0
	}
	text := sqlparser.String(limit.Rowcount)
	if mark, err := strconv.Atoi(strings.TrimPrefix(text, ":v")); err == nil && text[0] == ':' && mark <= len(params) {
		text = params[mark-1].String()
	}
	count, _ := strconv.ParseUint(text, 10, 16)
	return int(count)
}

func (s *Statement) locking(clause *sqlparser.Lock, otherwise txn.Locking) txn.Locking {
	if clause == nil || clause.Type == "" {
		return otherwise
	}
	how := txn.Locking{Mode: txn.Exclusive}
	if s.sharesLocks || clause.Type == sqlparser.ShareModeStr {
		how.Mode = txn.Shared
	}
	if strings.HasSuffix(clause.Type, " nowait") {
		how.Policy = txn.NoWait
	} else if strings.HasSuffix(clause.Type, " skip locked") {
		how.Policy = txn.SkipLocked
	}
	return how
}

func (p *lockPlan) addSelect(from sqlparser.TableExprs, clause *sqlparser.Lock, how, plain txn.Locking) {
	_ = sqlparser.Walk(func(node sqlparser.SQLNode) (bool, error) {
		source, ok := node.(*sqlparser.AliasedTableExpr)
		if !ok {
			_, isExpression := node.(sqlparser.Expr)
			return !isExpression, nil
		}
		if table, ok := source.Expr.(sqlparser.TableName); ok {
			named := func(t sqlparser.TableName) bool {
				return strings.EqualFold(t.Name.String(), source.As.String()) || strings.EqualFold(t.Name.String(), table.Name.String())
			}
			if clause != nil && len(clause.Tables) > 0 && !slices.ContainsFunc(clause.Tables, named) {
				p.raise(table.Name.String(), plain)
			} else {
				p.raise(table.Name.String(), how)
			}
		}
		return false, nil
	}, from)
}

// eachTable visits the tables of a plan, and with subqueries also those inside its expressions.
func eachTable(ctx *sql.Context, node sql.Node, subqueries bool, visit func(sql.TableNode)) {
	switch n := node.(type) {
	case *plan.IndexedTableAccess:
		visit(n.TableNode)
	case sql.TableNode:
		visit(n)
	case *plan.InsertInto:
		eachTable(ctx, n.Source, subqueries, visit)
	}
	if holder, ok := node.(sql.Expressioner); ok && subqueries {
		for _, e := range holder.Expressions() {
			sql.Inspect(ctx, e, func(ctx *sql.Context, e sql.Expression) bool {
				if subquery, ok := e.(*plan.Subquery); ok {
					eachTable(ctx, subquery.Query, true, visit)
				}
				return e != nil
			})
		}
	}
	for _, child := range node.Children() {
		if child != nil {
			eachTable(ctx, child, subqueries, visit)
		}
	}
}

// useTables registers a query's tables before it sends a row, while it can still start again.
func (s *Session) useTables(ctx *sql.Context, node sql.Node) (err error) {
	if _, selects := s.running.stmt.AST.(sqlparser.SelectStatement); !selects {
		return nil
	}
	eachTable(ctx, node, true, func(n sql.TableNode) {
		if t := unwrap(n.UnderlyingTable()); t != nil && err == nil {
			err = s.useToScan(ctx, t.stored, s.running.locks.of(t.Name()))
		}
	})
	return err
}

// lockTargets has the tables under an UPDATE or DELETE read with exclusive locks.
func (x *execution) lockTargets(ctx *sql.Context, source sql.Node) {
	if trigger, ok := source.(*plan.TriggerExecutor); ok {
		x.lockTargets(ctx, trigger.Left())
		return
	}
	eachTable(ctx, source, false, func(n sql.TableNode) { x.locks.raise(n.Name(), txn.Locking{Mode: txn.Exclusive}) })
}
