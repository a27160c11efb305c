package tui

import (
	"cmp"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

// workspaces shows each workspace's unapplied changes, and asks what needs deciding.
type workspaces struct {
	*app
	changes *changesView // the one that was opened last
	// remarks are by workspace. They outlast the changes view.
	remarks map[string]*remarks
	// dismissedPauses holds the reasons for a paused sync that the user has chosen to wait out.
	dismissedPauses map[string]bool
}

func (w *workspaces) all() []review.Summary { return w.state.Workspaces.Workspaces }

func (w *workspaces) named(name string) (review.Summary, bool) {
	summary, listed := find(w.all(), func(s review.Summary) bool { return s.Name == name })
	summary.Name = name
	return summary, listed
}

// inView is the workspace of the session on show, or with none the first that has changes.
func (w *workspaces) inView() review.Summary {
	session, _ := w.current()
	if summary, listed := w.named(session.Workspace); listed {
		return summary
	}
	if summary, found := find(w.all(), func(s review.Summary) bool { return s.Unapplied() != "" }); found {
		return summary
	}
	summary, _ := w.named(review.Main)
	return summary
}

func (w *workspaces) changesSegment() segment {
	t := w.theme
	here := w.inView()
	var live, unapplied, count, conflicts string
	if here.Live {
		live = t.good.Render("live")
	}
	if text := here.Unapplied(); text != "" {
		unapplied = t.info.Render(text)
		count = unapplied
		if here.Changes > 0 && here.Total() > 0 {
			count = t.info.Render(fmt.Sprint(here.Changes+here.Total(), " unapplied"))
		}
	}
	if here.Conflicts > 0 {
		conflicts = t.bad.Render(review.Count(here.Conflicts, "conflict"))
	}
	return segment{t.join(live, unapplied, conflicts), t.join(live, cmp.Or(conflicts, count))}
}

func (w *workspaces) elsewhereSegment() segment {
	here, count := w.inView().Name, 0
	for _, other := range w.all() {
		if other.Name != here {
			count += other.Changes + other.Total()
		}
	}
	if count == 0 {
		return segment{}
	}
	return segment{text: w.theme.dim.Render(fmt.Sprint(count, " unapplied elsewhere"))}
}

func (w *workspaces) secretsSegment() segment {
	secrets := w.state.Workspaces.Secrets
	if secrets == 0 || w.Watch {
		return segment{}
	}
	return segment{text: w.theme.dim.Render(review.Count(secrets, "secret") + " left out")}
}

func (w *workspaces) banner(width int) (lines []string) {
	add := func(label, text, key, action string) {
		hint := ""
		if !w.Watch {
			hint = w.theme.key.Render(w.Prefix+" "+key) + " " + action + " "
		}
		lines = append(lines, w.spread(w.theme.warnBadge.Render(label)+" "+escape.Line(text), hint, width))
	}
	status := w.state.Workspaces
	here := w.inView()
	if here.Paused != "" && !w.dismissedPauses[here.Paused] {
		add("Sync is paused", here.Paused, "B", "wait, carry or start anew")
	}
	if problem := cmp.Or(status.Problem, here.Problem); problem != "" {
		add("Workspace", problem, "W", "workspaces")
	}
	if status.Used > status.Cap/10*9 {
		add("Disk nearly full", w.diskUse(), "W", "remove a workspace")
	}
	return lines
}

func (w *workspaces) diskUse() string {
	status := w.state.Workspaces
	return humanize.IBytes(uint64(status.Used)) + " of " + humanize.IBytes(uint64(status.Cap)) + " used"
}

// farewell reminds someone who leaves of the unapplied changes, and prints the remarks that would be lost.
func (w *workspaces) farewell() string {
	if w.Watch {
		return ""
	}
	var lines []string
	for _, summary := range w.all() {
		if text := escape.Line(summary.UnappliedNotice()); text != "" {
			lines = append(lines, strings.ToUpper(text[:1])+text[1:]+".")
		}
		if r := w.remarks[summary.Name]; r != nil && len(r.unsent) > 0 {
			lines = append(lines, "This was not pasted to the agent in workspace "+escape.Line(summary.Name)+":", remarksMessage(r.unsent))
		}
	}
	return strings.Join(lines, "\n")
}

func (w *workspaces) syncPaused() bool { return w.inView().Paused != "" }

func (w *workspaces) askAboutPause() tea.Cmd { return w.open(w.pauseQuestion()) }

func (w *workspaces) pauseQuestion() *overlay {
	paused := w.inView()
	wait := func() { w.dismissedPauses[paused.Paused] = true }
	carriable := func() bool { return paused.Carriable }
	return w.question("Sync is paused in workspace "+escape.Line(paused.Name), []string{"The reason: " + escape.Line(paused.Paused) + "."},
		binding{keys: "w", hint: "wait", help: "Wait: sync resumes when the project is back", run: do(wait)},
		binding{keys: "c", hint: "carry", help: "Carry the work over to the project's branch", when: carriable, whyNot: "The work cannot be carried over now", run: with(w.carry, paused.Name)},
		binding{keys: "n", hint: "new", help: "Open a shell in a new workspace, and leave this one as it is", run: w.startInNew})
}

func (w *workspaces) carry(name string) tea.Cmd {
	return call(w.app, control.Carry.Call, review.Target{Workspace: name, By: w.Name}, func(after review.Summary) tea.Cmd {
		if after.Branch == "" {
			return w.say("The workspace now belongs to no branch")
		}
		return w.say("The workspace now belongs to branch " + after.Branch)
	})
}

func (w *workspaces) toggleLive(of review.Summary) tea.Cmd {
	request := review.LiveRequest{Workspace: of.Name, On: !of.Live, By: w.Name}
	return call(w.app, control.SetLive.Call, request, func(after review.Summary) tea.Cmd {
		if after.Live {
			return w.say("Live: ordinary changes go to the project as they happen; held files and mass deletions wait")
		}
		return w.say("Changes wait for review")
	})
}
