package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shoaldb/shoal/e2e/cluster"
	"github.com/shoaldb/shoal/e2e/sysbench"
)

// sample is one run.
type sample struct {
	sysbench.Report
	cpuMicros float64 // of all the server's processes, per transaction
	plans     planCounts
}

// planCounts add up Shoal's status counters over its nodes.
type planCounts struct{ cached, statements float64 }

// measure charges a run with the work that the server put off until after it,
// which also keeps that work out of the next server's turn.
func (s *server) measure(ctx context.Context, test string, duration time.Duration) (sample, error) {
	var got sample
	plansBefore, err := s.planCounts(ctx)
	if err != nil {
		return got, err
	}
	cpuBefore, err := s.cpuOnceQuiet()
	if err != nil {
		return got, err
	}
	if got.Report, err = s.load.Run(ctx, test, duration); err != nil {
		return got, err
	}
	cpuAfter, err := s.cpuOnceQuiet()
	if err != nil {
		return got, err
	}
	plansAfter, err := s.planCounts(ctx)
	got.cpuMicros = float64((cpuAfter - cpuBefore).Microseconds()) / got.Transactions
	got.plans = planCounts{plansAfter.cached - plansBefore.cached, plansAfter.statements - plansBefore.statements}
	return got, err
}

// cpuOnceQuiet waits, for a while, until the server uses at most a tenth of a core.
func (s *server) cpuOnceQuiet() (time.Duration, error) {
	const interval, tries = 300 * time.Millisecond, 30
	used, err := s.cpu()
	for try := 0; err == nil && try < tries; try++ {
		time.Sleep(interval)
		before := used
		if used, err = s.cpu(); used-before <= interval/10 {
			break
		}
	}
	return used, err
}

// cpu is the user and system time of all threads of all the server's processes.
func (s *server) cpu() (used time.Duration, err error) {
	// In /proc/PID/stat, counted from the field after the program's name.
	const userField, systemField, tick = 11, 12, 10 * time.Millisecond
	for _, pid := range s.pids {
		stat, err := os.ReadFile(filepath.Join("/proc", pid, "stat"))
		if err != nil {
			return 0, err
		}
		fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
		for _, field := range []int{userField, systemField} {
			ticks, err := strconv.Atoi(fields[field])
			if err != nil {
				return 0, err
			}
			used += time.Duration(ticks) * tick
		}
	}
	return used, nil
}

func (s *server) planCounts(ctx context.Context) (counts planCounts, err error) {
	if s.shoal == nil {
		return counts, nil
	}
	for _, n := range s.shoal.Nodes {
		status, err := readStatus(ctx, n.SQL, s.shoal.Password)
		if err != nil {
			return counts, err
		}
		hits := status["Shoal_plan_cache_hits"]
		counts.cached += hits
		counts.statements += hits + status["Shoal_plan_cache_misses"] + status["Shoal_engine_statements"]
	}
	return counts, nil
}

func readStatus(ctx context.Context, address, password string) (map[string]float64, error) {
	db := cluster.Open(address, password, "")
	defer db.Close()
	rows, err := db.QueryContext(ctx, "SHOW GLOBAL STATUS LIKE 'Shoal_%'")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	status := map[string]float64{}
	for rows.Next() {
		var name, value string
		if err := rows.Scan(&name, &value); err != nil {
			return nil, err
		}
		if number, err := strconv.ParseFloat(value, 64); err == nil {
			status[name] = number
		}
	}
	return status, rows.Err()
}

// profile saves a CPU profile of each node under load.
func (s *server) profile(ctx context.Context, test string, duration time.Duration, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var group errgroup.Group
	for i, n := range s.shoal.Nodes {
		group.Go(func() error {
			file, err := os.Create(filepath.Join(dir, fmt.Sprintf("%s.node%d.prof", test, i+1)))
			if err != nil {
				return err
			}
			progress("profiling into %s", file.Name())
			err = n.Get(ctx, fmt.Sprintf("/debug/pprof/profile?seconds=%.0f", duration.Seconds()), file)
			return errors.Join(err, file.Close())
		})
	}
	_, err := s.load.Run(ctx, test, duration)
	return errors.Join(err, group.Wait())
}
