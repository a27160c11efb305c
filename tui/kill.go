package tui

import (
	"fmt"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

func (a *app) askKillCurrent() tea.Cmd {
	if session, listed := a.current(); listed {
		return a.askKill(session)
	}
	s := a.slot.start
	if s == nil {
		return a.refuse("There is no session to end")
	}
	return a.askCancelStart("The session", func() tea.Cmd {
		if session, listed := a.sessionOf(s); listed { // since the question was opened
			return a.kill(session.ID)
		}
		a.cancelStart(s)
		return nil
	})
}

func (a *app) askKill(session control.Session) tea.Cmd {
	name := a.theme.bold.Render(escape.Line(session.Name))
	kill := with(a.kill, session.ID)
	switch {
	case session.State == control.Exited:
		return kill()
	case a.isStarting(session):
		return a.askCancelStart(name, kill)
	}
	text := fmt.Sprintf("This ends %s and all that it started. Its changes stay in the workspace.", name)
	return a.ask("End the session?", []string{text}, binding{keys: "y", hint: "end it", help: "End it", run: kill})
}

func (a *app) askCancelStart(name string, cancel func() tea.Cmd) tea.Cmd {
	return a.ask("Cancel the start?", []string{name + " is still starting. What you have typed for it is dropped."},
		binding{keys: "y", hint: "cancel the start", help: "Cancel it", run: cancel})
}

// kill closes a session. Closing the last one leaves Atelier, as it leaves tmux.
func (a *app) kill(id string) tea.Cmd {
	session, listed := a.session(id)
	if s := a.startOf(session); s != nil {
		s.cancelled = true // so that the error from its call is not shown as a failure
		a.starts = remove(a.starts, s)
	}
	last := listed && len(a.state.Sessions) == 1 && len(a.starts) == 0
	return call(a, control.Kill.Call, id, func(control.Nothing) tea.Cmd {
		if !last {
			return nil
		}
		a.state.Sessions = nil
		return a.leave()
	})
}
