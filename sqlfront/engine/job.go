package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
)

// cleanupPatience is how long a statement whose outcome is decided waits to tidy up.
const cleanupPatience = 2 * time.Second

// job does the work on rows that a statement's edits call for, and then publishes them.
// Until then nobody sees any of them, and if it fails or its node dies, nobody will.
type job struct {
	*definition
	owner catalog.Owner
	edits *catalog.Draft
	// old is the stored table, or nil for CREATE TABLE ... SELECT, and target what it is to become.
	old, target *catalog.Table
	// shadow, if set, is a temporary table that is filled with target's rows and then takes its place.
	shadow *catalog.Table
	// added are the indexes to build in place.
	added []catalog.Index
}

// conclude completes the draft. If rows need work, it postpones the edits, makes
// the draft the first step of a job, and returns the job.
func (d *definition) conclude(ctx context.Context, owner catalog.Owner) (*job, error) {
	if d.Database(clusterDatabaseName) != nil || !reflect.ValueOf(d.Contents(clusterDatabaseName)).IsZero() {
		return nil, errReadOnlyDatabase(clusterDatabaseName)
	}
	j := &job{definition: d, owner: owner}
	for _, t := range d.ChangedTables() {
		old := d.Base().TableByID(t.ID)
		switch {
		case old == nil && d.selected == nil:
			if err := d.introduce(ctx, t); err != nil {
				return nil, err
			}
		case old == nil || d.needsJob(old, t):
			j.old, j.target = old, t
		}
	}
	if j.target == nil {
		return nil, d.touchParents(catalog.Owner{})
	}
	j.edits = d.Postpone()
	return j, j.begin(ctx)
}

// introduce prepares a table whose id is new.
func (d *definition) introduce(ctx context.Context, t *catalog.Table) (err error) {
	e := d.session.engine
	if t.Since, err = e.now(ctx); err != nil || t.AutoIncrementColumn() == nil {
		return err
	}
	return e.config.Cluster.SetCounter(ctx, t.AutoIncrementCounter(), max(d.counter, 1))
}

// touchParents stores the parents of new foreign keys anew, so that the step waits for
// their writers, which do not know of the child. A job also freezes them.
func (d *definition) touchParents(job catalog.Owner) error {
	for _, key := range d.keys {
		if parent := d.Table(key.ParentDatabase, key.ParentTable, catalog.Owner{}); parent != nil && parent.Version != d.Version() {
			if err := d.EditTable(parent, func(t *catalog.Table) error { t.Job, t.Frozen = job, job != catalog.Owner{}; return nil }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *definition) needsJob(old, t *catalog.Table) bool {
	sameIndex := func(a, b catalog.Index) bool { return a.ID == b.ID }
	return d.needsFreeze(old, t) || !slices.EqualFunc(old.Indexes, t.Indexes, sameIndex)
}

// needsFreeze reports whether writers under the old descriptor would undo the change, or break its constraints.
func (d *definition) needsFreeze(old, t *catalog.Table) bool {
	return !reflect.DeepEqual(old.Columns, t.Columns) || len(d.checks)+len(d.keys) > 0 || d.counter != 0
}

func (j *job) needsRewrite() bool {
	old, t := j.old, j.target
	if old.Primary().ID != t.Primary().ID {
		return true
	}
	for i := range t.Columns {
		c := &t.Columns[i]
		p := old.Position(c.ID)
		// New constraints are checked, and new indexes built, under the old columns.
		if (p < 0 || old.Columns[p].Name != c.Name) && len(j.checks)+len(j.keys) > 0 || p < 0 && j.indexes(c.ID) {
			return true
		}
		if p < 0 && computedPerRow(c) || p >= 0 && !keepsValues(&old.Columns[p], c) {
			return true
		}
	}
	return false
}

func (j *job) indexes(column codec.ColumnID) bool {
	return slices.ContainsFunc(j.target.Indexes, func(ix catalog.Index) bool {
		return slices.ContainsFunc(ix.Columns, func(part catalog.IndexColumn) bool { return part.Column == column })
	})
}

// keepsValues reports whether every stored value of a column, and every key made of it, stays right.
func keepsValues(old, c *catalog.Column) bool {
	widened := old.Type
	switch {
	case old.Type.ID == codec.TypeVarChar:
		widened.Length = max(widened.Length, c.Type.Length)
	case old.Type.IsInteger() && c.Type.IsInteger():
		widened.ID, widened.Length = max(widened.ID, c.Type.ID), c.Type.Length
	case old.Type.ID == codec.TypeEnum && len(c.Type.Members) > len(widened.Members):
		widened.Members = slices.Concat(widened.Members, c.Type.Members[len(widened.Members):])
	}
	return reflect.DeepEqual(widened, c.Type) && old.Nullable == c.Nullable && old.Generated == c.Generated && (old.AutoIncrement || !c.AutoIncrement)
}

// begin is the job's first step.
func (j *job) begin(ctx context.Context) error {
	if j.old == nil || j.needsRewrite() {
		if err := j.addShadow(ctx); err != nil || j.old == nil {
			return err
		}
	} else {
		j.added = slices.DeleteFunc(slices.Clone(j.target.Indexes), func(ix catalog.Index) bool { return j.old.Index(ix.ID) != nil })
	}
	err := j.EditTable(j.old, func(t *catalog.Table) error {
		t.Job, t.Frozen, t.LastIndex = j.owner, j.shadow != nil || j.needsFreeze(j.old, j.target), j.target.LastIndex
		for _, ix := range j.added {
			ix.Stage = catalog.DeleteOnly
			t.Indexes = append(t.Indexes, ix)
		}
		return nil
	})
	return errors.Join(err, j.touchParents(j.owner))
}

func (j *job) addShadow(ctx context.Context) error {
	if j.old == nil && len(j.target.ForeignKeys) > 0 {
		return Unsupported("foreign keys in CREATE TABLE ... SELECT")
	}
	t := j.target.Clone()
	t.Temporary, t.LockedBy, t.ForeignKeys, t.Triggers, t.Since = j.owner, catalog.Owner{}, nil, nil, 0
	if j.old != nil {
		t.ID = j.NewTableID()
	}
	t.Name, j.shadow = fmt.Sprintf("#sql-%d", t.ID), t
	for i := range t.Columns {
		t.Columns[i].Missing = codec.Null
	}
	if t.AutoIncrementColumn() != nil {
		if err := j.session.engine.config.Cluster.SetCounter(ctx, t.AutoIncrementCounter(), max(j.counter, 1)); err != nil {
			return err
		}
	}
	return j.PutTable(t)
}

func (j *job) run(ctx context.Context) (result Result, err error) {
	options := j.session.changeOptions(j.owner)
	defer func() {
		if err != nil {
			options.Wait = cleanupPatience
		}
		_ = j.session.engine.catalog.Finish(ctx, j.owner, options)
	}()
	switch {
	case j.old == nil:
		result, err = j.fill(ctx)
	case j.shadow != nil:
		result, err = j.copyRows(ctx)
	default:
		err = j.buildIndexes(ctx)
	}
	if err == nil && j.old != nil {
		err = j.verify(ctx)
	}
	if err != nil {
		return Result{}, j.inTargetsName(err)
	}
	return result, stored(j.step(ctx, func(d *catalog.Draft) error { return j.publish(ctx, d) }))
}

// step makes a change unless others have taken the job for dead.
func (j *job) step(ctx context.Context, edit func(*catalog.Draft) error) error {
	return j.session.engine.catalog.Change(ctx, j.session.changeOptions(j.owner), func(d *catalog.Draft) error {
		if !j.livesIn(d.Snapshot) {
			return catalog.ErrOvertaken
		}
		return edit(d)
	})
}

func (j *job) livesIn(s *catalog.Snapshot) bool {
	if !j.session.engine.catalog.Lives(j.owner) || j.shadow != nil && s.TableByID(j.shadow.ID) == nil {
		return false
	}
	return j.old == nil || s.TableByID(j.old.ID) != nil && s.TableByID(j.old.ID).Job == j.owner
}

// publish applies the statement's edits. The table stays frozen until they have settled,
// and the indexes that they drop are kept up until nobody reads them.
func (j *job) publish(ctx context.Context, d *catalog.Draft) error {
	now, err := j.session.engine.now(ctx)
	if err != nil {
		return err
	}
	var marked *catalog.Table
	if j.old != nil {
		marked = d.TableByID(j.old.ID)
	}
	if err := d.Resume(j.edits, j.owner); err != nil {
		return err
	}
	if j.shadow != nil {
		d.DropTable(j.shadow)
	}
	return d.EditTable(d.TableByID(j.target.ID), func(t *catalog.Table) error {
		if marked != nil {
			t.Job, t.Frozen, t.LockedBy = j.owner, marked.Frozen, marked.LockedBy
		}
		if j.shadow != nil {
			t.ID, t.Columns = j.shadow.ID, j.shadow.Columns
			if !t.IsTemporary() {
				t.Since = now
			}
			return nil
		}
		for _, ix := range j.added {
			t.Index(ix.ID).Since = now
		}
		for _, ix := range j.old.Indexes {
			// An index that has lost a column cannot be kept up. Its table is frozen instead.
			if t.Index(ix.ID) == nil && !t.Frozen {
				ix.Stage = catalog.WriteOnly
				t.Indexes = append(t.Indexes, ix)
			}
		}
		return nil
	})
}
