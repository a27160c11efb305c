package tui

import (
	"fmt"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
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

func (a *app) showNumber(key string) tea.Cmd {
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

func (a *app) listSessions() tea.Cmd {
	m := newMenu(a, "Sessions", func() []control.Session { return a.state.Sessions }, a.sessionRow)
	m.position.selected = max(a.sessionIndex(a.slot.session), 0)
	m.bind(binding{keys: "enter", hint: "show"}, func(s control.Session) tea.Cmd {
		a.closeAll()
		return a.show(s)
	})
	m.bind(binding{keys: "x", hint: "end", decides: true}, a.askKill)
	return a.open(m.overlay)
}

func (a *app) sessionRow(s control.Session, width int) string {
	sign, words := a.stateLabel(s)
	name := a.fit(a.theme.bold.Render(escape.Line(s.Name)), 12)
	left := fmt.Sprintf("%2d %s %s %s ", a.sessionNumber(s.ID), name, sign, a.fit(words, 15))
	about := strings.Join(append([]string{"#" + s.ID, s.Workspace + " "}, s.Command...), " ")
	return a.spread(left+a.theme.dim.Render(escape.Line(about)), a.usage(s, width*3/5-20), width)
}
