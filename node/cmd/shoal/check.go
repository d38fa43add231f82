package main

import (
	"cmp"
	"database/sql"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
)

type checkReport struct {
	Tables   int       `json:"tables"`
	Rows     int64     `json:"rows"`
	Problems []problem `json:"problems"`
}

type problem struct {
	// Table is empty for the catalog.
	Table   string `json:"table"`
	Problem string `json:"problem"`
}

func checkCommand() *cobra.Command {
	var (
		c      client
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Compare all copies, and each index with its table",
		Long: `Compare all in-sync copies of every partition, and each index with its table.

Each table is read at one snapshot, while clients keep working; DDL on that table
waits. The exit status is 0 only if everything agrees.`,
		Example: `  shoal check --defaults-file .data/node1/client.cnf`,
		Args:    cobra.NoArgs,
		RunE: c.connected(func(cmd *cobra.Command, pool *sql.DB, _ []string) error {
			report, err := checkData(cmd, pool)
			if err != nil {
				return fmt.Errorf("the check did not finish: %w", err)
			}
			if asJSON {
				err = printJSON(cmd, report)
			} else {
				report.print(cmd)
			}
			if len(report.Problems) > 0 {
				return fmt.Errorf("found %s", english.Plural(len(report.Problems), "problem", ""))
			}
			return err
		}),
	}
	c.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func checkData(cmd *cobra.Command, pool *sql.DB) (*checkReport, error) {
	var (
		step, steps  int64
		rows         sql.NullInt64
		table, fault sql.NullString
	)
	report, bar := &checkReport{Problems: []problem{}}, newProgress(cmd, "checking tables", 1)
	defer bar.Close()
	return report, eachRow(cmd.Context(), pool, "CALL shoal.check_data()", []any{&step, &steps, &table, &rows, &fault}, func() {
		if fault.Valid {
			report.Problems = append(report.Problems, problem{table.String, fault.String})
		} else if table.Valid {
			report.Tables, report.Rows = report.Tables+1, report.Rows+rows.Int64
		}
		bar.ChangeMax64(steps)
		_ = bar.Set64(step)
	})
}

func (r *checkReport) print(cmd *cobra.Command) {
	out := cmd.OutOrStdout()
	for _, p := range r.Problems {
		fmt.Fprintf(out, "%s: %s\n", cmp.Or(p.Table, "the catalog"), p.Problem)
	}
	fmt.Fprintf(out, "Checked %s with %s %s.\n", english.Plural(r.Tables, "table", ""), humanize.Comma(r.Rows), english.PluralWord(int(r.Rows), "row", ""))
	if len(r.Problems) == 0 {
		fmt.Fprintln(out, "All copies agree, and each index matches its table.")
	}
}
