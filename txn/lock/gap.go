package lock

import (
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/shoaldb/shoal/partition/layout"
)

// Scope is the partition that a gap lies in, or Everywhere.
type Scope int32

// Everywhere is the scope of a gap whose keys may be in any partition.
const Everywhere Scope = -1

// gapSet maps the starts of disjoint ranges to their ends.
type gapSet struct{ btree.Map[string, string] }

func (g *gapSet) covers(key string) (covered bool) {
	if g != nil {
		g.Descend(key, func(_, end string) bool { covered = key < end; return false })
	}
	return covered
}

func (g *gapSet) add(start, end string) {
	var touched []string
	g.Descend(end, func(s, e string) bool {
		if e < start {
			return false
		}
		touched, start, end = append(touched, s), min(start, s), max(end, e)
		return true
	})
	for _, s := range touched {
		g.Delete(s)
	}
	g.Set(start, end)
}

func (h *Holder) covers(r *row) bool {
	return h.gaps[Everywhere].covers(r.key) || h.gaps[Scope(r.partition)].covers(r.key)
}

func (t *Table) addGap(h *Holder, scope Scope, start, end string) {
	if h.gaps == nil {
		h.gaps, t.gapped = map[Scope]*gapSet{}, append(t.gapped, h)
	}
	if h.gaps[scope] == nil {
		h.gaps[scope] = new(gapSet)
	}
	h.gaps[scope].add(start, end)
}

// releaseGaps frees the gaps of the partitions that h has left.
func (t *Table) releaseGaps(h *Holder) {
	before := len(h.gaps)
	maps.DeleteFunc(h.gaps, func(scope Scope, _ *gapSet) bool {
		return h.tokens.Empty() || scope != Everywhere && !h.tokens.Has(layout.Partition(scope))
	})
	if len(h.gaps) == before {
		return
	}
	if len(h.gaps) == 0 {
		h.gaps, t.gapped = nil, slices.DeleteFunc(t.gapped, func(other *Holder) bool { return other == h })
	}
	for w := range t.waiters {
		if w.mode == Insert {
			t.settle(w.row)
		}
	}
}

// Key is a key with its partition.
type Key struct {
	Partition layout.Partition
	Bytes     []byte
}

// Sweep describes a locking scan of [Start, End) in some partitions.
type Sweep struct {
	Start, End []byte
	Partitions layout.Set
	Scope      Scope
	Mode       Mode
	// Gaps says whether to lock what lies between the rows too.
	Gaps bool
}

// Sweep locks keys, which are the rows in the range in order, as far as it can without
// waiting. It stops at a row that it would have to wait for, or that another transaction is inserting,
// and returns that with the number of keys that it has locked. Gaps are locked only up to that row,
// so the transaction that it waits for is not held up by them. At the end of the range, obstacle has no bytes.
func (t *Table) Sweep(h *Holder, s Sweep, keys []Key) (locked int, obstacle Key, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !h.tokens.Contains(s.Partitions) {
		return 0, Key{}, ErrReleased
	}
	end := string(s.End)
	t.inserting.Ascend(&row{key: string(s.Start)}, func(r *row) bool {
		if r.key < end && s.Partitions.Has(r.partition) && r.modeOf(h) == 0 {
			end, obstacle = r.key, Key{r.partition, []byte(r.key)}
		}
		return r.key < end
	})
	for _, key := range keys {
		if string(key.Bytes) >= end {
			break
		}
		if r := t.row(key.Partition, key.Bytes); !t.tryGrant(r, grant{h, s.Mode}, r.queue) {
			end, obstacle = r.key, key
			break
		}
		locked++
	}
	if s.Gaps && string(s.Start) < end {
		t.addGap(h, s.Scope, string(s.Start), end)
	}
	return locked, obstacle, nil
}
