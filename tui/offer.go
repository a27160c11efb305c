package tui

import (
	"fmt"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

func init() {
	register(func(a *app) {
		a.beforeStart(a.confirmAddresses)
		a.addBanner(a.notesBanner())
		asked := false
		a.beforeStart(func(_ *control.StartRequest, next func() tea.Cmd) tea.Cmd {
			if asked {
				return next()
			}
			asked = true
			ctx, client := a.ctx, a.Client
			return async(a, func() (*control.Offer, error) {
				offer, _ := control.PendingOffer.Call(ctx, client, control.Nothing{}) // the start that follows reports a failure
				return offer, nil
			}, func(offer *control.Offer) tea.Cmd {
				if offer == nil {
					return next()
				}
				return a.askOffer(*offer, next)
			})
		})
		a.addSegment(30, func() string {
			days := a.state.OldKernelDays
			if days == 0 {
				return ""
			}
			return a.theme.warn.Render(fmt.Sprintf("kernel %d days old: ", days)) + a.theme.key.Render("atelier image update")
		})
	})
}

func (a *app) askOffer(offer control.Offer, next func() tea.Cmd) tea.Cmd {
	paragraphs := []string{"With these, the project's tests can run in the cage. Nothing is written to its folder.", ""}
	for _, row := range offer.Rows() {
		paragraphs = append(paragraphs, a.theme.dim.Render(fmt.Sprintf("%-12s", row[0]))+a.theme.bold.Render(escape.Line(row[1]))+"  "+a.theme.dim.Render(row[2]))
	}
	answer := func(accepted bool) func() tea.Cmd {
		ctx, client := a.ctx, a.Client
		return func() tea.Cmd {
			return func() tea.Msg {
				_, err := control.AnswerOffer.Call(ctx, client, control.OfferAnswer{Offer: offer, Accepted: accepted})
				return task(func() tea.Cmd {
					if err != nil {
						return tea.Batch(a.fail(err), next())
					}
					return next()
				})
			}
		}
	}
	o := a.question("Set this project up?", paragraphs,
		binding{keys: "y Y", hint: "set up", help: "Yes, set it up", run: answer(true)},
		binding{keys: "n N", hint: "go without", help: "No; `atelier toolchains` offers it again", run: answer(false)})
	o.dismissed = next
	return a.open(o)
}
