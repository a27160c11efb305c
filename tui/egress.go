package tui

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// egressPane shows what sessions tried to reach. Its questions are in question.go.
type egressPane struct {
	*app
	list *eventList
}

// registryRule begins the Rule of a read from a package registry, as the journal stores it.
const registryRule = "registry "

// tableWidth is the narrowest pane with room for every column. In a narrower one, the columns
// that a row leaves out are below the list, for the selected row or else the newest.
const tableWidth = 100

func newEgressPane(a *app) *egressPane {
	p := &egressPane{app: a}
	p.list = newEventList(a, p, "Egress", "Every connection that a session tries will appear here, allowed or not.")
	p.list.caption = p.caption
	p.list.pinned = p.pinned
	p.list.ownKeys = p.keys
	return p
}

func (p *egressPane) keys() []binding {
	l := p.list
	denied := func() bool { return l.hasSelection() && l.selected().Verdict == event.Deny }
	allow := func(decision control.Decision) tea.Cmd { return p.allowDenied(l.selected().Event, decision) }
	// Where a key would only explain itself, or do what the other does, it is not offered.
	var forSession, always string
	if denied() && p.whyNotAllowable(l.selected().Event) == "" {
		forSession, always = choose(p.canAllowForSession(l.selected().Event), "allow", ""), "always"
	}
	const notDenied = "That is for a row that was refused"
	return []binding{
		{keys: "S", hint: forSession, help: "Allow it for its session, by the narrowest rule", decides: true, when: denied, whyNot: notDenied, run: with(allow, control.ForSession)},
		{keys: "A", hint: always, help: "Allow it always, in this project", decides: true, when: denied, whyNot: notDenied, run: with(allow, control.Always)},
		{keys: "w", hint: "why", help: "Explain the selected row", when: l.hasSelection, whyNot: noRow, run: l.explainSelected},
		{keys: "h", help: "Show routine traffic, or hide it", run: do(l.toggleRoutine)},
	}
}

func (p *egressPane) receive(events []event.Event) {
	p.list.receive(events)
	for _, e := range events {
		if e.Kind != event.Egress || e.Action != event.Progress {
			continue
		}
		// A long upload reports its bytes as it goes, and is still one request.
		if r := p.list.byKey[p.list.keyOf(e)]; r != nil {
			r.count -= e.Times()
		}
	}
}

// accepts leaves out what is waiting or still open: the pinned lines show that, from the state.
func (p *egressPane) accepts(e event.Event) bool {
	return e.Kind == event.Egress && e.Verdict != event.Ask && e.Action != event.StillOpen
}

// foldedPath is the part of the path that the requests in one row have in common.
func foldedPath(e event.Event) string {
	if e.Verdict == event.Allow && strings.HasPrefix(e.Rule, registryRule) {
		return "" // an install is one row, not hundreds
	}
	path, _, _ := strings.Cut(e.Path, "?")
	return path
}

func (p *egressPane) foldKey(e event.Event) string {
	return fmt.Sprintf("%q", []any{
		e.Verdict, e.Action == event.WebSearch, e.Action == event.ByVendor,
		e.Protocol, e.Target, e.Exe, e.Method, foldedPath(e), e.Rule, e.Routine, e.Status >= 400,
	})
}

func (p *egressPane) important(r *eventRow) bool { return r.Verdict == event.Deny }

func (p *egressPane) note() string {
	open := p.state.Egress.OpenCount
	if open == 0 {
		return ""
	}
	return p.theme.info.Render(fmt.Sprint(open, " open"))
}

// shownTarget is an attempt's escaped target, without the port where that is the usual one.
func shownTarget(e event.Event) string {
	if e.Protocol == "https" {
		return escape.Line(strings.TrimSuffix(e.Target, ":443"))
	}
	return escape.Line(e.Target)
}

// destination is an attempt's host and request.
func (p *egressPane) destination(e event.Event) string {
	request := strings.TrimSpace(e.Method + " " + e.Path)
	if e.Action == event.ByVendor || e.Action == event.WebSearch {
		request = e.Action + " " + request
	}
	return cmp.Or(shownTarget(e), escape.Line(e.Reason)) + " " + p.theme.dim.Render(escape.Line(cmp.Or(request, e.Protocol)))
}

// foldedDestination is what the requests of a row have in common.
func (p *egressPane) foldedDestination(r *eventRow) string {
	shown := r.Event
	if r.pathsDiffer {
		shown.Path = "(several paths)"
		if common := foldedPath(r.Event); common != "" {
			shown.Path = common + "?…"
		}
	}
	return p.destination(shown)
}

// outcome returns how an attempt ended, as a sign and as a word or a status.
func (p *egressPane) outcome(e event.Event) (sign, word string) {
	t := p.theme
	if e.Status != 0 {
		word = fmt.Sprint(e.Status)
	}
	// A success, a lookup and a 404 may carry a remark. Any other request with a Reason has failed.
	failed := e.Reason != "" && e.Status/100 != 2 && e.Protocol != "dns" && e.Status != 404
	switch {
	case e.Verdict == event.Deny:
		return t.bad.Render("✗"), t.bad.Render(refusalWord(e))
	case failed:
		return t.warn.Render("!"), t.warn.Render(cmp.Or(word, "failed"))
	case e.Status >= 400:
		word = t.warn.Render(word)
	}
	return t.good.Render("✓"), word
}

// program names who made an attempt, unless that would take the room of its host. What was allowed keeps the start of its path too.
func (p *egressPane) program(e event.Event, width int, result string) string {
	const leastOfRequest = 18
	name := p.theme.dim.Render(p.cut(process(e), 10)) + " "
	request := choose(e.Verdict == event.Deny, "…", p.cut(escape.Line(e.Method+" "+e.Path), leastOfRequest))
	if e.Exe == "" || width < leastForProgram || p.measure("✓ "+shownTarget(e)+" "+request+" "+name+result) > width {
		return ""
	}
	return name
}

func (p *egressPane) heads(width int) string {
	if width < tableWidth {
		return p.spread("  REQUEST", "RESULT", width)
	}
	return p.spread("  REQUEST", fmt.Sprintf("%-10s %-10s %-17s %7s %-*s", "PROGRAM", "RESULT", "TRAFFIC", "TOOK", width/6, "RULE"), width)
}

func (p *egressPane) row(r *eventRow, width int) string {
	t := p.theme
	sign, outcome := p.outcome(r.Event)
	left := sign + " " + p.foldedDestination(r)
	if width < tableWidth {
		result := outcome + t.dim.Render(repeats(r))
		return p.spread(left, strings.TrimSpace(p.program(r.Event, width, result)+result), width)
	}
	return p.spread(left+t.dim.Render(repeats(r)), strings.Join([]string{
		p.fit(process(r.Event), 10), p.fit(outcome, 10), t.dim.Render(p.fit(traffic(r.sent, r.received), 17)),
		t.dim.Render(fmt.Sprintf("%7s", took(r.Millis))), t.dim.Render(p.fit(escape.Line(r.Rule), width/6)),
	}, " "), width)
}

// refusalWord names the check that refused an attempt.
func refusalWord(e event.Event) string {
	switch {
	case e.DenyRule:
		return "denied"
	case e.Code() == event.NoRule:
		return "no rule"
	case e.Code() == event.Paused:
		return "paused"
	}
	return escape.Line(e.Code())
}

func traffic(sent, received int64) string {
	return "↑" + humanize.Bytes(uint64(sent)) + " ↓" + humanize.Bytes(uint64(received))
}

func took(millis int64) string {
	switch {
	case millis < 1000:
		return fmt.Sprint(millis, " ms")
	case millis < 100_000:
		return fmt.Sprintf("%.1f s", float64(millis)/1000)
	}
	return fmt.Sprint(millis/60_000, " min")
}

// caption has the columns that a narrow row leaves out.
func (p *egressPane) caption(r *eventRow, width int, focused bool) string {
	switch {
	case width >= tableWidth && !focused:
		return ""
	case r.Verdict == event.Allow && r.Reason == "":
		return traffic(r.sent, r.received) + " · " + took(r.Millis) + " · " + r.Rule
	}
	return r.Reason
}

// pinned lists the open requests and the questions. Questions get their room first.
func (p *egressPane) pinned(width, height int) []string {
	questions := p.questionLines(width, height)
	room := (height - len(questions)) / 2
	open := p.state.Egress.Open
	var lines []string
	for _, e := range open[:clamp(room, 0, min(len(open), 3))] {
		right := traffic(e.Sent, e.Received) + " " + took(time.Since(e.Time).Truncate(time.Second).Milliseconds())
		lines = append(lines, p.spread(" "+p.list.sessionTag(e.Session)+p.theme.info.Render("⇅ ")+p.destination(e), p.theme.dim.Render(right)+" ", width))
	}
	return append(lines, questions...)
}
