package tui

import (
	"fmt"
	"slices"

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
	return a.askCancelStart("The session", func() (control.Session, bool) { return a.sessionOf(s) }, do(func() { a.cancelStart(s) }))
}

func (a *app) askKill(session control.Session) tea.Cmd {
	name := a.theme.bold.Render(escape.Line(session.Name))
	kill := with(a.kill, session.ID)
	switch {
	case session.State == control.Exited:
		return kill()
	case a.isStarting(session):
		return a.askCancelStart(name, func() (control.Session, bool) { return a.session(session.ID) }, nil)
	}
	text := fmt.Sprintf("This ends %s and all that it started. Its changes stay in the workspace.", name)
	if session.Service {
		text = fmt.Sprintf("This ends the service %s until the next session starts in its workspace. Its data stays.", name)
	}
	return a.ask("End the session?", []string{text}, binding{keys: "y", hint: "end it", help: "End it", run: kill})
}

// askCancelStart follows the session, which may be listed or begin to run while the question is open.
// A yes then ends no running session unasked. unlisted, if set, cancels a start that is not on the list.
func (a *app) askCancelStart(name string, find func() (control.Session, bool), unlisted func() tea.Cmd) tea.Cmd {
	runs := func() bool {
		session, listed := find()
		return listed && !a.isStarting(session)
	}
	yes := func() tea.Cmd {
		session, listed := find()
		switch {
		case runs():
			return a.askKill(session)
		case listed:
			return a.kill(session.ID)
		case unlisted != nil:
			return unlisted()
		}
		return nil
	}
	o := a.question("Cancel the start?", []string{name + " is still starting. What you have typed for it is dropped."},
		binding{keys: "y", hint: "yes", help: "Cancel the start", run: yes})
	starting := o.view
	started := a.question("", []string{name + " has started meanwhile."}, binding{keys: "y", help: "End it all the same"}).view
	o.view = func(width, height int) []string {
		if runs() {
			return started(width, height)
		}
		return starting(width, height)
	}
	return a.open(o)
}

// isLast reports whether a session is the only one, services apart.
func (a *app) isLast(id string) bool {
	_, listed := a.session(id)
	others := slices.ContainsFunc(a.state.Sessions, func(other control.Session) bool { return other.ID != id && !other.Service })
	return listed && !others && len(a.starts) == 0
}

// kill closes a session. Closing the last one leaves Atelier, as it leaves tmux.
func (a *app) kill(id string) tea.Cmd {
	session, _ := a.session(id)
	if s := a.startOf(session); s != nil {
		s.cancelled = true // so that the error from its call is not shown as a failure
		a.starts = remove(a.starts, s)
	}
	last := a.isLast(id)
	return call(a, control.Kill.Call, id, func(control.Nothing) tea.Cmd {
		if !last {
			return nil
		}
		a.killedLast = id
		return a.leave()
	})
}
