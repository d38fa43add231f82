package engine

import (
	"encoding/binary"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/txn"
)

// lockedRows leads from the rows that the engine gives an editor back to the stored
// ones, which a write needs exactly, with their hidden keys.
type lockedRows struct {
	// byKey goes by the primary key, or without one by all values.
	byKey map[string][][]codec.Value
	// written holds the stored keys of the rows that have changed since, and must be read again.
	written map[string]struct{}
}

// rowKey identifies a row of the engine's.
func (t *table) rowKey(ctx *sql.Context, row sql.Row) (string, error) {
	key := binary.BigEndian.AppendUint32(nil, uint32(t.stored.ID))
	for i, column := range compiledOf(t.stored).schema {
		if column.PrimaryKey || t.stored.HasHiddenKey() {
			v, err := codec.FromEngine(ctx, row[i])
			if err != nil {
				return "", err
			}
			key = appendIdentity(key, v)
		}
	}
	return string(key), nil
}

// appendIdentity appends bytes that differ for values that differ in any way, but not for 1 and 1u.
func appendIdentity(key []byte, v codec.Value) []byte {
	if v.Kind() == codec.KindInt && v.Sign() >= 0 {
		v = codec.Uint(v.Uint())
	}
	return codec.AppendValue(key, v)
}

func (t *table) storedKey(values []codec.Value) string {
	key := binary.BigEndian.AppendUint32(nil, uint32(t.stored.ID))
	for _, part := range t.stored.Primary().Columns {
		key = codec.AppendValue(key, values[t.stored.Position(part.Column)])
	}
	return string(key)
}

// remember converts a row that was read with an exclusive lock, and keeps it for the editors.
func (t *table) remember(ctx *sql.Context, values []codec.Value) (sql.Row, error) {
	row, err := t.engineRow(values, nil)
	if err != nil {
		return nil, err
	}
	key, err := t.rowKey(ctx, row)
	locked := t.x.locked
	if locked.byKey == nil {
		locked.byKey, locked.written = map[string][][]codec.Value{}, map[string]struct{}{}
	}
	locked.byKey[key] = append(locked.byKey[key], mapped(values, codec.Value.Clone))
	return row, err
}

// take returns the stored form of a row that is about to be written, or nil if it is gone.
func (t *table) take(ctx *sql.Context, row sql.Row) ([]codec.Value, error) {
	key, err := t.rowKey(ctx, row)
	if err != nil {
		return nil, err
	}
	locked := t.x.locked
	for candidates := locked.byKey[key]; len(candidates) > 0; candidates = candidates[1:] {
		stored := t.storedKey(candidates[0])
		if _, stale := locked.written[stored]; !stale {
			locked.written[stored], locked.byKey[key] = struct{}{}, candidates[1:]
			return candidates[0], nil
		}
	}
	delete(locked.byKey, key)
	return t.reread(ctx, row, key)
}

func (t *table) reread(ctx *sql.Context, row sql.Row, key string) ([]codec.Value, error) {
	var r exec.Range
	if !t.stored.HasHiddenKey() {
		for _, p := range positionsOf(t.stored, t.stored.Primary()) {
			v, _ := codec.FromEngine(ctx, row[p])
			r.Equal = append(r.Equal, v)
		}
	}
	options := exec.ReadOptions{Locking: txn.Locking{Mode: txn.Exclusive}}
	cursor := t.session.Env.Read(compiledOf(t.stored).rows.Indexes[0], []exec.Range{r}, options)
	defer cursor.Close()
	for cursor.Next() {
		candidate, err := t.engineRow(cursor.Row(), nil)
		if err != nil {
			return nil, err
		}
		if candidateKey, _ := t.rowKey(ctx, candidate); candidateKey == key {
			if t.x.locked.written != nil {
				t.x.locked.written[t.storedKey(cursor.Row())] = struct{}{}
			}
			return mapped(cursor.Row(), codec.Value.Clone), nil
		}
	}
	return nil, t.storageError(cursor.Err())
}

// storageError keeps the engine from dropping an error that is not the row's fault.
func (t *table) storageError(err error) error {
	if err == nil {
		return nil
	}
	return t.x.fail(err)
}

// editor writes a table. The host undoes a failed statement, so it has no savepoints.
type editor struct{ *table }

func (t *table) Inserter(*sql.Context) sql.RowInserter                 { return editor{t} }
func (t *table) Updater(*sql.Context) sql.RowUpdater                   { return editor{t} }
func (t *table) Deleter(*sql.Context) sql.RowDeleter                   { return editor{t} }
func (t *table) Replacer(*sql.Context) sql.RowReplacer                 { return editor{t} }
func (t *table) GetForeignKeyEditor(*sql.Context) sql.ForeignKeyEditor { return editor{t} }

func (editor) StatementBegin(*sql.Context)              {}
func (editor) DiscardChanges(*sql.Context, error) error { return nil }
func (editor) StatementComplete(*sql.Context) error     { return nil }
func (editor) Close(*sql.Context) error                 { return nil }

// duplicateError says that a row collides with an existing one, which is locked.
type duplicateError struct {
	*mysql.SQLError
	existing sql.Row
}

func (e duplicateError) Unwrap() error { return e.SQLError }

func (e editor) Insert(ctx *sql.Context, row sql.Row) error {
	if err := e.useForWriting(); err != nil {
		return err
	}
	values := make([]codec.Value, len(e.stored.Columns))
	for i := range visibleColumns(e.stored) {
		var err error
		if values[i], err = e.session.Env.StoreEngine(&e.stored.Columns[i], row[i], 1); err != nil {
			return err
		}
	}
	if err := e.checkUnique(ctx, values, nil); err != nil {
		return err
	}
	return e.storageError(e.session.Env.Insert(compiledOf(e.stored).rows, values))
}

func (e editor) Update(ctx *sql.Context, old, row sql.Row) error {
	if err := e.useForWriting(); err != nil {
		return err
	}
	stored, err := e.take(ctx, old)
	if stored == nil {
		return err
	}
	values := slices.Clone(stored)
	for i := range visibleColumns(e.stored) {
		if identical(ctx, old[i], row[i]) {
			continue
		}
		if values[i], err = e.session.Env.StoreEngine(&e.stored.Columns[i], row[i], 1); err != nil {
			return err
		}
	}
	if err := e.checkUnique(ctx, values, stored); err != nil {
		return err
	}
	return e.storageError(e.session.Env.Update(compiledOf(e.stored).rows, stored, values))
}

func (e editor) Delete(ctx *sql.Context, row sql.Row) error {
	if err := e.useForWriting(); err != nil {
		return err
	}
	stored, err := e.take(ctx, row)
	if stored == nil {
		return err
	}
	return e.storageError(e.session.Env.Delete(compiledOf(e.stored).rows, stored))
}

func (e editor) checkUnique(ctx *sql.Context, values, self []codec.Value) error {
	if !e.x.checksAtOnce {
		return nil
	}
	existing, duplicate, err := e.session.Env.Conflict(compiledOf(e.stored).rows, values, self)
	if duplicate == nil || err != nil {
		return e.storageError(err)
	}
	row, err := e.remember(ctx, existing)
	if err != nil {
		return err
	}
	return duplicateError{duplicate, row}
}

// identical compares two values of a column exactly, whatever its collation.
func identical(ctx *sql.Context, a, b any) bool {
	x, errX := codec.FromEngine(ctx, a)
	y, errY := codec.FromEngine(ctx, b)
	return errX == nil && errY == nil && (x == y || x.IsNumber() && y.IsNumber() && codec.Compare(x, y, nil) == 0)
}

// IndexedAccess serves foreign keys, which need the newest rows, and the statement's own.
func (e editor) IndexedAccess(*sql.Context, sql.IndexLookup) sql.IndexedTable {
	whole := *e.table
	whole.projection, whole.positions = nil, nil
	return &keyReader{table: &whole, mode: txn.Exclusive}
}

type keyReader struct {
	*table
	mode txn.LockMode
}

// SetReferenceCheck says that the rows are parents, which need only stay.
func (r *keyReader) SetReferenceCheck() error {
	r.mode = txn.Shared
	return nil
}

func (r *keyReader) LookupPartitions(ctx *sql.Context, request sql.IndexLookup) (sql.PartitionIter, error) {
	return r.lookupPartitions(ctx, request, r.mode)
}
