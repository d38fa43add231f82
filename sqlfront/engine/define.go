package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shoaldb/shoal/sqlfront/catalog"
)

// definition is a DDL statement's draft, with what the statement asks for that descriptors do not show.
type definition struct {
	*catalog.Draft
	session *Session
	stmt    *Statement

	affected uint64
	// counter is the AUTO_INCREMENT option, or zero.
	counter uint64
	// checks and keys are the new constraints, which the existing rows must meet.
	checks []catalog.Check
	keys   []catalog.ForeignKey
	// selected names the columns that CREATE TABLE ... SELECT fills.
	selected []string
}

func definitionOf(ctx *sql.Context) (*definition, error) {
	if d := sessionOf(ctx).running.definition; d != nil {
		return d, nil
	}
	return nil, sqlError(1422, "HY000", "Explicit or implicit commit is not allowed in stored function or trigger.")
}

func define(ctx *sql.Context, edit func(*definition) error) error {
	d, err := definitionOf(ctx)
	if err != nil {
		return err
	}
	return edit(d)
}

// clauses returns the statement's clauses, of which ALTER TABLE may have several.
func (d *definition) clauses() []*sqlparser.DDL {
	switch n := d.stmt.AST.(type) {
	case *sqlparser.DDL:
		return []*sqlparser.DDL{n}
	case *sqlparser.AlterTable:
		return n.Statements
	default:
		return nil
	}
}

// ddl returns the only clause, or an empty one.
func (d *definition) ddl() *sqlparser.DDL {
	if n, ok := d.stmt.AST.(*sqlparser.DDL); ok {
		return n
	}
	return &sqlparser.DDL{}
}

func (d *definition) missingTable(database, name string) error {
	if d.ddl().IfExists {
		return nil
	}
	return sql.ErrUnknownTable.New(database + "." + name)
}

func (s *Session) temporaryOwner() catalog.Owner {
	if !s.engine.catalog.Lives(s.owner) {
		s.engine.catalog.Abandon(s.owner)
		s.owner = s.engine.catalog.NewOwner()
	}
	return s.owner
}

func (s *Session) changeOptions(job catalog.Owner) catalog.ChangeOptions {
	return catalog.ChangeOptions{As: []catalog.Owner{s.locker, job}, Wait: s.Settings().TableLockWait}
}

// stored drops the error of a statement's last step that says only that the step is still spreading.
func stored(err error) error {
	if errors.Is(err, catalog.ErrUnsettled) {
		return nil
	}
	return err
}

// Define runs DDL, in transactions of its own. The session must use no table, but for temporary ones.
func (s *Session) Define(ctx context.Context, stmt *Statement) (result Result, err error) {
	defer s.contain(&err)
	switch stmt.AST.(type) {
	case *sqlparser.LockTables, *sqlparser.UnlockTables:
		s.UnlockTables(ctx)
	}
	if _, unlocks := stmt.AST.(*sqlparser.UnlockTables); unlocks {
		return Result{}, nil
	}

	owner := s.engine.catalog.NewOwner()
	defer s.engine.catalog.Abandon(owner)
	options := s.changeOptions(owner)
	options.Idle = true
	var pending *job
	err = s.engine.catalog.Change(ctx, options, func(draft *catalog.Draft) error {
		s.ClearWarnings()
		d := &definition{Draft: draft, session: s, stmt: stmt}
		if err := d.edit(ctx); err != nil {
			return err
		}
		result.Affected = d.affected
		pending, err = d.conclude(ctx, owner)
		return err
	})
	if pending == nil {
		err = stored(err)
	} else if err == nil {
		result, err = pending.run(ctx)
	}
	s.GetLastQueryInfo().RowCount.Store(int64(result.Affected))
	return result, err
}

// edit has the engine apply the statement to the draft.
func (d *definition) edit(ctx context.Context) (err error) {
	s := d.session
	x, err := s.start(d.stmt)
	defer s.finish(x, &err)
	if err == nil && d.stmt.changesAccounts() {
		x.analyzer, err = newGuardedAnalyzer(d.Accounts(), d.Draft)
		s.checkPrivilegesWith(x.analyzer)
	}
	if err != nil {
		return err
	}
	x.definition, x.describes = d, true
	c := s.newContext(ctx, d.stmt.Text)

	// The engine renames only within the default database.
	isRename := func(clause *sqlparser.DDL) bool {
		return clause.Action == sqlparser.RenameStr && len(clause.FromTables) > 0
	}
	pieces := []sqlparser.Statement{d.stmt.AST}
	if alter, ok := d.stmt.AST.(*sqlparser.AlterTable); ok {
		pieces = piecesOf(alter, slices.DeleteFunc(slices.Clone(alter.Statements), isRename))
	} else if isRename(d.ddl()) {
		pieces = nil
	}
	for _, tree := range pieces {
		if err := d.apply(c, x, tree); err != nil {
			return err
		}
	}
	for _, clause := range d.clauses() {
		if isRename(clause) {
			err = errors.Join(err, d.rename(c, x, clause))
		}
	}
	return err
}

// piecesOf splits ALTER TABLE, since the engine checks every clause against the table as it was. Indexes
// and constraints are dropped first and added last. Clauses that are valid only together stay together.
func piecesOf(alter *sqlparser.AlterTable, clauses []*sqlparser.DDL) (pieces []sqlparser.Statement) {
	rank := func(c *sqlparser.DDL) int {
		switch {
		case c.ColumnAction != "" && c.TableSpec != nil && bool(c.TableSpec.Columns[0].Type.Autoincrement),
			c.IndexSpec != nil && c.IndexSpec.Type == sqlparser.PrimaryStr:
			return 2
		case c.ConstraintAction == sqlparser.DropStr:
			return -1
		case c.IndexSpec != nil && c.IndexSpec.Action == sqlparser.DropStr:
			return 0
		case c.IndexSpec != nil || c.ConstraintAction != "":
			return 3
		default:
			return 1
		}
	}
	together := slices.ContainsFunc(clauses, func(c *sqlparser.DDL) bool { return rank(c) == 2 && c.ColumnAction != "" })
	if !together {
		slices.SortStableFunc(clauses, func(a, b *sqlparser.DDL) int { return rank(a) - rank(b) })
	}
	for len(clauses) > 0 {
		count := 1
		for count < len(clauses) && (together || rank(clauses[0]) == 2 && rank(clauses[count]) == 2) {
			count++
		}
		pieces = append(pieces, &sqlparser.AlterTable{Auth: alter.Auth, Table: alter.Table, Statements: clauses[:count]})
		clauses = clauses[count:]
	}
	return pieces
}

func (d *definition) apply(ctx *sql.Context, x *execution, tree sqlparser.Statement) error {
	node, flags, err := x.plan(ctx, tree, nil)
	if dropped := d.ddl().FromTables; sql.ErrTableNotFound.Is(err) && len(dropped) > 0 {
		return sql.ErrUnknownTable.New(sqlparser.String(dropped))
	}
	if err != nil {
		return err
	}
	switch n := node.(type) {
	case *plan.LockTables:
		return d.lockTables(ctx, n)
	case *plan.TableCopier:
		node, d.selected = n.Destination, mapped(n.Source.Schema(ctx), func(c *sql.Column) string { return c.Name })
	case *plan.CreateDB, *plan.CreateSchema:
		d.affected = 1
	}
	_, err = x.execute(ctx, node, flags, nil)
	return err
}

func (d *definition) rename(ctx *sql.Context, x *execution, clause *sqlparser.DDL) error {
	if err := x.analyzer.Catalog.AuthHandler.HandleAuth(ctx, nil, clause.Auth); err != nil {
		return err
	}
	databaseOf := func(name sqlparser.TableName) string {
		if name.DbQualifier.IsEmpty() {
			return ctx.GetCurrentDatabase()
		}
		return name.DbQualifier.String()
	}
	for i, from := range clause.FromTables {
		to := clause.ToTables[i]
		if databaseOf(from) == "" || databaseOf(to) == "" {
			return sql.ErrNoDatabaseSelected.New()
		}
		t, target := d.Table(databaseOf(from), from.Name.String(), d.session.owner), d.Database(databaseOf(to))
		switch {
		case t == nil && d.View(databaseOf(from), from.Name.String()) != nil:
			return Unsupported("renaming a view")
		case t == nil:
			return sql.ErrTableNotFound.New(from.Name.String())
		case target == nil:
			return sql.ErrDatabaseNotFound.New(databaseOf(to))
		}
		if err := d.renameTable(t, target.Name, to.Name.String()); err != nil {
			return err
		}
	}
	return nil
}

func (d *definition) renameTable(t *catalog.Table, database, name string) error {
	if len(t.Triggers) > 0 {
		return Unsupported("renaming a table that has triggers")
	}
	if err := d.checkFree(database, name, t.Temporary); err != nil && (!strings.EqualFold(name, t.Name) || database != t.Database) {
		return err
	}
	follow := func(child *catalog.Table) {
		for i, key := range child.ForeignKeys {
			if refersTo(key, t) {
				child.ForeignKeys[i].ParentDatabase, child.ForeignKeys[i].ParentTable = database, name
			}
		}
	}
	for _, child := range d.Children(t) {
		if child != t {
			if err := d.EditTable(child, func(edited *catalog.Table) error { follow(edited); return nil }); err != nil {
				return err
			}
		}
	}
	return d.EditTable(t, func(renamed *catalog.Table) error {
		renamed.Database, renamed.Name = database, name
		for i, key := range renamed.ForeignKeys {
			if number, generated := strings.CutPrefix(key.Name, t.Name+"_ibfk_"); generated {
				renamed.ForeignKeys[i].Name = name + "_ibfk_" + number
			}
		}
		follow(renamed)
		return nil
	})
}

func (d *definition) checkFree(database, name string, owner catalog.Owner) error {
	t := d.Table(database, name, owner)
	if t != nil && t.Temporary == owner || d.View(database, name) != nil {
		return sql.ErrTableAlreadyExists.New(name)
	}
	return checkName(name)
}

// lockTables marks the tables as the session's, which holds up the writes of all others.
func (d *definition) lockTables(ctx *sql.Context, n *plan.LockTables) (err error) {
	s := d.session
	if s.locker == (catalog.Owner{}) {
		s.locker = s.engine.catalog.NewOwner()
	}
	s.readLocked = nil
	for _, lock := range n.Locks {
		eachTable(ctx, lock.Table, true, func(node sql.TableNode) {
			t := unwrap(node.UnderlyingTable())
			if t == nil || t.IsTemporary() {
				return
			}
			if !lock.Write {
				s.readLocked = append(s.readLocked, t.stored.ID)
			}
			err = errors.Join(err, t.edit(func(t *catalog.Table) error { t.LockedBy = s.locker; return nil }))
		})
	}
	return err
}

// HoldsTableLocks reports whether LOCK TABLES is in force.
func (s *Session) HoldsTableLocks() bool { return s.locker != catalog.Owner{} }

// UnlockTables ends LOCK TABLES. What it cannot do soon is done in the background.
func (s *Session) UnlockTables(ctx context.Context) {
	if s.HoldsTableLocks() {
		_ = s.engine.catalog.Finish(ctx, s.locker, catalog.ChangeOptions{Wait: cleanupPatience})
		s.locker, s.readLocked = catalog.Owner{}, nil
	}
}
