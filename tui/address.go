package tui

import (
	"fmt"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// confirmAddresses asks about each new address of an agent's model. Whatever the answer, the start
// follows: the workstation refuses it, and says why, while an address is not confirmed.
func (a *app) confirmAddresses(s *start, next func() tea.Cmd) tea.Cmd {
	if isShell(s.request) {
		return next()
	}
	return try(a, control.PendingAddresses.Call, s.request, func(pending []control.ModelAddress, err error) tea.Cmd {
		if err != nil {
			return next()
		}
		return a.askAddresses(pending, next)
	})
}

func (a *app) askAddresses(pending []control.ModelAddress, next func() tea.Cmd) tea.Cmd {
	if len(pending) == 0 {
		return next()
	}
	address := pending[0]
	paragraphs := []string{control.AddressWarning, ""}
	for _, row := range address.Rows() {
		label, value := row[0], row[1]
		paragraphs = append(paragraphs, a.theme.dim.Render(fmt.Sprintf("%-13s", label))+a.theme.bold.Render(escape.Line(value)))
	}
	confirm := func() tea.Cmd {
		answer := control.AddressAnswer{Address: address, By: a.Name}
		return try(a, control.ConfirmAddress.Call, answer, func(_ control.Nothing, err error) tea.Cmd {
			if err != nil {
				a.fail(err)
				return next()
			}
			return a.askAddresses(pending[1:], next)
		})
	}
	o := a.question("Use this address for "+escape.Line(address.Agent)+"?", paragraphs,
		binding{keys: "Y", hint: "use it", help: "Yes, in every project", run: confirm},
		binding{keys: "N", hint: "no", help: "No; the agent does not start", run: next})
	o.dismissed = next
	return a.open(o)
}
