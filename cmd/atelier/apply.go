package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace"
	"atelier/sessions/workspace/review"
)

func init() {
	var options applyOptions
	apply := add(workspaceGroup, atDesk(&cobra.Command{
		Use:   "apply [PATH...]",
		Short: "Write a workspace's commits and changes to the project",
		Long: "Write a workspace's commits and changes to the project, merged with your own edits. After `atelier diff`,\n" +
			"that is exactly what it showed. With paths, only those files are written, and no commits.\n" +
			"Files that this machine would run by itself are held until you name them. `atelier undo` takes it all back.",
		Example: "  atelier apply\n  atelier apply src/main.c .github/workflows/ci.yml\n  atelier apply --yes .husky\n  atelier apply --branch agent/login",
	}, options.apply))
	flags := apply.Flags()
	flags.StringArrayVar(&options.yes, "yes", nil, "also apply the held file or folder at this `path`, in commits too")
	flags.StringVar(&options.branch, "branch", "", "write no file: bring the workspace's branch, tag or stash of this `name`, or else put the commits on a new branch")
	flags.StringVar(&options.conflict, "conflict", "", "settle conflicts: `markers` writes both versions into the file, workspace takes the agent's")
	flags.IntVar(&options.hunk, "hunk", 0, "apply only the `nth` hunk of one file")

	var branch string
	discarding := add(workspaceGroup, atDesk(&cobra.Command{
		Use:   "discard [PATH...]",
		Short: "Drop a workspace's changes, commits, branches and stashes; `atelier undo` brings them back",
	}, func(d *desk, args []string) error { return d.discard(args, branch) }))
	discarding.Flags().StringVar(&branch, "branch", "", "drop only the workspace's branch, tag or stash of this `name`")
}

type applyOptions struct {
	yes              []string
	branch, conflict string
	hunk             int
}

var errBranchAndPaths = errors.New("--branch takes whole commits, and no paths")

func errNoChange(r review.Review, args []string) error {
	return fmt.Errorf("workspace %s has no change to %s; %s lists what it has, and a branch is named with --branch", r.Name, strings.Join(args, " or "), r.Command("diff --list"))
}

// nothingToDo ends a command that has found no work. It fails if there may be some.
func nothingToDo(r review.Review) error {
	if r.Incomplete != "" {
		return exitCode(1)
	}
	say("no changes")
	return nil
}

func (o *applyOptions) apply(d *desk, args []string) error {
	if o.branch != "" && len(args) > 0 {
		return errBranchAndPaths
	}
	resolution, err := choices("--conflict", strings.Fields(o.conflict), review.WriteMarkers, review.TakeWorkspace)
	if err != nil {
		return err
	}
	r, err := d.review(args, review.Request{AsShown: true, Branch: o.branch})
	switch {
	case err != nil:
		return err
	case len(args) > 0 && len(r.Files) == 0:
		return errNoChange(r, args)
	case r.Incomplete != "" && r.Unseen:
		return fmt.Errorf("nothing was applied; to take the host's copy as it is, look at it with %s first", r.Command("diff"))
	case r.Empty() && r.Newer == 0 && (o.branch == "" || r.Unapplied() == ""):
		return nothingToDo(r)
	}
	choice := r.All(config.UserName())
	choice.Whole = len(args) == 0
	choice.Branch, choice.Hunk, choice.OnConflict = o.branch, o.hunk, append(resolution, "")[0]
	if choice.Yes, err = d.paths(append(o.yes, args...)); err != nil {
		return err
	}
	outcome, err := control.Apply.Call(d.ctx, d.client, choice)
	if err == nil && len(outcome.Unsigned) > 0 {
		if choice.Signed, err = workspace.Sign(d.ctx, outcome.Unsigned); err == nil {
			outcome, err = control.Apply.Call(d.ctx, d.client, choice)
		}
	}
	if d.release(); err != nil {
		return err
	} else if len(outcome.Unsigned) > 0 {
		return errors.New("nothing was applied, as the project moved on while the commits were being signed; try again")
	}
	switch {
	case o.branch == "" || outcome.ID == 0:
		printOutcome("Applied", outcome)
	case len(r.Others) > 0 && (r.Others[0].Kind() != "branch" || outcome.Commits == 0):
		fmt.Printf("Brought %s to the project; `atelier undo` takes that back.\n", escape.Line(r.Others[0].Label()))
	case len(r.Others) == 0:
		fmt.Printf("Put %s on the branch %s.\n", outcome.Amount(), escape.Line(o.branch))
		say("those are the commits of the branch that the agent is on")
	default:
		fmt.Printf("Put %s on the branch %s.\n", outcome.Amount(), escape.Line(o.branch))
	}
	if o.branch == "" {
		sayOthers(r)
	}
	if len(outcome.Merged) > 0 {
		say("merged with your edits: %s", escape.Line(strings.Join(outcome.Merged[:min(len(outcome.Merged), maxNamed)], ", ")))
	}
	return explainWaiting(r, outcome, o.branch)
}

func printOutcome(verb string, outcome review.Outcome) {
	defer sayAll(outcome.Told)
	if outcome.Files+outcome.Commits+outcome.Total() == 0 {
		fmt.Println(verb, "nothing.")
		return
	}
	fmt.Printf("%s %s; `atelier undo` takes that back.\n", verb, outcome.Amount())
}

// explainWaiting fails for a conflict or for commits that were left. Holding a file is no failure.
func explainWaiting(r review.Review, outcome review.Outcome, branch string) error {
	sayObstacles(outcome.Waiting)
	kinds := map[string]bool{}
	for _, change := range outcome.Waiting {
		kind, _ := change.Obstacle()
		kinds[kind] = true
	}
	for _, reason := range outcome.Blocked {
		say("the commits were not applied: %s", escape.Line(reason))
		kinds["held"] = kinds["held"] || strings.Contains(reason, "its own yes")
	}
	if kinds["held"] {
		read, take := "diff PATH", "apply --yes PATH"
		if len(outcome.Blocked) > 0 {
			read = "diff"
		}
		if flag := " " + shellquote.Join("--branch", branch); branch != "" {
			if take += flag; len(r.Others) > 0 {
				read += flag
			}
		}
		say("read what is held with %s, then take it with %s", r.Command(read), r.Command(take))
	}
	if kinds["conflict"] {
		say("both versions are as they were; settle a conflict with %s, or keep yours with %s", r.Command("apply --conflict markers PATH"), r.Command("discard PATH"))
	}
	if r.Newer > 0 {
		say("%s came after the diff that you saw, and still waits; see %s", review.Count(r.Newer, "change"), r.Command("diff"))
	}
	if kinds["conflict"] || len(outcome.Blocked) > 0 {
		return exitCode(1)
	}
	return nil
}

func (d *desk) discard(args []string, branch string) error {
	if branch != "" && len(args) > 0 {
		return errBranchAndPaths
	}
	// A discard can be undone, so it takes all there is now, seen or not. But a stash's number is as it was shown.
	r, err := d.review(args, review.Request{Branch: branch, AsShown: strings.HasPrefix(branch, "stash")})
	switch {
	case err != nil:
		return err
	case len(r.Files) == 0 && len(args) > 0:
		return errNoChange(r, args)
	case branch != "" && len(r.Others) == 0:
		return errNoBranch(r, branch)
	case r.Empty():
		return nothingToDo(r)
	}
	outcome, err := control.Discard.Call(d.ctx, d.client, r.All(config.UserName()))
	if d.release(); err != nil {
		return err
	}
	printOutcome("Discarded", outcome)
	if sayObstacles(outcome.Waiting); len(outcome.Waiting) > 0 {
		return exitCode(1)
	}
	return nil
}

func errNoBranch(r review.Review, name string) error {
	return fmt.Errorf("workspace %s has no other branch, tag or stash %s with unapplied commits; %s lists them", r.Name, name, r.Command("diff --list"))
}
