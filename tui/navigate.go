package tui

import (
	"strconv"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
)

// show gives a session the keyboard: in the slot that has it on show, or else in the current one.
func (a *app) show(session control.Session) tea.Cmd {
	if s := a.slotOf(session.ID); s != nil {
		a.focusSlot(s)
		return nil
	}
	a.focus(nil)
	a.slot.show(a, session)
	return nil
}

func (a *app) showNeighbour(step int) tea.Cmd {
	n := len(a.state.Sessions)
	return a.show(a.state.Sessions[(a.sessionIndex(a.slot.session)+step+n)%n])
}

// showNumber goes by the tabs' order where no session has the number, since most have two digits or more.
func (a *app) showNumber(key string) tea.Cmd {
	if session, listed := a.session(key); listed {
		return a.show(session)
	}
	n, err := strconv.Atoi(key)
	if err != nil || n > len(a.state.Sessions) {
		return a.refuse("There is no session " + key)
	}
	return a.show(a.state.Sessions[n-1])
}

// split adds a second slot, or takes away the one that does not have the keyboard.
func (a *app) split() tea.Cmd {
	a.zoomed = false
	if other, exists := find(a.slots, func(s *slot) bool { return s != a.slot }); exists {
		a.dropSlot(other)
		return nil
	}
	session, exists := a.nextToShow()
	if !exists && a.Watch {
		return a.refuse("There is no other session")
	}
	second := &slot{}
	a.slots = append(a.slots, second)
	a.focusSlot(second)
	if !exists {
		return a.startShell()
	}
	return a.show(session)
}
