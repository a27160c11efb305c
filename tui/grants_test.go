package tui

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

func TestAYesToPackagesShowsProgressAndFailure(t *testing.T) {
	m := newModel(t, 120, 36)
	attempt := event.Event{Kind: event.Denial, Session: "1", PID: 7, Call: "install", Target: "sl"}
	question := control.Question{ID: 1, Attempt: attempt, Packages: []string{"sl"}}
	m.Update(task(with(m.askPackages, question)))
	m.typeText("Y")
	m.change(func(s *control.State) { s.Detail = "downloading sl in a scratch VM" })
	if line, _ := m.statusLine(); !strings.Contains(line, "downloading sl") {
		t.Errorf("the status line is %q", ansi.Strip(line))
	}
	attempt.Reason = "Unable to locate package sl"
	m.emit(attempt)
	if got := ansi.Strip(m.notice.text); got != "✗ Could not add sl: Unable to locate package sl" {
		t.Errorf("the notice is %q", got)
	}
}

func TestAServicesPortIsNotOffered(t *testing.T) {
	m := newModel(t, 120, 36)
	m.change(func(s *control.State) {
		s.Sessions = append(s.Sessions, control.Session{ID: "2", Name: "db", Service: true})
		s.Egress.Ports = []control.Port{{Session: "2", Cage: 5432}, {Session: "1", Cage: 3000}}
	})
	if got := ansi.Strip(m.ports.segment().text); !strings.HasPrefix(got, "port 3000:") {
		t.Errorf("got %q", got)
	}
}
