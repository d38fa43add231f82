package plan

import (
	"slices"
	"strings"

	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shoaldb/shoal/sqlfront/catalog"
	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/sqlfront/exec"
	"github.com/shoaldb/shoal/txn"
)

// A plan serves every value of its parameters and every size of its tables, so
// its cost is a guess from the conditions' form alone.
const (
	tableRows   = 1e9
	listTuples  = 10
	equalShare  = 0.01
	closedShare = 0.05
	openShare   = 0.3
	// lookupCost is that of an entry whose row must be fetched as well.
	lookupCost = 3
	// An index that gives the order saves a sort, and under a limit most of the reading.
	orderedShare = 0.8
	limitedShare = 0.05
)

// ordering is one term of an ORDER BY.
type ordering struct {
	value      *exec.Expr
	descending bool
}

// access is a way to read a table.
type access struct {
	table *table
	index *exec.Index
	boxes []exec.Box
	cost  float64
	// correlated says that the boxes depend on rows of other tables.
	correlated bool
	// single says that there is at most one row.
	single           bool
	ordered, reverse bool
}

// search looks for the best access to a table when the rows of the known tables are at hand.
type search struct {
	*compiler
	table   *table
	known   uint64
	wanted  []ordering
	limited bool
}

func (s *search) best(conditions []*exec.Expr) *access {
	var best *access
	for _, ix := range s.candidates() {
		for _, a := range s.accesses(ix, conditions) {
			if !ix.IsPrimary() && (s.locking.Mode != txn.NoLock || !ix.Covers(s.table.read)) {
				a.cost *= lookupCost
			}
			if s.order(a, conditions); a.ordered && s.limited {
				a.cost *= limitedShare
			} else if a.ordered {
				a.cost *= orderedShare
			}
			if best == nil || a.cost < best.cost {
				best = a
			}
		}
	}
	return best
}

// candidates returns the indexes that may be read: the complete ones, as far as the statement's hints allow.
func (s *search) candidates() []*exec.Index {
	complete := slices.DeleteFunc(slices.Clone(s.table.Indexes), func(ix *exec.Index) bool { return ix.Desc.Stage != catalog.Public })
	hints := s.hints[strings.ToLower(s.table.alias)]
	if hints == nil {
		return complete
	}
	var named []*exec.Index
	for _, name := range hints.Indexes {
		at := slices.IndexFunc(complete, func(ix *exec.Index) bool { return name.EqualString(ix.Desc.Name) })
		if at < 0 {
			refuse("the unknown index %s", name)
		}
		named = append(named, complete[at])
	}
	if hints.Type == sqlparser.IgnoreStr {
		named = slices.DeleteFunc(complete, func(ix *exec.Index) bool { return slices.Contains(named, ix) })
	}
	if len(named) == 0 {
		return s.table.Indexes[:1]
	}
	return named
}

// accesses returns the one box that all conditions make, and for each OR the boxes of its alternatives.
func (s *search) accesses(ix *exec.Index, conditions []*exec.Expr) []*access {
	whole := &access{table: s.table, index: ix}
	s.addBox(whole, conditions)
	accesses := []*access{whole}
	for _, x := range conditions {
		if alternatives := exec.Terms(x, true); len(alternatives) > 1 {
			union := &access{table: s.table, index: ix}
			for _, alternative := range alternatives {
				s.addBox(union, slices.Concat(exec.Terms(alternative, false), conditions))
			}
			// Ranges that overlap are read once, so many narrow ones still beat a wide one.
			union.cost = min(union.cost, union.cost/float64(len(alternatives))*lookupCost)
			if !slices.ContainsFunc(union.boxes, isEverything) {
				accesses = append(accesses, union)
			}
		}
	}
	return accesses
}

func isEverything(b exec.Box) bool {
	return b.Equal == nil && b.Low.Value == nil && b.High.Value == nil
}

// isColumn returns a test for whether an expression is just the column of a part.
func (s *search) isColumn(part exec.Part) func(*exec.Expr) bool {
	return func(x *exec.Expr) bool {
		slot, ok := x.Node.(*exec.Slot)
		return ok && slot.Index == s.table.base+part.Position
	}
}

// agrees reports whether a comparison in a collation goes by the order of a part.
func (s *search) agrees(part exec.Part, collation *codec.Collation, equality bool) bool {
	switch t := &s.table.Desc.Columns[part.Position].Type; {
	case t.ID == codec.TypeSet:
		return false
	case t.ID == codec.TypeEnum && !equality:
		return false
	default:
		return collation == nil || collation.ID == t.Collation
	}
}

// comparisons returns the conditions that compare a part, on the left, with something known.
func (s *search) comparisons(part exec.Part, conditions []*exec.Expr) (found []*exec.Comparison) {
	for _, x := range conditions {
		if n := oriented(x, s.isColumn(part), s.known); n != nil && s.agrees(part, n.Collation, isEquality(n)) {
			found = append(found, n)
		}
	}
	return found
}

func isEquality(n *exec.Comparison) bool { return n.Relation&^exec.NullSafe == exec.Equal }

// addBox adds the narrowest box that holds every row that meets the conditions.
func (s *search) addBox(a *access, conditions []*exec.Expr) {
	var box exec.Box
	rows, unique := tableRows, a.index.Desc.Unique
	for _, part := range a.index.Parts() {
		comparisons := s.comparisons(part, conditions)
		if at := slices.IndexFunc(comparisons, isEquality); at >= 0 {
			nullSafe := comparisons[at].Relation&exec.NullSafe != 0
			box.Equal = append(box.Equal, exec.Limit{Value: comparisons[at].Right, NullSafe: nullSafe})
			unique = unique && !nullSafe
		} else if !s.takeFromList(&box, part, conditions) {
			rows, unique = rows*s.bound(&box, part, comparisons, conditions), false
			break
		}
		rows *= equalShare
	}
	if rows = max(rows, 2*lookupCost); unique {
		rows = 1
	}
	if box.List != nil {
		rows *= listTuples
	}
	for _, limit := range slices.Concat(box.Equal, []exec.Limit{box.Low, box.High}) {
		a.correlated = a.correlated || limit.Value != nil && limit.Value.Sources != 0
	}
	a.single = rows == 1 && a.boxes == nil
	a.boxes, a.cost = append(a.boxes, box), a.cost+rows
}

// takeFromList fixes a part by an IN. A box takes only one list, lest their product be vast.
func (s *search) takeFromList(box *exec.Box, part exec.Part, conditions []*exec.Expr) bool {
	for _, x := range conditions {
		in, ok := x.Node.(*exec.In)
		if !ok || box.List != nil && box.List != in {
			continue
		}
		if at := slices.IndexFunc(in.Needle, s.isColumn(part)); at >= 0 && s.agrees(part, in.Collations[at], true) {
			box.List, box.Equal = in, append(box.Equal, exec.Limit{Value: in.Member(at)})
			return true
		}
	}
	return false
}

// bound limits the part after the equal ones, and returns the share of rows that remain.
func (s *search) bound(box *exec.Box, part exec.Part, comparisons []*exec.Comparison, conditions []*exec.Expr) float64 {
	for _, x := range conditions {
		like, ok := x.Node.(*exec.Like)
		if ok && s.isColumn(part)(like.Text) && like.Pattern.Sources == 0 && s.agrees(part, like.Collation, false) && len(comparisons) == 0 {
			box.Low = exec.Limit{Value: like.Prefix(), Kind: exec.Prefix}
			return openShare
		}
	}
	for _, n := range comparisons {
		limit := exec.Limit{Value: n.Right, Kind: exec.Exclusive}
		if n.Relation&exec.Equal != 0 {
			limit.Kind = exec.Inclusive
		}
		switch n.Relation &^ exec.Equal {
		case exec.Greater:
			box.Low = limit
		case exec.Less:
			box.High = limit
		}
	}
	switch {
	case box.Low.Value != nil && box.High.Value != nil:
		return closedShare
	case box.High.Value != nil:
		box.Low = exec.Limit{Value: s.Constant(codec.Null), Kind: exec.Exclusive, NullSafe: true}
		return openShare
	case box.Low.Value != nil:
		return openShare
	default:
		return 1
	}
}

// order notes whether an access returns rows in the wanted order, and in which direction.
func (s *search) order(a *access, conditions []*exec.Expr) {
	isFixed := func(part exec.Part) bool {
		// A float may equal several exact numbers.
		return slices.ContainsFunc(s.comparisons(part, conditions), func(n *exec.Comparison) bool {
			return isEquality(n) && n.Right.Type.Kind() != codec.KindFloat
		})
	}
	wanted, directed, reverse := s.wanted, false, false
	for _, part := range a.index.Parts() {
		switch matches := len(wanted) > 0 && s.isColumn(part)(wanted[0].value); {
		case len(wanted) == 0:
		case isFixed(part):
			if matches {
				wanted = wanted[1:]
			}
		case !matches || part.Prefix > 0 || directed && reverse != (part.Descending != wanted[0].descending):
			return
		default:
			wanted, directed, reverse = wanted[1:], true, part.Descending != wanted[0].descending
		}
	}
	if len(s.wanted) > 0 && len(wanted) == 0 {
		a.ordered, a.reverse = true, reverse
	}
}
