package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// egressPane shows what sessions tried to reach. Its questions are in ask.go.
type egressPane struct {
	*app
	list    *eventList
	gateway control.EgressState
	// routine shows what is normally folded away, such as telemetry.
	routine bool
}

// tableWidth is the narrowest pane with room for every column. In a narrower one, the columns
// that a row leaves out are below the list, for the selected row or else the newest.
const tableWidth = 100

func init() {
	register(func(a *app) {
		p := &egressPane{app: a}
		p.list = &eventList{
			name:  "Egress",
			empty: "Every connection that a session tries will appear here, allowed or not.",
			// What is waiting or still open comes from the state instead.
			accepts: func(e event.Event) bool {
				return e.Kind == event.Egress && e.Verdict != event.Ask && e.Action != "open"
			},
			fold:    foldEgress,
			matters: func(r *eventRow) bool { return r.Verdict == event.Deny },
			hidden:  func(r *eventRow) bool { return r.Routine && !p.routine },
			row:     p.row, note: p.note, caption: p.caption, pinned: p.pinned,
			extra: append(p.rowKeys(), binding{keys: "h", help: "Show routine traffic, or hide it", run: do(func() { p.routine = !p.routine })}),
		}
		a.addEventList(10, p.list)
		a.onUpdate(p.update)
		p.addQuestions()
		p.addRules()
		p.addPorts()
		p.addTrust()
	})
}

func foldEgress(e event.Event) string {
	path, _, _ := strings.Cut(e.Path, "?")
	if e.Verdict == event.Allow && strings.HasPrefix(e.Rule, "registry ") {
		path = "" // an install is one row, not hundreds
	}
	return fmt.Sprintf("%q", []any{e.Verdict, e.Action == event.WebSearch, e.Action == event.ByVendor, e.Protocol, e.Target, e.Exe, e.Method, path, e.Rule, e.Routine, e.Status >= 400})
}

func (p *egressPane) update(update control.Update) tea.Cmd {
	for _, e := range update.Events {
		// A long upload reports its bytes as it goes, and is still one request.
		if e.Kind == event.Egress && e.Action == "progress" {
			if r := p.list.byKey[e.Session+"\x00"+foldEgress(e)]; r != nil {
				r.count -= e.Times()
			}
		}
	}
	waited := len(p.gateway.Questions) > 0
	p.gateway = update.State.Egress
	if !waited && len(p.gateway.Questions) > 0 && !p.Watch {
		return p.ring("A session wants to reach " + p.gateway.Questions[0].Attempt.Target)
	}
	return nil
}

func (p *egressPane) note() string {
	if p.gateway.OpenCount == 0 {
		return ""
	}
	return p.theme.info.Render(fmt.Sprint(p.gateway.OpenCount, " open"))
}

// destination is an attempt's host and request, without what goes without saying.
func (p *egressPane) destination(e event.Event) string {
	target := e.Target
	if e.Protocol == "https" {
		target = strings.TrimSuffix(target, ":443")
	}
	request := strings.TrimSpace(e.Method + " " + e.Path)
	if e.Action == event.ByVendor || e.Action == event.WebSearch {
		request = e.Action + " " + request
	}
	return escape.Line(cmp.Or(target, e.Reason)) + " " + p.theme.dim.Render(escape.Line(cmp.Or(request, e.Protocol)))
}

func (p *egressPane) row(r *eventRow, width int) string {
	t := p.theme
	sign, outcome := t.good.Render("✓"), ""
	if r.Status != 0 {
		outcome = fmt.Sprint(r.Status)
	}
	switch failed := r.Reason != "" && r.Status/100 != 2 && r.Protocol != "dns" && r.Status != 404; {
	case r.Verdict == event.Deny:
		sign, outcome = t.bad.Render("✗"), t.bad.Render(refusalWord(r.Event))
	case failed:
		sign, outcome = t.warn.Render("!"), t.warn.Render(cmp.Or(outcome, "failed"))
	case r.Status >= 400:
		outcome = t.warn.Render(outcome)
	}
	left := sign + " " + p.destination(r.Event)
	if width < tableWidth {
		return p.spread(left, strings.TrimSpace(t.dim.Render(p.cut(process(r.Event), 10))+" "+outcome)+t.dim.Render(repeats(r)), width)
	}
	return p.spread(left+t.dim.Render(repeats(r)), strings.Join([]string{
		p.fit(process(r.Event), 10), p.fit(outcome, 10), t.dim.Render(p.fit(traffic(r.sent, r.received), 17)),
		t.dim.Render(fmt.Sprintf("%7s", took(r.Millis))), t.dim.Render(p.fit(escape.Line(r.Rule), width/6)),
	}, " "), width)
}

func (p *egressPane) cut(text string, width int) string {
	return p.fit(text, min(width, p.measure(text)))
}

// refusalWord names the check that refused an attempt.
func refusalWord(e event.Event) string {
	switch {
	case e.Rule == "default":
		return "no rule"
	case e.DenyRule:
		return "denied"
	}
	return escape.Line(e.Rule)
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

// pinned is what stays at the bottom. Questions get their room first.
func (p *egressPane) pinned(width, height int) []string {
	questions := p.questionLines(width, height)
	room := (height - len(questions)) / 2
	var open []string
	for _, e := range p.gateway.Open[:max(min(len(p.gateway.Open), room, 3), 0)] {
		right := traffic(e.Sent, e.Received) + " " + took(time.Since(e.Time).Truncate(time.Second).Milliseconds())
		open = append(open, p.spread(" "+p.theme.info.Render("⇅ ")+p.destination(e), p.theme.dim.Render(right)+" ", width))
	}
	return slices.Concat(open, questions)
}
