package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/workspace/review"
)

// workspaceClient works on one of a project's workspaces, whether or not the VM runs.
type workspaceClient struct {
	projectClient
	// name is the value of --workspace. If it is empty, the workspace that has changes is meant.
	name string
}

// withWorkspace gives a command the --workspace flag, and makes run its action.
func withWorkspace(command *cobra.Command, run func(ctx context.Context, w *workspaceClient, args []string) error) *cobra.Command {
	var w workspaceClient
	command.Flags().StringVarP(&w.name, "workspace", "w", "", "the workspace's `name`, if several have changes")
	command.RunE = withProject(func(ctx context.Context, project config.Project, args []string) error {
		w.project = project
		err := run(ctx, &w, args)
		return w.finish(err)
	})
	return command
}

// target names an action or a checkpoint of the workspace. An id of 0 means the latest.
func (w *workspaceClient) target(id int) review.Target {
	return review.Target{Workspace: w.name, ID: id, By: config.UserName()}
}

// review returns the changes under the paths in args, and prints what the user should know of them.
func (w *workspaceClient) review(ctx context.Context, args []string, request review.Request) (review.Review, error) {
	paths, err := projectPaths(w.project, args)
	if err != nil {
		return review.Review{}, err
	}
	request.Workspace = w.name
	request.Paths = paths
	r, err := control.Review.Call(ctx, w.dial, request)
	if err == nil && r.NeedsVM {
		request.Workspace = r.Name
		r, err = w.reviewWithVM(ctx, request, args)
	}
	sayAll(r.Told)
	if r.Unfinished {
		say("git has a rebase or merge under way in workspace %s", r.Name)
	}
	if problem := cmp.Or(r.Incomplete, r.Problem); problem != "" {
		sayIncomplete(r.Name, problem)
	}
	return r, err
}

// reviewWithVM starts the VM for a review. That is needed if only the VM has one of the paths, or
// if it did not stop cleanly. If it cannot start, the review is of the host's copy.
func (w *workspaceClient) reviewWithVM(ctx context.Context, request review.Request, args []string) (review.Review, error) {
	w.release() // the workstation needs the project's lock
	workstation := machineFlags{}.client(w.project)
	err := awaitBoot(ctx, workstation)
	switch {
	case err == nil:
		w.client = workstation
	case ctx.Err() != nil:
		return review.Review{}, err
	default:
		say("%v", err)
		_, _ = control.Stop.Call(ctx, control.Connect(w.project.State), control.Nothing{}) // it has most likely exited already
	}
	request.AsMirrored = true
	r, err := control.Review.Call(ctx, w.dial, request)
	if err == nil && r.NeedsVM {
		return r, fmt.Errorf("only the VM has %s, and it is not running; if it is paused, run `atelier resume`", strings.Join(args, ", "))
	}
	return r, err
}

// awaitBoot returns once the VM runs, or with the reason why it does not.
func awaitBoot(ctx context.Context, client control.Client) error {
	stopProgress := showProgress(ctx, client)
	defer stopProgress()
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	var failure error
	err := control.Follow(ctx, client, control.WatchRequest{}, func(update control.Update) {
		if update.State.Phase == control.Failed {
			failure = errors.New(update.State.Detail)
		}
		if update.State.Phase != control.Booting {
			stopWatching()
		}
	})
	if ctx.Err() == nil {
		return err
	}
	return failure
}
