package node

import (
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/dustin/go-humanize"

	"github.com/shoaldb/shoal/partition/layout"
)

// MinMemoryBytes is the least that a node can work in.
const MinMemoryBytes = 128 << 20

// Config describes a node. The command's flags give each field its default.
type Config struct {
	Dir string
	// The addresses to listen on. Port 0 picks a free one.
	Addresses
	// Advertise is the host by which others reach this node. If it is empty they
	// use the host that it listens on, or in place of a wildcard the machine's name.
	Advertise string
	// Join lists peer addresses of the cluster to enter, or to find again.
	Join []string
	Zone string
	// Capacity weighs the node's share of the data against the others'. Zero means 1.
	Capacity uint32
	// ManagerStore is the URL of a PostgreSQL database. If it is empty, the manager's state is in the nodes.
	ManagerStore string
	// Partitions and Copies shape a cluster that this node founds.
	Partitions, Copies int
	// MemoryBytes is meant for the whole process. Storage gets half of it.
	MemoryBytes int64

	// A founder makes up the secrets that are empty, and saves them in Dir.
	ClusterKey, RootPassword string
	// These name PEM files for SQL clients. Those not given are made in Dir.
	TLSCertFile, TLSKeyFile, RSAKeyFile string
	// Profiling serves /debug/pprof, with no login.
	Profiling bool

	Logger *slog.Logger
}

// Addresses are a node's three ports, each as host:port.
type Addresses struct{ SQL, Peer, HTTP string }

func (c *Config) check() error {
	switch {
	case c.Dir == "":
		return errors.New("--data must name a directory")
	case c.Partitions < 1 || c.Partitions > layout.MaxPartitions:
		return fmt.Errorf("--partitions must be from 1 to %d", layout.MaxPartitions)
	case c.Copies < 1:
		return errors.New("--copies must be at least 1")
	case c.MemoryBytes < MinMemoryBytes:
		return fmt.Errorf("--memory must be at least %s", humanize.IBytes(MinMemoryBytes))
	case (c.TLSCertFile == "") != (c.TLSKeyFile == ""):
		return errors.New("--tls-cert and --tls-key go together")
	}
	if _, _, err := net.SplitHostPort(c.Advertise); err == nil {
		return errors.New("--advertise takes a host without a port")
	}
	for _, address := range c.Join {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("--join takes peer addresses as host:port: %w", err)
		}
	}
	return nil
}
