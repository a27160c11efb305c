package main

import (
	"os"

	"github.com/spf13/cobra"

	"atelier/sessions/cloud"
)

// cloudCommand asks a cloud's library for the user's credentials. A workstation starts it, never the user.
func cloudCommand() *cobra.Command {
	return &cobra.Command{
		Use:    cloud.Command,
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, arguments []string) error {
			return cloud.PrintCredentials(command.Context(), arguments[0], os.Stdout)
		},
	}
}
