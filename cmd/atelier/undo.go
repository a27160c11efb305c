package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

type undoFlags struct{ list, json bool }

func undoCommand() *cobra.Command {
	var flags undoFlags
	command := &cobra.Command{
		Use:   "undo [NUMBER]",
		Short: "Take back the last apply, discard, rollback or removal",
		Long:  "Take back the last apply, discard, rollback or removal, or the one with a number from --list.\nIt changes nothing if that would overwrite later edits.",
		Args:  cobra.MaximumNArgs(1),
	}
	command.Flags().BoolVarP(&flags.list, "list", "l", false, "list what can be undone")
	command.Flags().BoolVar(&flags.json, "json", false, "list it as a JSON array")
	return withWorkspace(command, flags.run)
}

func (f *undoFlags) run(ctx context.Context, w *workspaceClient, args []string) error {
	id, err := recordNumber(args)
	if err != nil {
		return err
	}
	if f.list || f.json {
		past, err := control.Past.Call(ctx, w.dial, w.target(0))
		w.release()
		if err != nil {
			return err
		}
		return printRecords(past.Actions, f.json)
	}
	outcome, err := control.Undo.Call(ctx, w.dial, w.target(id))
	w.release()
	if err != nil {
		return err
	}
	fmt.Println(outcome.Undone() + ".")
	sayAll(outcome.Told)
	sayObstacles(outcome.Waiting)
	for _, reason := range outcome.Blocked {
		say("the branch was not moved back: %s", escape.Line(reason))
	}
	if len(outcome.Waiting)+len(outcome.Blocked) > 0 {
		return exitCode(1)
	}
	return nil
}

// recordNumber returns the number in args, or 0 for the latest record.
func recordNumber(args []string) (int, error) {
	if len(args) == 0 {
		return 0, nil
	}
	id, err := strconv.Atoi(args[0])
	if err != nil || id < 1 {
		return 0, fmt.Errorf("%q is not a number from the list", args[0])
	}
	return id, nil
}

func printRecords(records []review.Record, asJSON bool) error {
	if asJSON {
		return printJSONArray(records)
	}
	if len(records) == 0 {
		say("there are none")
		return nil
	}
	table := [][]string{{"NUMBER", "WHEN", "WORKSPACE", "WHAT", "CHANGES", "FILES"}}
	for _, r := range records {
		what := r.Action
		if r.Live {
			what = "live apply"
		}
		table = append(table, []string{strconv.Itoa(r.ID), humanize.Time(r.Time), r.Workspace, what, r.Amount(), r.Paths()})
	}
	printTable(table)
	return nil
}
