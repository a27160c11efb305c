package tui

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

func (w *workspaces) list() tea.Cmd { return w.open(w.menu()) }

func (w *workspaces) menu() *overlay {
	m := newMenu(w.app, "Workspaces", w.all, w.columns())
	m.bind(binding{keys: "enter a", hint: "changes", help: "Review the selected workspace's changes", decides: true}, w.showChanges)
	m.bind(binding{keys: "c", hint: "shell", help: "Open a shell in it", decides: true}, func(s review.Summary) tea.Cmd {
		w.close(m.overlay)
		return w.startShellIn(control.WorkspaceChoice{Name: s.Name})
	})
	m.bind(binding{keys: "F", hint: "fork", help: "Fork it", decides: true}, w.askFork)
	m.bind(binding{keys: "b", hint: "checkpoints", help: "List its checkpoints", decides: true}, w.listCheckpoints)
	m.bindIf(binding{keys: "L", hint: "live off", decides: true}, func(s review.Summary) bool { return s.Live }, w.toggleLive)
	m.bind(binding{keys: "L", hint: "live on", help: "Turn its live mode on or off", decides: true}, w.toggleLive)
	m.bind(binding{keys: "x", hint: "remove", help: "Remove it", decides: true}, func(s review.Summary) tea.Cmd {
		return call(w.app, control.Review.Call, review.Request{Workspace: s.Name, AsMirrored: true}, w.askRemove)
	})
	m.note = func() string { return w.theme.dim.Render(w.diskUse()) }
	return m.overlay
}

func (w *workspaces) columns() []column[review.Summary] {
	t := w.theme
	return []column[review.Summary]{
		{head: "WORKSPACE", text: func(s review.Summary) string { return t.bold.Render(escape.Line(s.Name)) }},
		{head: "BRANCH", text: func(s review.Summary) string { return escape.Line(s.Branch) }},
		{head: "SESSIONS", text: func(s review.Summary) string { return escape.Line(strings.Join(s.Sessions, ", ")) }},
		{head: "UNAPPLIED", text: func(s review.Summary) string { return t.info.Render(s.Unapplied()) }},
		{head: "NOTES", text: func(s review.Summary) string { return t.dim.Render(escape.Line(s.Notes())) }},
	}
}

func (w *workspaces) askFork(of review.Summary) tea.Cmd {
	if len(w.all()) == 0 {
		return w.refuse("There is no workspace yet")
	}
	return w.prompt("Name for the fork of workspace "+escape.Line(of.Name), "", func(name string) tea.Cmd {
		w.mention("Forking workspace " + of.Name + "…")
		request := review.ForkRequest{From: of.Name, Name: strings.TrimSpace(name), By: w.Name}
		return call(w.app, control.Fork.Call, request, func(fork review.Summary) tea.Cmd {
			if fork.Problem != "" {
				return w.fail(fmt.Errorf("workspace %s is made, and may have more changes: %s", fork.Name, fork.Problem))
			}
			return w.say("Made workspace " + fork.Name + "; c on its row in " + w.Prefix + " W opens a shell there")
		})
	})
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
		return call(w.app, control.Discard.Call, choice, func(review.Outcome) tea.Cmd { return w.say("Removed workspace " + r.Name) })
	}
	return w.ask("Remove workspace "+escape.Line(r.Name)+"?", lines, binding{keys: "Y", hint: "remove", help: "Remove it", run: discard})
}

func (w *workspaces) listCheckpoints(s review.Summary) tea.Cmd {
	return call(w.app, control.Past.Call, review.Target{Workspace: s.Name}, func(past review.Past) tea.Cmd {
		if len(past.Checkpoints) == 0 {
			return w.say("There is no checkpoint until the agent has changed something")
		}
		return w.open(w.checkpointMenu(s.Name, past.Checkpoints))
	})
}

func (w *workspaces) checkpointMenu(workspace string, points []review.Record) *overlay {
	m := newMenu(w.app, "Checkpoints of workspace "+escape.Line(workspace), fixed(points), []column[review.Record]{
		{head: "TIME", text: func(point review.Record) string { return w.theme.dim.Render(clock(point.Time)) }},
		{head: "AGE", text: func(point review.Record) string { return w.theme.dim.Render(shortAge(point.Time)) }},
		{head: "TAKEN", text: func(point review.Record) string { return escape.Line(point.Action) }},
		{head: "HOLDS", text: review.Record.Amount},
	})
	m.bind(binding{keys: "enter", hint: "roll back", help: "Roll back to the selected checkpoint", decides: true}, func(point review.Record) tea.Cmd {
		w.close(m.overlay)
		return w.rollBack(review.Target{Workspace: workspace, ID: point.ID, By: w.Name})
	})
	return m.overlay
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
		return w.open(w.omissionMenu(omissions))
	})
}

func (w *workspaces) omissionMenu(omissions []review.Omission) *overlay {
	m := newMenu(w.app, "Left out", func() []review.Omission { return omissions }, []column[review.Omission]{
		{head: "PATH", text: func(o review.Omission) string { return escape.Line(o.Path) }},
		{head: "WHY", text: func(o review.Omission) string { return w.theme.dim.Render(escape.Line(o.Explain())) }},
	})
	m.about = func(o review.Omission) string { return escape.Line(o.Path + ": " + o.Explain()) }
	untracked := func(o review.Omission) bool { return !o.Tracked }
	include := binding{keys: "i", hint: "let the agent have it", help: "Include the selected path", decides: true, whyNot: "Only a path that git does not track can be included"}
	m.bindIf(include, untracked, func(o review.Omission) tea.Cmd {
		return call(w.app, control.Include.Call, review.IncludeRequest{Path: o.Path, By: w.Name}, func(control.Nothing) tea.Cmd {
			omissions = remove(omissions, o)
			return w.say("Included " + o.Path)
		})
	})
	return m.overlay
}
