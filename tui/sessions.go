package tui

import (
	"fmt"
	"slices"
	"strings"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// servicesLast orders the tabs, so that the others keep their places when the services' are left out.
func servicesLast(sessions []control.Session) []control.Session {
	var others, services []control.Session
	for _, s := range sessions {
		if s.Service {
			services = append(services, s)
		} else {
			others = append(others, s)
		}
	}
	return append(others, services...)
}

func (a *app) sessionIndex(id string) int {
	return slices.IndexFunc(a.state.Sessions, func(s control.Session) bool { return s.ID == id })
}

func (a *app) session(id string) (control.Session, bool) {
	return find(a.state.Sessions, func(s control.Session) bool { return s.ID == id })
}

func (a *app) isRunning(id string) bool {
	session, listed := a.session(id)
	return listed && session.State != control.Exited
}

func (a *app) hasAgent() bool {
	return slices.ContainsFunc(a.state.Sessions, func(s control.Session) bool { return s.Agent })
}

func (a *app) anotherNeedsUser() bool {
	return slices.ContainsFunc(a.state.Sessions, func(s control.Session) bool { return s.NeedsUser() && s.ID != a.slot.session })
}

// current returns the session whose terminal has the keyboard, or had it last.
func (a *app) current() (control.Session, bool) { return a.session(a.slot.session) }

// slotOf returns the slot that shows a session, or nil.
func (a *app) slotOf(id string) *slot {
	found, _ := find(a.slots, func(s *slot) bool { return s.session == id })
	return found
}

// followSessions brings the slots up to date with the workstation's list of sessions.
func (a *app) followSessions() {
	for _, s := range a.slots {
		s.follow(a)
	}
	// Only now is it known which sessions are on show, so that none is shown twice.
	for _, s := range slices.Clone(a.slots) {
		if !s.isEmpty() {
			continue
		}
		if session, exists := a.nextToShow(); exists {
			s.show(a, session)
		} else if len(a.slots) > 1 {
			a.dropSlot(s)
		}
	}
}

// nextToShow picks a session that is not on show: the one asked for, the owner's for someone who
// watches, or else the newest with a terminal.
func (a *app) nextToShow() (best control.Session, exists bool) {
	wanted := a.Session
	if wanted == "" && a.Watch {
		wanted = a.state.Company.Showing
	}
	for _, s := range a.state.Sessions {
		if a.slotOf(s.ID) != nil || a.Remote && s.OwnerOnly {
			continue
		}
		if s.ID == wanted {
			return s, true
		}
		if s.Terminal && (!s.Service || best.Service) || !best.Terminal {
			best = s
			exists = true
		}
	}
	return best, exists
}

func (a *app) dropSlot(s *slot) {
	s.clear()
	a.slots = remove(a.slots, s)
	a.slot = a.slots[0]
}

// stillRunning tells someone who leaves which sessions go on.
func (a *app) stillRunning() string {
	var names []string
	for _, s := range a.state.Sessions {
		cancelled := a.isStarting(s) && a.startOf(s) != nil
		if s.State != control.Exited && !s.Service && !cancelled && s.ID != a.killedLast {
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
