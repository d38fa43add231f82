// Shoal runs and operates the nodes of a distributed SQL database that speaks MySQL.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/shoaldb/shoal/node/shell"
)

func main() {
	err := rootCommand().Execute()
	if err == nil {
		return
	}
	if _, mysqlStyle := errors.AsType[*shell.Error](err); !mysqlStyle {
		fmt.Fprint(os.Stderr, "shoal: ")
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "shoal",
		Short: "Shoal is a distributed SQL database that speaks MySQL",
		Example: `  shoal demo
  shoal sql --defaults-file .data/node1/client.cnf
  shoal status --defaults-file .data/node1/client.cnf`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readVariables(cmd.Flags()) },
	}
	root.SetUsageTemplate(usageTemplate)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nRun '%s --help' for usage", err, cmd.CommandPath())
	})
	root.AddCommand(serveCommand(), sqlCommand(), demoCommand())
	root.AddCommand(statusCommand(), checkCommand(), removeCommand(), copiesCommand(), recoverCommand())
	return root
}

// usageTemplate puts the examples last, where they stay on the screen.
const usageTemplate = `Usage:
  {{if .Runnable}}{{.UseLine}}{{else}}{{.CommandPath}} COMMAND{{end}}
{{if .HasAvailableSubCommands}}
Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}
{{end}}
Flags:
{{.Flags.FlagUsages}}{{if .HasExample}}
Examples:
{{.Example}}
{{end}}`

// untilSignal returns a context that ends with SIGINT or SIGTERM.
func untilSignal(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
}
