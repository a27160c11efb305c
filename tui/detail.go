package tui

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// searchText is what a filter looks through.
func searchText(e event.Event) string {
	return strings.ToLower(strings.Join(append([]string{
		string(e.Verdict), string(e.Layer), e.Action, e.Call, e.Args, e.Target, e.Errno, e.Exe,
		e.Rule, e.Protocol, e.Method, e.Path, fmt.Sprint(e.Status), e.Reason,
	}, e.Command...), " "))
}

// process returns the escaped name of the program behind an event.
func process(e event.Event) string {
	if e.Exe == "" {
		return ""
	}
	return escape.Line(path.Base(e.Exe))
}

// repeats returns " ×14", or nothing for a row that stands for one event.
func repeats(r *eventRow) string {
	if r.count < 2 {
		return ""
	}
	return fmt.Sprintf(" ×%d", r.count)
}

// showEvent opens a view of what is known of a row.
func (a *app) showEvent(r *eventRow) tea.Cmd {
	answer := ""
	if r.Kind == event.Egress && r.Verdict == event.Allow {
		answer = traffic(r.sent, r.received) + " · " + took(r.Millis)
		if r.Status != 0 {
			answer = fmt.Sprint(r.Status, " · ", answer)
		}
	}
	return a.open(&overlay{title: fmt.Sprint("Event ", r.Seq), full: true, snug: true, view: func(width, _ int) []string {
		return slices.Concat(
			[]string{""},
			a.field("When", r.Time.Local().Format(time.DateTime)+repeats(r), width),
			a.field("Session", r.Session, width),
			a.field("Outcome", strings.TrimSpace(fmt.Sprint(r.Verdict, r.Layer, " ", r.Errno)), width),
			a.field("Call", strings.TrimSpace(r.Call+r.Method+" "+r.Args+r.Path), width),
			a.field("Target", r.Target, width),
			a.field("Answer", answer, width),
			a.field("Rule", r.Rule, width),
			a.field("Reason", r.Reason, width),
			a.field("Program", r.Exe, width),
			a.field("Command", strings.Join(r.Command, " "), width),
			a.field("Started by", strings.Join(r.Parents, " ← "), width),
			[]string{""},
		)
	}})
}
