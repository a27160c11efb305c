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
func (a *app) offerSetup(s *start, next func() tea.Cmd) tea.Cmd {
	if a.setupOffered {
		return next()
	}
	a.setupOffered = true
	return try(a, control.PendingOffer.Call, control.Nothing{}, func(offer *control.Offer, err error) tea.Cmd {
		if err != nil || offer == nil {
			return next()
		}
		return a.askSetup(*offer, s, next)
	})
}

func (a *app) askSetup(offer control.Offer, s *start, next func() tea.Cmd) tea.Cmd {
	rows := offer.Rows()
	promise := "With these, the project's tests can run in the cage."
	if len(offer.NotCovered) > 0 {
		promise = "The project's tests need these, and also what is marked as not covered."
	}
	paragraphs := []string{promise + " Nothing is written to its folder.", "", ""}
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
	yes := binding{keys: "y Y", hint: "set up", help: "Yes, set it up", run: with(answer, true)}
	no := binding{keys: "n N", hint: "go without", help: "No; `atelier toolchains` offers it again", run: with(answer, false)}
	if offer.Again {
		yes.hint, yes.help = "install", "Yes, install them"
		no.hint, no.help = "keep", "No, keep what is installed"
	}
	o = a.question(offer.Question(), paragraphs, yes, no)
	view := o.view
	o.view = func(width, height int) []string {
		paragraphs[len(paragraphs)-1] = a.offerTable(rows, width)
		return view(width, height)
	}
	o.dismissed = do(func() {
		a.setupOffered = false // it is still unanswered
		a.cancelStart(s)
	})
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
		if label == control.NotTaken || label == control.NotCovered {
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
