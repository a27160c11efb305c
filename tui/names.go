package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

func (a *app) askRenameCurrent() tea.Cmd {
	session, listed := a.current()
	if !listed {
		return a.refuse("There is no session to name")
	}
	return a.askRename(a.Client, session)
}

func (a *app) askRename(client control.Client, session control.Session) tea.Cmd {
	return a.prompt("Name of session "+session.ID, "", func(name string) tea.Cmd {
		return background(func() (control.Nothing, error) {
			return control.Rename.Call(a.ctx, client, control.RenameRequest{Session: session.ID, Name: name})
		}, orFail[control.Nothing](a, nil))
	})
}

// askTask starts one more of the agent on show, or else of the newest.
func (a *app) askTask() tea.Cmd {
	model, _ := a.current()
	for _, session := range slices.Backward(a.state.Sessions) {
		if !model.Agent {
			model = session
		}
	}
	if !model.Agent {
		return a.refuse("No agent runs yet; start the first with " + a.Prefix + " C and its name")
	}
	return a.prompt("Task for another "+escape.Line(model.Program)+" in a new workspace, if any", "", func(task string) tea.Cmd {
		request := a.request(model.Program)
		request.Agent, request.Like, request.Task = "", model.ID, strings.TrimSpace(task)
		request.Workspace = control.WorkspaceChoice{Fresh: true}
		return a.startSession(request)
	})
}
