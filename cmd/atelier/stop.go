package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
)

func killCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "kill SESSION...",
		Short: "End sessions; their changes stay in the workspace",
		RunE:  withProject(killSessions),
	}
}

func killSessions(ctx context.Context, project config.Project, ids []string) error {
	if len(ids) == 0 {
		return errors.New("name a session; `atelier ls` lists them, and `atelier stop` ends them all")
	}
	if err := toSessionIDs(ctx, project, ids); err != nil {
		return err
	}
	var failures error
	for _, id := range ids {
		_, err := control.Kill.Call(ctx, control.Connect(project.State), id)
		failures = errors.Join(failures, err)
	}
	return failures
}

type stopFlags struct{ all bool }

func stopCommand() *cobra.Command {
	var flags stopFlags
	command := &cobra.Command{
		Use:   "stop",
		Short: "End every session and the VM; unapplied work is kept",
		Args:  cobra.NoArgs,
		RunE:  flags.run,
	}
	command.Flags().BoolVarP(&flags.all, "all", "a", false, "stop every project's workstation")
	return command
}

func (f *stopFlags) run(cmd *cobra.Command, _ []string) error {
	projects, err := openProjects(cmd, f.all)
	if err != nil {
		return err
	}
	var failures error
	for _, project := range projects {
		f.sayUnapplied(cmd.Context(), project)
		_, err := control.Stop.Call(cmd.Context(), control.ConnectToAnyVersion(project.State), control.Nothing{})
		if !errors.Is(err, control.ErrNotRunning) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// sayUnapplied names the unapplied work of a workstation that is about to stop.
func (f *stopFlags) sayUnapplied(ctx context.Context, project config.Project) {
	// Listing the workspaces syncs them. A guest that does not answer must not keep the user from stopping it.
	syncing, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	_, _ = control.Workspaces.Call(syncing, control.Connect(project.State), control.Nothing{})
	if syncing.Err() != nil {
		say("the VM does not answer, so the next `atelier diff` starts it again to look for its last writes")
	}
	state, _ := describe(ctx, project) // stopping reports any failure
	for _, summary := range state.Workspaces.Workspaces {
		if summary.Problem != "" {
			sayIncomplete(summary.Name, summary.Problem)
		}
		text := summary.UnappliedNotice()
		if text == "" {
			continue
		}
		if f.all {
			text = project.Root + ": " + text
		}
		sayText(text)
	}
}
