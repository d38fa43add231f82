package store

import (
	"bytes"
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shoaldb/shoal/partition/layout"
)

// Row is what a read finds at a key.
type Row struct {
	Value []byte
	Found bool
	// Written is at or above the timestamp of the key's last change, as the read saw it.
	Written layout.Timestamp
}

// visible returns the version of e that a read at ts sees, or nil if Pebble has it.
// If that depends on a pending version, it returns that one and a channel to wait on (R4).
func (e *entry) visible(ts layout.Timestamp) (v *version, pending <-chan struct{}, err error) {
	for v = e.newest; v != nil; v = v.older {
		switch b := v.batch; {
		case ts <= b.hiddenUpTo:
		case !b.decided():
			return v, b.awaitable(), nil
		case ts < b.visibleFrom:
			return nil, nil, ErrUncertain
		default:
			return v, nil, nil
		}
	}
	return nil, nil, nil
}

// recentVersion waits until it knows which recent version of key a read at ts sees, if any.
func (s *Store) recentVersion(ctx context.Context, p layout.Partition, key []byte, ts layout.Timestamp) (*version, error) {
	var awaited *version
	for {
		var v *version
		var pending <-chan struct{}
		var err error
		view := s.view.Load()
		s.mu.RLock()
		if awaited != nil && awaited.batch.decided() && ts == layout.Latest {
			// Writes that came after the read began need not hold it up again.
			v = awaited
		} else if e := s.byKey[asString(key)]; e != nil {
			v, pending, err = e.visible(ts)
		}
		s.mu.RUnlock()
		if pending == nil {
			return v, err
		}
		if !view.served.Has(p) {
			return nil, ErrNotServed
		}
		select {
		case <-pending:
			awaited = v
		case <-view.left:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Get reads key as of ts, and appends its value to buf. At layout.Latest it reads the newest commit.
func (s *Store) Get(ctx context.Context, p layout.Partition, key []byte, ts layout.Timestamp, buf []byte) (Row, error) {
	for {
		before := s.view.Load()
		if err := before.answers(p, ts); errors.Is(err, ErrTooOld) {
			return s.getPinned(p, key, ts, buf)
		} else if err != nil {
			return Row{}, err
		}
		row, err := s.get(ctx, p, key, ts, buf)
		after := s.view.Load()
		if err != nil || after == before || after.left == before.left && after.answers(p, ts) == nil {
			if row.Written == 0 {
				row.Written = after.horizons[p]
			}
			return row, err
		}
	}
}

func (s *Store) get(ctx context.Context, p layout.Partition, key []byte, ts layout.Timestamp, buf []byte) (Row, error) {
	v, err := s.recentVersion(ctx, p, key, ts)
	if err != nil {
		return Row{}, err
	}
	if v != nil {
		return Row{Value: append(buf, v.value...), Found: !v.deleted, Written: v.batch.visibleFrom}, nil
	}
	stored, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return Row{Value: buf}, nil
	} else if err != nil {
		return Row{}, err
	}
	_, _, value := splitStored(stored)
	return Row{Value: append(buf, value...), Found: true}, closer.Close()
}

func (s *Store) getPinned(p layout.Partition, key []byte, ts layout.Timestamp, buf []byte) (Row, error) {
	rows, err := s.openPinned(ts, layout.SetOf(p), nil)
	if err != nil {
		return Row{}, err
	}
	row := Row{Value: buf, Written: ts}
	if rows.SeekPrefixGE(key) && bytes.Equal(rows.Key(), key) {
		_, _, value := splitStored(rows.Value())
		row.Value, row.Found = append(buf, value...), true
	}
	return row, rows.Close()
}
