package txn

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/partition/store"
)

// Pages from another node start at what the caller expects, or firstPageRows, and double.
const (
	firstPageRows   = 256
	largestPageRows = 8192
)

// copies merges the rows of a span from as few nodes as cover its partitions, this one first.
// If a node stops answering, it goes on from the same key with others.
type copies struct {
	s   *Service
	ctx context.Context
	// request describes what is left to read when sources are opened.
	request readRequest
	search  copySearch
	sources []source
	opened  bool
	// current is the source of the last row, which moves on with the next call.
	current *source
	lastKey []byte
}

// source is one node's part of a scan.
type source struct {
	node    layout.Node
	request readRequest
	row     foundRow
	local   store.Scanner
	page    []foundRow
	more    bool
}

func (c *copies) start(ctx context.Context, s *Service, request readRequest) {
	c.s, c.ctx, c.request, c.search, c.lastKey = s, ctx, request, copySearch{}, c.lastKey[:0]
}

func (c *copies) close() {
	for i := range c.sources {
		src := &c.sources[i]
		src.local.Close()
		src.page, src.row = nil, foundRow{}
	}
	c.sources, c.opened, c.current = c.sources[:0], false, nil
}

// next returns the next row, which lasts until the next call, or nil after the last.
func (c *copies) next() (*foundRow, error) {
	for {
		var err error
		if !c.opened {
			err = c.open()
		} else if c.current != nil {
			err = c.advance(c.current)
		}
		if err == nil {
			return c.pick(), nil
		}
		if c.close(); !errors.Is(err, errBounced) {
			return nil, err
		}
	}
}

func (c *copies) pick() *foundRow {
	c.current = nil
	for i := range c.sources {
		if src := &c.sources[i]; src.row.Found && (c.current == nil || before(src.row.Key, c.current.row.Key, c.request.Reverse)) {
			c.current = src
		}
	}
	if c.current == nil {
		return nil
	}
	c.lastKey, c.search.patience = append(c.lastKey[:0], c.current.row.Key...), patience{}
	return &c.current.row
}

func before(a, b []byte, reverse bool) bool {
	if reverse {
		a, b = b, a
	}
	return bytes.Compare(a, b) < 0
}

func (r *readRequest) storeRange() store.Range {
	return store.Range{Start: r.Start, End: r.End, Partitions: r.Partitions, At: r.At.Time, Reverse: r.Reverse}
}

func (r *readRequest) skipPast(key []byte) {
	rest := Span{Start: r.Start, End: r.End}.past(bytes.Clone(key), r.Reverse)
	r.Start, r.End = rest.Start, rest.End
}

func (c *copies) open() error {
	if len(c.lastKey) > 0 {
		c.request.skipPast(c.lastKey)
	}
	v := c.s.view.Load()
	if err := c.assign(v); err != nil {
		return err
	}
	c.opened = true
	for i := range c.sources {
		src := &c.sources[i]
		if src.node == c.s.cfg.Node {
			c.s.cfg.Replicas.Rows().Scan(c.s.bounded(), src.request.storeRange(), &src.local)
		}
		if err := c.advance(src); err != nil {
			return err
		}
	}
	return nil
}

// assign gives each partition to a source.
func (c *copies) assign(v *view) error {
	self, wanted := c.s.cfg.Node, c.request.Partitions
	if c.search.failed == nil && v.inSync.Contains(wanted) {
		c.addSource(self, wanted)
		return nil
	}
	remaining := wanted.Clone()
	for node := self; ; node = c.search.choose(v, self, remaining.First()) {
		if node == 0 {
			return cmp.Or(c.search.exhausted(c.ctx, c.s, v, remaining.First()), errBounced)
		}
		var share layout.Set
		for p := range remaining.All() {
			if c.search.usable(v, node, p) {
				share.Add(p)
			}
		}
		if remaining.RemoveAll(share); !share.Empty() {
			c.addSource(node, share)
		}
		if remaining.Empty() {
			return nil
		}
	}
}

func (c *copies) addSource(node layout.Node, partitions layout.Set) {
	c.sources = slices.Grow(c.sources, 1)[:len(c.sources)+1] // Keeps an earlier scanner's buffers.
	src := &c.sources[len(c.sources)-1]
	src.node, src.request, src.more = node, c.request, true
	src.request.Partitions = partitions
}

// advance moves a source to its next row. After the last, its row is not Found.
func (c *copies) advance(src *source) error {
	if src.node == c.s.cfg.Node {
		if src.row.Found = src.local.Next(); src.row.Found {
			src.row.Partition, src.row.Key, src.row.Value = src.local.Partition(), src.local.Key(), src.local.Row().Value
			return nil
		}
		err := readError(src.local.Err())
		if errors.Is(err, errBounced) {
			var refusal rowsReply
			refusal.NotServed, refusal.TooOld = c.s.cfg.Replicas.Rows().Refusing(src.request.Partitions, src.request.At.Time)
			c.search.avoid(src.node, src.request.Partitions, &refusal)
		}
		return err
	}
	if len(src.page) == 0 && src.more {
		reply := c.s.readThere(c.ctx, c.s.view.Load(), src.node, &src.request)
		if reply.Status == statusBounced {
			c.search.avoid(src.node, src.request.Partitions, reply)
		}
		if err := reply.Status.err(); err != nil {
			return err
		}
		if src.page, src.more = reply.Rows, reply.More; src.more {
			src.request.skipPast(src.page[len(src.page)-1].Key)
			src.request.Limit = min(2*src.request.Limit, largestPageRows)
		}
	}
	if src.row = (foundRow{}); len(src.page) > 0 {
		src.row, src.page = src.page[0], src.page[1:]
	}
	return nil
}
