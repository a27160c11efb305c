package main

import (
	"context"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
)

func pauseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "pause",
		Short: "Freeze every cage, and cut egress and live apply",
		Args:  cobra.NoArgs,
		RunE: withProject(func(ctx context.Context, project config.Project, _ []string) error {
			_, err := control.PauseAll.Call(ctx, control.Connect(project.State), config.UserName())
			return err
		}),
	}
}

func resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resume",
		Short: "Go on after a pause, yours or a tripwire's",
		Args:  cobra.NoArgs,
		RunE: withProject(func(ctx context.Context, project config.Project, _ []string) error {
			_, err := control.Resume.Call(ctx, control.Connect(project.State), config.UserName())
			return err
		}),
	}
}
