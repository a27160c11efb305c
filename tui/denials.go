package tui

import (
	"cmp"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// denialsPane shows what cages refused.
type denialsPane struct {
	*app
	list *eventList
	// routine counts the harmless probes, and lost the denials that the guest had to drop.
	routine, lost int
}

func newDenialsPane(a *app) *denialsPane {
	d := &denialsPane{app: a}
	d.list = newEventList(a, d, "Denials", "System calls and file access that the cage refuses will appear here.")
	d.list.ownKeys = d.keys
	return d
}

func (d *denialsPane) keys() []binding {
	l := d.list
	join := func() tea.Cmd { return d.joinCage(l.selected().Session) }
	hasCage := l.hasSelection() && d.isRunning(l.selected().Session)
	return []binding{
		{keys: "enter", hint: "why", help: "Explain the selected row", when: l.hasSelection, whyNot: noRow, run: l.explainSelected},
		{keys: "t", hint: choose(hasCage, "try", ""), help: "Open a shell in the cage of the selected row", decides: true, when: l.hasSelection, whyNot: noRow, run: join},
		{keys: "r", hint: choose(l.showRoutine, "hide routine", "routine"), help: "Show or fold the harmless probes", run: do(l.toggleRoutine)},
	}
}

func (d *denialsPane) receive(events []event.Event) {
	d.list.receive(events)
	for _, e := range events {
		switch {
		case e.Kind != event.Denial:
		case e.Action == event.Lost:
			d.lost += e.Times()
		case e.Routine:
			d.routine += e.Times()
		}
	}
}

func (d *denialsPane) accepts(e event.Event) bool {
	return e.Kind == event.Denial && e.Action != event.Lost
}

func (d *denialsPane) foldKey(e event.Event) string {
	return fmt.Sprintf("%q", []any{e.Layer, e.Call, e.Args, e.Target, e.Exe, fmt.Sprint(e.Routine)})
}

func (d *denialsPane) important(r *eventRow) bool { return !r.Routine }

func (d *denialsPane) note() string {
	var notes []string
	if d.lost > 0 {
		notes = append(notes, d.theme.warn.Render(fmt.Sprint(d.lost, " dropped")))
	}
	if d.routine > 0 {
		notes = append(notes, d.theme.dim.Render(fmt.Sprint(d.routine, " routine")))
	}
	return strings.Join(notes, " · ")
}

// shortLayers has a name for each layer whose own is too long for the column.
var shortLayers = map[event.Layer]string{event.Capability: "caps"}

func (d *denialsPane) heads(width int) string {
	return d.spread("LAYER    ATTEMPT", choose(width >= leastForProgram, "PROGRAM", ""), width)
}

func (d *denialsPane) row(r *eventRow, width int) string {
	t := d.theme
	what := attemptText(r.Event)
	layerStyle := t.warn
	switch {
	case r.Routine:
		layerStyle = t.dim
		what = t.dim.Render(what)
	case r.Layer == event.Decoy, r.Layer == event.Limit:
		layerStyle = t.bad
	}
	layer := escape.Line(cmp.Or(shortLayers[r.Layer], string(r.Layer)))
	label := layerStyle.Render(d.fit(layer, 8)) + " "
	if width < leastForProgram {
		return d.fit(label+d.shortenMiddle(what, width-d.measure(label+repeats(r)))+t.dim.Render(repeats(r)), width)
	}
	// The command gets what room the attempt leaves, and at least enough for its name.
	room := max(width-d.measure(label+what+repeats(r))-2, min(d.measure(process(r.Event)), 10))
	who := escape.Line(strings.Join(r.Command, " "))
	if who == "" || r.commandsDiffer || d.measure(who) > room && room < 16 {
		who = process(r.Event)
	}
	who = d.method.Truncate(who, min(room, 28), "…") + repeats(r)
	return d.spread(label+d.shortenMiddle(what, width-d.measure(label+who)-1), t.dim.Render(who), width)
}

// attemptText says what was denied, escaped.
func attemptText(e event.Event) string {
	return escape.Line(strings.Replace(cmp.Or(e.Attempt(), e.Reason), " /home/agent/", " ~/", 1))
}
