package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
)

type lsFlags struct{ all, json bool }

func lsCommand() *cobra.Command {
	var flags lsFlags
	command := &cobra.Command{
		Use:   "ls",
		Short: "List the sessions",
		Args:  cobra.NoArgs,
		RunE:  flags.run,
	}
	command.Flags().BoolVarP(&flags.all, "all", "a", false, "list every project's workstation")
	command.Flags().BoolVar(&flags.json, "json", false, "print a JSON array")
	return command
}

func (f *lsFlags) run(cmd *cobra.Command, _ []string) error {
	projects, err := openProjects(cmd, f.all)
	if err != nil {
		return err
	}
	var states []control.State
	var idle []config.Project
	var failures error
	for _, project := range projects {
		state, err := describe(cmd.Context(), project)
		if err == nil {
			states = append(states, state)
		} else if !errors.Is(err, control.ErrNotRunning) {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", project.Root, err))
			continue
		}
		if err != nil || len(state.Sessions) == 0 && state.Phase == control.Running {
			idle = append(idle, project)
		}
	}
	if f.json {
		return errors.Join(failures, printJSONArray(sessionRows(states)))
	}
	if len(states) == 0 && failures == nil {
		say("no workstation is running; `atelier` starts one")
	}
	f.printWorkstations(states)
	if f.all {
		sayWhatIsLeftIn(cmd.Context(), idle)
	} else if len(idle) > 0 {
		sayAll(whatIsLeft(cmd.Context(), idle[0]))
	}
	return failures
}

func sayWhatIsLeftIn(ctx context.Context, projects []config.Project) (found bool) {
	for _, project := range projects {
		for _, text := range whatIsLeft(ctx, project) {
			sayText(project.Root + ": " + text)
			found = true
		}
	}
	return found
}

// whatIsLeft tells of a project's unapplied work, and of the agents that can come back.
func whatIsLeft(ctx context.Context, project config.Project) (left []string) {
	if _, err := os.Stat(project.Root); err != nil || !project.HasState() {
		return nil
	}
	client := projectClient{project: project}
	defer client.release()
	// A command that is about the project reports a failure.
	status, _ := control.Workspaces.Call(ctx, client.dial, control.Nothing{})
	for _, summary := range status.Workspaces {
		if text := summary.UnappliedNotice(); text != "" {
			left = append(left, text)
		}
	}
	if agents, _ := control.Interrupted.Call(ctx, client.dial, control.Nothing{}); len(agents) > 0 {
		left = append(left, "`atelier attach` brings back "+english.Plural(len(agents), "agent", "")+" that a stop has ended")
	}
	return left
}

// answerTimeout bounds the wait for a workstation that may hang.
const answerTimeout = 10 * time.Second

// describe asks a project's workstation for its state. It starts none.
func describe(ctx context.Context, project config.Project) (control.State, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, errors.New("its workstation does not answer"))
	defer cancel()
	return control.Describe.Call(ctx, control.Connect(project.State), control.Nothing{})
}

// sessionRow is an element of `ls --json`.
type sessionRow struct {
	control.Session
	Project     string `json:"project"`
	Workstation int    `json:"workstation"` // its process id
}

func sessionRows(states []control.State) []sessionRow {
	var rows []sessionRow
	for _, state := range states {
		for _, session := range state.Sessions {
			latest := max(0, len(session.Usage)-1)
			session.Usage = session.Usage[latest:]
			rows = append(rows, sessionRow{session, state.Project, state.PID})
		}
	}
	return rows
}

func (f *lsFlags) printWorkstations(states []control.State) {
	for i, state := range states {
		if i > 0 {
			fmt.Println()
		}
		if f.all || len(state.Sessions) == 0 {
			count := fmt.Sprintf("sessions: %d", len(state.Sessions))
			printTable([][]string{{state.Project, state.VMM + "/" + state.Accelerator, string(state.Phase), count}})
		}
		if len(state.Sessions) > 0 {
			printSessions(state)
		}
		sayWhatWaits(state)
	}
}

func printSessions(state control.State) {
	table := [][]string{{"ID", "NAME", "STATE", "WORKSPACE", "AGE", "COMMAND"}}
	for _, session := range state.Sessions {
		activity := string(session.State)
		if session.ExitCode != nil {
			activity = fmt.Sprintf("exited %d", *session.ExitCode)
		}
		if session.Service {
			session.Name += " (service)"
		}
		age := time.Since(session.Started).Round(time.Second)
		table = append(table, []string{session.ID, session.Name, activity, cmp.Or(session.Workspace, "-"), age.String(), ansi.Truncate(escape.Line(strings.Join(session.Command, " ")), 80, "…")})
	}
	printTable(table)
}

// sayWhatWaits says what the sessions that are still starting wait for, or what is wrong with the VM.
func sayWhatWaits(state control.State) {
	starting := slices.ContainsFunc(state.Sessions, func(session control.Session) bool { return session.State == control.Starting })
	switch {
	case !starting && state.Detail != "":
		say("%s", state.Detail)
	case !starting:
	case state.Detail != "":
		say("starting: %s", state.Detail)
	case state.Phase == control.Booting:
		say("starting: waiting for the VM to boot")
	}
}
