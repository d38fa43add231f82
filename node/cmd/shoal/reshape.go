package main

import (
	"database/sql"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
)

func removeCommand() *cobra.Command {
	var c client
	cmd := &cobra.Command{
		Use:   "remove NODE",
		Short: "Move a node's copies away, then drop it",
		Long: `Move a node's copies away, then drop it. NODE is its number or one of its
addresses, and it may be dead.

The command returns when the machine is safe to switch off; a node that runs
stops by itself. If it is interrupted, the removal goes on, and it can be run again.`,
		Example: `  shoal remove 3 --defaults-file .data/node1/client.cnf`,
		Args:    cobra.ExactArgs(1),
		RunE: c.connected(func(cmd *cobra.Command, pool *sql.DB, args []string) error {
			id, err := strconv.ParseUint(args[0], 10, 32)
			if err != nil {
				// A node that came back empty has the address of the one that it was.
				const byAddress = "SELECT node FROM shoal.nodes WHERE ? IN (sql_address, peer_address) ORDER BY node LIMIT 1"
				if err := pool.QueryRowContext(cmd.Context(), byAddress, args[0]).Scan(&id); err != nil {
					return fmt.Errorf("find node %s: %w", args[0], err)
				}
			}
			var left, total int64
			bar := newProgress(cmd, "moving copies", -1)
			err = eachRow(cmd.Context(), pool, fmt.Sprintf("CALL shoal.remove_node(%d)", id), []any{&left}, func() {
				total = max(total, left, 1)
				bar.ChangeMax64(total)
				_ = bar.Set64(total - left)
			})
			if _ = bar.Close(); err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Node %d has been removed, and is safe to switch off.\n", id)
			}
			return err
		}),
	}
	c.addFlags(cmd.Flags())
	return cmd
}

func copiesCommand() *cobra.Command {
	var c client
	cmd := &cobra.Command{
		Use:     "copies COUNT",
		Short:   "Change how many copies the cluster keeps of each partition",
		Example: `  shoal copies 2 --defaults-file .data/node1/client.cnf`,
		Args:    cobra.ExactArgs(1),
		RunE: c.connected(func(cmd *cobra.Command, pool *sql.DB, args []string) error {
			copies, err := strconv.Atoi(args[0])
			if err != nil {
				return fmt.Errorf("COUNT is a whole number, not %q", args[0])
			}
			if _, err = pool.ExecContext(cmd.Context(), fmt.Sprintf("CALL shoal.set_copies(%d)", copies)); err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "The cluster now wants %s. \"shoal status\" shows how far it has come.\n", english.Plural(copies, "copy", "copies"))
			}
			return err
		}),
	}
	c.addFlags(cmd.Flags())
	return cmd
}
