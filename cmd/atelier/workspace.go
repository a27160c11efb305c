package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/workspace"
	"atelier/sessions/workspace/review"
)

func workspaceCommand() *cobra.Command {
	var listing listingFlags
	command := listing.addTo(withWorkspace(&cobra.Command{
		Use:     "workspace",
		Aliases: []string{"workspaces"},
		Short:   "List the project's workspaces and their disk use, or manage one",
		Args:    cobra.NoArgs,
	}, listing.listWorkspaces))
	command.AddCommand(
		withWorkspace(&cobra.Command{
			Use:   "carry",
			Short: "Move a workspace's work to the branch that the project is on",
			Args:  cobra.NoArgs,
		}, carryWork),
		listing.addTo(withWorkspace(&cobra.Command{
			Use:   "checkpoints",
			Short: "List what a workspace can be rolled back to",
			Args:  cobra.NoArgs,
		}, listing.listCheckpoints)),
		forkWorkspaceCommand(),
		withWorkspace(&cobra.Command{
			Use:   "include PATH...",
			Short: "Let left-out files into the workspaces",
			Args:  cobra.MinimumNArgs(1),
		}, includePaths),
		listing.addTo(withWorkspace(&cobra.Command{
			Use:   "left-out",
			Short: "List what stays out of the workspaces",
			Args:  cobra.NoArgs,
		}, listing.listLeftOut)),
		withWorkspace(&cobra.Command{
			Use:   "live on|off",
			Short: "Apply ordinary changes as they happen, until the workstation stops",
			Args:  cobra.ExactArgs(1),
		}, setLive),
		removeWorkspaceCommand(),
		withWorkspace(&cobra.Command{
			Use:   "rollback [NUMBER]",
			Short: "Put a workspace back as it was before the agent's last burst of work, or at a checkpoint",
			Args:  cobra.MaximumNArgs(1),
		}, rollBack))
	return command
}

func carryWork(ctx context.Context, w *workspaceClient, _ []string) error {
	after, err := control.Carry.Call(ctx, w.dial, w.target(0))
	w.release()
	if err != nil {
		return err
	}
	printTable([][]string{{fmt.Sprintf("Workspace %s belongs to %s.", after.Name, cmp.Or(after.Branch, "no branch")), after.Notes()}})
	return nil
}

func forkWorkspaceCommand() *cobra.Command {
	command := withWorkspace(&cobra.Command{
		Use:   "fork NAME",
		Short: "Make a new workspace with another's changes, commits, ignored files and home",
		Args:  cobra.ExactArgs(1),
	}, forkWorkspace)
	command.Flags().Lookup("workspace").Usage = "the `name` of the workspace to fork, if not main"
	return command
}

// forkWorkspace starts the VM if need be, since only that has the ignored files and the home.
func forkWorkspace(ctx context.Context, w *workspaceClient, args []string) error {
	name, err := workspace.CheckName(args[0])
	if err != nil {
		return err
	}
	workstation := machineFlags{}.client(w.project)
	if err := awaitBoot(ctx, workstation); err != nil {
		return err
	}
	fork, err := control.Fork.Call(ctx, workstation, review.ForkRequest{From: w.name, Name: name, By: config.UserName()})
	if err != nil {
		return err
	}
	fmt.Printf("Made workspace %s.\n", fork.Name)
	if fork.Problem != "" {
		sayIncomplete(fork.Name, fork.Problem)
	}
	say("`atelier --workspace %s` works in it", fork.Name)
	return nil
}

func includePaths(ctx context.Context, w *workspaceClient, args []string) error {
	paths, err := projectPaths(w.project, args)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if _, err := control.Include.Call(ctx, w.dial, review.IncludeRequest{Path: path, By: config.UserName()}); err != nil {
			return err
		}
		say("%s goes into the workspaces from now on", path)
	}
	return nil
}

// setLive needs a running workstation, since live mode ends with it.
func setLive(ctx context.Context, w *workspaceClient, args []string) error {
	mode, err := parseChoice("live", args[0], "on", "off")
	if err != nil {
		return err
	}
	request := review.LiveRequest{Workspace: w.name, On: mode == "on", By: config.UserName()}
	after, err := control.SetLive.Call(ctx, control.Connect(w.project.State), request)
	if errors.Is(err, control.ErrNotRunning) {
		return errors.New(`no workstation is running; start one, or set sync = "live" to have live mode from the start`)
	}
	if err != nil {
		return err
	}
	say("live mode is %s in workspace %s", mode, after.Name)
	return nil
}

func rollBack(ctx context.Context, w *workspaceClient, args []string) error {
	id, err := recordNumber(args)
	if err != nil {
		return err
	}
	// After a crash, the review starts the VM and brings the host's copy up to date.
	if _, err := w.review(ctx, nil, review.Request{}); err != nil {
		return err
	}
	outcome, err := control.Rollback.Call(ctx, w.dial, w.target(id))
	w.release()
	if err != nil {
		return err
	}
	printOutcome("Rolled back", outcome)
	return nil
}

type removeWorkspaceFlags struct{ yes, force bool }

func removeWorkspaceCommand() *cobra.Command {
	var flags removeWorkspaceFlags
	command := &cobra.Command{
		Use:     "remove NAME",
		Aliases: []string{"rm"},
		Short:   "Remove a workspace, with its ignored files and its home; `atelier undo` brings it back for a week",
		Args:    cobra.ExactArgs(1),
	}
	command.Flags().BoolVarP(&flags.yes, "yes", "y", false, "agree to drop its unapplied changes")
	command.Flags().BoolVar(&flags.force, "force", false, "remove it even if the VM cannot say what it has")
	return withWorkspace(command, flags.run)
}

func (f *removeWorkspaceFlags) run(ctx context.Context, w *workspaceClient, args []string) error {
	w.name = args[0]
	r, err := w.review(ctx, nil, review.Request{})
	if err != nil && !f.force {
		return err
	}
	r.Name = cmp.Or(r.Name, w.name) // a review that failed has no name
	if r.Unapplied() != "" {
		w.release()
		printChanges(r)
		if !f.yes && !agrees("Drop this unapplied work ("+r.Unapplied()+")?") {
			return errors.New("nothing was removed; apply the changes first, or agree with --yes")
		}
	}
	choice := r.All(config.UserName())
	choice.Remove = true
	choice.Force = f.force
	outcome, err := control.Discard.Call(ctx, w.dial, choice)
	w.release()
	if err != nil {
		return err
	}
	fmt.Printf("Removed workspace %s.\n", r.Name)
	sayAll(outcome.Told)
	say("`atelier undo` brings it back, for a week")
	return nil
}
