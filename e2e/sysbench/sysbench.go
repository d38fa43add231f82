// Package sysbench runs the sysbench program against servers on loopback, and reads its report.
package sysbench

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Database must exist before Prepare.
const Database = "sbtest"

// Setup is what the commands of one test have in common. Keys are drawn uniformly.
type Setup struct {
	Ports        []int // the connections take them in turn
	Password     string
	Tables, Rows int
	Threads      int
	Text         bool // in place of prepared statements
}

// Report is the outcome of a run.
type Report struct {
	Transactions float64
	PerSecond    float64
	P99Millis    float64
	Deadlocks    float64
}

// Prepare creates and fills the tables.
func (s Setup) Prepare(ctx context.Context, test string) error {
	_, err := s.command(ctx, test, "prepare")
	return err
}

// Cleanup drops the tables.
func (s Setup) Cleanup(ctx context.Context, test string) error {
	_, err := s.command(ctx, test, "cleanup")
	return err
}

// Run runs a test for whole seconds. It fails on any error but a deadlock.
func (s Setup) Run(ctx context.Context, test string, duration time.Duration) (Report, error) {
	// To sysbench, 0 seconds means for ever.
	output, err := s.command(ctx, test, "run", fmt.Sprintf("--time=%.0f", max(duration.Seconds(), 1)))
	if err != nil {
		return Report{}, err
	}
	return parse(output)
}

func (s Setup) command(ctx context.Context, test, command string, flags ...string) (string, error) {
	ports := make([]string, len(s.Ports))
	for i, port := range s.Ports {
		ports[i] = strconv.Itoa(port)
	}
	flags = append(flags, "--db-driver=mysql", "--mysql-host=127.0.0.1", "--mysql-port="+strings.Join(ports, ","),
		"--mysql-user=root", "--mysql-password="+s.Password, "--mysql-db="+Database, "--mysql-ignore-errors=1213",
		fmt.Sprint("--tables=", s.Tables), fmt.Sprint("--table-size=", s.Rows), fmt.Sprint("--threads=", s.Threads),
		"--rand-type=uniform", "--percentile=99")
	if s.Text {
		flags = append(flags, "--db-ps-mode=disable")
	}
	output, err := exec.CommandContext(ctx, "sysbench", append(flags, test, command)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("sysbench %s %s: %w\n%s", test, command, err, output)
	}
	// A thread that fails in a parallel prepare does not change the exit status.
	if strings.Contains(string(output), "FATAL") {
		return "", fmt.Errorf("sysbench %s %s failed:\n%s", test, command, output)
	}
	return string(output), nil
}

var reportPattern = regexp.MustCompile(
	`(?s)transactions: +(\d+) +\(([\d.]+) per sec.*ignored errors: +(\d+).*reconnects: +0 .*99th percentile: +([\d.]+)`)

func parse(output string) (Report, error) {
	var r Report
	match := reportPattern.FindStringSubmatch(output)
	if match != nil {
		for i, field := range []*float64{&r.Transactions, &r.PerSecond, &r.Deadlocks, &r.P99Millis} {
			*field, _ = strconv.ParseFloat(match[i+1], 64)
		}
	}
	if r.Transactions == 0 {
		return r, fmt.Errorf("sysbench reconnected, or completed no transaction:\n%s", output)
	}
	return r, nil
}
