package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize/english"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// alerts shows what tripwires found, and what is paused.
type alerts struct {
	*app
	raised []event.Event // newest first
	unseen int
	// caughtUp is set after the first update. That one brings earlier alerts, which ring no bell.
	caughtUp bool
}

func (s *alerts) receive(events []event.Event) (cmd tea.Cmd) {
	for _, e := range events {
		if e.Kind != event.Alert {
			continue
		}
		s.raised = slices.Insert(s.raised[:min(len(s.raised), maxRows)], 0, e)
		s.unseen++
		if s.caughtUp {
			cmd = tea.Raw("\a")
		}
	}
	s.caughtUp = true
	return cmd
}

func (s *alerts) paused() bool { return len(s.state.Oversight.Pauses) > 0 }

func (s *alerts) pauseAll() tea.Cmd { return call(s.app, control.PauseAll.Call, s.Name, nil) }

func (s *alerts) resume() tea.Cmd { return call(s.app, control.Resume.Call, s.Name, nil) }

func (s *alerts) farewell() string {
	if !s.paused() || s.err != nil {
		return ""
	}
	return "Work is paused: `atelier resume` goes on."
}

func (s *alerts) banner(width int) (lines []string) {
	oversight := s.state.Oversight
	if oversight.Unrecorded != "" {
		lines = append(lines, s.fit(s.theme.badBadge.Render("Egress stopped")+" "+escape.Line(oversight.Unrecorded), width))
	}
	if s.paused() {
		lines = append(lines, s.pauseLines(oversight.Pauses[len(oversight.Pauses)-1], width)...)
	}
	return lines
}

func (s *alerts) pauseLines(pause control.Pause, width int) []string {
	label := "Paused"
	what := "Every cage is frozen"
	session, listed := s.session(pause.Session)
	if pause.Machine {
		label = "VM paused"
		what = "The whole VM is paused (atelier stop ends it)"
	} else if listed {
		what = fmt.Sprintf("%s %s is frozen", session.ID, escape.Line(session.Name))
	}
	effect := "; egress and live apply are cut."
	if pause.Session != "" && !pause.Machine {
		effect = "; other sessions' requests wait."
	}
	keys := s.pauseHints(pause)
	if longer := what + effect; s.measure(longer+keys)+2 < width {
		what = longer
	}
	return []string{
		s.fit(s.theme.badBadge.Render(label)+" "+s.theme.bold.Render(escape.Line(pause.Reason)), width),
		s.spread(" "+what, keys, width),
	}
}

func (s *alerts) pauseHints(pause control.Pause) string {
	if s.Watch {
		return ""
	}
	t := s.theme
	hints := t.key.Render(s.Prefix) + t.dim.Render(" then  ") + t.key.Render("r") + " resume"
	if pause.Session != "" && pause.Session == s.slot.session { // x ends the session on show
		hints += "   " + t.key.Render("x") + " end it"
	}
	return hints + "   " + t.key.Render("!") + " evidence "
}

// debuggingSegment names the debugging aids in use, since each weakens containment.
func (s *alerts) debuggingSegment() segment {
	var aids []string
	if len(s.state.Oversight.Tracing) > 0 {
		aids = append(aids, s.theme.warn.Render("tracing on"))
	}
	if s.state.Oversight.Console {
		aids = append(aids, s.theme.warnBadge.Render("root console used"))
	}
	return segment{text: strings.Join(aids, "  ")}
}

func (s *alerts) countSegment() segment {
	if s.unseen == 0 {
		return segment{}
	}
	return segment{s.theme.badBadge.Render("! " + english.Plural(s.unseen, "alert", "")), s.theme.badBadge.Render(fmt.Sprint("! ", s.unseen))}
}

func (s *alerts) list() tea.Cmd {
	if len(s.raised) == 0 {
		return s.say("No tripwire has raised an alert")
	}
	s.unseen = 0
	return s.open(s.menu())
}

func (s *alerts) menu() *overlay {
	dim := s.theme.dim.Render
	reason := func(e event.Event) string { return escape.Line(e.Reason) }
	m := newMenu(s.app, "Alerts", fixed(slices.Clone(s.raised)), []column[event.Event]{
		{head: "TIME", text: func(e event.Event) string { return dim(clock(e.Time)) }},
		{head: "#", text: func(e event.Event) string { return escape.Line(e.Session) }},
		{head: "WORKSPACE", from: 100, text: func(e event.Event) string { return dim(escape.Line(e.Workspace)) }},
		{head: "PROGRAM", text: func(e event.Event) string { return dim(process(e)) }},
		{head: "ALERT", text: reason},
	})
	m.about = reason
	m.bind(binding{keys: "enter", hint: "evidence", help: "Show the evidence for the selected alert"}, func(e event.Event) tea.Cmd { return s.showWhy(e.Seq) })
	return m.overlay
}
