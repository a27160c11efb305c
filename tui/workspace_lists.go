package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

func (w *workspaces) list() tea.Cmd {
	m := newMenu(w.app, "Workspaces", w.all, w.workspaceRow)
	m.bind(binding{keys: "enter a", hint: "changes", decides: true}, w.showChanges)
	m.bind(binding{keys: "c", hint: "shell", decides: true}, func(s review.Summary) tea.Cmd {
		w.close(m.overlay)
		return w.startShellIn(control.WorkspaceChoice{Name: s.Name})
	})
	m.bind(binding{keys: "b", hint: "checkpoints", decides: true}, w.listCheckpoints)
	m.bind(binding{keys: "L", hint: "live", decides: true}, w.toggleLive)
	m.bind(binding{keys: "x", hint: "remove", decides: true}, func(s review.Summary) tea.Cmd {
		return call(w.app, control.Review.Call, review.Request{Workspace: s.Name, AsMirrored: true}, w.askRemove)
	})
	m.note = func() string { return w.theme.dim.Render(w.diskUse()) }
	return w.open(m.overlay)
}

func (w *workspaces) workspaceRow(s review.Summary, width int) string {
	t := w.theme
	name := w.fit(t.bold.Render(escape.Line(s.Name)), 20)
	about := slices.DeleteFunc([]string{s.Branch, review.Count(len(s.Sessions), "session"), s.Notes()}, isEmpty)
	return w.spread(name+t.dim.Render(escape.Line(strings.Join(about, " · "))), t.info.Render(s.Unapplied()), width)
}

func (w *workspaces) askRemove(r review.Review) tea.Cmd {
	lines := []string{"`atelier undo` brings it back for a week; its home and its ignored files too, unless they are large."}
	if r.Unapplied() != "" {
		lines = append(lines, "Not applied yet: "+r.Unapplied()+".", "")
	}
	for _, history := range r.Histories {
		for _, commit := range history.Commits {
			lines = append(lines, "● "+escape.Line(commit.Subject))
		}
	}
	for _, change := range r.Files {
		lines = append(lines, change.Letter()+" "+escape.Line(change.Name()))
	}
	for _, history := range r.Others {
		lines = append(lines, "▸ "+escape.Line(history.Title()))
	}
	choice := r.All(w.Name)
	choice.Remove = true
	discard := func() tea.Cmd {
		return call(w.app, control.Discard.Call, choice, func(review.Outcome) tea.Cmd { return w.say("Removed " + r.Name) })
	}
	return w.ask("Remove workspace "+escape.Line(r.Name)+"?", lines, binding{keys: "Y", hint: "remove", help: "Remove it", run: discard})
}

func (w *workspaces) listCheckpoints(s review.Summary) tea.Cmd {
	return call(w.app, control.Past.Call, review.Target{Workspace: s.Name}, func(past review.Past) tea.Cmd {
		if len(past.Checkpoints) == 0 {
			return w.say("There is no checkpoint until the agent has changed something")
		}
		m := newMenu(w.app, "Checkpoints of "+escape.Line(s.Name), fixed(past.Checkpoints), func(point review.Record, width int) string {
			return w.spread(w.fit(humanize.Time(point.Time), 18)+point.Action, w.theme.dim.Render(point.Amount()), width)
		})
		m.bind(binding{keys: "enter", hint: "roll back", decides: true}, func(point review.Record) tea.Cmd {
			w.close(m.overlay)
			return w.rollBack(review.Target{Workspace: s.Name, ID: point.ID, By: w.Name})
		})
		return w.open(m.overlay)
	})
}

func (w *workspaces) rollBack(to review.Target) tea.Cmd {
	return call(w.app, control.Rollback.Call, to, func(done review.Outcome) tea.Cmd {
		return w.say("Rolled back " + done.Amount() + "; u in the changes view undoes that")
	})
}

func (w *workspaces) listOmissions() tea.Cmd {
	return call(w.app, control.Omissions.Call, control.Nothing{}, func(omissions []review.Omission) tea.Cmd {
		if len(omissions) == 0 {
			return w.say("Nothing was left out")
		}
		m := newMenu(w.app, "Left out", func() []review.Omission { return omissions }, func(o review.Omission, width int) string {
			return w.spread(escape.Line(o.Path), w.theme.dim.Render(o.Explain()), width)
		})
		untracked := func(o review.Omission) bool { return !o.Tracked }
		m.bindIf(binding{keys: "i", hint: "let the agent have it", decides: true}, untracked, func(o review.Omission) tea.Cmd {
			return call(w.app, control.Include.Call, review.IncludeRequest{Path: o.Path, By: w.Name}, func(control.Nothing) tea.Cmd {
				omissions = remove(omissions, o)
				return w.say("Included " + o.Path)
			})
		})
		return w.open(m.overlay)
	})
}
