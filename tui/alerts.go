package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// alerts shows what tripwires found, and what stands still because of it.
type alerts struct {
	*app
	control.Oversight
	raised []event.Event // newest first
	unseen int
	begun  bool // the first update, which brings old news, is past
}

func init() {
	register(func(a *app) {
		s := &alerts{app: a}
		a.onUpdate(s.follow)
		a.addBanner(s.banner)
		a.addSegment(70, s.flags)
		a.addSegment(80, s.count)
		a.onLeave(func() string {
			if !s.paused() || a.err != nil {
				return ""
			}
			return "Work is paused: `atelier resume` goes on."
		})
		a.bind(
			binding{keys: "!", help: "List the alerts", run: s.list},
			binding{keys: "space", hint: "pause", help: "Pause everything: freeze the cages, cut egress and live apply", decides: true,
				run: func() tea.Cmd { return call(a, control.PauseAll.Call, a.Name, nil) }},
			binding{keys: "r", hint: "resume", help: "Resume after a pause", decides: true, when: s.paused,
				run: func() tea.Cmd { return call(a, control.Resume.Call, a.Name, nil) }})
	})
}

func (s *alerts) paused() bool { return len(s.Pauses) > 0 }

func (s *alerts) follow(update control.Update) (cmd tea.Cmd) {
	s.Oversight = update.State.Oversight
	for _, e := range update.Events {
		if e.Kind != event.Alert {
			continue
		}
		s.raised = slices.Insert(s.raised[:min(len(s.raised), maxRows)], 0, e)
		if s.unseen++; s.begun {
			cmd = tea.Raw("\a")
		}
	}
	s.begun = true
	return cmd
}

func (s *alerts) banner(width int) (lines []string) {
	t := s.theme
	if s.Unrecorded != "" {
		lines = append(lines, s.fit(t.badBadge.Render("Egress stopped")+" "+escape.Line(s.Unrecorded), width))
	}
	if !s.paused() {
		return lines
	}
	pause := s.Pauses[len(s.Pauses)-1]
	label, what, end := "Paused", "Every cage is frozen", ""
	if i := s.sessionIndex(pause.Session); pause.Machine {
		label, what = "VM paused", "The whole VM stands still (atelier stop ends it)"
	} else if i >= 0 {
		what = fmt.Sprintf("%d %s is frozen", i+1, escape.Line(s.state.Sessions[i].Name))
	}
	if pause.Session != "" && pause.Session == s.slot.session { // the key ends the session on show
		end = "   " + t.key.Render("x") + " end it"
	}
	keys := t.key.Render(s.Prefix) + t.dim.Render(" then  ") + t.key.Render("r") + " resume" + end + "   " + t.key.Render("!") + " evidence "
	if s.Watch {
		keys = ""
	}
	if cut := what + "; egress and live apply are cut."; s.measure(cut+keys)+2 < width {
		what = cut
	}
	return append(lines,
		s.fit(t.badBadge.Render(label)+" "+t.bold.Render(escape.Line(pause.Reason)), width),
		s.spread(" "+what, keys, width))
}

func (s *alerts) flags() string {
	var flags []string
	if len(s.Tracing) > 0 {
		flags = append(flags, s.theme.warn.Render("tracing on"))
	}
	if s.Console {
		flags = append(flags, s.theme.warnBadge.Render("root console used"))
	}
	return strings.Join(flags, "  ")
}

func (s *alerts) count() string {
	switch s.unseen {
	case 0:
		return ""
	case 1:
		return s.theme.badBadge.Render("! 1 alert")
	}
	return s.theme.badBadge.Render(fmt.Sprintf("! %d alerts", s.unseen))
}

func (s *alerts) list() tea.Cmd {
	if len(s.raised) == 0 {
		return s.say("No tripwire has raised an alert")
	}
	s.unseen = 0
	listed, selected := slices.Clone(s.raised), 0
	rows := func(width int) (rows []string) {
		for _, e := range listed {
			when := s.theme.dim.Render(e.Time.Local().Format(time.TimeOnly))
			rows = append(rows, s.spread(when+"  "+escape.Line(e.Reason), s.theme.dim.Render(process(e)), width))
		}
		return rows
	}
	return s.open(s.menu("Alerts", &selected, rows, binding{keys: "enter", hint: "evidence",
		when: func() bool { return !s.Remote }, run: func() tea.Cmd { return s.showWhy(listed[selected].Seq) }}))
}
