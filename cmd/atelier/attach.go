package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/tui"
)

type attachFlags struct{ watch bool }

func attachCommand() *cobra.Command {
	var flags attachFlags
	command := &cobra.Command{
		Use:   "attach [SESSION]",
		Short: "Go back to the running sessions",
		Long:  "Go back to the running sessions. Outside a project, it shows the board of every project's sessions.",
		Args:  cobra.MaximumNArgs(1),
		RunE:  flags.run,
	}
	command.Flags().BoolVar(&flags.watch, "watch", false, "look only: neither type nor decide")
	return command
}

func (f *attachFlags) run(cmd *cobra.Command, args []string) error {
	if len(args) == 0 && !cmd.Flag(projectFlag).Changed {
		projects := projectsElsewhere()
		for _, project := range projects {
			if state, _ := describe(cmd.Context(), project); len(state.Sessions) > 0 {
				options := attachOptions(project, f.watch)
				options.Board = true
				return showTUI(cmd.Context(), project, options)
			}
		}
		if sayWhatIsLeftIn(cmd.Context(), projects) {
			return errors.New("no session is running; go to one of those projects, or name it with -C")
		}
	}
	// The defaults are for the sessions that the user opens from the TUI.
	project, defaults, err := new(sessionFlags).request(cmd, nil)
	if err != nil {
		return err
	}
	options := tui.Options{Client: control.Connect(project.State), Watch: f.watch, Defaults: defaults}
	state, err := control.Describe.Call(cmd.Context(), options.Client, control.Nothing{})
	if errors.Is(err, control.ErrNotRunning) && len(args) == 0 && !f.watch && project.HasState() {
		if agents, _ := callProject(cmd.Context(), project, control.Interrupted, control.Nothing{}); len(agents) > 0 {
			options.Client, options.BringBack, err = machineFlags{}.client(project), true, nil
		}
	}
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

// attachOptions are for a project that the current folder is not in.
func attachOptions(project config.Project, watch bool) tui.Options {
	egress, _ := new(networkFlags).options() // only a flag can be wrong
	return tui.Options{Client: control.Connect(project.State), Watch: watch, Defaults: control.StartRequest{Egress: egress}}
}

// projectsElsewhere returns every project, unless the current folder is in one.
func projectsElsewhere() []config.Project {
	dirs, err := config.Locate()
	if err != nil || dirs.ProjectAbove(".") != "" {
		return nil
	}
	projects, _ := dirs.Projects() // opening the current folder reports a failure
	if slices.ContainsFunc(projects, func(p config.Project) bool { return p.Root == currentFolder() && p.HasState() }) {
		return nil
	}
	return projects
}

// pickSession finds a session by its id, or the newest of that name. With no word, it picks the
// newest that has a running terminal.
func pickSession(state control.State, word string) (id string, err error) {
	word = strings.TrimPrefix(word, "#")
	if slices.ContainsFunc(state.Sessions, func(s control.Session) bool { return s.ID == word }) {
		return word, nil
	}
	if named := state.Named(word); word != "" && len(named) > 0 {
		return named[len(named)-1].ID, nil
	}
	for _, session := range slices.Backward(state.Sessions) {
		if word == "" && session.Terminal && session.State != control.Exited && !session.Service {
			return session.ID, nil
		}
	}
	return "", fmt.Errorf("there is no session %q; `atelier ls` lists them", word)
}
