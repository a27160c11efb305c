package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"atelier/sessions/control"
	"atelier/sessions/workspace/review"
)

type diffFlags struct {
	list, json, stat     bool
	commit, branch, tool string
}

func diffCommand() *cobra.Command {
	var flags diffFlags
	command := &cobra.Command{
		Use:   "diff [PATH...]",
		Short: "Show a workspace's unapplied changes",
		Long: "Show a workspace's unapplied changes, committed or not. Piped, it is a patch that `git apply` takes.\n" +
			"The next `atelier apply` writes what this showed or listed, even if the agent goes on.",
	}
	set := command.Flags()
	set.StringVar(&flags.branch, "branch", "", "show only the workspace's branch, tag or stash of this `name`")
	set.BoolVarP(&flags.list, "list", "l", false, "name the changes, and show no content")
	set.StringVar(&flags.commit, "commit", "", "show only the commit whose `id` starts so")
	set.BoolVar(&flags.json, "json", false, "list the changed files as a JSON array")
	set.BoolVar(&flags.stat, "stat", false, "count the lines that each change adds and removes")
	set.StringVar(&flags.tool, "tool", "", "show read-only copies in git's difftool; with an equals sign, give both folders to this `command`")
	set.Lookup("tool").NoOptDefVal = gitDiffTool
	command.MarkFlagsMutuallyExclusive("stat", "tool", "json")
	command.MarkFlagsMutuallyExclusive("stat", "tool", "list")
	return withWorkspace(command, flags.run)
}

func (f *diffFlags) run(ctx context.Context, w *workspaceClient, args []string) error {
	if f.branch != "" && len(args) > 0 {
		return errBranchAndPaths
	}
	r, err := w.review(ctx, args, review.Request{Show: f.commit == "", Branch: f.branch})
	if err != nil {
		return err
	}
	if f.commit != "" {
		r, err = reviewCommit(ctx, w, r, f.commit)
		if err != nil {
			return err
		}
	} else if f.branch != "" && len(r.Others) == 0 {
		return errNoBranch(r, f.branch)
	}
	if err := f.print(ctx, w, r, args); err != nil {
		return err
	}
	if r.Incomplete != "" {
		return exitCode(1)
	}
	return nil
}

func (f *diffFlags) print(ctx context.Context, w *workspaceClient, r review.Review, paths []string) error {
	switch {
	case f.json:
		w.release()
		return printJSONArray(changeRows(r))
	case r.Empty() && f.tool == gitDiffTool && len(paths) > 0:
		return fmt.Errorf("there are no changes at the path %q; if that is the tool, write %s", paths[0], shellquote.Join("--tool="+paths[0]))
	case r.Empty():
		return noChanges(r, paths)
	case f.list:
		w.release()
		printChanges(r)
		return nil
	case f.stat:
		return printStat(ctx, w, f.chosenFiles(r))
	case f.tool != "":
		return showInTool(ctx, w, f.chosenFiles(r), f.tool)
	case isTerminal(os.Stdout):
		return printColouredPatch(ctx, w, r)
	default:
		return printPlainPatch(ctx, w, f.chosenFiles(r))
	}
}

// chosenFiles puts the files of a named branch in the place of the workspace's, for output that has no commits.
func (f *diffFlags) chosenFiles(r review.Review) review.Review {
	if f.branch != "" && f.commit == "" {
		return review.Review{Files: r.Others[0].Apart()}
	}
	return r
}

// reviewCommit returns a review with only the files of the commit whose id has the given prefix.
func reviewCommit(ctx context.Context, w *workspaceClient, r review.Review, prefix string) (review.Review, error) {
	for _, history := range slices.Concat(r.Histories, r.Others) {
		for _, commit := range history.Commits {
			if strings.HasPrefix(commit.ID, strings.ToLower(prefix)) {
				files, err := control.ShowCommit.Call(ctx, w.dial, review.CommitRequest{Folder: history.Folder, ID: commit.ID})
				return review.Review{Files: files}, err
			}
		}
	}
	return review.Review{}, fmt.Errorf("workspace %s has no unapplied commit %s; %s lists them", r.Name, prefix, r.Command("diff --list"))
}

// changeRow is an element of `diff --json`.
type changeRow struct {
	Status   string `json:"status"`
	Path     string `json:"path"`
	From     string `json:"from,omitempty"`
	Held     string `json:"held,omitempty"`
	Refused  string `json:"refused,omitempty"`
	Conflict string `json:"conflict,omitempty"`
	// In says where a committed version of the file is: "commits", or the name of a branch, a tag or a stash.
	In string `json:"in,omitempty"`
}

func changeRows(r review.Review) []changeRow {
	var rows []changeRow
	addRows := func(changes []review.Change, in string) {
		for _, c := range changes {
			rows = append(rows, changeRow{c.Letter(), c.Path, c.From, c.Held, c.Refused, c.Conflict, in})
		}
	}
	addRows(r.Files, "")
	for _, history := range slices.Concat(r.Histories, r.Others) {
		addRows(history.Apart(), cmp.Or(history.Name, "commits"))
	}
	return rows
}

func printChanges(r review.Review) {
	var table [][]string
	addRows := func(changes []review.Change, place string) {
		for _, change := range changes {
			row := []string{change.Letter(), change.Name()}
			if note := strings.Trim(place+"; "+change.Explain(), "; "); note != "" {
				row = append(row, note)
			}
			table = append(table, row)
		}
	}
	for _, history := range r.Histories {
		for _, commit := range history.Commits {
			table = append(table, []string{"C", commit.ID[:8] + " " + commit.Subject})
		}
		addRows(history.Apart(), history.Place())
	}
	addRows(r.Files, "")
	for _, history := range r.Others {
		table = append(table, []string{"B", history.Title()})
		addRows(history.Apart(), history.Place())
	}
	printTable(table)
}
