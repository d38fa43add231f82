package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/shoaldb/shoal/node/shell"
)

func sqlCommand() *cobra.Command {
	var (
		c       client
		sh      shell.Shell
		execute string
		batch   bool
	)
	cmd := &cobra.Command{
		Use:   "sql [DATABASE]",
		Short: "Run SQL, typed or from a script",
		Long: `Run SQL: from -e, from standard input, or as you type it.

Results are tables on a terminal, and separated by tabs otherwise. A script stops
at its first error, with status 1. The password comes from --defaults-file, from
SHOAL_ROOT_PASSWORD, or from a prompt.`,
		Example: `  shoal sql --defaults-file .data/node1/client.cnf harbour
  shoal sql --defaults-file .data/node1/client.cnf -e 'SELECT * FROM shoal.nodes'
  SHOAL_ROOT_PASSWORD=secret shoal sql --sql 127.0.0.1:3307 < dump.sql`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				c.database = args[0]
			}
			ctx := cmd.Context()
			pool, err := c.connect(ctx)
			if err != nil {
				return err
			}
			defer pool.Close()
			if sh.Conn, err = pool.Conn(ctx); err != nil {
				return err
			}
			defer sh.Conn.Close()

			sh.Out, sh.Err = cmd.OutOrStdout(), cmd.ErrOrStderr()
			sh.Table = sh.Table || !batch && isTerminal(sh.Out)
			switch {
			case cmd.Flags().Changed("execute"):
				return sh.Script(ctx, strings.NewReader(execute))
			case isTerminal(cmd.InOrStdin()):
				return sh.Interact(ctx, pool)
			}
			return sh.Script(ctx, cmd.InOrStdin())
		},
	}
	flags := cmd.Flags()
	c.addFlags(flags)
	flags.StringVarP(&execute, "execute", "e", "", "run these `statements` and exit")
	flags.BoolVarP(&sh.Table, "table", "t", false, "print tables, even if not to a terminal")
	flags.BoolVarP(&batch, "batch", "B", false, "separate by tabs, even on a terminal")
	flags.BoolVarP(&sh.NoHeader, "skip-column-names", "N", false, "leave out the names of columns")
	flags.BoolVarP(&sh.Force, "force", "f", false, "go on after an error")
	return cmd
}
