package tui

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// offerSetup offers the toolchains and registries that the project's files call for. It does so
// only before the first session that this client starts.
func (a *app) offerSetup(_ *start, next func() tea.Cmd) tea.Cmd {
	if a.setupOffered {
		return next()
	}
	a.setupOffered = true
	return try(a, control.PendingOffer.Call, control.Nothing{}, func(offer *control.Offer, err error) tea.Cmd {
		if err != nil || offer == nil {
			return next()
		}
		return a.askSetup(*offer, next)
	})
}

func (a *app) askSetup(offer control.Offer, next func() tea.Cmd) tea.Cmd {
	rows := offer.Rows()
	paragraphs := []string{"With these, the project's tests can run in the cage. Nothing is written to its folder.", "", ""}
	var o *overlay
	answer := func(accepted bool) tea.Cmd {
		if accepted && o.hasMoreBelow() {
			return a.askToReadOn(o)
		}
		request := control.OfferAnswer{Offer: offer, Accepted: accepted}
		return try(a, control.AnswerOffer.Call, request, func(_ control.Nothing, err error) tea.Cmd {
			if err != nil {
				a.fail(err)
			}
			return next()
		})
	}
	o = a.question("Set this project up?", paragraphs,
		binding{keys: "y Y", hint: "set up", help: "Yes, set it up", run: with(answer, true)},
		binding{keys: "n N", hint: "go without", help: "No; `atelier toolchains` offers it again", run: with(answer, false)})
	view := o.view
	o.view = func(width, height int) []string {
		paragraphs[len(paragraphs)-1] = a.offerTable(rows, width)
		return view(width, height)
	}
	o.dismissed = next
	return a.open(o)
}

// offerTable keeps a long value clear of the labels, so that a project's text cannot pass for a row.
func (a *app) offerTable(rows [][]string, width int) string {
	const labelWidth = 12
	t := a.theme
	var lines []string
	for _, row := range rows {
		label, value, remark := row[0], row[1], row[2]
		style := t.bold
		if label == control.NotTaken {
			style = t.warn
		}
		text := style.Render(escape.Line(value))
		if remark != "" {
			text += "  " + t.dim.Render("("+escape.Line(remark)+")")
		}
		for _, line := range wrap(text, width-labelWidth) {
			lines = append(lines, t.dim.Render(fmt.Sprintf("%-*s", labelWidth, label))+line)
			label = ""
		}
	}
	return strings.Join(lines, "\n")
}
