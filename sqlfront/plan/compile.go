package plan

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	engine "github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/txn"
)

// errRefused is wrapped by the reason for which the engine must run a statement.
var errRefused = errors.New("left to the engine")

func isRefusal(err error) bool { return errors.Is(err, errRefused) }

// refuse ends the compilation.
func refuse(format string, args ...any) {
	panic(exec.Unsupported(fmt.Sprintf(format, args...)))
}

// compiler turns one bound statement into a program.
type compiler struct {
	exec.Builder
	binder   Binder
	ctx      *sql.Context
	template *template
	params   []*exec.Expr
	bindings map[string]sql.Expression
	// hints are by the lower-case names of tables.
	hints map[string]*sqlparser.IndexHints
	// usedLists says which of the template's lists have been understood as such.
	usedLists []bool
	locking   txn.Locking

	tables  []*table
	columns map[sql.ColumnId]columnOf
	aliases map[sql.ColumnId]sql.Expression
	group   *grouping
	// write is set for a statement that changes its one table.
	write *writeScope
}

func compile(binder Binder, scope Scope, t *template, kinds []byte) (p *Plan, err error) {
	defer func() {
		switch reason := recover().(type) {
		case nil:
		case exec.Unsupported:
			p, err = nil, fmt.Errorf("%w: %s", errRefused, reason)
		default:
			panic(reason)
		}
	}()
	c := &compiler{
		Builder: exec.Builder{Collation: scope.Collation}, binder: binder, template: t, usedLists: make([]bool, len(t.lists)),
		bindings: map[string]sql.Expression{}, hints: map[string]*sqlparser.IndexHints{},
		columns: map[sql.ColumnId]columnOf{}, aliases: map[sql.ColumnId]sql.Expression{},
	}
	text := c.cutLockingClause(string(t.text))
	parsed, err := sqlparser.Parse(text)
	if err != nil {
		refuse("%v", err)
	}
	c.addHoles(kinds)
	c.readSyntax(parsed)
	bound, err := binder.Bind(parsed, text, c.bindings)
	if err != nil {
		return nil, err
	}
	c.ctx = binder.Context()
	p = &Plan{program: c.Program(c.statement(bound)), writes: c.write != nil, locks: c.locking.Mode != txn.NoLock}
	if slices.Contains(c.usedLists, false) {
		refuse("a list in an unexpected place")
	}
	for _, t := range c.tables {
		if !slices.Contains(p.tables, t.Table) {
			p.tables = append(p.tables, t.Table)
		}
	}
	return p, nil
}

var lockingClause = regexp.MustCompile(`(?i)\s(?:FOR\s+(UPDATE|SHARE)(?:\s+(NOWAIT|SKIP\s+LOCKED))?|LOCK\s+IN\s+SHARE\s+MODE)$`)

// cutLockingClause takes over the clause, which the engine parses only in part and then drops.
func (c *compiler) cutLockingClause(text string) string {
	match := lockingClause.FindStringSubmatch(text)
	if match == nil {
		return text
	}
	if c.locking.Mode = txn.Shared; strings.EqualFold(match[1], "UPDATE") {
		c.locking.Mode = txn.Exclusive
	}
	if strings.EqualFold(match[2], "NOWAIT") {
		c.locking.Policy = txn.NoWait
	} else if match[2] != "" {
		c.locking.Policy = txn.SkipLocked
	}
	return strings.TrimSuffix(text, match[0])
}

// readSyntax takes, or refuses, what would leave no trace in the bound plan.
func (c *compiler) readSyntax(parsed sqlparser.Statement) {
	query, isQuery := parsed.(*sqlparser.Select)
	if isQuery && query.Lock != nil && query.Lock.Type != "" || !isQuery && c.locking.Mode != txn.NoLock {
		refuse("this locking clause")
	}
	if isQuery && query.QueryOpts.SQLCalcFoundRows {
		refuse("SQL_CALC_FOUND_ROWS")
	}
	_ = sqlparser.Walk(func(node sqlparser.SQLNode) (bool, error) {
		switch n := node.(type) {
		case *sqlparser.AliasedTableExpr:
			if n.AsOf != nil || len(n.Partitions) > 0 {
				refuse("a table's version or partitions")
			}
			if name, ok := n.Expr.(sqlparser.TableName); ok {
				c.hints[strings.ToLower(cmp.Or(n.As.String(), name.Name.String()))] = n.Hints
			}
		case *sqlparser.Insert:
			if len(n.Partitions) > 0 {
				refuse("a table's partitions")
			}
		case *sqlparser.ComparisonExpr:
			c.shield(n.Left)
			c.shield(n.Right)
		case *sqlparser.CollateExpr:
			refuse("COLLATE")
		case *sqlparser.UnaryExpr:
			if n.Operator != sqlparser.UMinusStr {
				refuse("the operator %s", n.Operator)
			}
		}
		return true, nil
	}, parsed)
}

// shield hides a decimal literal in a variable, or the engine would round it to the scale of the column beside it.
func (c *compiler) shield(operand sqlparser.Expr) {
	literal, ok := operand.(*sqlparser.SQLVal)
	if !ok || literal.Type != sqlparser.FloatVal {
		return
	}
	text := string(literal.Val)
	v, ok := numberValue(text, !strings.ContainsAny(text, "eE"), false)
	if !ok {
		refuse("the number %s", text)
	}
	literal.Type, literal.Val = sqlparser.ValArg, []byte(":"+c.addVariable(c.Constant(v)))
}

// sample returns some value of a kind and scale.
func sample(kind codec.Kind, scale int) codec.Value {
	switch kind {
	case codec.KindNull:
		return codec.Null
	case codec.KindInt:
		return codec.Int(0)
	case codec.KindUint:
		return codec.Uint(0)
	case codec.KindFloat:
		return codec.Float(0)
	case codec.KindDecimal:
		return codec.Decimal(0, scale)
	case codec.KindBytes:
		return codec.Bytes(nil)
	case codec.KindDate:
		return codec.Date(codec.Civil{})
	case codec.KindDatetime:
		return codec.Datetime(codec.Civil{}, scale)
	case codec.KindTime:
		return codec.Time(0, scale)
	case codec.KindJSON:
		return codec.JSON("null")
	default:
		return codec.String("")
	}
}

func (c *compiler) addHoles(kinds []byte) {
	for i := range c.template.holes {
		c.addVariable(c.Param(i, sample(codec.Kind(kinds[2*i]), int(kinds[2*i+1]))))
	}
}

// addVariable returns the name of a typed variable that stands for x while the engine binds.
// The parser gives the same names to the holes, so those come first.
func (c *compiler) addVariable(x *exec.Expr) string {
	t, err := x.Type.Engine()
	if err != nil {
		refuse("%v", err)
	}
	c.params = append(c.params, x)
	name := "v" + strconv.Itoa(len(c.params))
	c.bindings[name] = &expression.BindVar{Name: name, Typ: t}
	return name
}

func holeOf(v *expression.BindVar) int {
	number, err := strconv.Atoi(strings.TrimPrefix(v.Name, "v"))
	if err != nil {
		refuse("the variable %s", v.Name)
	}
	return number - 1
}

// takeList returns the number of the template's list that passes a test, or -1.
func (c *compiler) takeList(test func(list) bool) int {
	at := slices.IndexFunc(c.template.lists, test)
	if at >= 0 {
		c.usedLists[at] = true
	}
	return at
}

func (c *compiler) statement(bound sql.Node) exec.Statement {
	switch n := bound.(type) {
	case *engine.InsertInto:
		return c.insert(n)
	case *engine.Update:
		return c.update(n)
	case *engine.DeleteFrom:
		return c.delete(n)
	default:
		return c.selectStatement(n)
	}
}
