package tui

import (
	"cmp"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// denials is the pane of what cages refused.
type denials struct {
	eventList
	showRoutine   bool
	routine, lost int
}

func init() {
	register(func(a *app) {
		d := &denials{}
		d.eventList = eventList{
			name:    "Denials",
			empty:   "System calls and file access that the cage refuses will appear here.",
			accepts: func(e event.Event) bool { return e.Kind == event.Denial && e.Action != event.Lost },
			fold: func(e event.Event) string {
				return fmt.Sprintf("%q", []string{string(e.Layer), e.Call, e.Args, e.Target, e.Exe})
			},
			matters: func(r *eventRow) bool { return !r.Routine },
			hidden:  func(r *eventRow) bool { return r.Routine && !d.showRoutine },
			detail:  d.explain,
			row:     d.drawRow,
			note:    d.totals,
			extra: []binding{
				{keys: "enter", hint: "why", help: "Explain the selected row", when: d.hasRow, run: func() tea.Cmd { return d.explain(d.selected()) }},
				{keys: "t", hint: "try", help: "Open a shell in the cage of the selected row", decides: true, when: d.hasRow,
					run: func() tea.Cmd { return a.joinCage(d.selected().Session) }},
				{keys: "r", hint: "routine", help: "Show or fold the harmless probes", run: do(func() { d.showRoutine = !d.showRoutine })},
			},
		}
		a.addEventList(20, &d.eventList)
		a.onUpdate(d.count)
		a.bind(
			binding{keys: "D", help: "Go to the denials", run: do(func() { a.focus(&d.eventList) })},
			binding{keys: "t", help: "Open a second shell in this session's cage", decides: true, run: func() tea.Cmd { return a.joinCage(a.slot.session) }})
	})
}

func (d *denials) hasRow() bool { return d.selected() != nil }

func (d *denials) explain(r *eventRow) tea.Cmd {
	if d.app.Remote { // their connection carries no such call
		return d.app.showEvent(r)
	}
	return d.app.showWhy(r.Seq)
}

func (d *denials) count(update control.Update) tea.Cmd {
	for _, e := range update.Events {
		switch {
		case e.Kind != event.Denial:
		case e.Action == event.Lost:
			d.lost += e.Times()
		case e.Routine:
			d.routine += e.Times()
		}
	}
	return nil
}

func (d *denials) totals() string {
	var notes []string
	if d.lost > 0 {
		notes = append(notes, d.app.theme.warn.Render(fmt.Sprint(d.lost, " dropped")))
	}
	if d.routine > 0 {
		notes = append(notes, d.app.theme.dim.Render(fmt.Sprint(d.routine, " routine")))
	}
	return strings.Join(notes, " · ")
}

// shortLayers fit the column.
var shortLayers = map[event.Layer]string{event.Capability: "caps"}

func (d *denials) drawRow(r *eventRow, width int) string {
	a := d.app
	layer, what := a.theme.warn, escape.Line(strings.Replace(cmp.Or(r.Attempt(), r.Reason), " /home/agent/", " ~/", 1))
	switch {
	case r.Routine:
		layer, what = a.theme.dim, a.theme.dim.Render(what)
	case r.Layer == event.Decoy, r.Layer == event.Limit:
		layer = a.theme.bad
	}
	label := layer.Render(a.fit(escape.Line(cmp.Or(shortLayers[r.Layer], string(r.Layer))), 8)) + " "
	// The command gets what room the attempt leaves, and at least its name.
	room := max(width-a.measure(label+what+repeats(r))-2, min(a.measure(process(r.Event)), 10))
	who := escape.Line(strings.Join(r.Command, " "))
	if who == "" || a.measure(who) > room && room < 16 {
		who = process(r.Event)
	}
	who = a.method.Truncate(who, min(room, 28), "…") + repeats(r)
	return a.spread(label+a.shortenMiddle(what, width-a.measure(label+who)-1), a.theme.dim.Render(who), width)
}

// shortenMiddle keeps an attempt's verb and the end of its path, which say the most.
func (a *app) shortenMiddle(text string, width int) string {
	over := a.measure(text) - width
	if over <= 0 || !strings.Contains(text, "/") {
		return text
	}
	head := width / 3
	return a.method.Truncate(text, head, "") + a.method.TruncateLeft(text, head+over+1, "…")
}

// joinCage opens a shell beside a session's command, with its processes, files and loopback.
func (a *app) joinCage(id string) tea.Cmd {
	if session, listed := a.session(id); !listed || session.State == control.Exited {
		return a.refuse("That session has ended, and its cage with it")
	}
	a.closeAll()
	var request control.StartRequest
	request.Join = id
	return a.launch(request, a.fail)
}
