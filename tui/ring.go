package tui

import (
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// ringGap is the least time between two bells, and between two desktop notifications.
const ringGap = 3 * time.Second

// The values of Options.Notify other than the default.
const (
	notifyDesktop = "desktop"
	notifyOff     = "off"
)

// needsUser has the states in which a session needs its user, and the words for each.
var needsUser = map[control.Activity]string{control.Waiting: "is waiting for you", control.Paused: "is paused"}

// ringForSessions rings when a session that is out of sight begins to need its user.
func (a *app) ringForSessions(before control.State) (cmd tea.Cmd) {
	for _, now := range a.state.Sessions {
		words, needed := needsUser[now.State]
		was, known := find(before.Sessions, func(s control.Session) bool { return s.ID == now.ID })
		outOfSight := a.blurred || a.slotOf(now.ID) == nil
		if needed && known && (!now.Service || now.State == control.Paused) && was.State != now.State && outOfSight {
			cmd = tea.Batch(cmd, a.ring(now.Name+" "+words))
		}
	}
	return cmd
}

// ringForQuestion rings when a question arrives and none was waiting.
func (a *app) ringForQuestion(before control.State) tea.Cmd {
	questions := a.state.Egress.Questions
	if a.Watch || len(questions) == 0 || len(before.Egress.Questions) > 0 {
		return nil
	}
	if questions[0].Packages != nil {
		return a.ring("A session wants to install " + strings.Join(questions[0].Packages, " "))
	}
	return a.ring("A session wants to reach " + questions[0].Attempt.Target)
}

// ring notifies the user in the way that they chose.
func (a *app) ring(text string) tea.Cmd {
	if a.Notify != notifyDesktop || time.Since(a.rang.desktop) < ringGap {
		return a.bell()
	}
	a.rang.desktop = time.Now()
	return tea.Batch(tea.Notify("Atelier", escape.Line(text)), a.bell())
}

func (a *app) bell() tea.Cmd {
	if a.Notify == notifyOff || time.Since(a.rang.bell) < ringGap {
		return nil
	}
	a.rang.bell = time.Now()
	return tea.Raw("\a")
}
