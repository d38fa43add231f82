package state

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/shoaldb/shoal/partition/layout"
)

const (
	pollEvery = 50 * time.Millisecond
	// quietSpell is how long the revision must stand still for Lead to think the leader gone. A leader swaps every 100 ms.
	quietSpell = 250 * time.Millisecond
	// queryTimeout ends a query on a connection that has gone dead, so that a new one is made.
	queryTimeout = 3 * time.Second
)

// The statements of one query share a transaction, and a client that freezes cannot leave it open.
const (
	createTables = `
		SELECT pg_advisory_xact_lock(hashtext('shoal_revision'));
		CREATE TABLE IF NOT EXISTS shoal_revision (one boolean PRIMARY KEY DEFAULT true CHECK (one), revision bigint NOT NULL);
		CREATE TABLE IF NOT EXISTS shoal_state (key text PRIMARY KEY, value bytea NOT NULL);
		INSERT INTO shoal_revision (revision) VALUES (0) ON CONFLICT DO NOTHING`
	demandDurability = `
		SELECT current_setting('fsync')::boolean, set_config('default_transaction_isolation', 'read committed', false),
			CASE WHEN current_setting('synchronous_commit') <> 'remote_apply' THEN set_config('synchronous_commit', 'on', false) END`
	readRevision = `SELECT revision FROM shoal_revision`
	readContents = `SELECT revision, key, value FROM shoal_revision LEFT JOIN shoal_state ON true`
	compareSwap  = `
		WITH raised AS (UPDATE shoal_revision SET revision = revision + 1 WHERE revision = $1 RETURNING 1),
			writes AS (SELECT key, value FROM unnest($2::text[], $3::bytea[]) AS w (key, value), raised),
			put AS (INSERT INTO shoal_state SELECT * FROM writes WHERE length(value) > 0 ON CONFLICT (key) DO UPDATE SET value = excluded.value),
			deleted AS (DELETE FROM shoal_state WHERE key IN (SELECT key FROM writes WHERE coalesce(length(value), 0) = 0))
		SELECT count(*) FROM raised`
)

// Postgres is a store in two tables of a PostgreSQL database. It has no seats, so a cluster of two can fail over.
type Postgres struct {
	pool    *pgxpool.Pool
	created atomic.Bool
}

// OpenPostgres takes a connection URL. It connects only when it is used, and again whenever it must.
func OpenPostgres(url string) (*Postgres, error) {
	cfg, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	cfg.MaxConns, cfg.ConnConfig.ConnectTimeout = 2, queryTimeout
	cfg.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		var syncs bool
		err := conn.QueryRow(ctx, demandDurability).Scan(&syncs, nil, nil)
		if err == nil && !syncs {
			err = errors.New("PostgreSQL runs with fsync off, and could lose the manager's state")
		}
		return err
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), cfg)
	return &Postgres{pool: pool}, err
}

// Lead implements Store. It waits for as long as another node keeps swapping.
func (p *Postgres) Lead(ctx context.Context) (Contents, error) {
	var known uint64
	var since time.Time
	for {
		revision, err := p.revision(ctx)
		if err != nil {
			return Contents{}, err
		}
		if since.IsZero() || revision != known {
			known, since = revision, time.Now()
		}
		if age := time.Since(since); age >= quietSpell || revision == 0 {
			contents, err := p.Read(ctx)
			if err != nil || contents.Revision == known {
				contents.Age = age
				return contents, err
			}
		}
		select {
		case <-time.After(pollEvery):
		case <-ctx.Done():
			return Contents{}, ctx.Err()
		}
	}
}

func (p *Postgres) revision(ctx context.Context) (revision uint64, err error) {
	err = p.query(ctx, func(ctx context.Context) error { return p.pool.QueryRow(ctx, readRevision).Scan(&revision) })
	return revision, err
}

// Read implements External.
func (p *Postgres) Read(ctx context.Context) (Contents, error) {
	contents := Contents{Values: map[string][]byte{}}
	err := p.query(ctx, func(ctx context.Context) error {
		var key *string
		var value []byte
		rows, _ := p.pool.Query(ctx, readContents) // ForEachRow returns the error too.
		_, err := pgx.ForEachRow(rows, []any{&contents.Revision, &key, &value}, func() error {
			if key != nil {
				contents.Values[*key] = value
			}
			return nil
		})
		return err
	})
	return contents, err
}

// Swap implements Store.
func (p *Postgres) Swap(ctx context.Context, revision uint64, writes []Write) error {
	last := make(map[string][]byte, len(writes))
	for _, w := range writes {
		last[w.Key] = w.Value
	}
	keys, values := slices.Collect(maps.Keys(last)), make([][]byte, len(last))
	for i, key := range keys {
		values[i] = last[key]
	}
	var raised int
	err := p.query(ctx, func(ctx context.Context) error {
		return p.pool.QueryRow(ctx, compareSwap, revision, keys, values).Scan(&raised)
	})
	if err == nil && raised == 0 {
		return ErrConflict
	}
	return err
}

func (p *Postgres) query(ctx context.Context, run func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if !p.created.Load() {
		_, err = p.pool.Exec(ctx, createTables)
		p.created.Store(err == nil)
	}
	if err == nil {
		err = run(ctx)
	}
	if err != nil {
		return fmt.Errorf("PostgreSQL: %w", err)
	}
	return nil
}

// Seats implements Store.
func (*Postgres) Seats() []layout.Node { return nil }

// Reseat implements Store.
func (*Postgres) Reseat(context.Context, []layout.Node) error { return nil }

// Yield implements Store.
func (*Postgres) Yield(context.Context, layout.Node) error { return nil }

// Close implements Store.
func (p *Postgres) Close() error {
	p.pool.Close()
	return nil
}
