package tui

import (
	"fmt"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// A read of a package registry is answered by opening the registry. No rule is as narrow.

func (p *egressPane) confirmRegistry(attempt event.Event, question uint64) tea.Cmd {
	line := p.theme.bold.Render(escape.Line(fmt.Sprintf("registries = [%q]", control.RemedyFor(attempt).Registry)))
	return p.ask("Always allow it?", []string{"This adds " + line + " to atelier.toml, for every session of this project."},
		binding{keys: "Y", hint: "always", help: "Allow it always", run: func() tea.Cmd { return p.openRegistry(attempt, true, question) }})
}

// openRegistry serves what waits for the registry. If that is not the question's own request, the
// request is refused rather than left to wait.
func (p *egressPane) openRegistry(attempt event.Event, always bool, question uint64) tea.Cmd {
	remedy := control.RemedyFor(attempt)
	request := control.AnswerRequest{ID: question, Decision: control.ForSession, Registry: remedy.Registry, Session: attempt.Session, By: p.Name}
	if always {
		request.Decision = control.Always
	}
	done := "Allowed reading the " + remedy.Registry + " registry"
	if remedy.Restart {
		done += "; start the session again to use it"
	}
	return call(p.app, control.Answer.Call, request, func(control.Nothing) tea.Cmd { return p.say(done) })
}
