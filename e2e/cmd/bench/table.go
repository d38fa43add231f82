package main

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"
)

// table is the report: a line for each workload and server, and the first server's ratios to the others.
type table struct {
	title string
	out   *tabwriter.Writer
}

func newTable(o *options) table {
	t := table{out: tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', tabwriter.AlignRight)}
	statements := "prepared"
	if o.load.Text {
		statements = "text"
	}
	fmt.Fprint(t.out, "workload\tserver\ttransactions/s\tp99 ms\tCPU µs/transaction\tcached plans\t\n")
	t.title = fmt.Sprintf("%d tables of %d rows, %d connections, %s statements, Shoal on %d node(s); medians of %d runs of %v on %d cores",
		o.load.Tables, o.load.Rows, o.load.Threads, statements, o.nodes, o.rounds, o.duration, runtime.NumCPU())
	return t
}

// medians are of throughput, p99 and CPU.
type medians [3]float64

func summarize(samples []sample) medians {
	return medians{
		median(samples, func(s sample) float64 { return s.PerSecond }),
		median(samples, func(s sample) float64 { return s.P99Millis }),
		median(samples, func(s sample) float64 { return s.cpuMicros }),
	}
}

func median(samples []sample, figure func(sample) float64) float64 {
	figures := make([]float64, len(samples))
	for i, s := range samples {
		figures[i] = figure(s)
	}
	slices.Sort(figures)
	return (figures[(len(figures)-1)/2] + figures[len(figures)/2]) / 2
}

func (t table) add(workload string, servers []*server, samples map[*server][]sample) {
	for _, s := range servers {
		m := summarize(samples[s])
		fmt.Fprintf(t.out, "%s\t%s\t%.0f\t%.2f\t%.1f\t%s\t\n", workload, s.name, m[0], m[1], m[2], cachedShare(samples[s]))
	}
	first := summarize(samples[servers[0]])
	for _, s := range servers[1:] {
		m := summarize(samples[s])
		fmt.Fprintf(t.out, "%s\t%s/%s\t%.2fx\t%.2fx\t%.2fx\t\t\n", workload, servers[0].name, s.name, first[0]/m[0], first[1]/m[1], first[2]/m[2])
	}
}

// cachedShare rounds down, so that 100% means all.
func cachedShare(samples []sample) string {
	var total planCounts
	for _, s := range samples {
		total.cached += s.plans.cached
		total.statements += s.plans.statements
	}
	if total.statements == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f%%", math.Floor(10_000*total.cached/total.statements)/100)
}

func (t table) print() {
	fmt.Printf("\n%s\n\n", t.title)
	_ = t.out.Flush()
}
