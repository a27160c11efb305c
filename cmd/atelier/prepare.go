package main

import (
	"context"

	"github.com/spf13/cobra"

	"atelier/sessions/boot"
	"atelier/sessions/config"
)

func prepareCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "prepare",
		Short: "Build the images and the snapshot now, instead of at the first start",
		Args:  cobra.NoArgs,
		RunE: withDirs(func(ctx context.Context, dirs config.Dirs, _ []string) error {
			ctx, stop := untilInterrupted(ctx)
			defer stop()
			return boot.Prepare(ctx, dirs, sayText)
		}),
	}
}
