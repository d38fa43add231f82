package cluster

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-sql-driver/mysql"
)

// Cluster is a set of nodes that share a key and a root password.
type Cluster struct {
	Binary, Dir   string
	Key, Password string
	Flags         []string // for every "shoal serve"
	Copies        int      // that the cluster wants of each partition
	Nodes         []*Node

	made int
}

// New returns a cluster without nodes, which keeps its data and logs in dir.
func New(binary, dir string, flags ...string) *Cluster {
	return &Cluster{Binary: binary, Dir: dir, Key: rand.Text(), Password: rand.Text(), Flags: flags, Copies: 3}
}

// NewNode adds a node and does not start it. The first founds the cluster, and the rest join that one.
func (c *Cluster) NewNode() (*Node, error) {
	port, err := FreePorts(3)
	if err != nil {
		return nil, err
	}
	c.made++
	n := &Node{
		Dir: filepath.Join(c.Dir, fmt.Sprint("node", c.made)), cluster: c,
		SQLPort: port, SQL: Loopback(port), Peer: Loopback(port + 1), HTTP: Loopback(port + 2),
	}
	if len(c.Nodes) > 0 {
		n.Join = []string{c.Nodes[0].Peer}
	}
	c.Nodes = append(c.Nodes, n)
	return n, nil
}

// Grow starts count more nodes, and returns once the data is spread over all.
func (c *Cluster) Grow(ctx context.Context, count int) error {
	for range count {
		n, err := c.NewNode()
		if err != nil {
			return err
		}
		if err := n.Start(); err != nil {
			return err
		}
		if err := n.AwaitReady(ctx); err != nil {
			return err
		}
	}
	return c.AwaitBalance(ctx)
}

// AwaitBalance returns once every partition has all its copies, and the owners are spread evenly.
func (c *Cluster) AwaitBalance(ctx context.Context) error {
	db := Open(c.Nodes[0].SQL, c.Password, "")
	defer db.Close()
	return Await(ctx, func(ctx context.Context) error {
		spread, err := ReadSpread(ctx, db)
		if err == nil && !spread.balanced(len(c.Nodes), c.Copies) {
			err = fmt.Errorf("the partitions are not spread evenly: %+v", spread)
		}
		return err
	}, c.Processes()...)
}

// Processes returns the latest process of each node that has been started.
func (c *Cluster) Processes() (processes []*Process) {
	for _, n := range c.Nodes {
		if n.Process != nil {
			processes = append(processes, n.Process)
		}
	}
	return processes
}

// SQLPorts returns each node's port for clients.
func (c *Cluster) SQLPorts() (ports []int) {
	for _, n := range c.Nodes {
		ports = append(ports, n.SQLPort)
	}
	return ports
}

// Kill sends SIGKILL to all nodes at once, and waits until they have ended.
func (c *Cluster) Kill() {
	for _, p := range c.Processes() {
		p.Signal(os.Kill)
	}
	for _, p := range c.Processes() {
		_ = p.Wait()
	}
}

// Open returns a pool of root's connections to a server.
func Open(address, password, database string) *sql.DB {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.Addr, config.DBName = "root", password, address, database
	config.Logger = &mysql.NopLogger{}
	config.ReadTimeout = patience
	connector, err := mysql.NewConnector(config)
	if err != nil {
		panic(err) // nothing above can be invalid
	}
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(16)
	return db
}

// Spread sums up the view shoal.replicas.
type Spread struct {
	// Copies counts the partitions by how many owners and backups they have.
	Copies     map[int]int
	Candidates int
	// Owned has, in ascending order, how many partitions each owner has.
	Owned []int
}

// ReadSpread asks a node where the partitions are.
func ReadSpread(ctx context.Context, db *sql.DB) (Spread, error) {
	spread := Spread{Copies: map[int]int{}}
	rows, err := db.QueryContext(ctx, "SELECT partition_id, node, role FROM shoal.replicas")
	if err != nil {
		return spread, err
	}
	defer rows.Close()
	copies, owned := map[string]int{}, map[string]int{}
	for rows.Next() {
		var partition, node, role string
		if err := rows.Scan(&partition, &node, &role); err != nil {
			return spread, err
		}
		switch role {
		case "owner":
			owned[node]++
			copies[partition]++
		case "backup":
			copies[partition]++
		default:
			spread.Candidates++
		}
	}
	for _, count := range copies {
		spread.Copies[count]++
	}
	for _, count := range owned {
		spread.Owned = append(spread.Owned, count)
	}
	slices.Sort(spread.Owned)
	return spread, rows.Err()
}

func (s Spread) balanced(nodes, copies int) bool {
	owners := 0
	for _, count := range s.Owned {
		owners += count
	}
	return s.Candidates == 0 && len(s.Copies) == 1 && s.Copies[min(nodes, copies)] == owners &&
		len(s.Owned) == nodes && s.Owned[nodes-1]-s.Owned[0] <= 1
}
