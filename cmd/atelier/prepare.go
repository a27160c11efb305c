package main

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"atelier/sessions/agents"
	"atelier/sessions/boot"
	"atelier/sessions/config"
	"atelier/sessions/network"
	"atelier/sessions/toolbox"
	"atelier/sessions/workspace"
)

type prepareFlags struct{ network networkFlags }

func prepareCommand() *cobra.Command {
	var flags prepareFlags
	command := &cobra.Command{
		Use:     "prepare [AGENT]...",
		Short:   "Build the images, the snapshot and the project's layers now, instead of at the next start",
		Example: "  atelier prepare\n  atelier prepare claude",
		RunE:    flags.run,
	}
	flags.network.addUpstreamTo(command.Flags())
	return command
}

func (f *prepareFlags) run(cmd *cobra.Command, agentNames []string) error {
	ctx, stop := untilInterrupted(cmd.Context())
	defer stop()
	dirs, err := config.Locate()
	if err != nil {
		return err
	}
	// A folder that cannot be a project, such as the home folder, has no layers to build.
	if !cmd.Flag(projectFlag).Changed && len(agentNames) == 0 && workspace.CheckFolder(".") != nil {
		if err := boot.Prepare(ctx, dirs, sayText); err != nil {
			return err
		}
		say("the images are ready")
		return nil
	}
	project, err := openProject(cmd)
	if err != nil {
		return err
	}
	builder, err := newBuilder(project, &f.network)
	if err != nil {
		return err
	}
	warnIfUntrusted(project)
	settings, err := project.Load()
	if err != nil {
		return err
	}
	presets, err := presetsToPrepare(dirs, agentNames, settings.Pin)
	if err != nil {
		return err
	}
	if err := boot.Prepare(ctx, dirs, sayText); err != nil {
		return err
	}
	if err := prepareLayers(ctx, project, settings, builder, presets); err != nil {
		return err
	}
	say("the images and this project's layers are ready")
	mentionPendingOffer(project)
	return nil
}

// presetsToPrepare loads the agents that are named or pinned, and have something to install.
func presetsToPrepare(dirs config.Dirs, names, pins []string) (presets []*agents.Preset, _ error) {
	names = slices.Clone(names)
	for _, pin := range pins {
		name, _, err := toolbox.SplitVersion(pin)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	for _, name := range names {
		preset, err := agents.Load(dirs, name)
		if err != nil {
			return nil, err
		}
		if preset.Install.Installs() {
			presets = append(presets, preset)
		}
	}
	return presets, nil
}

func prepareLayers(ctx context.Context, project config.Project, settings config.Config, builder toolbox.Builder, presets []*agents.Preset) error {
	if _, err := toolbox.AddAccepted(project, &settings); err != nil {
		return err
	}
	stack, err := builder.Stack(ctx, project, settings)
	if err != nil {
		return err
	}
	for _, preset := range presets {
		if _, err := preset.Layer(ctx, builder, project.Dirs, settings.Pin, stack.Musl()); err != nil {
			return err
		}
		setUp, err := preset.NoAccess().Gather(builder.Host, nil)
		if err != nil {
			return err
		}
		if _, err := setUp.Servers.UV(ctx, builder, settings, stack.Musl()); err != nil {
			return err
		}
		settings.Registries = slices.AppendSeq(slices.Clone(settings.Registries), maps.Keys(setUp.Servers.Registries))
	}
	return network.LearnRegistries(ctx, project, settings, builder)
}
