package catalog

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/shoaldb/shoal/sqlfront/codec"
	"github.com/shoaldb/shoal/txn"
)

// format numbers the layout of the catalog's rows and messages.
const format = 1

// The catalog's keys lie beside those of the tables, all in partition 0. Their values are JSON.
const (
	keyPrefix    = 0x02
	headPrefix   = 'h'
	stepPrefix   = 's' // by version: the names that the step changed
	objectPrefix = 'o' // by name
)

// keptSteps is how far a node may lag and still load only what has changed.
const keptSteps = 64

// head is the row whose lock serialises all changes.
type head struct {
	Format    int           `json:"format"`
	Version   uint64        `json:"version"`
	LastTable codec.TableID `json:"lastTable"`
}

var headKey = txn.Key{Bytes: []byte{keyPrefix, headPrefix}}

var errEmpty = errors.New("the catalog has not been founded yet")

func stepKey(version uint64) txn.Key {
	return txn.Key{Bytes: binary.BigEndian.AppendUint64([]byte{keyPrefix, stepPrefix}, version)}
}

func (n name) key() txn.Key {
	b := []byte{keyPrefix, objectPrefix, byte(n.Kind)}
	b = binary.AppendUvarint(b, uint64(n.Owner.Incarnation))
	b = binary.AppendUvarint(b, n.Owner.Number)
	b = binary.AppendUvarint(b, uint64(len(n.Database)))
	return txn.Key{Bytes: append(append(b, n.Database...), n.Object...)}
}

func getRow(ctx context.Context, tx *txn.Txn, key txn.Key, into any) (found bool, err error) {
	value, found, err := tx.Get(ctx, key, nil)
	if err != nil || !found {
		return false, err
	}
	return true, json.Unmarshal(value, into)
}

func putRow(tx *txn.Txn, key txn.Key, row any) error {
	value, err := json.Marshal(row)
	if err == nil {
		tx.Put(key, value)
	}
	return err
}

// read returns the catalog as tx sees it, reusing what it can of known.
func (c *Catalog) read(ctx context.Context, tx *txn.Txn, known *Snapshot) (*Snapshot, error) {
	var h head
	switch found, err := getRow(ctx, tx, headKey, &h); {
	case err != nil:
		return nil, err
	case !found:
		return nil, errEmpty
	case h.Format > format:
		return nil, fmt.Errorf("%w: it is %d, and this program knows %d", ErrNewerFormat, h.Format, format)
	case h.Version == known.Version():
		return known, nil
	}

	s := known.fork()
	var err error
	if known.precedes(h.Version) {
		err = c.readSteps(ctx, tx, s, h.Version)
	} else {
		err = c.readAll(ctx, tx, s)
	}
	s.head, s.private = h, false
	s.derive()
	return s, err
}

// precedes reports whether the steps from s to version are still stored.
func (s *Snapshot) precedes(version uint64) bool {
	return s.Version() > 0 && version-s.Version() <= keptSteps
}

func (c *Catalog) readSteps(ctx context.Context, tx *txn.Txn, s *Snapshot, last uint64) error {
	for version := s.Version() + 1; version <= last; version++ {
		var changed []name
		if _, err := getRow(ctx, tx, stepKey(version), &changed); err != nil {
			return err
		}
		for _, n := range changed {
			value, found, err := tx.Get(ctx, n.key(), nil)
			if err != nil {
				return err
			}
			if !found {
				s.remove(n)
			} else if err := c.decodeInto(s, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Catalog) readAll(ctx context.Context, tx *txn.Txn, s *Snapshot) error {
	s.objects, s.derived = map[name]object{}, nil
	span := txn.Span{Start: []byte{keyPrefix, objectPrefix}, End: []byte{keyPrefix, objectPrefix + 1}, Routed: true}
	rows := tx.Scan(ctx, span, txn.ScanOptions{})
	defer rows.Close()
	for rows.Next() {
		if err := c.decodeInto(s, rows.Value()); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (c *Catalog) decodeInto(s *Snapshot, value []byte) error {
	var o object
	err := json.Unmarshal(value, &o)
	if err == nil && o.Table != nil {
		o.Table.Compiled, err = c.config.Compile(o.Table)
	}
	if err != nil {
		return fmt.Errorf("decode a row of the catalog: %w", err)
	}
	s.put(o)
	return nil
}

// write puts the draft's edits into tx.
func (d *Draft) write(tx *txn.Txn) error {
	changed := d.changedNames()
	for _, n := range changed {
		if o, ok := d.objects[n]; !ok {
			tx.Delete(n.key())
		} else if err := putRow(tx, n.key(), o); err != nil {
			return err
		}
	}
	if d.Version() > keptSteps {
		tx.Delete(stepKey(d.Version() - keptSteps))
	}
	return errors.Join(putRow(tx, stepKey(d.Version()), changed), putRow(tx, headKey, d.head))
}
