package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/workspace/review"
)

func init() {
	var asJSON, yes, force bool
	listing := func(command *cobra.Command) *cobra.Command {
		command.Args = cobra.NoArgs
		command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
		return command
	}
	group := add(workspaceGroup, listing(atDesk(&cobra.Command{
		Use: "workspace", Aliases: []string{"workspaces"}, Short: "List the project's workspaces and their disk use, or manage one",
	}, func(d *desk, _ []string) error { return d.listWorkspaces(asJSON) })))
	remove := atDesk(&cobra.Command{
		Use: "remove NAME", Aliases: []string{"rm"}, Short: "Remove a workspace, with its ignored files and its home; `atelier undo` brings it back for a week", Args: cobra.ExactArgs(1),
	}, func(d *desk, args []string) error { return d.remove(args[0], yes, force) })
	remove.Flags().BoolVarP(&yes, "yes", "y", false, "agree to drop its unapplied changes")
	remove.Flags().BoolVar(&force, "force", false, "remove it even if the VM cannot say what it has")
	group.AddCommand(remove,
		listing(atDesk(&cobra.Command{Use: "left-out", Short: "List what stays out of the workspaces"},
			func(d *desk, _ []string) error { return d.listOmissions(asJSON) })),
		listing(atDesk(&cobra.Command{Use: "checkpoints", Short: "List what a workspace can be rolled back to"}, func(d *desk, _ []string) error {
			past, err := control.Past.Call(d.ctx, d.client, d.target(0))
			return printRecords(past.Checkpoints, asJSON, err)
		})),
		atDesk(&cobra.Command{Use: "include PATH...", Short: "Let left-out files into the workspaces", Args: cobra.MinimumNArgs(1)}, (*desk).include),
		atDesk(&cobra.Command{
			Use: "rollback [NUMBER]", Short: "Put a workspace back as it was before the agent's last burst of work, or at a checkpoint", Args: cobra.MaximumNArgs(1),
		}, (*desk).rollback),
		atDesk(&cobra.Command{Use: "carry", Short: "Move a workspace's work to the branch that the project is on", Args: cobra.NoArgs}, (*desk).carry),
		atDesk(&cobra.Command{Use: "live on|off", Short: "Apply ordinary changes as they happen, until the workstation stops", Args: cobra.ExactArgs(1)}, (*desk).setLive))
}

func (d *desk) listWorkspaces(asJSON bool) error {
	status, err := control.Workspaces.Call(d.ctx, d.client, control.Nothing{})
	if d.release(); err != nil {
		return err
	}
	if status.Workspaces = append([]review.Summary{}, status.Workspaces...); asJSON {
		return printJSON(status)
	} else if len(status.Workspaces) == 0 {
		say("this project has no workspace yet; `atelier` starts one")
		return nil
	}
	rows := [][]string{{"NAME", "BRANCH", "UNAPPLIED", "SESSIONS", "NOTES"}}
	for _, w := range status.Workspaces {
		rows = append(rows, []string{w.Name, cmp.Or(w.Branch, "-"), cmp.Or(w.Unapplied(), "-"), cmp.Or(strings.Join(w.Sessions, ","), "-"), w.Notes()})
	}
	printTable(rows)
	fmt.Printf("\nDisk: %s of %s in the VM, and %s on the host for review and undo\n",
		humanize.IBytes(uint64(status.Used)), humanize.IBytes(uint64(status.Cap)), humanize.IBytes(uint64(status.Stored)))
	if status.Problem != "" {
		say("the project's edits do not flow in: %s", status.Problem)
	}
	return nil
}

func (d *desk) listOmissions(asJSON bool) error {
	list, err := control.Omissions.Call(d.ctx, d.client, control.Nothing{})
	if d.release(); err != nil || asJSON {
		return cmp.Or(err, printJSON(append([]review.Omission{}, list...)))
	}
	var rows [][]string
	for _, omission := range list {
		rows = append(rows, []string{omission.Path, omission.Explain()})
	}
	if printTable(rows); len(rows) == 0 {
		say("nothing is left out")
	}
	return nil
}

func (d *desk) remove(name string, yes, force bool) error {
	d.workspace = name
	r, err := d.review(nil, review.Request{})
	if err != nil && !force {
		return err
	}
	if r.Name = cmp.Or(r.Name, name); r.Unapplied() != "" {
		if printChanges(r); !yes {
			if d.release(); !agrees("Drop " + r.Unapplied() + " that the project lacks?") {
				return errors.New("nothing was removed; apply the changes first, or agree with --yes")
			}
			if err := d.open(); err != nil {
				return err
			}
		}
	}
	choice := r.All(config.UserName())
	choice.Remove, choice.Force = true, force
	outcome, err := control.Discard.Call(d.ctx, d.client, choice)
	if err == nil {
		fmt.Printf("Removed workspace %s.\n", r.Name)
		sayAll(append(outcome.Told, "`atelier undo` brings it back, for a week"))
	}
	return err
}

func (d *desk) include(args []string) error {
	paths, err := d.paths(args)
	for _, path := range paths {
		if _, err := control.Include.Call(d.ctx, d.client, review.IncludeRequest{Path: path, By: config.UserName()}); err != nil {
			return err
		}
		say("%s goes into the workspaces from now on", path)
	}
	return err
}

func (d *desk) rollback(args []string) error {
	id, err := recordNumber(args)
	if err != nil {
		return err
	}
	// After a crash, this starts the VM.
	if _, err := d.review(nil, review.Request{}); err != nil {
		return err
	}
	outcome, err := control.Rollback.Call(d.ctx, d.client, d.target(id))
	if err == nil {
		printOutcome("Rolled back", outcome)
	}
	return err
}

func (d *desk) carry([]string) error {
	after, err := control.Carry.Call(d.ctx, d.client, d.target(0))
	if err == nil {
		printTable([][]string{{fmt.Sprintf("Workspace %s belongs to %s.", after.Name, cmp.Or(after.Branch, "no branch")), after.Notes()}})
	}
	return err
}

func (d *desk) setLive(args []string) error {
	mode, err := choices("live", args, "on", "off")
	if err != nil {
		return err
	}
	d.release()
	after, err := control.SetLive.Call(d.ctx, control.Connect(d.project.State), review.LiveRequest{Workspace: d.workspace, On: mode[0] == "on", By: config.UserName()})
	if errors.Is(err, control.ErrNotRunning) {
		return errors.New(`no workstation is running; start one, or set sync = "live" to have live mode from the start`)
	} else if err == nil {
		say("live mode is %s in workspace %s", mode[0], after.Name)
	}
	return err
}
