package tui

import (
	"fmt"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// confirmAddresses asks about each new address of an agent's model. Whatever the answer, the start
// follows: the workstation refuses it, and says why, while one is not confirmed.
func (a *app) confirmAddresses(request *control.StartRequest, next func() tea.Cmd) tea.Cmd {
	if len(request.Command) == 0 && request.Agent == "" {
		return next()
	}
	a.awaitSession() // or what the user types meanwhile would go to the session on show
	ctx, client, asked := a.ctx, a.Client, *request
	return async(a, func() ([]control.ModelAddress, error) {
		pending, _ := control.PendingAddresses.Call(ctx, client, asked) // the start that follows reports a failure
		return pending, nil
	}, func(pending []control.ModelAddress) tea.Cmd { return a.askAddresses(pending, next) })
}

func (a *app) askAddresses(pending []control.ModelAddress, next func() tea.Cmd) tea.Cmd {
	if len(pending) == 0 {
		return next()
	}
	address := pending[0]
	paragraphs := []string{control.AddressWarning, ""}
	for _, row := range address.Rows() {
		paragraphs = append(paragraphs, a.theme.dim.Render(fmt.Sprintf("%-13s", row[0]))+a.theme.bold.Render(escape.Line(row[1])))
	}
	confirm := func() tea.Cmd {
		ctx, client, answer := a.ctx, a.Client, control.AddressAnswer{Address: address, By: a.Name}
		return func() tea.Msg {
			_, err := control.ConfirmAddress.Call(ctx, client, answer)
			return task(func() tea.Cmd {
				if err != nil {
					return tea.Batch(a.fail(err), next())
				}
				return a.askAddresses(pending[1:], next)
			})
		}
	}
	o := a.question("Use this address for "+escape.Line(address.Agent)+"?", paragraphs,
		binding{keys: "Y", hint: "use it", help: "Yes, in every project", run: confirm},
		binding{keys: "N", hint: "no", help: "No; the agent does not start", run: next})
	o.dismissed = next
	return a.open(o)
}
