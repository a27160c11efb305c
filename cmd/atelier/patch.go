package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

// printPlainPatch prints a patch that `git apply` takes. A patch cannot hold what is only in commits,
// so those files are named on stderr.
func printPlainPatch(ctx context.Context, w *workspaceClient, r review.Review) error {
	files := slices.DeleteFunc(slices.Clone(r.Files), isRefused)
	patch, err := control.Patch.Call(ctx, w.dial, review.PatchRequest{Files: files})
	w.release()
	if err != nil {
		return err
	}
	sayObstacles(r.Files)
	sayWhatIsApart(r)
	_, err = os.Stdout.Write(patch)
	return err
}

// sayWhatIsApart names the work that a review has beside its files.
func sayWhatIsApart(r review.Review) {
	leftOut := false
	for _, history := range slices.Concat(r.Histories, r.Others) {
		for _, change := range history.Apart() {
			text := history.Place() + ": " + change.Letter() + " " + change.Name() + "; " + change.Explain()
			sayText(escape.Line(strings.TrimSuffix(text, "; ")))
			leftOut = true
		}
		if history.Blocked != "" && history.Ref == "" {
			sayText(escape.Line(history.Blocked))
		}
	}
	if leftOut {
		say("this patch does not have those; %s shows a commit", r.Command("diff --commit ID"))
	}
	sayOtherRefs(r)
}

var (
	plainStyle   = lipgloss.NewStyle().TabWidth(lipgloss.NoTabConversion)
	warningStyle = plainStyle.Foreground(lipgloss.Yellow)
	lineStyles   = map[review.Role]lipgloss.Style{
		review.FileStart: plainStyle.Bold(true),
		review.About:     plainStyle.Faint(true),
		review.HunkStart: plainStyle.Foreground(lipgloss.Cyan),
		review.Added:     plainStyle.Foreground(lipgloss.Green),
		review.Removed:   plainStyle.Foreground(lipgloss.Red),
	}
)

// printColouredPatch prints the commits and the changes for a person, with control characters escaped.
func printColouredPatch(ctx context.Context, w *workspaceClient, r review.Review) error {
	histories := slices.Concat(r.Others, r.Histories)
	var files []review.Change
	var places []string
	for _, history := range histories {
		for _, change := range history.Apart() {
			files = append(files, change)
			places = append(places, history.Place())
		}
	}
	files = append(files, r.Files...)
	patch, err := control.Patch.Call(ctx, w.dial, review.PatchRequest{Files: files, ForPeople: true})
	w.release()
	if err != nil {
		return err
	}
	out := bufio.NewWriter(colorprofile.NewWriter(os.Stdout, os.Environ()))
	for _, history := range histories {
		writeCommits(out, history)
	}
	writePatch(out, string(patch), files, places)
	if r.Name != "" && len(r.Files)+len(r.Histories) > 0 {
		amount := review.Amount(len(r.Files), "change", r.Commits)
		fmt.Fprintf(out, "\n%s in workspace %s; %s writes this to the project\n", amount, r.Name, r.Command("apply"))
	}
	if err := out.Flush(); err != nil {
		return err
	}
	sayOtherRefs(r)
	return nil
}

func writeCommits(out io.Writer, history review.History) {
	fmt.Fprintln(out, lineStyles[review.FileStart].Render(escape.Line(history.Title())))
	for _, commit := range history.Commits {
		size := lineStyles[review.About].Render(review.Count(len(commit.Paths), "file"))
		fmt.Fprintln(out, " ", warningStyle.Render(commit.ID[:8]), escape.Line(commit.Subject), size)
	}
	if history.Blocked != "" {
		fmt.Fprintln(out, " ", warningStyle.Render(escape.Line(history.Blocked)))
	}
}

// writePatch colours a patch of files. The first files come from commits, and places says which.
func writePatch(out io.Writer, patch string, files []review.Change, places []string) {
	next := 0
	for _, line := range review.Lines(patch) {
		switch line.Role {
		case review.FileStart:
			file := files[next]
			title := file.Letter() + " " + escape.Line(file.Name())
			if next < len(places) {
				title += " (" + escape.Line(places[next]) + ")"
			}
			fmt.Fprintln(out, "\n"+lineStyles[line.Role].Render(title), warningStyle.Render(escape.Line(file.Explain())))
			next++
		case review.Label:
			// The title has named the file.
		case review.Context:
			fmt.Fprintln(out, escape.Block(strings.TrimSuffix(line.Text, "\r")))
		default:
			fmt.Fprintln(out, lineStyles[line.Role].Render(escape.Block(line.Text)))
		}
	}
}
