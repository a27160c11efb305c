package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"atelier/sessions"
	"atelier/sessions/diagnostics"
	"atelier/sessions/scratch"
	"atelier/sessions/spawn"
)

func init() {
	options := sessions.Options{Scratch: scratch.Jobs}
	command := add("", &cobra.Command{
		Use:    spawn.Command,
		Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			options.Listening = func() { fmt.Println("listening") }
			options.Failed = func(err error) { fmt.Fprintln(os.Stderr, err) }
			if options.Project, err = project(); err != nil {
				return err
			}
			defer diagnostics.Start(options.Project).Close()
			// The client that started us may leave before it reads a line.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
			defer stop()
			if sessions.Serve(ctx, options) != nil {
				return exitCode(1)
			}
			return nil
		},
	})
	command.Flags().BoolVar(&options.Cold, "cold", false, "")
	command.Flags().StringVar(&options.VMM, "vmm", "", "")
}
