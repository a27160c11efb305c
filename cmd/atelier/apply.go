package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace"
	"atelier/sessions/workspace/review"
)

type applyFlags struct {
	yes              []string
	branch, conflict string
	hunk             int
}

func applyCommand() *cobra.Command {
	var flags applyFlags
	command := &cobra.Command{
		Use:   "apply [PATH...]",
		Short: "Write a workspace's commits and changes to the project",
		Long: "Write a workspace's commits and changes to the project, merged with your own edits. After `atelier diff`,\n" +
			"that is exactly what it showed. With paths, only those files are written, and no commits.\n" +
			"Files that this machine would run by itself are held until you name them. `atelier undo` takes it all back.",
		Example: "  atelier apply\n  atelier apply src/main.c .github/workflows/ci.yml\n  atelier apply --yes .husky\n  atelier apply --branch agent/login",
	}
	set := command.Flags()
	set.StringArrayVar(&flags.yes, "yes", nil, "also apply the held file or folder at this `path`, in commits too")
	set.StringVar(&flags.branch, "branch", "", "write no file: bring the workspace's branch, tag or stash of this `name`, or else put the commits on a new branch")
	set.StringVar(&flags.conflict, "conflict", "", "settle conflicts: `markers` writes both versions into the file, workspace takes the agent's")
	set.IntVar(&flags.hunk, "hunk", 0, "apply only the `nth` hunk of one file")
	return withWorkspace(command, flags.run)
}

func (f *applyFlags) run(ctx context.Context, w *workspaceClient, args []string) error {
	if f.branch != "" && len(args) > 0 {
		return errBranchAndPaths
	}
	onConflict, err := parseOptionalChoice("--conflict", f.conflict, review.WriteMarkers, review.TakeWorkspace)
	if err != nil {
		return err
	}
	r, err := w.review(ctx, args, review.Request{AsShown: true, Branch: f.branch})
	switch {
	case err != nil:
		return err
	case len(args) > 0 && len(r.Files) == 0:
		return errNoChange(r, args)
	case r.Incomplete != "" && r.Unseen:
		return fmt.Errorf("nothing was applied; to take the host's copy as it is, look at it with %s first", r.Command("diff"))
	case r.Empty() && r.Newer == 0 && (f.branch == "" || r.Unapplied() == ""):
		return noChanges(r, args)
	}
	choice := r.All(config.UserName())
	choice.Whole = len(args) == 0
	choice.Branch = f.branch
	choice.Hunk = f.hunk
	choice.OnConflict = onConflict
	// Naming a held file confirms it, as --yes does.
	choice.Yes, err = projectPaths(w.project, slices.Concat(f.yes, args))
	if err != nil {
		return err
	}
	outcome, err := applySigned(ctx, w, choice)
	w.release()
	if err != nil {
		return err
	}
	f.printApplied(r, outcome)
	return explainUnapplied(r, choice, outcome)
}

// applySigned applies a choice. If the user's git signs its commits, this process signs them first.
func applySigned(ctx context.Context, w *workspaceClient, choice review.Choice) (review.Outcome, error) {
	outcome, err := control.Apply.Call(ctx, w.dial, choice)
	if err != nil || len(outcome.Unsigned) == 0 {
		return outcome, err
	}
	w.release() // signing may ask for a passphrase
	choice.Signed, err = workspace.Sign(ctx, outcome.Unsigned)
	if err != nil {
		return outcome, err
	}
	outcome, err = control.Apply.Call(ctx, w.dial, choice)
	if err == nil && len(outcome.Unsigned) > 0 {
		return outcome, errors.New("nothing was applied, as the project moved on while the commits were being signed; try again")
	}
	return outcome, err
}

func (f *applyFlags) printApplied(r review.Review, outcome review.Outcome) {
	switch {
	case f.branch == "" || outcome.ID == 0:
		printOutcome("Applied", outcome)
	case len(r.Others) > 0 && (r.Others[0].Kind() != "branch" || outcome.Commits == 0):
		fmt.Printf("Brought %s to the project; `atelier undo` takes that back.\n", escape.Line(r.Others[0].Label()))
	default:
		fmt.Printf("Put %s on the branch %s.\n", outcome.Amount(), escape.Line(f.branch))
		if len(r.Others) == 0 {
			say("those are the commits of the branch that the agent is on")
		}
	}
	if f.branch == "" {
		sayOtherRefs(r)
	}
	if len(outcome.Merged) > 0 {
		named := outcome.Merged[:min(len(outcome.Merged), maxNamed)]
		say("merged with your edits: %s", escape.Line(strings.Join(named, ", ")))
	}
}

// explainUnapplied says what was left, and what to type next. A conflict and commits that were not
// applied are failures. A held file is not.
func explainUnapplied(r review.Review, choice review.Choice, outcome review.Outcome) error {
	sayObstacles(outcome.Waiting)
	for _, reason := range outcome.Blocked {
		say("the commits were not applied: %s", escape.Line(reason))
	}
	blocked := len(outcome.Blocked) > 0
	if slices.ContainsFunc(outcome.Waiting, isHeld) || blocked && commitsAreHeld(choice) {
		sayHowToApplyHeld(r, choice.Branch, blocked)
	}
	conflict := slices.ContainsFunc(outcome.Waiting, isInConflict)
	if conflict {
		say("both versions are as they were; settle a conflict with %s, or keep yours with %s", r.Command("apply --conflict markers PATH"), r.Command("discard PATH"))
	}
	if r.Newer > 0 {
		say("%s came after the diff that you saw, and cannot be applied unseen; see %s", review.Count(r.Newer, "change"), r.Command("diff"))
	}
	if conflict || blocked {
		return exitCode(1)
	}
	return nil
}

// A change may have several obstacles. A refusal outranks a conflict, and a conflict a hold.
func isRefused(c review.Change) bool    { return c.Refused != "" }
func isInConflict(c review.Change) bool { return c.Conflict != "" && !isRefused(c) }
func isHeld(c review.Change) bool       { return c.Held != "" && c.Conflict == "" && !isRefused(c) }

// commitsAreHeld reports whether --yes could help: the commits change a held file that the user
// has not named, and no file that is refused.
func commitsAreHeld(choice review.Choice) bool {
	histories := choice.Histories
	if choice.Branch != "" {
		histories = slices.Concat(histories, choice.Others)
	}
	unconfirmed := func(c review.Change) bool { return c.Held != "" && !slices.Contains(choice.Yes, c.Path) }
	return slices.ContainsFunc(histories, func(h review.History) bool {
		return slices.ContainsFunc(h.Guarded, unconfirmed) && !slices.ContainsFunc(h.Guarded, isRefused)
	})
}

func sayHowToApplyHeld(r review.Review, branch string, inCommits bool) {
	read := "diff PATH"
	if inCommits {
		read = "diff"
	}
	apply := "apply --yes PATH"
	if branch != "" {
		flag := " " + shellquote.Join("--branch", branch)
		apply += flag
		if len(r.Others) > 0 {
			read += flag
		}
	}
	say("read what is held with %s, then take it with %s", r.Command(read), r.Command(apply))
}
