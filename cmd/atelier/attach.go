package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/control"
	"atelier/tui"
)

type attachFlags struct{ watch bool }

func attachCommand() *cobra.Command {
	var flags attachFlags
	command := &cobra.Command{
		Use:   "attach [SESSION]",
		Short: "Go back to the running sessions",
		Args:  cobra.MaximumNArgs(1),
		RunE:  flags.run,
	}
	command.Flags().BoolVar(&flags.watch, "watch", false, "look only: neither type nor decide")
	return command
}

func (f *attachFlags) run(cmd *cobra.Command, args []string) error {
	// The defaults are for the sessions that the user opens from the TUI.
	project, defaults, err := new(sessionFlags).request(cmd, nil)
	if err != nil {
		return err
	}
	options := tui.Options{Client: control.Connect(project.State), Watch: f.watch, Defaults: defaults}
	state, err := control.Describe.Call(cmd.Context(), options.Client, control.Nothing{})
	if err != nil {
		return err
	}
	if len(args) > 0 {
		options.Session, err = pickSession(state, args[0])
		if err != nil {
			return err
		}
	}
	return showTUI(cmd.Context(), project, options)
}

// pickSession finds a session by its id, or the newest of that name. With no word, it picks the
// newest that has a running terminal.
func pickSession(state control.State, word string) (id string, err error) {
	word = strings.TrimPrefix(word, "#")
	if slices.ContainsFunc(state.Sessions, func(s control.Session) bool { return s.ID == word }) {
		return word, nil
	}
	for _, session := range slices.Backward(state.Sessions) {
		hasTerminal := session.Terminal && session.State != control.Exited && !session.Service
		if strings.EqualFold(session.Name, word) || word == "" && hasTerminal {
			return session.ID, nil
		}
	}
	return "", fmt.Errorf("there is no session %q; `atelier ls` lists them", word)
}
