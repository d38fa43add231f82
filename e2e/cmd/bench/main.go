// Bench runs sysbench on Shoal and on MySQL in turns, and prints the medians of
// throughput, p99 latency and server CPU per transaction.
//
// It needs Linux and sysbench, and runs from the root of the repository:
//
//	make bench
//	make bench ARGS='-nodes 3 -text -workloads read_write -profile /tmp/profiles'
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shoaldb/shoal/e2e/sysbench"
)

type options struct {
	servers, workloads []string
	binary             string
	nodes              int
	dir, profileDir    string
	warmUp, duration   time.Duration
	rounds             int
	load               sysbench.Setup
}

func main() {
	var o options
	servers := flag.String("servers", "shoal,mysql", "`servers` to compare: shoal, and any kind that e2e/peer starts")
	workloads := flag.String("workloads", "point_select,read_only,update_index,update_non_index,write_only,read_write", "sysbench's oltp_ `tests`")
	flag.StringVar(&o.binary, "binary", "bin/shoal", "Shoal's `program`")
	flag.IntVar(&o.nodes, "nodes", 1, "Shoal's nodes")
	flag.StringVar(&o.dir, "dir", os.TempDir(), "`directory` on the disk to measure; the data is removed afterwards")
	flag.StringVar(&o.profileDir, "profile", "", "`directory` for CPU profiles of Shoal, each from a run of its own")
	flag.DurationVar(&o.warmUp, "warm-up", 2*time.Second, "length of an unmeasured run before each workload")
	flag.DurationVar(&o.duration, "duration", 10*time.Second, "length of a run, in whole seconds")
	flag.IntVar(&o.rounds, "rounds", 3, "runs of each workload on each server")
	flag.IntVar(&o.load.Tables, "tables", 4, "tables")
	flag.IntVar(&o.load.Rows, "rows", 50_000, "rows in each table")
	flag.IntVar(&o.load.Threads, "connections", 16, "connections")
	flag.BoolVar(&o.load.Text, "text", false, "send statements as text, not prepared")
	flag.Parse()
	o.servers, o.workloads = strings.Split(*servers, ","), strings.Split(*workloads, ",")

	if err := o.run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (o *options) run() error {
	if o.rounds < 1 || o.nodes < 1 || o.duration < time.Second || flag.NArg() > 0 {
		return errors.New("it takes at least one round, one node and one second, and only flags; see -help")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp(o.dir, "shoal-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	var servers []*server
	for _, name := range o.servers {
		progress("starting and loading %s", name)
		s := &server{name: name, load: o.load}
		defer s.stop()
		if err := s.start(ctx, o, dir); err != nil {
			return s.explain(err)
		}
		servers = append(servers, s)
	}
	table := newTable(o)
	defer table.print()
	for _, workload := range o.workloads {
		samples, err := o.compare(ctx, servers, workload)
		if err != nil {
			return err
		}
		table.add(workload, servers, samples)
	}
	return nil
}

// compare takes turns, in alternating order, so that a machine's drift favours no server.
func (o *options) compare(ctx context.Context, servers []*server, workload string) (map[*server][]sample, error) {
	test := "oltp_" + workload
	for _, s := range servers {
		if o.warmUp > 0 {
			if _, err := s.measure(ctx, test, o.warmUp); err != nil {
				return nil, s.explain(err)
			}
		}
	}
	samples := map[*server][]sample{}
	order := slices.Clone(servers)
	for round := range o.rounds {
		for _, s := range order {
			got, err := s.measure(ctx, test, o.duration)
			if err != nil {
				return nil, s.explain(err)
			}
			progress("%s, round %d, %s: %.0f a second, p99 %.2f ms, %.1f µs of CPU, %.0f deadlocks",
				workload, round+1, s.name, got.PerSecond, got.P99Millis, got.cpuMicros, got.Deadlocks)
			samples[s] = append(samples[s], got)
		}
		slices.Reverse(order)
	}
	for _, s := range servers {
		if o.profileDir != "" && s.shoal != nil {
			if err := s.profile(ctx, test, o.duration, o.profileDir); err != nil {
				return nil, s.explain(err)
			}
		}
	}
	return samples, nil
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
