package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
)

type trustFlags struct{ yes bool }

func trustCommand() *cobra.Command {
	var flags trustFlags
	command := &cobra.Command{
		Use:   "trust",
		Short: "Show the project's " + config.FileName + ", and accept what it asks for",
		Args:  cobra.NoArgs,
		RunE:  withProject(flags.run),
	}
	command.Flags().BoolVarP(&flags.yes, "yes", "y", false, "accept it without asking")
	return command
}

func (f *trustFlags) run(ctx context.Context, project config.Project, _ []string) error {
	settings, err := project.Load()
	if err != nil {
		return err
	}
	proposal := settings.Untrusted
	if proposal == nil {
		say("there is nothing to accept")
		return nil
	}
	fmt.Println(escape.Block(strings.TrimRight(proposal.Text, "\n")))
	if !f.yes && !agrees("\nAccept this "+config.FileName+"?") {
		return errors.New("not accepted; in a script, pass --yes")
	}
	_, err = callProject(ctx, project, control.Trust, control.TrustRequest{Digest: proposal.Digest, By: config.UserName()})
	return err
}

func warnIfUntrusted(project config.Project) {
	settings, _ := project.Load() // the command itself reports a file that cannot be read
	if settings.Untrusted != nil {
		say("%s has not been accepted, so only its deny rules count; see `atelier trust`", config.FileName)
	}
}
