package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/agents"
	"atelier/sessions/config"
	"atelier/sessions/equip"
	"atelier/sessions/scratch"
	"atelier/sessions/toolbox"
	"atelier/vm/image"
)

const takesEffect = "a VM that is running keeps what it has until `atelier stop`"

// withBuilder gives a command the flags for downloads, and makes run its action.
func withBuilder(command *cobra.Command, run func(context.Context, config.Project, toolbox.Builder, []string) error) *cobra.Command {
	var network networkFlags
	network.addUpstreamTo(command.Flags())
	command.RunE = withProject(func(ctx context.Context, project config.Project, args []string) error {
		builder, err := newBuilder(project, &network)
		if err != nil {
			return err
		}
		ctx, stop := untilInterrupted(ctx)
		defer stop()
		return run(ctx, project, builder, args)
	})
	return command
}

func newBuilder(project config.Project, network *networkFlags) (toolbox.Builder, error) {
	options, err := network.options()
	if err != nil {
		return toolbox.Builder{}, err
	}
	settings, err := project.Dirs.Settings()
	if err != nil {
		return toolbox.Builder{}, err
	}
	return equip.NewBuilder(project, settings, options, scratch.Jobs(project, options), sayText), nil
}

func updateImagesCommand() *cobra.Command {
	return withBuilder(&cobra.Command{
		Use:     "update [kernel | AGENT[@VERSION]]...",
		Short:   "Get Debian's newest kernel, or another version of an agent",
		Example: "  atelier image update\n  atelier image update claude codex@0.177.4",
	}, updateImages)
}

func updateImages(ctx context.Context, project config.Project, builder toolbox.Builder, names []string) error {
	if len(names) == 0 {
		names = []string{"kernel"}
	}
	for _, name := range names {
		var err error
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
	if err := image.Rebuild(ctx, cache, true, false, sayText); err != nil {
		return err
	}
	say("the guest's kernel is %s; %s", image.KernelVersion(cache), takesEffect)
	return nil
}

func updateAgent(ctx context.Context, project config.Project, builder toolbox.Builder, arg string) error {
	name, wanted, err := splitAgentVersion(arg)
	if err != nil {
		return err
	}
	preset, err := agents.Load(project.Dirs, name)
	if err != nil {
		return err
	}
	version, err := preset.Update(ctx, builder, project.Dirs, wanted)
	if err != nil {
		return err
	}
	say("new sessions have %s %s", preset.Name, version)
	settings, err := project.Load()
	if err != nil {
		return err
	}
	pinned, _, err := preset.Version(project.Dirs, settings.Pin)
	if err != nil {
		return err
	}
	if pinned != version {
		say("this project keeps to %s, which the pin setting names", pinned)
	}
	return nil
}

// splitAgentVersion splits AGENT[@VERSION]. An empty version means the latest.
func splitAgentVersion(arg string) (name, version string, err error) {
	arg = strings.TrimSuffix(arg, "@latest")
	if !strings.Contains(arg, "@") {
		return arg, "", nil
	}
	return toolbox.SplitVersion(arg)
}

type rebuildFlags struct{ all bool }

func rebuildImagesCommand() *cobra.Command {
	var flags rebuildFlags
	command := &cobra.Command{
		Use:   "rebuild",
		Short: "Build this project's toolbox again, from today's packages or image",
		Args:  cobra.NoArgs,
	}
	command.Flags().BoolVar(&flags.all, "all", false, "rebuild the standard toolbox too, though the project has layers of its own")
	return withBuilder(command, flags.run)
}

func (f *rebuildFlags) run(ctx context.Context, project config.Project, builder toolbox.Builder, _ []string) error {
	warnIfUntrusted(project)
	settings, err := project.Load()
	if err != nil {
		return err
	}
	if _, err := toolbox.AddAccepted(project, &settings); err != nil {
		return err
	}
	added, err := toolbox.AddedPackages(project).Read()
	if err != nil {
		return err
	}
	hasOwnLayers := settings.Image != "" || len(settings.Packages)+len(added) > 0 || len(settings.Toolchains) > 0
	if f.all || !hasOwnLayers {
		if err := image.Rebuild(ctx, builder.Cache, false, true, sayText); err != nil {
			return err
		}
	}
	builder.Afresh = true
	if _, err := builder.Stack(ctx, project, settings); err != nil {
		return err
	}
	say("rebuilt; %s", takesEffect)
	return nil
}
