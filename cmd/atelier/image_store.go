package main

import (
	"context"
	"fmt"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"atelier/sessions/agents"
	"atelier/sessions/config"
	"atelier/sessions/equip"
	"atelier/sessions/scratch"
	"atelier/sessions/toolbox"
	"atelier/vm/image"
)

const takesEffect = "a VM that is running keeps what it has until `atelier stop`"

func init() {
	var asJSON, all, standard bool
	var days uint16
	list := withDirs(func(dirs config.Dirs, _ []string) error {
		stored, err := toolbox.List(dirs.ImageCache())
		if err != nil {
			return err
		}
		return printStored(stored, asJSON)
	})
	imageCommand.Short, imageCommand.Args, imageCommand.RunE = "List the kernel, toolboxes and agents, or update, rebuild, prune or carry them", cobra.NoArgs, list
	ls := &cobra.Command{Use: "ls", Aliases: []string{"list"}, Short: "List what is in the cache", Args: cobra.NoArgs, RunE: list}
	for _, command := range []*cobra.Command{imageCommand, ls} {
		command.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	}
	update := &cobra.Command{
		Use:     "update [kernel | AGENT[@VERSION]]...",
		Short:   "Get Debian's newest kernel, or another version of an agent",
		Example: "  atelier image update\n  atelier image update claude codex@0.177.4",
		RunE:    withBuilder(updateImages),
	}
	rebuild := &cobra.Command{
		Use: "rebuild", Short: "Build this project's toolbox again, from today's packages or image", Args: cobra.NoArgs,
		RunE: withBuilder(func(ctx context.Context, project config.Project, builder toolbox.Builder, _ []string) error {
			return rebuildToolbox(ctx, project, builder, standard)
		}),
	}
	rebuild.Flags().BoolVar(&standard, "all", false, "rebuild the standard toolbox too, though the project has layers of its own")
	addNetworkFlags(update)
	addNetworkFlags(rebuild)
	prune := &cobra.Command{
		Use: "prune", Short: "Remove what older versions left, and the layers that have not been used for a while", Args: cobra.NoArgs,
		RunE: withDirs(func(dirs config.Dirs, _ []string) error {
			if all {
				days = 0
			}
			removed, err := toolbox.Prune(dirs.ImageCache(), time.Now().AddDate(0, 0, -int(days)))
			var freed int64
			for _, stored := range removed {
				freed += stored.Size
			}
			fmt.Printf("removed %d, %s\n", len(removed), humanize.IBytes(uint64(freed)))
			return err
		}),
	}
	prune.Flags().Uint16Var(&days, "days", 30, "keep the layers that were used in the last so many `days`")
	prune.Flags().BoolVar(&all, "all", false, "keep no layer")
	imageCommand.AddCommand(ls, update, rebuild, prune)
	checks = append(checks, checkKernelAge)
}

func printStored(all []toolbox.Stored, asJSON bool) error {
	if asJSON {
		return printJSON(all)
	}
	if len(all) == 0 {
		say("nothing is built yet; a first start or `atelier prepare` does that")
		return nil
	}
	table := [][]string{{"KIND", "NAME", "VERSION", "SIZE", "BUILT", "USED"}}
	for _, stored := range all {
		used := map[bool]string{false: "at each start", true: "no longer"}[stored.Outdated]
		if !stored.Used.IsZero() {
			used = humanize.Time(stored.Used)
		}
		table = append(table, []string{string(stored.Kind), stored.Name, stored.Version, humanize.IBytes(uint64(stored.Size)), humanize.Time(stored.Built), used})
	}
	printTable(table)
	return nil
}

func withBuilder(run func(context.Context, config.Project, toolbox.Builder, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		project, request, err := sessionRequest(nil)
		if err != nil {
			return err
		}
		settings, err := project.Dirs.Settings()
		if err != nil {
			return err
		}
		options := request.Egress
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
		defer stop()
		return run(ctx, project, equip.NewBuilder(project, settings, options, scratch.Jobs(project, options), sayStep), args)
	}
}

func updateImages(ctx context.Context, project config.Project, builder toolbox.Builder, names []string) (err error) {
	if len(names) == 0 {
		names = []string{"kernel"}
	}
	for _, name := range names {
		if strings.EqualFold(name, "kernel") {
			err = updateKernel(ctx, builder.Cache)
		} else {
			err = updateAgent(ctx, project, builder, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func updateKernel(ctx context.Context, cache string) error {
	if err := image.Rebuild(ctx, cache, true, false, sayStep); err != nil {
		return err
	}
	say("the guest's kernel is %s; %s", image.KernelVersion(cache), takesEffect)
	return nil
}

func updateAgent(ctx context.Context, project config.Project, builder toolbox.Builder, name string) (err error) {
	version := ""
	if name = strings.TrimSuffix(name, "@latest"); strings.Contains(name, "@") {
		if name, version, err = toolbox.SplitVersion(name); err != nil {
			return err
		}
	}
	preset, err := agents.Load(project.Dirs, name)
	if err != nil {
		return err
	}
	if version, err = preset.Update(ctx, builder, project.Dirs, version); err != nil {
		return err
	}
	say("new sessions have %s %s", preset.Name, version)
	settings, err := project.Load()
	if pinned, _, _ := preset.Version(project.Dirs, settings.Pin); pinned != version {
		say("this project keeps to %s, which the pin setting names", pinned)
	}
	return err
}

func rebuildToolbox(ctx context.Context, project config.Project, builder toolbox.Builder, standard bool) error {
	warnIfUntrusted(project)
	settings, err := project.Load()
	if err == nil {
		err = toolbox.AddTaken(project, &settings)
	}
	if err == nil && (standard || settings.Image == "" && len(settings.Packages)+len(settings.Toolchains) == 0) {
		err = image.Rebuild(ctx, builder.Cache, false, true, sayStep)
	}
	if builder.Afresh = true; err == nil {
		_, err = builder.Stack(ctx, project, settings)
	}
	if err == nil {
		say("rebuilt; %s", takesEffect)
	}
	return err
}

func checkKernelAge(context.Context) []finding {
	dirs, err := config.Locate()
	cache := dirs.ImageCache()
	age := image.KernelAge(cache)
	if err != nil || age == 0 {
		return nil // another check says why there is none
	}
	f := finding{Check: "guest kernel", Status: fine, Detail: fmt.Sprintf("%s, fetched %d days ago", image.KernelVersion(cache), int(age.Hours()/24))}
	if age > image.MaxKernelAge {
		f.Status, f.Detail, f.Remedy = notable, f.Detail+"; its patch level is the cage's last defence", "atelier image update"
	}
	return []finding{f}
}
