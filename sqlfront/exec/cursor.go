package exec

import (
	"bytes"
	"slices"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/txn"
)

// ReadOptions say what a Cursor reads, and how.
type ReadOptions struct {
	// Columns are the positions to decode; nil means all. Others hold nothing of use.
	Columns []int
	Reverse bool
	Locking txn.Locking
	// Expect is how many rows the caller will probably take; zero means all.
	Expect int
	// AsOf hides the writes made after a savepoint of this statement.
	AsOf txn.Savepoint
}

// reading is the part of a read that a plan prepares once.
type reading struct {
	index   *Index
	opts    ReadOptions
	decoder *codec.RowCodec
	// indirect says that each entry leads to a row, which is read too.
	indirect bool
}

func newReading(ix *Index, opts ReadOptions) reading {
	r := reading{index: ix, opts: opts, decoder: ix.Table.primary().entry}
	r.indirect = !ix.IsPrimary() && (opts.Locking.Mode != txn.NoLock || !ix.Covers(opts.Columns))
	if opts.Columns != nil {
		columns := slices.Clone(opts.Columns)
		for i := 0; r.indirect && i < len(ix.parts); i++ {
			columns = append(columns, ix.parts[i].Position)
		}
		r.decoder = ix.Table.codecFor(columns)
	}
	return r
}

// Cursor returns rows in the order of an index.
type Cursor struct {
	reading
	env *Env
	row []codec.Value
	err error

	// spans are read from next on, by scans or, if all are points, into fetched.
	spans   []span
	next    int
	started bool
	points  bool
	scan    *txn.Iterator
	fetched []txn.Row
	asOf    txn.Savepoint
	// latest allows a read of one row without a snapshot.
	latest bool

	key, value []byte
	equal      []codec.Value
	keys       []txn.Key
}

// Read returns the rows in any of the ranges, each once, and perhaps others
// besides: the caller tests its condition again. It does no work before the first
// Next, and the cursor must be closed before the statement ends.
func (e *Env) Read(ix *Index, ranges []Range, opts ReadOptions) *Cursor {
	c := e.open(newReading(ix, opts), e.newRow(len(ix.Table.Desc.Columns)))
	for _, r := range ranges {
		c.addRange(r)
	}
	return c
}

// open returns a cursor that decodes into row, and has no ranges yet.
func (e *Env) open(r reading, row []codec.Value) *Cursor {
	if len(e.cursors) == 0 {
		return &Cursor{reading: r, env: e, row: row}
	}
	c := e.cursors[len(e.cursors)-1]
	e.cursors = e.cursors[:len(e.cursors)-1]
	c.reading, c.env, c.row = r, e, row
	return c
}

// Row returns the current row, which is valid until the next call of Next or Close.
func (c *Cursor) Row() []codec.Value { return c.row }

// Err returns what made Next fail, if anything. It must be called before Close.
func (c *Cursor) Err() error { return c.err }

// Close ends the cursor's life. It must be called exactly once.
func (c *Cursor) Close() {
	const keptCursors, keptSpans = 8, 256
	if c.scan != nil {
		c.scan.Close()
	}
	if e := c.env; len(e.cursors) < keptCursors && cap(c.spans) <= keptSpans {
		clear(c.fetched)
		*c = Cursor{spans: c.spans[:0], fetched: c.fetched[:0], key: trimmed(c.key), value: trimmed(c.value), equal: c.equal, keys: c.keys}
		e.cursors = append(e.cursors, c)
	}
}

// Next moves to the next row, and reports whether there is one.
func (c *Cursor) Next() bool {
	if !c.started {
		c.started, c.err = true, c.start()
	}
	for c.err == nil {
		if c.err = c.env.step(); c.err != nil {
			break
		}
		key, entry := c.nextEntry()
		if !entry.Found {
			break
		}
		var found bool
		if c.indirect {
			found, c.err = c.follow(key, entry.Value)
		} else {
			found, c.err = true, c.load(key, entry)
		}
		if found && c.err == nil {
			return true
		}
	}
	if c.err != nil {
		c.err = c.env.explain(c.err)
	}
	return false
}

// hidesWrites reports whether there are writes to hide, which only a scan can do.
func (c *Cursor) hidesWrites() bool { return c.opts.AsOf != 0 && len(c.env.written) > 0 }

func (c *Cursor) start() error {
	if c.spans = mergeSpans(c.spans); c.opts.Reverse {
		slices.Reverse(c.spans)
	}
	locksTooMany := c.opts.Locking.Mode != txn.NoLock && c.opts.Expect > 0 && c.opts.Expect < len(c.spans)
	c.points = !c.hidesWrites() && !locksTooMany && !slices.ContainsFunc(c.spans, func(s span) bool { return !s.point })
	if c.points {
		return c.fetchPoints()
	}
	if c.asOf = c.opts.AsOf; c.asOf == 0 && len(c.spans) > 1 {
		c.asOf = c.env.Txn.Savepoint()
	}
	return nil
}

// fetchPoints reads all keys at once, before the caller can write any of them.
func (c *Cursor) fetchPoints() (err error) {
	e := c.env
	c.keys = c.keys[:0]
	for _, s := range c.spans {
		c.keys = append(c.keys, txn.Key{Partition: s.Partition, Bytes: s.Start})
	}
	if c.opts.Locking.Mode != txn.NoLock && len(c.keys) > 0 {
		c.fetched, err = e.Txn.Lock(e.ctx, c.keys, c.opts.Locking, c.fetched)
		return err
	}
	for _, key := range c.keys {
		row, err := c.get(key)
		if err != nil {
			return err
		}
		if len(c.keys) > 1 || c.indirect {
			row.Value = e.keepBytes(row.Value)
		}
		c.fetched = append(c.fetched, row)
		if err := e.step(); err != nil {
			return err
		}
	}
	return nil
}

// get reads one key into the cursor's buffer, without a lock.
func (c *Cursor) get(key txn.Key) (row txn.Row, err error) {
	e := c.env
	if c.latest && len(c.spans) == 1 && c.index.IsPrimary() {
		row.Value, row.Found, err = e.Txn.GetLatest(e.ctx, key, c.value[:0])
	} else {
		row.Value, row.Found, err = e.Txn.Get(e.ctx, key, c.value[:0])
	}
	if row.Found {
		c.value = row.Value
	}
	return row, err
}

func (c *Cursor) nextEntry() (key []byte, entry txn.Row) {
	for {
		if c.scan != nil {
			if c.scan.Next() {
				changed := c.opts.Locking.Mode != txn.NoLock && c.scan.Changed()
				return c.scan.Key().Bytes, txn.Row{Value: c.scan.Value(), Found: true, Changed: changed}
			}
			c.err = c.scan.Err()
			c.scan.Close()
			c.scan = nil
		}
		if c.err != nil || c.next == len(c.spans) {
			return nil, txn.Row{}
		}
		s := &c.spans[c.next]
		c.next++
		if !c.points {
			opts := txn.ScanOptions{Reverse: c.opts.Reverse, Locking: c.opts.Locking, Expect: c.opts.Expect, AsOf: c.asOf}
			c.scan = c.env.Txn.Scan(c.env.ctx, s.Span, opts)
		} else if entry := c.fetched[c.next-1]; entry.Found {
			return s.Start, entry
		}
	}
}

func (c *Cursor) load(key []byte, row txn.Row) error {
	if row.Changed {
		c.env.markChanged(c.index.Table, key)
	}
	return c.decoder.Decode(row.Value, c.row)
}

// follow reads the row of a secondary entry, and reports whether that is still its entry.
func (c *Cursor) follow(entryKey, entry []byte) (bool, error) {
	if err := c.index.entry.Decode(entry, c.row); err != nil {
		return false, err
	}
	key := c.index.Table.primary().key(&c.key, c.row)
	row, err := c.fetchRow(key)
	if err != nil || !row.Found {
		return false, err
	}
	if err := c.load(key.Bytes, row); err != nil {
		return false, err
	}
	c.key = c.index.appendKey(c.key[:0], c.row)
	return bytes.Equal(c.key, entryKey), nil
}

func (c *Cursor) fetchRow(key txn.Key) (txn.Row, error) {
	e, locks := c.env, c.opts.Locking.Mode != txn.NoLock
	if !c.hidesWrites() {
		if locks {
			return e.lock(key, c.opts.Locking)
		}
		return c.get(key)
	}
	only := txn.Span{Start: e.keepBytes(key.Bytes), End: codec.Successor(e.keepBytes(key.Bytes)), Routed: true, Partition: key.Partition}
	scan := e.Txn.Scan(e.ctx, only, txn.ScanOptions{Locking: c.opts.Locking, AsOf: c.opts.AsOf})
	defer scan.Close()
	if !scan.Next() {
		return txn.Row{}, scan.Err()
	}
	c.value = append(c.value[:0], scan.Value()...)
	return txn.Row{Value: c.value, Found: true, Changed: locks && scan.Changed()}, nil
}
