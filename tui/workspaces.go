package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

// workspaces shows what the project lacks of each workspace, and asks what needs deciding.
type workspaces struct {
	*app
	status  review.Status
	changes *changesView
	// waited holds the reasons for a pause that the user has chosen to wait out.
	waited map[string]bool
	// told holds the sessions whose notes have been shown.
	told map[string]bool
}

func installWorkspaces(a *app) {
	w := &workspaces{app: a, waited: map[string]bool{}, told: map[string]bool{}}
	a.onUpdate(w.follow)
	a.addSegment(45, w.secrets)
	a.addSegment(60, w.count)
	a.addBanner(w.banner)
	a.beforeStart(w.offerAnother)
	a.onLeave(w.parting)
	a.bind(
		binding{keys: "a", hint: "changes", help: "Review the workspace's changes, and apply or discard them", run: func() tea.Cmd {
			if len(w.status.Workspaces) == 0 {
				return a.say("There is no workspace yet")
			}
			return w.showChanges(w.here().Name)
		}},
		binding{keys: "W", help: "List the workspaces, with their checkpoints and disk use", run: w.list},
		binding{keys: "+", help: "Open a shell in a new workspace", decides: true, run: func() tea.Cmd { return w.startIn(control.WorkspaceChoice{Fresh: true}) }},
		binding{keys: "L", help: "Turn live mode on or off", decides: true, run: func() tea.Cmd { return w.toggleLive(w.here()) }},
		binding{keys: "I", help: "List what was left out of the workspace, and include it", decides: true, run: w.listOmissions},
		binding{keys: "B", help: "Decide about a workspace whose branch the project has left", decides: true,
			when: func() bool { return w.here().Paused != "" }, run: func() tea.Cmd { return w.askPaused(w.here()) }})
}

func (w *workspaces) follow(update control.Update) tea.Cmd {
	w.status = update.State.Workspaces
	if session, ok := w.current(); ok && !w.told[session.ID] && len(session.Notes) > 0 {
		w.told[session.ID] = true
		w.say(session.Notes[len(session.Notes)-1])
	}
	if v := w.changes; v.isOpen() && len(v.rows) == 0 && v.outdated() {
		return v.reload()
	}
	return nil
}

func (w *workspaces) find(name string) (review.Summary, bool) {
	if i := slices.IndexFunc(w.status.Workspaces, func(s review.Summary) bool { return s.Name == name }); i >= 0 {
		return w.status.Workspaces[i], true
	}
	return review.Summary{Name: name}, false
}

// here is the workspace of the session on show, or with none the first that has changes.
func (w *workspaces) here() review.Summary {
	session, _ := w.current()
	if summary, listed := w.find(session.Workspace); listed {
		return summary
	}
	for _, summary := range w.status.Workspaces {
		if summary.Unapplied() != "" {
			return summary
		}
	}
	summary, _ := w.find(review.Main)
	return summary
}

func (w *workspaces) count() string {
	t, here := w.theme, w.here()
	var parts []string
	if here.Live {
		parts = append(parts, t.good.Render("live"))
	}
	if text := here.Unapplied(); text != "" {
		parts = append(parts, t.info.Render(text))
	}
	if here.Conflicts > 0 {
		parts = append(parts, t.bad.Render(review.Count(here.Conflicts, "conflict")))
	}
	elsewhere := 0
	for _, other := range w.status.Workspaces {
		if other.Name != here.Name {
			elsewhere += other.Changes + other.Total()
		}
	}
	if elsewhere > 0 {
		parts = append(parts, t.dim.Render(fmt.Sprintf("+%d elsewhere", elsewhere)))
	}
	return strings.Join(parts, t.dim.Render(" · "))
}

func (w *workspaces) secrets() string {
	if w.status.Secrets == 0 || w.Watch {
		return ""
	}
	return w.theme.dim.Render(review.Count(w.status.Secrets, "secret") + " left out")
}

func (w *workspaces) banner(width int) (lines []string) {
	t, here := w.theme, w.here()
	add := func(label, text, key, hint string) {
		if key = t.key.Render(w.Prefix+" "+key) + " " + hint + " "; w.Watch {
			key = ""
		}
		lines = append(lines, w.spread(t.warnBadge.Render(label)+" "+escape.Line(text), key, width))
	}
	if here.Paused != "" && !w.waited[here.Paused] {
		add("Nothing flows", here.Paused, "B", "wait, carry or start anew")
	}
	if problem := cmp.Or(w.status.Problem, here.Problem); problem != "" {
		add("Workspace", problem, "W", "workspaces")
	}
	if w.status.Used > w.status.Cap/10*9 {
		add("Disk nearly full", w.diskUse(), "W", "remove a workspace")
	}
	return lines
}

func (w *workspaces) diskUse() string {
	return humanize.IBytes(uint64(w.status.Used)) + " of " + humanize.IBytes(uint64(w.status.Cap)) + " used"
}

func (w *workspaces) parting() string {
	var lines []string
	for _, summary := range w.status.Workspaces {
		if text := summary.Parting(); text != "" && !w.Watch {
			lines = append(lines, "W"+escape.Line(text[1:])+".")
		}
	}
	return strings.Join(lines, "\n")
}

func (w *workspaces) startIn(choice control.WorkspaceChoice) tea.Cmd {
	request := w.request()
	request.Workspace = choice
	return w.start(request)
}

// offerAnother keeps two agents from getting in each other's way unasked. A shell goes beside the
// session on show.
func (w *workspaces) offerAnother(request *control.StartRequest, next func() tea.Cmd) tea.Cmd {
	choice := request.Workspace
	join := request.Join
	agent := request.Agent
	switch current, shown := w.current(); {
	case choice.Fresh || join != "":
		return next()
	case len(request.Command) == 0 && agent == "":
		if _, listed := w.find(current.Workspace); listed && shown && choice == w.opened() {
			request.Workspace = control.WorkspaceChoice{Name: current.Workspace}
		}
		return next()
	case choice.Throwaway:
		return next()
	}
	decide := func(state control.State) tea.Cmd {
		for _, s := range slices.Backward(state.Sessions) {
			program, _, _ := strings.Cut(s.Name, "@")
			isAgent := s.Terminal && !slices.Contains([]string{"shell", "console", "bash", "sh"}, program) // any other may be one
			if isAgent && s.Workspace == cmp.Or(choice.Name, review.Main) && s.State != control.Exited {
				return w.askAnother(s, request, next)
			}
		}
		return next()
	}
	if w.state.Project != "" {
		return decide(w.state)
	}
	ctx, client := w.ctx, w.Client
	return async(w.app, func() (control.State, error) {
		state, _ := control.Describe.Call(ctx, client, control.Nothing{}) // the start that follows reports a failure
		return state, nil
	}, decide)
}

// opened is the choice that Atelier was opened with.
func (w *workspaces) opened() control.WorkspaceChoice {
	choice := w.request().Workspace
	return choice
}

func (w *workspaces) askAnother(running control.Session, request *control.StartRequest, next func() tea.Cmd) tea.Cmd {
	name := escape.Line(running.Name)
	o := w.question(name+" is running in workspace "+escape.Line(running.Workspace), []string{"Two agents in one workspace see each other's half-done work."},
		binding{keys: "enter n", hint: "new workspace", help: "Start in a new workspace, with its own copy of the project", run: func() tea.Cmd {
			request.Workspace = control.WorkspaceChoice{Fresh: true}
			return next()
		}},
		binding{keys: "a", hint: "attach", help: "Go to " + name + ", and start nothing", run: func() tea.Cmd { return w.switchTo(running) }},
		binding{keys: "s", hint: "share", help: "Start in the same workspace", run: next})
	o.dismissed = do(func() { w.cancelStart(w.slot) })
	return w.open(o)
}

func (w *workspaces) askPaused(paused review.Summary) tea.Cmd {
	return w.ask("Nothing flows in or out of "+escape.Line(paused.Name), []string{"The reason: " + escape.Line(paused.Paused) + "."},
		binding{keys: "w", hint: "wait", help: "Wait: it goes on when the project is back", run: do(func() { w.waited[paused.Paused] = true })},
		binding{keys: "c", hint: "carry", help: "Carry the work over to the project's branch", when: func() bool { return paused.Carriable }, run: func() tea.Cmd {
			return call(w.app, control.Carry.Call, review.Target{Workspace: paused.Name, By: w.Name}, func(after review.Summary) tea.Cmd {
				return w.say("The workspace now belongs to " + cmp.Or(after.Branch, "no branch"))
			})
		}},
		binding{keys: "n", hint: "new", help: "Open a shell in a new workspace, and leave this one as it is", run: func() tea.Cmd {
			return w.startIn(control.WorkspaceChoice{Fresh: true})
		}})
}

func (w *workspaces) toggleLive(of review.Summary) tea.Cmd {
	return call(w.app, control.SetLive.Call, review.LiveRequest{Workspace: of.Name, On: !of.Live, By: w.Name}, func(after review.Summary) tea.Cmd {
		if after.Live {
			return w.say("Live: ordinary changes go to the project as they happen; held files and mass deletions wait")
		}
		return w.say("Changes wait for review")
	})
}
