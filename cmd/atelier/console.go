package main

import (
	"os"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
)

func init() {
	add(setUpGroup, &cobra.Command{
		Use:         "console [-- COMMAND...]",
		Short:       "Open a root shell in the guest, outside any cage",
		Long:        "Open a root shell in the guest, outside any cage. It is journalled, and the TUI says so until the VM stops.",
		Annotations: map[string]string{passesExitCode: ""},
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := project()
			if err != nil {
				return err
			}
			request := control.StartRequest{Command: args}
			request.Console = config.UserName()
			if isTerminal(os.Stdin) && isTerminal(os.Stdout) {
				return runOnTerminal(cmd.Context(), started(project), request)
			}
			return runOnPipes(cmd.Context(), started(project), request, os.Stdout, os.Stderr)
		},
	}).Flags().SetInterspersed(false)
}
