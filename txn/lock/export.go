package lock

import (
	"github.com/shoaldb/shoal/partition/layout"
)

//msgp:tuple Lock Holding

// Mode is the strength of a row lock. Each includes those before it.
type Mode uint8

const (
	// Shared locks admit each other.
	Shared Mode = 1 + iota
	// Exclusive locks admit no other.
	Exclusive
	// Insert is exclusive, and also waits for others' gaps. It is for a key that may have no row yet.
	Insert
)

// Lock is a lock outside a table: in a transaction's record, or on its way to a new owner.
// It is the gap from Key up to End if it has no mode.
type Lock struct {
	Mode       Mode
	Key, End   []byte
	Everywhere bool
}

// Locks are those of one transaction in one partition.
type Locks []Lock

// Holding is a transaction's token for a partition, and its locks there.
type Holding struct {
	Txn   layout.TxnID
	Locks Locks
}

// Handover is all that a table knows of one partition.
type Handover []Holding

// Export lists a transaction's locks by partition, but for those on the given number of keys that written yields.
func (t *Table) Export(id layout.TxnID, writes int, written func(yield func([]byte) bool)) map[layout.Partition]Locks {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.holders[id]
	if h == nil || len(h.rows) == writes && len(h.gaps) == 0 {
		return nil
	}
	skip := make(map[*row]bool, writes)
	for key := range written {
		skip[t.rows[string(key)]] = true
	}
	return h.export(h.tokens, skip)
}

func (h *Holder) export(partitions layout.Set, skip map[*row]bool) map[layout.Partition]Locks {
	locks := map[layout.Partition]Locks{}
	for _, r := range h.rows {
		if partitions.Has(r.partition) && !skip[r] {
			locks[r.partition] = append(locks[r.partition], Lock{Mode: r.modeOf(h), Key: []byte(r.key)})
		}
	}
	if len(h.gaps) > 0 {
		everywhere := h.gaps[Everywhere].export(true)
		for p := range partitions.All() {
			locks[p] = append(append(locks[p], everywhere...), h.gaps[Scope(p)].export(false)...)
		}
	}
	return locks
}

func (g *gapSet) export(everywhere bool) (locks Locks) {
	if g != nil {
		g.Scan(func(start, end string) bool {
			locks = append(locks, Lock{Key: []byte(start), End: []byte(end), Everywhere: everywhere})
			return true
		})
	}
	return locks
}

// HandOver lists the tokens and locks of a partition.
func (t *Table) HandOver(p layout.Partition) Handover {
	t.mu.Lock()
	defer t.mu.Unlock()
	var all Handover
	for id, h := range t.holders {
		if h.tokens.Has(p) {
			all = append(all, Holding{Txn: id, Locks: h.export(layout.SetOf(p), nil)[p]})
		}
	}
	return all
}

// Import grants a token and locks that an earlier owner of the partition had granted.
func (t *Table) Import(p layout.Partition, holding Holding) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.holder(holding.Txn)
	h.tokens.Add(p)
	for _, l := range holding.Locks {
		switch {
		case l.Mode != 0:
			t.grant(t.row(p, l.Key), grant{h, l.Mode})
		case l.Everywhere:
			t.addGap(h, Everywhere, string(l.Key), string(l.End))
		default:
			t.addGap(h, Scope(p), string(l.Key), string(l.End))
		}
	}
}
