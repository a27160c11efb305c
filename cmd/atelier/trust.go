package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
)

func init() {
	add(setUpGroup, &cobra.Command{
		Use: "init", Short: "Write a commented " + config.FileName, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			project, err := project()
			if err == nil {
				err = project.Init()
			}
			if err == nil {
				say("wrote %s", project.File())
			}
			return err
		},
	})

	var yes bool
	trust := add(networkGroup, &cobra.Command{
		Use: "trust", Short: "Show the project's " + config.FileName + ", and accept what it asks for", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			project, err := project()
			if err != nil {
				return err
			}
			loaded, err := project.Load()
			if err != nil {
				return err
			}
			if loaded.Untrusted == nil {
				say("there is nothing to accept")
				return nil
			}
			fmt.Println(escape.Block(strings.TrimRight(loaded.Untrusted.Text, "\n")))
			if !yes && !agrees("\nAccept this "+config.FileName+"?") {
				return errors.New("not accepted; in a script, pass --yes")
			}
			_, err = control.Trust.Call(cmd.Context(), control.Connect(project.State), control.TrustRequest{Digest: loaded.Untrusted.Digest, By: config.UserName()})
			if errors.Is(err, control.ErrNotRunning) {
				err = project.Accept(loaded.Untrusted.Digest)
			}
			return err
		},
	})
	trust.Flags().BoolVarP(&yes, "yes", "y", false, "accept it without asking")
}

func agrees(question string) bool {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

func warnIfUntrusted(project config.Project) {
	if loaded, _ := project.Load(); loaded.Untrusted != nil {
		say("%s has not been accepted, so only its deny rules count; see `atelier trust`", config.FileName)
	}
}
