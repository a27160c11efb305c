package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/workspace"
	"atelier/tui"
)

func init() {
	root.Use = "atelier [flags] [AGENT [ARGUMENT...] | -- COMMAND...]"
	root.Example = "  atelier            a shell in a cage\n  atelier claude     an agent\n  atelier -- vim .   any command"
	root.SuggestionsMinimumDistance = 2
	root.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || cmd.ArgsLenAtDash() == 0 || isAgent(args[0]) {
			return nil
		}
		if near := slices.Concat(agentsLike(args[0]), cmd.SuggestionsFor(args[0])); len(near) > 0 {
			return fmt.Errorf("unknown command %q; did you mean `atelier %s`? `atelier -- %s` would run it in a cage", args[0], near[0], args[0])
		}
		return fmt.Errorf("unknown command %q; `atelier -- %s` would run it in a cage, and `atelier --help` lists the commands", args[0], args[0])
	}
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
			return startAgent(cmd, args)
		}
		return openSession(cmd.Context(), args)
	}
	root.Flags().SetInterspersed(false)
	opensSessions = append(opensSessions, root.Flags())

	var watch bool
	add(sessionGroup, &cobra.Command{
		Use:   "attach [SESSION]",
		Short: "Go back to the running sessions",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := project()
			if err != nil {
				return err
			}
			options := tui.Options{Client: control.Connect(project.State), Watch: watch}
			state, err := control.Describe.Call(cmd.Context(), options.Client, control.Nothing{})
			if err == nil && len(args) > 0 {
				options.Session, err = pickSession(state, args[0])
			}
			if err != nil {
				return err
			}
			// For the sessions that the user opens from there.
			if _, options.Defaults, err = sessionRequest(nil); err != nil {
				return err
			}
			return show(cmd.Context(), project, options)
		},
	}).Flags().BoolVar(&watch, "watch", false, "look only: neither type nor decide")
}

// pickSession finds a session by its id, or the newest of that name. With no word, it picks the
// newest that has a running terminal.
func pickSession(state control.State, word string) (string, error) {
	word = strings.TrimPrefix(word, "#")
	for _, matches := range []func(control.Session) bool{
		func(s control.Session) bool { return s.ID == word },
		func(s control.Session) bool {
			return strings.EqualFold(s.Name, word) || word == "" && s.Terminal && s.State != control.Exited
		},
	} {
		for _, session := range slices.Backward(state.Sessions) {
			if matches(session) {
				return session.ID, nil
			}
		}
	}
	return "", fmt.Errorf("there is no session %q; `atelier ls` lists them", word)
}

// openSession shows the TUI with a new session, and starts the workstation if need be.
func openSession(ctx context.Context, command []string) error {
	project, request, err := sessionRequest(command)
	if err != nil {
		return err
	}
	return show(ctx, project, tui.Options{Client: started(project), Start: &request})
}

// show runs the TUI on the user's terminal, with their settings.
func show(ctx context.Context, project config.Project, options tui.Options) error {
	if !isTerminal(os.Stdout) {
		return errors.New("the TUI needs a terminal; in a script, use `atelier run -- COMMAND`")
	}
	settings, err := project.Dirs.Settings()
	if err != nil {
		return err
	}
	options.Name, options.Prefix, options.Notify = config.UserName(), settings.Prefix, settings.Notify
	options.Sign = workspace.Sign
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGQUIT) // which would leave the terminal raw
	defer stop()
	farewell, err := tui.Run(ctx, options)
	for _, line := range farewell {
		say("%s", line)
	}
	return err
}

func isTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}
