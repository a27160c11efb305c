package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"atelier/sessions/control"
	"atelier/sessions/workspace/review"
)

// listingFlags are the flags of the workspace commands that only list.
type listingFlags struct{ json bool }

func (f *listingFlags) addTo(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&f.json, "json", false, "print JSON")
	return command
}

func (f *listingFlags) listWorkspaces(ctx context.Context, w *workspaceClient, _ []string) error {
	status, err := control.Workspaces.Call(ctx, w.dial, control.Nothing{})
	w.release()
	if err != nil {
		return err
	}
	if f.json {
		status.Workspaces = append([]review.Summary{}, status.Workspaces...) // [] and not null
		return printJSON(status)
	}
	if len(status.Workspaces) == 0 {
		say("this project has no workspace yet; `atelier` starts one")
		return nil
	}
	table := [][]string{{"NAME", "BRANCH", "UNAPPLIED", "SESSIONS", "NOTES"}}
	for _, s := range status.Workspaces {
		table = append(table, []string{s.Name, cmp.Or(s.Branch, "-"), cmp.Or(s.Unapplied(), "-"), cmp.Or(strings.Join(s.Sessions, ","), "-"), s.Notes()})
	}
	printTable(table)
	fmt.Printf("\nDisk: %s of %s in the VM, and %s on the host for review and undo\n",
		humanize.IBytes(uint64(status.Used)), humanize.IBytes(uint64(status.Cap)), humanize.IBytes(uint64(status.Stored)))
	if status.Problem != "" {
		say("your edits to the project are not reaching the workspaces: %s", status.Problem)
	}
	return nil
}

func (f *listingFlags) listCheckpoints(ctx context.Context, w *workspaceClient, _ []string) error {
	past, err := control.Past.Call(ctx, w.dial, w.target(0))
	w.release()
	if err != nil {
		return err
	}
	return printRecords(past.Checkpoints, f.json)
}

func (f *listingFlags) listLeftOut(ctx context.Context, w *workspaceClient, _ []string) error {
	omissions, err := control.Omissions.Call(ctx, w.dial, control.Nothing{})
	w.release()
	if err != nil {
		return err
	}
	if f.json {
		return printJSONArray(omissions)
	}
	if len(omissions) == 0 {
		say("nothing is left out")
		return nil
	}
	var table [][]string
	for _, omission := range omissions {
		table = append(table, []string{omission.Path, omission.Explain()})
	}
	printTable(table)
	return nil
}
