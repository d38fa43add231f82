package exec

import (
	"fmt"
	"slices"

	"github.com/shoaldb/shoal/partition/layout"
	"github.com/shoaldb/shoal/sqlfront/codec"
)

// Insert is INSERT or REPLACE with a list of values.
type Insert struct {
	Target
	// Rows assign every column but a hidden key.
	Rows [][]Assignment
	// Repeat is the list of arguments for each row of which Rows are inserted, or -1.
	Repeat  int
	Replace bool
	// Upsert is ON DUPLICATE KEY UPDATE. It finds the proposed row in the slots from ProposedSlot on.
	Upsert       *Change
	ProposedSlot int
}

func (in *Insert) run(e *Env) error {
	e.Ignore = in.Ignore
	total := e.repeats(in.Repeat) * len(in.Rows)
	duplicates := 0
	for i := range total {
		if i%len(in.Rows) == 0 {
			e.bindRow(in.Repeat, i/len(in.Rows))
			e.listGeneration = e.generation
		}
		if err := in.compute(e, in.Rows[i%len(in.Rows)], i+1, total); err != nil {
			return err
		}
		ok, err := in.passes(e)
		if err != nil {
			return err
		}
		if ok {
			collisions, err := in.write(e, i+1, total)
			if duplicates += collisions; err != nil {
				return err
			}
		}
	}
	if total > 1 {
		e.result.Info = recordsInfo(total, duplicates, e.warnings)
	}
	return nil
}

// Short lists are common, so their reports are made once.
var plainRecordsInfo = func() (reports [64]string) {
	for i := range reports {
		reports[i] = fmt.Sprintf(recordsFormat, i, 0, 0)
	}
	return reports
}()

const recordsFormat = "Records: %d  Duplicates: %d  Warnings: %d"

func recordsInfo(records, duplicates, warnings int) string {
	if records < len(plainRecordsInfo) && duplicates == 0 && warnings == 0 {
		return plainRecordsInfo[records]
	}
	return fmt.Sprintf(recordsFormat, records, duplicates, warnings)
}

// compute fills the row. It leaves NULL in an AUTO_INCREMENT column that needs a value.
func (in *Insert) compute(e *Env, assignments []Assignment, rowNumber, total int) (err error) {
	row := in.row(e)
	clear(row)
	for _, a := range assignments {
		column := &in.Table.Desc.Columns[a.Position]
		if a.Value == nil || !column.AutoIncrement && (total > 1 || column.Nullable || in.Ignore || e.Settings.Strict) {
			if err := in.assign(e, a, rowNumber); err != nil {
				return err
			}
			continue
		}
		switch v := a.Value.eval(e); {
		case e.err != nil:
			return e.err
		case !v.IsNull():
			if row[a.Position], err = e.Store(column, v, rowNumber); err != nil {
				return err
			}
			if column.AutoIncrement && row[a.Position].Sign() == 0 && !e.Settings.NoAutoValueOnZero {
				row[a.Position] = codec.Null
			}
		case !column.AutoIncrement:
			return nullError(column.Name) // even outside strict mode, for a lone row
		}
	}
	return nil
}

// write stores the computed row, and returns how many duplicates MySQL would count for it.
func (in *Insert) write(e *Env, rowNumber, total int) (duplicates int, err error) {
	t, row, remaining := in.Table, in.row(e), total-rowNumber+1
	generated := t.autoIncrement >= 0 && row[t.autoIncrement].IsNull()
	if generated {
		id, err := e.NextAutoIncrement(t, remaining)
		if err != nil {
			return 0, err
		}
		if row[t.autoIncrement], err = e.Store(&t.Desc.Columns[t.autoIncrement], codec.Uint(id), rowNumber); err != nil {
			return 0, err
		}
	}
	for in.Replace || in.Ignore || in.Upsert != nil {
		existing, index, err := e.collision(t, row, nil)
		if err != nil {
			return 0, err
		}
		if existing == nil {
			break
		}
		if in.Upsert != nil {
			return in.upsert(e, existing, rowNumber)
		}
		if !in.Replace {
			e.warn(e.duplicateError(index, row))
			if !generated && e.result.Affected > 0 {
				in.reportID(e, false)
			}
			return 1, nil
		}
		if t.uniqueIndexes() > 1 || !slices.Equal(existing, row) {
			duplicates++
		}
		if err := e.Delete(t, existing); err != nil {
			return 0, err
		}
	}
	e.result.Affected += uint64(1 + duplicates)
	in.reportID(e, generated)
	return duplicates, e.insert(t, row, remaining)
}

func (t *Table) uniqueIndexes() (count int) {
	for _, ix := range t.Indexes {
		if ix.Desc.Unique {
			count++
		}
	}
	return count
}

// reportID keeps the first generated value of the AUTO_INCREMENT column, or else the last written.
func (in *Insert) reportID(e *Env, generated bool) {
	if at := in.Table.autoIncrement; at >= 0 && !e.result.Generated {
		id, _ := nearestInteger(e.slots[at])
		e.result.InsertID, e.result.Generated = id.Uint(), generated
	}
}

func (in *Insert) upsert(e *Env, existing []codec.Value, rowNumber int) (duplicates int, err error) {
	copy(e.slots[in.ProposedSlot:], in.row(e))
	changed, err := in.change(e, in.Upsert, existing, rowNumber)
	if changed {
		e.result.Affected += 2
		in.reportID(e, false)
		return 1, err
	}
	if e.Settings.FoundRows {
		e.result.Affected++
		return 1, err
	}
	return 0, err
}

func (in *Insert) home(e *Env) (layout.Partition, bool) {
	if len(in.Rows) > 1 || e.repeats(in.Repeat) > 1 || !in.staysHome(in.Upsert) || in.compute(e, in.Rows[0], 1, 1) != nil {
		return 0, false
	}
	primary, row := in.Table.primary(), in.row(e)
	if slices.ContainsFunc(primary.route, func(p routePart) bool { return row[primary.parts[p.part].Position].IsNull() }) {
		return 0, false
	}
	return primary.key(&e.key, row).Partition, true
}
