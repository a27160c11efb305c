package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"

	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

// maxNamed is how many files or branches a message names.
const maxNamed = 50

var errBranchAndPaths = errors.New("--branch takes whole commits, and no paths")

func errNoChange(r review.Review, args []string) error {
	return fmt.Errorf("workspace %s has no change to %s; %s lists what it has, and a branch is named with --branch", r.Name, strings.Join(args, " or "), r.Command("diff --list"))
}

func errNoBranch(r review.Review, name string) error {
	return fmt.Errorf("workspace %s has no other branch, tag or stash %s with unapplied commits; %s lists them", r.Name, name, r.Command("diff --list"))
}

// noChanges ends a command that found no change. It fails if the review may have missed some.
func noChanges(r review.Review, paths []string) error {
	if r.Incomplete != "" {
		return exitCode(1)
	}
	if len(paths) > 0 {
		say("no changes at the path %s", escape.Line(strings.Join(paths, ", or at ")))
		return nil
	}
	say("no changes")
	return nil
}

func sayIncomplete(workspace, reason string) {
	say("workspace %s may have more changes: %s", workspace, reason)
}

func printOutcome(verb string, outcome review.Outcome) {
	if outcome.Files+outcome.Commits+outcome.Total() == 0 {
		fmt.Println(verb, "nothing.")
	} else {
		fmt.Printf("%s %s; `atelier undo` takes that back.\n", verb, outcome.Amount())
	}
	sayAll(outcome.Told)
}

// sayOtherRefs names the branches, tags and stashes, which are applied only by name.
func sayOtherRefs(r review.Review) {
	for _, history := range r.Others[:min(len(r.Others), maxNamed)] {
		command := r.Command(shellquote.Join("apply", "--branch", history.Name))
		say("%s; %s brings it", escape.Line(history.Title()), escape.Line(command))
	}
}

// sayObstacles names the changes that are held, refused or in conflict.
func sayObstacles(changes []review.Change) {
	count := 0
	for _, change := range changes {
		kind, reason := change.Obstacle()
		if kind == "" {
			continue
		}
		count++
		if count <= maxNamed {
			say("%s %s: %s", kind, escape.Line(change.Name()), escape.Line(reason))
		}
	}
	if count > maxNamed {
		say("and %d more; `atelier diff --list` names them", count-maxNamed)
	}
}
