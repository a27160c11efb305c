package main

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/egress/registry"
)

// pruneFlags say how much of a cache to keep.
type pruneFlags struct {
	days uint16
	all  bool
}

// cutoff is the time of last use before which an entry is removed.
func (f pruneFlags) cutoff() time.Time {
	if f.all {
		return time.Now()
	}
	return time.Now().AddDate(0, 0, -int(f.days))
}

type registryFlags struct {
	json  bool
	prune pruneFlags
}

func registryCommand() *cobra.Command {
	var flags registryFlags
	command := &cobra.Command{
		Use:   "registry",
		Short: "Say how much has been recorded of package registries for this project",
		Args:  cobra.NoArgs,
		RunE: withProject(func(_ context.Context, project config.Project, _ []string) error {
			return flags.pruneAndCount(project, time.Time{}) // nothing is older than that
		}),
	}
	command.PersistentFlags().BoolVar(&flags.json, "json", false, "print a JSON object")
	prune := &cobra.Command{
		Use:   "prune",
		Short: "Remove the recordings that have not been used for a while",
		Args:  cobra.NoArgs,
		RunE: withProject(func(_ context.Context, project config.Project, _ []string) error {
			return flags.pruneAndCount(project, flags.prune.cutoff())
		}),
	}
	prune.Flags().Uint16Var(&flags.prune.days, "days", 30, "keep what was used in the last so many `days`")
	prune.Flags().BoolVar(&flags.prune.all, "all", false, "keep nothing")
	command.AddCommand(prune)
	return command
}

// pruneAndCount removes the recordings last used before cutoff, and prints how much is left.
func (f *registryFlags) pruneAndCount(project config.Project, cutoff time.Time) error {
	count, bytes, err := registry.StoreIn(project.State).Prune(cutoff)
	if err != nil {
		return err
	}
	if f.json {
		return printJSON(map[string]int64{"recordings": int64(count), "bytes": bytes})
	}
	_, err = fmt.Printf("%d recordings, %s\n", count, humanize.IBytes(uint64(bytes)))
	return err
}
