package tui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/kballard/go-shellquote"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// askPackages shows a session's request for Debian packages.
func (a *app) askPackages(q control.Question) tea.Cmd {
	var o *overlay
	decide := func(decision control.Decision) tea.Cmd {
		if decision != control.No && o.hasMoreBelow() {
			return a.askToReadOn(o)
		}
		if decision != control.No {
			a.installs.granted = append(a.installs.granted, q.Attempt)
		}
		return a.sendAnswer(answer{question: q.ID, decision: decision})
	}
	session, _ := a.session(q.Attempt.Session)
	o = a.question("Add Debian packages?", []string{
		a.theme.bold.Render(escape.Line(strings.Join(q.Packages, " "))), "",
		a.cut(escape.Line(fmt.Sprintf("Session %s %s ran: %s", q.Attempt.Session, session.Name, shellquote.Join(q.Attempt.Command...))), 200), "",
		"They are installed in a scratch VM, and every session of this project gets them, now and later. The cage gains no privilege.",
	},
		binding{keys: "Y", hint: "add", help: "Add them; the command then goes on", run: with(decide, control.Always)},
		binding{keys: "N", hint: "no", help: "No; it is told to carry on without them", run: with(decide, control.No)})
	if withoutStory := o.view; q.Story != nil {
		o.view = func(width, height int) []string {
			lines := withoutStory(width, height)
			at := len(lines) - 2
			for lines[at] != "" { // up to the blank line above the choices
				at--
			}
			return a.withStory(q, lines[:at+1], lines[at:], width, height)
		}
	}
	o.note = (&questionView{app: a, asked: q}).note
	o.leaveHint = "later"
	return a.open(o)
}

// installs shows how the packages fare that the user has said yes to.
type installs struct {
	*app
	// granted holds the commands that asked for them.
	granted []event.Event
}

// segment names the slow step. While a session starts, its own frame does.
func (i *installs) segment() segment {
	session, listed := i.current()
	if len(i.granted) == 0 || i.state.Detail == "" || !listed || session.State == control.Starting {
		return segment{}
	}
	return segment{i.theme.info.Render("◌ " + i.cut(escape.Line(i.state.Detail), 48)), i.theme.info.Render("◌ installing")}
}

func (i *installs) receive(events []event.Event) {
	for _, e := range events {
		sameCommand := func(asked event.Event) bool {
			return asked.Session == e.Session && asked.PID == e.PID && asked.Call == e.Call && asked.Target == e.Target
		}
		switch {
		case e.Kind == event.Denial && slices.ContainsFunc(i.granted, sameCommand):
			i.granted = slices.DeleteFunc(i.granted, sameCommand)
			i.refuse("Could not add " + e.Target + ": " + e.Reason)
		case e.Kind == event.Operator && e.Action == "add-packages" && len(i.granted) > 0:
			i.say("Added " + e.Target + " to the project")
		}
	}
}

func (a *app) askHostPort() tea.Cmd {
	id := a.slot.session
	if !a.isRunning(id) {
		return a.refuse("No running session is on show")
	}
	return a.prompt("Port of this machine's localhost to open to the session", "", func(text string) tea.Cmd {
		port, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(text), "localhost:"), 10, 16)
		if err != nil {
			return a.refuse("A port is a number from 1 to 65535")
		}
		return call(a, control.OpenHostPort.Call, control.HostPortRequest{Port: uint16(port), Session: id, By: a.Name}, func(control.Nothing) tea.Cmd {
			return a.say(fmt.Sprintf("In this session, localhost:%d now leads to this machine", port))
		})
	})
}

// askRestart starts the session on show again, with today's settings. One that still runs is ended only after a yes.
func (a *app) askRestart() tea.Cmd {
	session, listed := a.current()
	switch {
	case !listed:
		return a.refuse("There is no session to restart")
	case session.State == control.Exited:
		return a.restart(session.ID)
	}
	return a.confirmRestart(session, "This ends "+a.theme.bold.Render(escape.Line(session.Name))+" and starts it again in a new cage.")
}

func (a *app) confirmRestart(session control.Session, reason string) tea.Cmd {
	return a.ask("Restart the session?", []string{reason + " An agent resumes its conversation."},
		binding{keys: "y", hint: "restart", help: "Restart it", run: with(a.restart, session.ID)})
}

func (a *app) restart(id string) tea.Cmd {
	a.closeAll()
	return a.runSteps(a.newStart(control.StartRequest{Restart: id}), []startStep{a.reserveSlot, a.trust.askBeforeStart})
}
