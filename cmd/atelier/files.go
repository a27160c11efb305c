package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"atelier/guest/spec"
	"atelier/sessions"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/workspace"
	"atelier/sessions/workspace/review"
)

func init() {
	name := sessionFlags.StringP("workspace", "w", "", "work in the copy of the project with this `name`, made if need be (default main)")
	throwaway := sessionFlags.Bool("throwaway", false, "start from a fresh workspace and home, and drop both after review")
	onRequest = append(onRequest, func(project config.Project, request *control.StartRequest) (err error) {
		if below, err := filepath.Rel(project.Root, currentFolder()); err == nil && below != "." && !root.PersistentFlags().Changed("project") {
			request.Folder = filepath.ToSlash(below)
		}
		choice := control.WorkspaceChoice{Throwaway: *throwaway}
		if *name != "" {
			choice.Name, err = workspace.CheckName(*name)
		}
		if choice != (control.WorkspaceChoice{}) {
			request.Workspace = choice
		}
		return err
	})
}

// desk is a command's way to a project's workspaces, whether or not the VM runs.
type desk struct {
	ctx       context.Context
	project   config.Project
	client    control.Client
	workspace string
	// release lets other commands in. Call it before waiting for anything but the client.
	release func()
}

// atDesk gives a command the --workspace flag, and makes run its action.
func atDesk(command *cobra.Command, run func(d *desk, args []string) error) *cobra.Command {
	d := &desk{}
	command.Flags().StringVarP(&d.workspace, "workspace", "w", "", "the workspace's `name`, if several have changes")
	command.RunE = func(cmd *cobra.Command, args []string) (err error) {
		d.ctx = cmd.Context()
		if d.project, err = project(); err != nil {
			return err
		}
		if err := d.open(); err != nil {
			return err
		}
		defer func() { d.release() }()
		return run(d, args)
	}
	return command
}

func (d *desk) open() error {
	client, release, err := sessions.Connect(d.ctx, d.project)
	if err == nil {
		d.client, d.release = client, sync.OnceFunc(func() { _ = release() })
	}
	return err
}

func (d *desk) target(id int) review.Target {
	return review.Target{Workspace: d.workspace, ID: id, By: config.UserName()}
}

func currentFolder() string {
	here, _ := os.Getwd()
	here, _ = filepath.EvalSymlinks(here)
	return here
}

// paths turns what the user typed into paths of the project. As in git, they start from the
// current folder; from outside the project they start from its top.
func (d *desk) paths(args []string) (names []string, _ error) {
	here := currentFolder()
	inside := func(path string) (string, bool) {
		name, err := filepath.Rel(d.project.Root, path)
		return name, err == nil && filepath.IsLocal(name)
	}
	if _, within := inside(here); !within {
		here = d.project.Root
	}
	for _, arg := range args {
		path := filepath.Join(here, arg)
		if filepath.IsAbs(arg) {
			path = arg
		}
		name, within := inside(path)
		if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); !within && err == nil {
			name, within = inside(filepath.Join(folder, filepath.Base(path)))
		}
		// That is how the agent names a file.
		if rest, inCage := strings.CutPrefix(filepath.ToSlash(arg)+"/", spec.Workspace+"/"); !within && inCage {
			name, within = inside(filepath.Join(d.project.Root, rest))
		}
		if !within {
			return nil, fmt.Errorf("%s is outside the project %s", arg, d.project.Root)
		}
		names = append(names, strings.TrimPrefix(filepath.ToSlash(filepath.Clean("/"+name)), "/"))
	}
	return names, nil
}

// review returns the changes under some paths. It starts the VM if only that has one of them, or
// if it did not stop cleanly.
func (d *desk) review(args []string, request review.Request) (r review.Review, err error) {
	request.Workspace = d.workspace
	if request.Paths, err = d.paths(args); err != nil {
		return r, err
	}
	if r, err = control.Review.Call(d.ctx, d.client, request); err == nil && r.NeedsVM {
		request.Workspace, request.AsMirrored = r.Name, true
		if err = d.boot(); err == nil {
			r, err = control.Review.Call(d.ctx, d.client, request)
		}
		if err == nil && r.NeedsVM {
			err = fmt.Errorf("only the VM has %s, and it is not running; if it is paused, `atelier resume` goes on", strings.Join(args, ", "))
		}
	}
	sayAll(r.Told)
	if r.Unfinished {
		say("git has a rebase or merge under way in workspace %s", r.Name)
	}
	if problem := cmp.Or(r.Incomplete, r.Problem); problem != "" {
		say("workspace %s may have more: %s", r.Name, problem)
	}
	return r, err
}

// boot starts the VM. If that fails, it says so and goes on with the host's copy.
func (d *desk) boot() error {
	d.release()
	d.client = started(d.project)
	err := awaitBoot(d.ctx, d.client)
	if err == nil || d.ctx.Err() != nil {
		return err
	}
	say("%v", err)
	_, _ = control.Stop.Call(d.ctx, control.Connect(d.project.State), control.Nothing{}) // it is most likely gone already
	return d.open()
}

func awaitBoot(ctx context.Context, client control.Client) (failure error) {
	defer showProgress(ctx, client)()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err := control.Follow(ctx, client, control.WatchRequest{}, func(update control.Update) {
		if update.State.Phase == control.Failed {
			failure = fmt.Errorf("%s", update.State.Detail)
		}
		if update.State.Phase != control.Booting {
			cancel()
		}
	})
	if ctx.Err() == nil {
		return err
	}
	return failure
}

// sayWhatIsKept tells of the unapplied work of a workstation that is about to stop.
func sayWhatIsKept(ctx context.Context, project config.Project, named bool) {
	// A guest that does not answer must not keep the user from stopping it.
	comparing, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_, _ = control.Workspaces.Call(comparing, control.Connect(project.State), control.Nothing{})
	if comparing.Err() != nil {
		say("the VM does not answer, so the next `atelier diff` starts it again to look for its last writes")
	}
	states, _ := describe(ctx, []config.Project{project}) // the stop reports a failure
	for _, state := range states {
		status := state.Workspaces
		for _, summary := range status.Workspaces {
			if summary.Problem != "" {
				say("workspace %s may have more: %s", summary.Name, summary.Problem)
			}
			if text := summary.Parting(); text != "" && named {
				say("%s: %s", project.Root, text)
			} else if text != "" {
				say("%s", text)
			}
		}
	}
}

func sayAll(notes []string) {
	for _, note := range notes {
		say("%s", note)
	}
}
