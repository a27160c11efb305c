package tui

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize/english"
	"github.com/kballard/go-shellquote"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// colorWait is how long the first session waits for the terminal to say what its colours are.
const colorWait = 80 * time.Millisecond

// start is a session that this user has asked for, until its command runs.
type start struct {
	// request has a Tag, by which the session is found on the workstation's list.
	request control.StartRequest
	// inputs keeps what the user types meanwhile, also while another session is on show.
	inputs chan control.Input
	// hangUp ends the call of control.Start, which cancels it. It is nil until the call is made.
	hangUp    context.CancelFunc
	cancelled bool
}

// startStep may change a start's request, and ask the user first. It calls next to go on, at once
// or later. A step that cannot look something up goes on too, and control.Start reports the failure.
type startStep func(s *start, next func() tea.Cmd) tea.Cmd

func (a *app) newStart(request control.StartRequest) *start {
	request.Tag = rand.Text()
	s := &start{request: request, inputs: make(chan control.Input, inputBacklog)}
	a.starts = append(a.starts, s)
	return s
}

// startOf returns the start in progress that a session comes from, or nil.
func (a *app) startOf(session control.Session) *start {
	s, _ := find(a.starts, func(s *start) bool { return s.request.Tag == session.Tag })
	return s
}

// isStarting reports whether a session's command has yet to run. A start can be paused, and only
// for this user's own is it then known that it is one.
func (a *app) isStarting(session control.Session) bool {
	return session.State == control.Starting || session.State == control.Paused && a.startOf(session) != nil
}

// sessionOf finds a start's session on the workstation's list.
func (a *app) sessionOf(s *start) (control.Session, bool) {
	return find(a.state.Sessions, func(session control.Session) bool { return session.Tag == s.request.Tag })
}

// slotAwaiting returns the slot that shows a start, or nil.
func (a *app) slotAwaiting(s *start) *slot {
	found, _ := find(a.slots, func(slot *slot) bool { return slot.start == s })
	return found
}

// request returns a request for a command, with the options that Atelier was opened with.
func (a *app) request(command ...string) control.StartRequest {
	request := *cmp.Or(a.Start, &a.Defaults)
	request.Command, request.Name = command, ""
	return request
}

func isShell(request control.StartRequest) bool {
	return len(request.Command) == 0 && request.Agent == ""
}

// startFirst starts the session of Options.Start, once.
func (a *app) startFirst() tea.Cmd {
	if a.first == nil || a.firstBegun || a.width == 0 {
		return nil
	}
	a.firstBegun = true
	return a.runSteps(a.first, a.startSteps)
}

// startSession opens a session in the current slot, at its size.
func (a *app) startSession(request control.StartRequest) tea.Cmd {
	return a.runSteps(a.newStart(request), a.startSteps)
}

func (a *app) startShell() tea.Cmd { return a.startSession(a.request()) }

func (a *app) askCommand() tea.Cmd {
	return a.prompt("Command to run in a new cage", "", func(text string) tea.Cmd {
		command, err := shellquote.Split(text)
		if err != nil {
			return a.fail(err)
		}
		return a.startSession(a.request(command...))
	})
}

// joinCage opens a shell beside a session's command, with its processes, files and loopback.
func (a *app) joinCage(id string) tea.Cmd {
	session, _ := a.session(id)
	switch {
	case a.isStarting(session):
		return a.refuse("That session is still starting; try again once it runs")
	case !a.isRunning(id):
		return a.refuse("That session has ended, and its cage with it")
	}
	a.closeAll()
	return a.runSteps(a.newStart(control.StartRequest{Join: id}), []startStep{a.reserveSlot})
}

func (a *app) runSteps(s *start, steps []startStep) tea.Cmd {
	switch {
	case s.cancelled:
		return nil
	case len(steps) == 0:
		return a.sendStart(s)
	}
	return steps[0](s, func() tea.Cmd { return a.runSteps(s, steps[1:]) })
}

// reserveSlot gives a start the current slot and the keyboard. Otherwise what the user types during
// the later steps would go to the session that was on show.
func (a *app) reserveSlot(s *start, next func() tea.Cmd) tea.Cmd {
	a.focus(nil)
	if a.slotAwaiting(s) == nil {
		a.slot.await(s)
	}
	return next()
}

func (a *app) sendStart(s *start) tea.Cmd {
	a.arrange()
	request := s.request
	request.FromTUI = true
	request.Terminal = new(cmp.Or(a.slotAwaiting(s), a.slot).size(a))
	if a.theme.known {
		request.Theme = new(a.theme.colors)
	}
	ctx, hangUp := context.WithCancel(a.ctx)
	s.hangUp = hangUp
	return background(func() (control.Session, error) {
		defer hangUp()
		return control.Start.Call(ctx, a.Client, request)
	}, func(session control.Session, err error) tea.Cmd {
		return a.finishStart(s, session, err)
	})
}

// finishStart handles the reply to control.Start.
func (a *app) finishStart(s *start, session control.Session, err error) tea.Cmd {
	switch {
	case s.cancelled && err == nil: // the command began to run just as the user cancelled it
		return a.kill(session.ID)
	case s.cancelled:
		return nil
	case err != nil && s == a.first:
		a.dropStart(s)
		return a.quit(errors.New(escape.Block(err.Error())))
	case err != nil:
		a.dropStart(s)
		return tea.Batch(a.fail(err), a.findInterrupted(false)) // an agent that could not come back still waits to
	}
	a.starts = remove(a.starts, s)
	if shown := a.slotAwaiting(s); shown != nil {
		shown.start = nil
		shown.session = session.ID
		shown.attach(a)
	} else if len(s.inputs) > 0 {
		// The user typed ahead and then went to another session. Their keys still go to this one.
		hidden := &slot{session: session.ID, inputs: s.inputs}
		hidden.attach(a)
		hidden.clear()
	}
	return nil
}

// cancelStart gives a start up, at whatever step it is.
func (a *app) cancelStart(s *start) {
	s.cancelled = true
	if s.hangUp != nil {
		s.hangUp()
	}
	a.dropStart(s)
}

// dropStart forgets a start that will not run, and gives its slot another session to show.
func (a *app) dropStart(s *start) {
	a.starts = remove(a.starts, s)
	if shown := a.slotAwaiting(s); shown != nil {
		shown.clear()
		a.followSessions()
	}
}

// cancelledStarts tells someone who leaves that this has cancelled their starts: the workstation
// gives a start up when its client goes.
func (a *app) cancelledStarts() string {
	unfinished := slices.DeleteFunc(slices.Clone(a.starts), func(s *start) bool {
		session, listed := a.sessionOf(s)
		return s.hangUp == nil || listed && !a.isStarting(session)
	})
	if len(unfinished) == 0 || a.err != nil {
		return ""
	}
	return "Leaving cancelled " + english.Plural(len(unfinished), "session", "") + " that had not started yet."
}
