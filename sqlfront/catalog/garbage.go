package catalog

import (
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/txn"
)

// freeDropped frees, in the background, this node's storage for what went between two
// snapshots. Transactions of any node may still read it, so it settles the drop first.
func (c *Catalog) freeDropped(old, now *Snapshot) {
	request := settleRequest{Version: now.Version()}
	var garbage []txn.Span
	// A node that was away does not know what went, only what is left.
	if !old.precedes(now.Version()) {
		old, request.AllTables = &Snapshot{}, true
		for _, t := range now.derive().byID {
			garbage = append(garbage, droppedIndexes(nil, t)...)
		}
	}
	for id, was := range old.derive().byID {
		before := len(garbage)
		if is := now.TableByID(id); is == nil {
			garbage = append(garbage, tableSpan(id, id))
		} else if is != was {
			garbage = append(garbage, droppedIndexes(was, is)...)
		}
		if len(garbage) > before {
			request.Tables = append(request.Tables, uint32(id))
		}
	}
	for first := old.head.LastTable + 1; first <= now.head.LastTable; first++ {
		if now.TableByID(first) != nil {
			continue
		}
		last := first
		for last < now.head.LastTable && now.TableByID(last+1) == nil {
			last++
		}
		garbage, request.AllTables, first = append(garbage, tableSpan(first, last)), true, last
	}
	if len(garbage) > 0 {
		c.inBackground(func() { c.discard(request, garbage) })
	}
}

func (c *Catalog) discard(request settleRequest, garbage []txn.Span) {
	if c.settle(c.lifetime, request) != nil {
		return
	}
	for _, span := range garbage {
		if err := c.config.Txns.Discard(span.Start, span.End); err != nil {
			c.config.Logger.Warn("the storage of a dropped table or index stays in use until the next start", "error", err)
		}
	}
}

func tableSpan(first, last codec.TableID) (span txn.Span) {
	span.Start, _ = codec.TableSpan(first)
	_, span.End = codec.TableSpan(last)
	return span
}

// droppedIndexes returns the spans of the indexes that is lacks, but for those that was, if known, lacked already.
func droppedIndexes(was, is *Table) (spans []txn.Span) {
	for id := codec.IndexID(1); id <= is.LastIndex; id++ {
		if is.Index(id) == nil && (was == nil || id > was.LastIndex || was.Index(id) != nil) {
			start, end := codec.IndexSpan(is.ID, id)
			spans = append(spans, txn.Span{Start: start, End: end})
		}
	}
	return spans
}
