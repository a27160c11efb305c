package tui

import (
	"io"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

// filesAndCommits chooses all the files, and the commits of the branch that the cage is on.
func (v *changesView) filesAndCommits() review.Choice {
	return review.Choice{Workspace: v.review.Name, Files: v.review.Files, Histories: v.review.Histories, Whole: true, By: v.Name}
}

func (v *changesView) selectedFile() review.Choice {
	return review.Choice{Workspace: v.review.Name, Files: []review.Change{v.row().change}, By: v.Name}
}

func (v *changesView) selectedHunk() review.Choice {
	choice := v.selectedFile()
	choice.Hunk = v.patch.hunk
	return choice
}

// selectedRef chooses the branch, tag or stash of the selected row.
func (v *changesView) selectedRef() review.Choice {
	ref := *v.row().history
	return review.Choice{Workspace: v.review.Name, Others: []review.History{ref}, Branch: ref.Name, By: v.Name}
}

func (v *changesView) askBranch() tea.Cmd {
	choice := v.filesAndCommits()
	return v.prompt("Branch for the commits", "", func(name string) tea.Cmd {
		choice.Branch = strings.TrimSpace(name)
		if choice.Branch == "" {
			return nil
		}
		return v.applyWithCommits(choice)
	})
}

// applyWithCommits first asks about each held file that the commits touch, one after another.
func (v *changesView) applyWithCommits(choice review.Choice) tea.Cmd {
	var guarded []review.Change
	for _, history := range slices.Concat(choice.Histories, choice.Others) {
		guarded = append(guarded, history.Guarded...)
	}
	change, found := find(guarded, func(c review.Change) bool { return c.Refused == "" && !slices.Contains(choice.Yes, c.Path) })
	if !found {
		return v.apply(choice)
	}
	yes := func() tea.Cmd {
		choice.Yes = append(choice.Yes, change.Path)
		return v.applyWithCommits(choice)
	}
	no := func() tea.Cmd {
		choice.Yes = nil
		return v.apply(choice)
	}
	return v.askHeld(change, "A commit changes ", yes, binding{keys: "N", hint: "no", help: "No; leave the commits in the workspace", run: no})
}

// applyFile applies one file or one of its hunks, after the questions that it needs.
func (v *changesView) applyFile(choice review.Choice) tea.Cmd {
	change := choice.Files[0]
	switch {
	case change.Refused != "":
		return v.refuse("It is never applied: " + change.Refused)
	case change.Held != "" && len(choice.Yes) == 0:
		choice.Yes = []string{change.Path}
		return v.askHeld(change, "This is ", with(v.applyFile, choice))
	case change.Conflict != "" && choice.Hunk == 0:
		return v.askConflict(choice)
	}
	return v.apply(choice)
}

func (v *changesView) askHeld(change review.Change, lead string, yes func() tea.Cmd, others ...binding) tea.Cmd {
	text := lead + v.theme.bold.Render(escape.Line(change.Name())) + ". It is held because " + escape.Line(change.Held) + "."
	choices := append([]binding{{keys: "Y", hint: "apply", help: "I have read it: apply it", run: yes}}, others...)
	return v.ask("Apply a held file?", []string{text, "Whatever it says may then run as you, outside the cage."}, choices...)
}

func (v *changesView) askConflict(choice review.Choice) tea.Cmd {
	change := choice.Files[0]
	resolve := func(how review.Resolution) tea.Cmd {
		choice.OnConflict = how
		return v.apply(choice)
	}
	return v.ask("Both sides changed "+escape.Line(change.Path), []string{"It cannot be merged: " + escape.Line(change.Conflict) + "."},
		binding{keys: "m", hint: "markers", help: "Write both versions into the project's file, between conflict markers", run: with(resolve, review.WriteMarkers)},
		binding{keys: "w", hint: "workspace's", help: "Take the workspace's version", run: with(resolve, review.TakeWorkspace)},
		binding{keys: "p", hint: "project's", help: "Keep the project's version", run: with(v.discard, choice)})
}

func (v *changesView) apply(choice review.Choice) tea.Cmd {
	return callBusy(v, control.Apply.Call, choice, func(done review.Outcome) tea.Cmd {
		switch {
		case len(done.Unsigned) == 0:
			return v.report("Applied "+done.Amount(), nextAfterApply(done), done)
		case v.Sign == nil || choice.Signed != nil:
			return v.refuse("Nothing was applied: the commits have to be signed; use " + v.review.Command("apply"))
		}
		return v.signAndApply(choice, done.Unsigned)
	})
}

// signAndApply lends the terminal to the user's git, which may ask for a passphrase.
func (v *changesView) signAndApply(choice review.Choice, unsigned []review.Unsigned) tea.Cmd {
	sign := func() (err error) {
		choice.Signed, err = v.Sign(v.ctx, unsigned)
		return err
	}
	return tea.Exec(onTerminal(sign), func(err error) tea.Msg {
		if err != nil {
			return task(with(v.fail, err))
		}
		return task(with(v.apply, choice))
	})
}

// onTerminal is work whose programs open the terminal themselves.
type onTerminal func() error

func (work onTerminal) Run() error     { return work() }
func (onTerminal) SetStdin(io.Reader)  {}
func (onTerminal) SetStdout(io.Writer) {}
func (onTerminal) SetStderr(io.Writer) {}

func (v *changesView) discard(choice review.Choice) tea.Cmd {
	return callBusy(v, control.Discard.Call, choice, func(done review.Outcome) tea.Cmd {
		return v.report("Discarded "+done.Amount(), "", done)
	})
}

func (v *changesView) undo() tea.Cmd {
	return callBusy(v, control.Undo.Call, review.Target{Workspace: v.review.Name, By: v.Name}, func(done review.Outcome) tea.Cmd {
		return v.report("Undid the "+done.Action+" of "+done.Amount(), "", done)
	})
}

// nextAfterApply names the key that applies what an apply has left, if one key does.
func nextAfterApply(done review.Outcome) string {
	switch {
	case len(done.Waiting) == 1 && done.Waiting[0].Refused == "":
		return done.Waiting[0].Name() + " waits: press a on it"
	case len(done.Waiting) == 0 && done.After.Total() > 0:
		return "press a on a branch or a stash to bring it"
	}
	return ""
}

// report says what an action did and what the user can do next, and shows the workspace as it then is.
func (v *changesView) report(summary, next string, done review.Outcome) tea.Cmd {
	switch {
	case len(done.Blocked) > 0:
		v.ask("The commits were not applied", []string{escape.Line(strings.Join(done.Blocked, "; "))})
	case next != "":
		v.say(summary + "; " + next)
	case len(done.Waiting) == 1:
		v.refuse(summary + "; " + done.Waiting[0].Name() + " waits (" + done.Waiting[0].Explain() + ")")
	case len(done.Waiting) > 1:
		v.refuse(summary + "; " + review.Count(len(done.Waiting), "file") + " need a decision of their own")
	default:
		v.say(summary)
	}
	if len(done.Told) > 0 {
		v.refuse(strings.Join(done.Told, "; "))
	}
	if done.After.Gone {
		v.close(v.overlay)
		return v.say(summary + ", and dropped the throwaway workspace")
	}
	return v.reload()
}
