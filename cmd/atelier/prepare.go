package main

import (
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"atelier/sessions/boot"
	"atelier/sessions/config"
)

func init() {
	add(setUpGroup, &cobra.Command{
		Use:   "prepare",
		Short: "Build the images and the snapshot now, instead of at the first start",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dirs, err := config.Locate()
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
			defer stop()
			return boot.Prepare(ctx, dirs, func(step string) { say("%s", step) })
		},
	})
}
