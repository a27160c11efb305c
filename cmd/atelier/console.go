package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
)

func consoleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:         "console [-- COMMAND...]",
		Short:       "Open a root shell in the guest, outside any cage",
		Long:        "Open a root shell in the guest, outside any cage. It is journalled, and the TUI says so until the VM stops.",
		Annotations: map[string]string{passesExitCode: ""},
		RunE:        withProject(openConsole),
	}
	command.Flags().SetInterspersed(false)
	return command
}

func openConsole(ctx context.Context, project config.Project, command []string) error {
	client := machineFlags{}.client(project)
	request := control.StartRequest{Command: command, Console: config.UserName()}
	if isTerminal(os.Stdin) && isTerminal(os.Stdout) {
		return runOnTerminal(ctx, client, request)
	}
	return runOnPipes(ctx, client, request)
}
