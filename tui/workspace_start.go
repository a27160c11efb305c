package tui

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

func (w *workspaces) startInNew() tea.Cmd {
	return w.startShellIn(control.WorkspaceChoice{Fresh: true})
}

func (w *workspaces) startShellIn(choice control.WorkspaceChoice) tea.Cmd {
	request := w.request()
	request.Workspace = choice
	return w.startSession(request)
}

// chooseForStart settles a new session's workspace. A shell goes beside the session on show. For an
// agent, the user is asked if another agent already works there.
func (w *workspaces) chooseForStart(s *start, next func() tea.Cmd) tea.Cmd {
	choice := s.request.Workspace
	switch {
	case choice.Fresh || s.request.Join != "":
		return next()
	case isShell(s.request):
		current, _ := w.current()
		_, listed := w.named(current.Workspace)
		isDefault := choice == w.request().Workspace
		if listed && isDefault {
			s.request.Workspace = control.WorkspaceChoice{Name: current.Workspace}
		}
		return next()
	case choice.Throwaway:
		return next()
	}
	askIfTaken := func(state control.State, err error) tea.Cmd {
		running, found := newestAgent(state, cmp.Or(choice.Name, review.Main))
		if err != nil || !found {
			return next()
		}
		return w.askAboutSecondAgent(s, running, next)
	}
	if w.hasState() {
		return askIfTaken(w.state, nil)
	}
	return try(w.app, control.Describe.Call, control.Nothing{}, askIfTaken)
}

// shellNames are the programs that are known not to be agents. Any other may be one.
var shellNames = []string{"shell", "console", "bash", "sh"}

func newestAgent(state control.State, workspace string) (control.Session, bool) {
	for _, s := range slices.Backward(state.Sessions) {
		program, _, _ := strings.Cut(s.Program, "@")
		isAgent := s.Terminal && !s.Service && !slices.Contains(shellNames, program)
		if isAgent && s.Workspace == workspace && s.State != control.Exited {
			return s, true
		}
	}
	return control.Session{}, false
}

func (w *workspaces) askAboutSecondAgent(s *start, running control.Session, next func() tea.Cmd) tea.Cmd {
	name := escape.Line(running.Name)
	inNewWorkspace := func() tea.Cmd {
		s.request.Workspace = control.WorkspaceChoice{Fresh: true}
		return next()
	}
	attach := func() {
		w.show(running)
		w.cancelStart(s)
	}
	o := w.question(name+" is running in workspace "+escape.Line(running.Workspace),
		[]string{"Two agents in one workspace see each other's half-done work."},
		binding{keys: "enter n", hint: "new workspace", help: "Start in a new workspace, with its own copy of the project", run: inNewWorkspace},
		binding{keys: "a", hint: "attach", help: "Go to " + name + ", and start nothing", run: do(attach)},
		binding{keys: "s", hint: "same workspace", help: "Start in the same workspace", run: next})
	o.dismissed = do(func() { w.cancelStart(s) })
	return w.open(o)
}
