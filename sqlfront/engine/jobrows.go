package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/wire"
	"github.com/shoaldb/shoal/txn"
)

// batchRows is how many rows a job writes in one transaction. Writers may wait for a batch.
const batchRows = 1000

// worker is the session in which a job reads and writes rows.
type worker struct {
	*Session
	job      *job
	user     *catalog.User
	snapshot *catalog.Snapshot
}

// work calls do in a transaction, which it commits. The reads of SQL go through a second one.
func (j *job) work(ctx context.Context, do func(*worker) error) error {
	e := j.session.engine
	w := &worker{Session: e.NewSession(j.session.host, Client{}, e.config.Txns.NewTxn()), job: j, user: e.catalog.NewUser()}
	defer w.user.Close()
	w.transactor, w.owner = w, j.owner
	w.source = w.newEnv(e.config.Txns.NewTxn())
	w.Env.Settings = j.session.Env.Settings
	w.source.Settings = w.Env.Settings
	defer w.source.Txn.Rollback()
	defer w.Env.Txn.Rollback()

	w.source.Txn.Begin(txn.Options{})
	w.source.Begin(ctx)
	err := w.begin(ctx)
	if err == nil {
		err = do(w)
	}
	if err == nil {
		err = w.commit(ctx)
	}
	// The statement has not taken effect, whatever became of a batch.
	if errors.Is(err, txn.ErrOutcomeUnknown) {
		return txn.ErrLocksLost
	}
	return err
}

func (w *worker) begin(ctx context.Context) (err error) {
	w.Env.Txn.Begin(txn.Options{LockWait: w.job.session.Settings().TableLockWait})
	w.Env.Txn.Statement()
	w.Env.Begin(ctx)
	if w.snapshot, err = w.user.Refresh(ctx, w.Env.Txn.Incarnation()); err != nil {
		return err
	}
	if w.See(w.snapshot); !w.job.livesIn(w.snapshot) {
		return catalog.ErrOvertaken
	}
	return nil
}

func (w *worker) commit(ctx context.Context) error {
	if err := w.Env.Flush(); err != nil {
		return err
	}
	return w.Env.Txn.Commit(ctx)
}

func (w *worker) Use(t *catalog.Table, _ Access) error { return w.user.Use(t) }
func (w *worker) Isolation() txn.Isolation             { return txn.RepeatableRead }

func (w *worker) Predates(context.Context, *catalog.Table, layout.Timestamp) (bool, error) {
	return false, nil
}

func (w *worker) Run(ctx context.Context, stmt *Statement, params []codec.Value, out Output) (Result, error) {
	stmt.trusted = true
	return w.Query(ctx, stmt, params, w.Env.Txn.Savepoint(), out)
}

// query runs SQL and returns its rows.
func (w *worker) query(ctx context.Context, format string, args ...any) (out collector, result Result, err error) {
	stmt, err := w.ParseOne(ctx, fmt.Sprintf(format, args...))
	if err == nil {
		result, err = w.Run(ctx, stmt, nil, &out)
	}
	return out, result, err
}

func qualified(t *catalog.Table) string { return quoteName(t.Database) + "." + quoteName(t.Name) }

// oldTable returns the name under which a worker finds the old table, which may be a temporary one of the client's.
func (w *worker) oldTable() string {
	if w.job.old.IsTemporary() {
		w.See(w.snapshot.Showing(w.snapshot.TableByID(w.job.old.ID), w.owner))
	}
	return qualified(w.job.old)
}

// buildIndexes takes the added indexes from delete only to write only, and fills them in.
func (j *job) buildIndexes(ctx context.Context) error {
	if len(j.added) == 0 {
		return nil
	}
	err := j.step(ctx, func(d *catalog.Draft) error {
		return d.EditTable(d.TableByID(j.old.ID), func(t *catalog.Table) error {
			for _, ix := range j.added {
				t.Index(ix.ID).Stage = catalog.WriteOnly
			}
			return nil
		})
	})
	for i := 0; i < len(j.added) && err == nil; i++ {
		err = j.backfill(ctx, len(j.old.Indexes)+i)
	}
	return err
}

func (j *job) backfill(ctx context.Context, position int) error {
	var from []byte
	for {
		var next []byte
		err := j.work(ctx, func(w *worker) error {
			t := w.snapshot.TableByID(j.old.ID)
			err := w.user.Use(t)
			if err == nil {
				next, err = w.Env.Backfill(compiledOf(t).rows.Indexes[position], from, batchRows)
			}
			return err
		})
		switch {
		case errors.Is(err, txn.ErrAborted), errors.Is(err, catalog.ErrStale):
		case err != nil || next == nil:
			return err
		default:
			from = next
		}
	}
}

// copyRows fills the shadow from the old table, which is frozen.
func (j *job) copyRows(ctx context.Context) (result Result, err error) {
	var to, from []string
	for _, c := range visibleColumns(j.shadow) {
		switch p := j.old.Position(c.ID); {
		case c.Generated != "":
		case p >= 0:
			to, from = append(to, quoteName(c.Name)), append(from, quoteName(j.old.Columns[p].Name))
		case !c.Nullable && c.Default == "" && !c.AutoIncrement:
			zero, err := j.session.literal(&c.Type, c.Type.Zero())
			if err != nil {
				return Result{}, err
			}
			to, from = append(to, quoteName(c.Name)), append(from, zero)
		}
	}
	err = j.work(ctx, func(w *worker) error {
		rows := 0
		w.inserted = func() error {
			if rows++; rows%batchRows != 0 {
				return nil
			}
			if err := w.commit(ctx); err != nil {
				return err
			}
			return w.begin(ctx)
		}
		if j.old.AutoIncrementColumn() != nil {
			if err := w.keepZeros(); err != nil {
				return err
			}
		}
		_, result, err = w.query(ctx, "INSERT INTO %s (%s) SELECT %s FROM %s",
			qualified(j.shadow), strings.Join(to, ", "), strings.Join(from, ", "), w.oldTable())
		return err
	})
	return Result{Affected: result.Affected}, err
}

// keepZeros keeps a stored 0 from being taken for a request for an AUTO_INCREMENT value.
func (w *worker) keepZeros() error {
	settings := w.Env.Settings
	err := w.SetSessionVariable(w.Context(), "sql_mode", "NO_AUTO_VALUE_ON_ZERO")
	w.Settings()
	w.Env.Settings = settings
	return err
}

// fill runs the SELECT of a CREATE TABLE in the client's transaction, which a temporary table leaves open.
func (j *job) fill(ctx context.Context) (Result, error) {
	s := j.session
	// The session must see its own temporary tables, so the shadow becomes one of them for the while.
	own := s.temporaryOwner()
	err := j.step(ctx, func(d *catalog.Draft) error {
		return d.EditTable(j.shadow, func(t *catalog.Table) error { t.Temporary = own; return nil })
	})
	if err != nil {
		return Result{}, err
	}
	insert := &sqlparser.Insert{
		Action:  sqlparser.InsertStr,
		Table:   sqlparser.TableName{DbQualifier: sqlparser.NewTableIdent(j.shadow.Database), Name: sqlparser.NewTableIdent(j.shadow.Name)},
		Columns: mapped(j.selected, sqlparser.NewColIdent),
		Rows:    j.ddl().OptSelect.Select,
	}
	result, err := s.transactor.Run(ctx, &Statement{AST: insert, Text: j.stmt.Text, trusted: true}, nil, &collector{})
	if err == nil && !j.target.IsTemporary() {
		_, err = s.transactor.Run(ctx, &Statement{AST: &sqlparser.Commit{}}, nil, nil)
	}
	returned := j.step(context.WithoutCancel(ctx), func(d *catalog.Draft) error {
		return d.EditTable(d.TableByID(j.shadow.ID), func(t *catalog.Table) error { t.Temporary = j.owner; return nil })
	})
	return result, errors.Join(err, returned)
}

// verify checks the rows, which are frozen, against the new constraints, and sets the counter above them.
func (j *job) verify(ctx context.Context) error {
	column := j.target.AutoIncrementColumn()
	setsCounter := column != nil && (j.counter != 0 || j.shadow != nil)
	if len(j.checks)+len(j.keys) == 0 && !setsCounter {
		return nil
	}
	return j.work(ctx, func(w *worker) error {
		rows, counter := w.oldTable(), j.old.AutoIncrementCounter()
		if j.shadow != nil {
			rows, counter = qualified(j.shadow), j.shadow.AutoIncrementCounter()
		}
		for _, check := range j.checks {
			if out, _, err := w.query(ctx, "SELECT 1 FROM %s WHERE NOT (%s) LIMIT 1", rows, check.Expression); err != nil {
				return err
			} else if len(out.rows) > 0 {
				return sqlError(3819, "HY000", "Check constraint '%s' is violated.", check.Name)
			}
		}
		for _, key := range j.keys {
			if err := w.verifyKey(ctx, rows, key); err != nil {
				return err
			}
		}
		if setsCounter {
			return w.setCounter(ctx, rows, column, counter)
		}
		return nil
	})
}

func (w *worker) verifyKey(ctx context.Context, children string, key catalog.ForeignKey) error {
	parents := quoteName(key.ParentDatabase) + "." + quoteName(key.ParentTable)
	if refersTo(key, w.job.target) {
		parents = children
	}
	var present, matching []string
	for i, column := range key.Columns {
		present = append(present, "c."+quoteName(column)+" IS NOT NULL")
		matching = append(matching, "p."+quoteName(key.ParentColumns[i])+" = c."+quoteName(column))
	}
	out, _, err := w.query(ctx, "SELECT 1 FROM %s c LEFT JOIN %s p ON %s WHERE %s AND p.%s IS NULL LIMIT 1",
		children, parents, strings.Join(matching, " AND "), strings.Join(present, " AND "), quoteName(key.ParentColumns[0]))
	if len(out.rows) > 0 {
		return sqlError(1452, "23000", "Cannot add or update a child row: a foreign key constraint fails (%s, CONSTRAINT %s)",
			qualified(w.job.target), quoteName(key.Name))
	}
	return err
}

func (w *worker) setCounter(ctx context.Context, rows string, column *catalog.Column, counter uint64) (err error) {
	j, counters := w.job, w.engine.config.Cluster
	next := j.counter
	if next == 0 && j.old.AutoIncrementColumn() != nil {
		if next, err = counters.Reserve(ctx, j.old.AutoIncrementCounter(), 0, 0); err != nil {
			return err
		}
	}
	name := column.Name
	if j.shadow == nil {
		name = j.old.Columns[j.old.Position(column.ID)].Name
	}
	out, _, err := w.query(ctx, "SELECT CAST(%[1]s AS UNSIGNED) FROM %[2]s WHERE %[1]s > 0 ORDER BY %[1]s DESC LIMIT 1", quoteName(name), rows)
	if err != nil {
		return err
	}
	for _, row := range out.rows {
		highest, _ := row[0].(uint64)
		next = max(next, highest, highest+1)
	}
	return counters.SetCounter(ctx, counter, max(next, 1))
}

// inTargetsName keeps the shadow's name out of an error.
func (j *job) inTargetsName(err error) error {
	if j.shadow == nil || !strings.Contains(err.Error(), j.shadow.Name) {
		return err
	}
	e := ClientError(err)
	return wire.Errorf(e.Number, e.State, "%s", strings.ReplaceAll(e.Message, j.shadow.Name, j.target.Name))
}
