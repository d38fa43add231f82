package engine

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shoaldb/shoal/partition/layout"
)

const clusterDatabaseName = "shoal"

// clusterDatabase holds read-only views of the manager's tables.
type clusterDatabase struct{ database }

var cluster = clusterDatabase{database{clusterDatabaseName}}

var clusterText = types.MustCreateString(sqltypes.VarChar, 255, defaultCollation)

var clusterViews = []*View{
	newStatusView("nodes", nodeRows, sql.Schema{
		{Name: "node", Type: types.Uint32},
		{Name: "sql_address", Type: clusterText},
		{Name: "state", Type: clusterText},
		{Name: "is_manager", Type: types.Int8},
		{Name: "peer_address", Type: clusterText},
		{Name: "http_address", Type: clusterText},
		{Name: "zone", Type: clusterText},
		{Name: "capacity", Type: types.Uint32},
		{Name: "has_seat", Type: types.Int8},
		{Name: "is_leaving", Type: types.Int8},
		{Name: "free_disk", Type: types.Uint64, Nullable: true},
		{Name: "request_rate", Type: types.Uint32, Nullable: true},
	}),
	newStatusView("replicas", replicaRows, sql.Schema{
		{Name: "partition_id", Type: types.Uint32},
		{Name: "node", Type: types.Uint32},
		{Name: "role", Type: clusterText},
		{Name: "sequence", Type: types.Uint64},
		{Name: "epoch", Type: types.Uint64},
	}),
}

func (clusterDatabase) IsReadOnly() bool { return true }

func (clusterDatabase) views(ctx *sql.Context) []*View {
	return slices.Concat(clusterViews, sessionOf(ctx).engine.admin.views)
}

func (d clusterDatabase) GetTableInsensitive(ctx *sql.Context, name string) (sql.Table, bool, error) {
	for _, v := range d.views(ctx) {
		if strings.EqualFold(v.name, name) {
			return v, true, nil
		}
	}
	return nil, false, nil
}

func (d clusterDatabase) GetTableNames(ctx *sql.Context) ([]string, error) {
	return mapped(d.views(ctx), (*View).Name), nil
}

// View is a read-only table of the database shoal, whose rows are made for each statement that reads it.
type View struct {
	name   string
	schema sql.Schema
	rows   func(*sql.Context) ([]sql.Row, error)
}

// NewView returns a view. It keeps the columns.
func NewView(name string, columns sql.Schema, rows func(*sql.Context) ([]sql.Row, error)) *View {
	for _, c := range columns {
		c.Source, c.DatabaseSource = name, clusterDatabaseName
	}
	return &View{name: name, schema: columns, rows: rows}
}

func newStatusView(name string, rows func(*layout.Status) []sql.Row, columns sql.Schema) *View {
	return NewView(name, columns, func(ctx *sql.Context) ([]sql.Row, error) {
		status, err := sessionOf(ctx).engine.config.Cluster.Status(ctx)
		if err != nil {
			return nil, err
		}
		return rows(&status), nil
	})
}

// Name implements sql.Table.
func (v *View) Name() string { return v.name }

func (v *View) String() string { return v.name }

// Schema implements sql.Table.
func (v *View) Schema(*sql.Context) sql.Schema { return v.schema }

// Collation implements sql.Table.
func (v *View) Collation() sql.CollationID { return defaultCollation }

// Partitions implements sql.Table.
func (v *View) Partitions(*sql.Context) (sql.PartitionIter, error) {
	return sql.PartitionsToPartitionIter(&lookup{}), nil
}

// PartitionRows implements sql.Table.
func (v *View) PartitionRows(ctx *sql.Context, _ sql.Partition) (sql.RowIter, error) {
	rows, err := v.rows(ctx)
	if err != nil {
		return nil, err
	}
	return sql.RowsToRowIter(rows...), nil
}

func nodeRows(status *layout.Status) (rows []sql.Row) {
	flag := map[bool]int8{true: 1}
	for i, m := range status.Tables.Members {
		var freeDisk, requestRate any
		vitals := status.Vitals[i]
		if vitals != nil {
			freeDisk, requestRate = vitals.FreeDisk, vitals.RequestRate
		}
		state := "up"
		// Without a manager the tables are old, and the status ring knows better.
		if status.Leader == 0 && vitals == nil || status.Leader != 0 && !m.Up() {
			state = "down"
		} else if m.Draining || m.Leaving {
			state = "draining"
		}
		rows = append(rows, sql.Row{
			uint32(m.Node), m.SQLAddress, state, flag[m.Node == status.Leader], m.PeerAddress, m.HTTPAddress, m.Zone,
			m.Capacity, flag[slices.Contains(status.Seats, m.Node)], flag[m.Leaving], freeDisk, requestRate,
		})
	}
	return rows
}

func replicaRows(status *layout.Status) (rows []sql.Row) {
	type replica struct {
		node      layout.Node
		partition layout.Partition
	}
	sequences := map[replica]layout.Sequence{}
	for i, holdings := range status.Holding {
		for _, h := range holdings {
			sequences[replica{status.Tables.Members[i].Node, h.Partition}] = h.Last.Sequence
		}
	}
	for i, roles := range status.Tables.Current {
		p := layout.Partition(i)
		add := func(n layout.Node, role string) {
			rows = append(rows, sql.Row{uint32(p), uint32(n), role, uint64(sequences[replica{n, p}]), uint64(roles.Epoch)})
		}
		add(roles.Owner, "owner")
		for _, n := range roles.Backups {
			add(n, "backup")
		}
		for _, n := range status.Tables.Target[p] {
			if !roles.Has(n) {
				add(n, "candidate")
			}
		}
	}
	return rows
}
