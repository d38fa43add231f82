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

var clusterViews = []*clusterView{
	newClusterView("nodes", nodeRows, sql.Schema{
		{Name: "node", Type: types.Uint32},
		{Name: "sql_address", Type: clusterText},
		{Name: "state", Type: clusterText},
		{Name: "is_manager", Type: types.Int8},
		{Name: "peer_address", Type: clusterText},
		{Name: "http_address", Type: clusterText},
		{Name: "zone", Type: clusterText},
	}),
	newClusterView("replicas", replicaRows, sql.Schema{
		{Name: "partition_id", Type: types.Uint32},
		{Name: "node", Type: types.Uint32},
		{Name: "role", Type: clusterText},
		{Name: "sequence", Type: types.Uint64},
		{Name: "epoch", Type: types.Uint64},
	}),
}

func (clusterDatabase) IsReadOnly() bool { return true }

func (clusterDatabase) GetTableInsensitive(_ *sql.Context, name string) (sql.Table, bool, error) {
	if i := slices.IndexFunc(clusterViews, func(v *clusterView) bool { return strings.EqualFold(v.name, name) }); i >= 0 {
		return clusterViews[i], true, nil
	}
	return nil, false, nil
}

func (clusterDatabase) GetTableNames(*sql.Context) ([]string, error) {
	return mapped(clusterViews, (*clusterView).Name), nil
}

type clusterView struct {
	name   string
	schema sql.Schema
	rows   func(*layout.Status) []sql.Row
}

func newClusterView(name string, rows func(*layout.Status) []sql.Row, schema sql.Schema) *clusterView {
	for _, c := range schema {
		c.Source, c.DatabaseSource = name, clusterDatabaseName
	}
	return &clusterView{name: name, schema: schema, rows: rows}
}

func (v *clusterView) Name() string                   { return v.name }
func (v *clusterView) String() string                 { return v.name }
func (v *clusterView) Schema(*sql.Context) sql.Schema { return v.schema }
func (v *clusterView) Collation() sql.CollationID     { return defaultCollation }

func (v *clusterView) Partitions(*sql.Context) (sql.PartitionIter, error) {
	return sql.PartitionsToPartitionIter(&lookup{}), nil
}

func (v *clusterView) PartitionRows(ctx *sql.Context, _ sql.Partition) (sql.RowIter, error) {
	status, err := sessionOf(ctx).engine.config.Cluster.Status(ctx)
	if err != nil {
		return nil, err
	}
	return sql.RowsToRowIter(v.rows(&status)...), nil
}

func nodeRows(status *layout.Status) []sql.Row {
	return mapped(status.Tables.Members, func(m layout.Member) sql.Row {
		state, leads := "up", int8(0)
		if !m.Up() {
			state = "down"
		} else if m.Draining {
			state = "draining"
		}
		if m.Node == status.Leader {
			leads = 1
		}
		return sql.Row{uint32(m.Node), m.SQLAddress, state, leads, m.PeerAddress, m.HTTPAddress, m.Zone}
	})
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
