package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/toolbox"
)

type listImagesFlags struct{ json bool }

func imageCommand() *cobra.Command {
	command := listImagesCommand("image", "List the kernel, toolboxes and agents, or update, rebuild, prune or carry them")
	command.AddCommand(
		exportImagesCommand(),
		importImagesCommand(),
		listImagesCommand("ls", "List what is in the cache", "list"),
		pruneImagesCommand(),
		rebuildImagesCommand(),
		updateImagesCommand())
	return command
}

func listImagesCommand(name, summary string, aliases ...string) *cobra.Command {
	var flags listImagesFlags
	command := &cobra.Command{Use: name, Aliases: aliases, Short: summary, Args: cobra.NoArgs, RunE: withDirs(flags.run)}
	command.Flags().BoolVar(&flags.json, "json", false, "print a JSON array")
	return command
}

func (f *listImagesFlags) run(_ context.Context, dirs config.Dirs, _ []string) error {
	images, err := toolbox.List(dirs.ImageCache())
	if err != nil {
		return err
	}
	if f.json {
		return printJSON(images)
	}
	if len(images) == 0 {
		say("nothing is built yet; a first start or `atelier prepare` does that")
		return nil
	}
	table := [][]string{{"KIND", "NAME", "VERSION", "SIZE", "BUILT", "USED"}}
	for _, stored := range images {
		table = append(table, []string{string(stored.Kind), stored.Name, stored.Version, humanize.IBytes(uint64(stored.Size)), humanize.Time(stored.Built), lastUse(stored)})
	}
	printTable(table)
	return nil
}

func lastUse(stored toolbox.Stored) string {
	switch {
	case !stored.Used.IsZero():
		return humanize.Time(stored.Used)
	case stored.Outdated:
		return "no longer"
	default:
		return "at each start"
	}
}

func pruneImagesCommand() *cobra.Command {
	var flags pruneFlags
	command := &cobra.Command{
		Use:   "prune",
		Short: "Remove what older versions left, and the layers that have not been used for a while",
		Args:  cobra.NoArgs,
		RunE: withDirs(func(_ context.Context, dirs config.Dirs, _ []string) error {
			// What was removed before a failure is counted too.
			removed, err := toolbox.Prune(dirs.ImageCache(), flags.cutoff())
			var freed int64
			for _, stored := range removed {
				freed += stored.Size
			}
			fmt.Printf("removed %d, %s\n", len(removed), humanize.IBytes(uint64(freed)))
			return err
		}),
	}
	command.Flags().Uint16Var(&flags.days, "days", 30, "keep the layers that were used in the last so many `days`")
	command.Flags().BoolVar(&flags.all, "all", false, "keep no layer")
	return command
}
