package tui

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// tab is the stretch of the status line that names a session.
type tab struct {
	from, to int
	session  string
}

// stateLabel returns a session's state as a sign and as words.
func (a *app) stateLabel(s control.Session) (sign, words string) {
	t := a.theme
	if s.Service && slices.Contains([]control.Activity{control.Working, control.Idle, control.Waiting}, s.State) {
		return t.dim.Render("∞"), t.dim.Render("service")
	}
	switch s.State {
	case control.Starting:
		return t.info.Render("◌"), t.info.Render("starting")
	case control.Working:
		return t.good.Render("●"), t.good.Render("working")
	case control.Waiting:
		return t.warn.Render("◆"), t.warn.Bold(true).Render("waiting for you")
	case control.Asking:
		return t.warn.Bold(true).Render("?"), t.warn.Bold(true).Render("asking")
	case control.Paused:
		return t.bad.Render("‖"), t.bad.Render("paused")
	case control.Exited:
		if s.ExitCode == nil {
			return t.bad.Render("✗"), t.bad.Render("ended")
		}
		if *s.ExitCode != 0 {
			return t.bad.Render("✗"), t.bad.Render(fmt.Sprint("exited ", *s.ExitCode))
		}
		return t.dim.Render("✓"), t.dim.Render("exited 0")
	}
	return t.dim.Render("○"), t.dim.Render("idle")
}

func (a *app) tabLabel(i int, brief bool) string {
	s := a.state.Sessions[i]
	sign, words := a.stateLabel(s)
	name := fmt.Sprintf(" %s %s ", s.ID, ansi.Truncate(escape.Line(s.Name), 16, "…"))
	if s.ID == a.slot.session {
		name = a.theme.bold.Reverse(true).Render(name) + " "
	}
	if brief {
		return name + sign + " "
	}
	return name + sign + " " + words + " "
}

func (a *app) statusLine() (string, []tab) {
	t := a.theme
	left := " " + t.key.Render("atelier") + " "
	if a.hasState() {
		left = " " + t.key.Render(ansi.Truncate(escape.Line(filepath.Base(a.state.Project)), 24, "…")) + " "
	}
	machine := escape.Line(a.state.VMM + "/" + a.state.Accelerator)
	if a.state.Accelerator == "tcg" {
		left += t.dim.Render("· ") + t.warn.Render(machine+" emulated") + " "
		if a.width >= 95+24*len(a.state.Sessions) {
			left += t.dim.Render("(slower, less isolated) ")
		}
	} else if a.state.VMM != "" {
		left += t.dim.Render("· "+strings.TrimSuffix(machine, "/")) + " "
	}
	var segments []string
	for _, segment := range a.segments {
		if text := segment(); text != "" {
			segments = append(segments, text)
		}
	}
	const leastForTabs = 14
	for len(segments) > 1 && a.measure(left+strings.Join(segments, "  ")) > a.width-leastForTabs {
		segments = segments[1:]
	}
	right := strings.Join(segments, "  ") + " "
	text, tabs := a.tabs(a.measure(left), a.width-a.measure(right)-1)
	return a.spread(left+text, right, a.width), tabs
}

// tabs names as many sessions as fit between two columns, the one on show among them.
func (a *app) tabs(from, to int) (text string, tabs []tab) {
	sessions := a.state.Sessions
	var labels []string
	for _, brief := range []bool{false, true} {
		labels = nil
		for i := range sessions {
			labels = append(labels, a.tabLabel(i, brief))
		}
		if from+a.measure(strings.Join(labels, " "))+1 <= to {
			break
		}
	}
	current := a.sessionIndex(a.slot.session)
	first, last := 0, len(labels)
	more := ""
	for last-first > 1 && from+a.measure(strings.Join(labels[first:last], " ")+more)+1 > to {
		if last-1-current > current-first {
			last--
		} else {
			first++
		}
		more = a.theme.dim.Render(fmt.Sprintf(" +%d", len(labels)-last+first))
		if slices.ContainsFunc(slices.Concat(sessions[:first], sessions[last:]), control.Session.NeedsUser) {
			more += a.theme.warn.Render(" ◆")
		}
	}
	for i := first; i < last; i++ {
		width := a.measure(labels[i]) + 1
		tabs = append(tabs, tab{from, from + width, sessions[i].ID})
		text += " " + labels[i]
		from += width
	}
	return text + more, tabs
}

func (a *app) oldKernelSegment() string {
	days := a.state.OldKernelDays
	if days == 0 {
		return ""
	}
	return a.theme.warn.Render(fmt.Sprintf("kernel %d days old: ", days)) + a.theme.key.Render("atelier image update")
}
