package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"atelier/sessions"
	"atelier/sessions/config"
	"atelier/sessions/diagnostics"
	"atelier/sessions/scratch"
	"atelier/sessions/spawn"
)

// workstationCommand makes this process a project's workstation. Clients start it, never the user.
func workstationCommand() *cobra.Command {
	var flags machineFlags
	command := &cobra.Command{
		Use:    spawn.Command,
		Hidden: true,
		RunE: withProject(func(ctx context.Context, project config.Project, _ []string) error {
			return serveWorkstation(ctx, project, flags)
		}),
	}
	flags.addTo(command.Flags())
	return command
}

func serveWorkstation(ctx context.Context, project config.Project, flags machineFlags) error {
	log := diagnostics.Start(project)
	defer log.Close()
	// The client that started this process may exit before it reads stdout. That must not end the workstation.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	err := sessions.Serve(ctx, sessions.Options{
		Project:   project,
		Cold:      flags.cold,
		VMM:       flags.vmm,
		Scratch:   scratch.Jobs,
		Listening: func() { fmt.Println("listening") },
		Failed:    func(err error) { fmt.Fprintln(os.Stderr, err) },
	})
	if err != nil {
		return exitCode(1) // Failed has printed it
	}
	return nil
}
