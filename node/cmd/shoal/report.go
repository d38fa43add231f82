package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
)

func printJSON(cmd *cobra.Command, report any) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

// newProgress returns a bar on standard error, which shows only on a terminal. A total of -1 is unknown.
func newProgress(cmd *cobra.Command, label string, total int64) *progressbar.ProgressBar {
	out := cmd.ErrOrStderr()
	if !isTerminal(out) {
		out = io.Discard
	}
	return progressbar.NewOptions64(total, progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(label),
		progressbar.OptionShowCount(), progressbar.OptionClearOnFinish(), progressbar.OptionThrottle(100*time.Millisecond))
}

// eachRow calls visit for each row as it arrives, once it has been read into fields.
func eachRow(ctx context.Context, pool *sql.DB, query string, fields []any, visit func()) error {
	rows, err := pool.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		visit()
	}
	return rows.Err()
}

func queryAll[Row any](ctx context.Context, pool *sql.DB, query string, fields func(*Row) []any) (all []Row, err error) {
	var row Row
	err = eachRow(ctx, pool, query, fields(&row), func() { all = append(all, row) })
	return all, err
}
