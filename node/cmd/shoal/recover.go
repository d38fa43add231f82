package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/shoaldb/shoal/mgmt"
	"github.com/shoaldb/shoal/node"
	"github.com/shoaldb/shoal/partition/layout"
)

func recoverCommand() *cobra.Command {
	var (
		dir, managerStore string
		lost              []uint
		accept            bool
	)
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Bring the manager back after most of its seats are lost for good",
		Long: `Bring the manager back after most of its seats are lost for good, or after
its PostgreSQL database has gone back in time.

Run it on one survivor, while that node is stopped. It says what may be lost,
and changes nothing without --accept-loss. If the other nodes can be started
again, do that instead: it loses nothing.`,
		Example: `  shoal recover --data one --lost 2,3
  shoal recover --data one --lost 2,3 --accept-loss`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var nodes []layout.Node
			for _, n := range lost {
				nodes = append(nodes, layout.Node(n))
			}
			err := node.Recover(cmd.Context(), dir, managerStore, nodes, func(plan *mgmt.Recovery) error {
				if describeRecovery(cmd.OutOrStdout(), plan); !accept {
					return errors.New("nothing has been changed: add --accept-loss to go ahead")
				}
				return nil
			})
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), "\nRecovered. Start this node and the other survivors, then run \"shoal check\".")
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&dir, "data", defaultDataDir, "the survivor's data `directory`")
	flags.StringVar(&managerStore, "manager-store", "", "PostgreSQL `URL`, if the cluster has one")
	offerVariables(flags)
	flags.UintSliceVar(&lost, "lost", nil, "the `nodes` that will never return, with commas between")
	flags.BoolVar(&accept, "accept-loss", false, "go ahead")
	return cmd
}

func describeRecovery(out io.Writer, plan *mgmt.Recovery) {
	fmt.Fprintf(out, "Node %d has version %d of the manager's tables. Recover on the survivor with the highest.\n", plan.Node, plan.Tables.Version)
	for _, m := range plan.Lost {
		fmt.Fprintf(out, "Node %d (%s) will be removed, and refused if it returns.\n", m.Node, m.PeerAddress)
	}
	fmt.Fprint(out, `
What may be lost:
- Commits made after the survivors were last in sync, if the cluster went on without them.
  A transaction of that time may be left in part.
- The last steps of AUTO_INCREMENT counters, so that inserts may meet duplicate keys.
`)
	if !plan.Stranded.Empty() {
		fmt.Fprintf(out, "- All rows of %s, of which no survivor has a copy in sync.\n  They stay unavailable; only a backup brings them back.\n",
			listPartitions(slices.Collect(plan.Stranded.All())))
	}
}
