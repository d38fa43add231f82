package main

import (
	"fmt"
	"log/slog"
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shoaldb/shoal/mgmt"
	"github.com/shoaldb/shoal/node"
)

const (
	defaultDataDir  = "shoal-data"
	defaultSQLPort  = 3306
	defaultPeerPort = 7306
	defaultHTTPPort = 8306

	// gcPercent spends spare memory on fewer collections. --memory still bounds the heap.
	gcPercent = 400
)

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func serveCommand() *cobra.Command {
	var (
		cfg     node.Config
		memory  string
		level   slog.Level
		logJSON bool
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: `Run a node.

With an empty data directory it founds a cluster or, given --join, enters one.
With a used one it resumes. SIGTERM hands over its partitions and stops it.

All nodes need the same SHOAL_CLUSTER_KEY. SHOAL_ROOT_PASSWORD sets root's
password when a cluster is founded. The founder makes up whichever is missing,
and saves it in its data directory as cluster.key or client.cnf.`,
		Example: `  shoal serve --data one
  SHOAL_CLUSTER_KEY=$(cat one/cluster.key) shoal serve --data two --join 127.0.0.1:7306 \
      --sql 127.0.0.1:3307 --peer 127.0.0.1:7307 --http 127.0.0.1:8307`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			ctx, stop := untilSignal(cmd)
			defer stop()
			if cfg.MemoryBytes, err = memoryBytes(memory); err != nil {
				return err
			}
			cfg.ClusterKey, cfg.RootPassword = os.Getenv(clusterKeyVariable), os.Getenv(rootPasswordVariable)
			cfg.Logger = newLogger(level, logJSON)
			n, err := node.Open(cfg)
			if err != nil {
				return err
			}
			tuneCollector(cfg.MemoryBytes)
			return n.Run(ctx)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&cfg.Dir, "data", defaultDataDir, "`directory` for the node's identity and data")
	flags.StringVar(&cfg.SQL, "sql", loopback(defaultSQLPort), "`address` for MySQL clients")
	flags.StringVar(&cfg.Peer, "peer", loopback(defaultPeerPort), "`address` for other nodes")
	flags.StringVar(&cfg.HTTP, "http", loopback(defaultHTTPPort), "`address` for /readyz")
	flags.StringSliceVar(&cfg.Join, "join", nil, "peer `addresses` of the cluster, with commas between")
	flags.StringVar(&cfg.Advertise, "advertise", "", "`host` by which others reach this node, if not the one that it listens on")
	flags.StringVar(&cfg.Zone, "zone", "", "`name` of what may fail as a whole, such as a rack")
	flags.Uint32Var(&cfg.Capacity, "capacity", 1, "`weight` of this node's share of the data, against the others'")
	flags.StringVar(&cfg.ManagerStore, "manager-store", "", "PostgreSQL `URL` for the manager's state, in place of the nodes themselves")
	flags.IntVar(&cfg.Partitions, "partitions", mgmt.DefaultPartitions, "partitions of a new cluster")
	flags.IntVar(&cfg.Copies, "copies", mgmt.DefaultCopies, "copies that a new cluster keeps of each partition")
	flags.StringVar(&memory, "memory", "auto", "`size` to stay within, such as 4GiB; auto is a quarter of what there is")
	flags.StringVar(&cfg.TLSCertFile, "tls-cert", "", "certificate `file` for SQL clients, in place of a self-signed one")
	flags.StringVar(&cfg.TLSKeyFile, "tls-key", "", "key `file` of --tls-cert")
	flags.StringVar(&cfg.RSAKeyFile, "rsa-key", "", "key `file` for logins without TLS, in place of a new one")
	flags.TextVar(&level, "log-level", slog.LevelInfo, "least `level` to log: debug, info, warn or error")
	flags.BoolVar(&logJSON, "log-json", false, "log as JSON")
	flags.BoolVar(&cfg.Profiling, "pprof", false, "serve /debug/pprof on --http, with no login")
	offerVariables(flags)
	return cmd
}

func memoryBytes(size string) (int64, error) {
	if size == "auto" {
		total, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
		if err != nil {
			return 0, fmt.Errorf("give --memory, as the machine's is unknown: %w", err)
		}
		return max(int64(total/4), node.MinMemoryBytes), nil
	}
	bytes, err := humanize.ParseBytes(size)
	if err != nil || bytes > math.MaxInt64 {
		return 0, fmt.Errorf("--memory takes a size such as 512MiB or 4GiB, not %q", size)
	}
	return int64(bytes), nil
}

// tuneCollector yields to Go's own variables.
func tuneCollector(memoryBytes int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryBytes)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}

func newLogger(level slog.Level, asJSON bool) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if asJSON {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
