package network

import (
	"context"
	"errors"
	"fmt"

	"atelier/sessions/config"
	"atelier/sessions/egress/registry"
	"atelier/sessions/toolbox"
)

// LearnRegistries learns the built-in registries that a session's start would have to ask a scratch VM for.
func LearnRegistries(ctx context.Context, project config.Project, settings config.Config, builder toolbox.Builder) error {
	builtIns := builtInsOf(project.Dirs)
	finder := registry.Finder{Host: builder.Host, Project: project.Root, BuiltIn: builtIns.known}
	for _, ecosystem := range settings.Registries {
		// The start reports any other failure.
		if _, err := finder.Discover(registry.Kind(ecosystem)); errors.Is(err, errNotLearnt) {
			builder.Progress(fmt.Sprintf("the host has no %s; asking a scratch VM's for its registry", ecosystem))
			if err := builtIns.learn(ctx, registry.Kind(ecosystem), builder.Scratch); err != nil {
				return fmt.Errorf("ask the toolbox's %s for its registry: %w", ecosystem, err)
			}
		}
		if needsYarnsAliases(ecosystem, settings.Toolchains) {
			if err := builtIns.learn(ctx, registry.ClassicYarn, builder.Scratch); err != nil {
				return fmt.Errorf("ask Yarn for its registry: %w", err)
			}
		}
	}
	return nil
}
