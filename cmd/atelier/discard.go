package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/workspace/review"
)

type discardFlags struct{ branch string }

func discardCommand() *cobra.Command {
	var flags discardFlags
	command := &cobra.Command{
		Use:   "discard [PATH...]",
		Short: "Drop a workspace's changes, commits, branches and stashes; `atelier undo` brings them back",
	}
	command.Flags().StringVar(&flags.branch, "branch", "", "drop only the workspace's branch, tag or stash of this `name`")
	return withWorkspace(command, flags.run)
}

func (f *discardFlags) run(ctx context.Context, w *workspaceClient, args []string) error {
	if f.branch != "" && len(args) > 0 {
		return errBranchAndPaths
	}
	// A discard can be undone, so it also takes changes that the user has not seen. The exception
	// is a stash: numbers shift, so its number means what the last diff showed.
	r, err := w.review(ctx, args, review.Request{Branch: f.branch, AsShown: strings.HasPrefix(f.branch, "stash")})
	switch {
	case err != nil:
		return err
	case len(r.Files) == 0 && len(args) > 0:
		return errNoChange(r, args)
	case f.branch != "" && len(r.Others) == 0:
		return errNoBranch(r, f.branch)
	case r.Empty():
		return noChanges(r, args)
	}
	outcome, err := control.Discard.Call(ctx, w.dial, r.All(config.UserName()))
	w.release()
	if err != nil {
		return err
	}
	printOutcome("Discarded", outcome)
	sayObstacles(outcome.Waiting)
	if len(outcome.Waiting) > 0 {
		return exitCode(1)
	}
	return nil
}
