package tui

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// colorWait is how long the first session waits for the terminal to say what its colours are.
const colorWait = 80 * time.Millisecond

func init() {
	register(func(a *app) {
		if a.Start != nil {
			a.slot.expect()
		}
		a.onUpdate(func(control.Update) tea.Cmd { a.followSessions(); return nil })
		a.onLeave(a.stillRunning)
	})
}

func (a *app) sessionIndex(id string) int {
	return slices.IndexFunc(a.state.Sessions, func(s control.Session) bool { return s.ID == id })
}

func (a *app) session(id string) (control.Session, bool) {
	if i := a.sessionIndex(id); i >= 0 {
		return a.state.Sessions[i], true
	}
	return control.Session{}, false
}

// current returns the session whose terminal has the keyboard, or had it last.
func (a *app) current() (control.Session, bool) { return a.session(a.slot.session) }

func (a *app) slotOf(id string) *slot {
	if i := slices.IndexFunc(a.slots, func(s *slot) bool { return s.session == id }); i >= 0 {
		return a.slots[i]
	}
	return nil
}

// show gives a session the keyboard.
func (a *app) show(session control.Session) tea.Cmd {
	if s := a.slotOf(session.ID); s != nil {
		if a.slot.starting && a.slot != s {
			a.slot.clear()
		}
		a.focusSlot(s)
		return nil
	}
	a.focus(nil)
	a.slot.attach(a, session)
	return nil
}

// followSessions gives the slots whose sessions have gone another to show.
func (a *app) followSessions() {
	for _, s := range slices.Clone(a.slots) {
		if a.sessionIndex(s.session) >= 0 {
			s.listed = true
		} else if s.listed {
			s.clear()
		}
		if s.session != "" || s.starting {
			continue
		}
		if session, ok := a.unshown(); ok {
			s.attach(a, session)
		} else if len(a.slots) > 1 {
			a.dropSlot(s)
		}
	}
}

// unshown picks a session that is not on show: the one asked for, or the newest with a terminal.
func (a *app) unshown() (session control.Session, ok bool) {
	for _, s := range a.state.Sessions {
		if a.slotOf(s.ID) != nil {
			continue
		}
		if s.ID == a.Session {
			return s, true
		}
		if !ok || s.Terminal || !session.Terminal {
			session, ok = s, true
		}
	}
	return session, ok
}

func (a *app) dropSlot(s *slot) {
	s.clear()
	a.slots = slices.DeleteFunc(a.slots, func(other *slot) bool { return other == s })
	a.slot = a.slots[0]
}

func (a *app) startFirst() tea.Cmd {
	if a.Start == nil || a.started || a.width == 0 {
		return nil
	}
	a.started = true
	return a.startThen(*a.Start, func(err error) tea.Cmd { return a.quit(err) })
}

// request returns a request for a command, with the options that Atelier was opened with.
func (a *app) request(command ...string) control.StartRequest {
	request := *cmp.Or(a.Start, &a.Defaults)
	request.Command = command
	return request
}

// start opens a session in the current slot, at its size.
func (a *app) start(request control.StartRequest) tea.Cmd { return a.startThen(request, a.fail) }

func (a *app) startThen(request control.StartRequest, failed func(error) tea.Cmd) tea.Cmd {
	var step func(hooks []startHook) tea.Cmd
	step = func(hooks []startHook) tea.Cmd {
		if len(hooks) > 0 {
			return hooks[0](&request, func() tea.Cmd { return step(hooks[1:]) })
		}
		return a.launch(request, failed)
	}
	return step(a.startHooks)
}

// awaitSession gives the current slot, and the keyboard, to a session that is about to start.
func (a *app) awaitSession() {
	a.focus(nil)
	a.arrange()
	if !a.slot.starting {
		a.slot.expect()
	}
}

func (a *app) launch(request control.StartRequest, failed func(error) tea.Cmd) tea.Cmd {
	a.awaitSession()
	s := a.slot
	request.Terminal = new(s.size(a))
	if a.theme.known {
		request.Theme = &a.theme.colors
	}
	inputs := s.inputs
	return func() tea.Msg {
		session, err := control.Start.Call(a.ctx, a.Client, request)
		return task(func() tea.Cmd {
			waiting := s.starting && s.inputs == inputs
			if waiting && err == nil {
				s.attach(a, session)
			} else if waiting {
				a.cancelStart(s)
			}
			if err != nil {
				return failed(errors.New(escape.Block(err.Error())))
			}
			return nil
		})
	}
}

// cancelStart gives up waiting for a session in a slot, and shows another.
func (a *app) cancelStart(s *slot) {
	if s.starting {
		s.clear()
		a.followSessions()
	}
}

func (a *app) stillRunning() string {
	var names []string
	for _, s := range a.state.Sessions {
		if s.State != control.Exited {
			names = append(names, escape.Line(s.Name))
		}
	}
	if len(names) == 0 || a.err != nil || a.Watch {
		return ""
	}
	if len(names) > 4 {
		names = []string{fmt.Sprint(len(names), " sessions")}
	}
	return "Still running: " + strings.Join(names, ", ") + ". `atelier attach` goes back, and `atelier stop` ends all."
}
