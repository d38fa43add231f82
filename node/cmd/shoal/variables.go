package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// Secrets have no flags, since any user of a machine can list a process's arguments.
const (
	clusterKeyVariable   = "SHOAL_CLUSTER_KEY"
	rootPasswordVariable = "SHOAL_ROOT_PASSWORD"
)

const variableAnnotation = "variable"

// offerVariables gives each flag defined so far a variable: SHOAL_LOG_LEVEL for --log-level.
func offerVariables(flags *pflag.FlagSet) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "SHOAL_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		f.Annotations = map[string][]string{variableAnnotation: {name}}
		f.Usage += " [$" + name + "]"
	})
}

// readVariables sets the flags that the command line left out.
func readVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		for _, name := range f.Annotations[variableAnnotation] {
			if value := os.Getenv(name); value != "" && !f.Changed {
				if refusal := flags.Set(f.Name, value); refusal != nil {
					err = errors.Join(err, fmt.Errorf("%s: %w", name, refusal))
				}
			}
		}
	})
	return err
}
