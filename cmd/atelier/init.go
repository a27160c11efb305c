package main

import (
	"context"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
)

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a commented " + config.FileName,
		Args:  cobra.NoArgs,
		RunE: withProject(func(_ context.Context, project config.Project, _ []string) error {
			if err := project.Init(); err != nil {
				return err
			}
			say("wrote %s", project.File())
			return nil
		}),
	}
}
