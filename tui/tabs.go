package tui

import (
	"fmt"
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

// tabStyle says how much a tab tells. It always has its session's number and the sign of its state.
type tabStyle struct {
	nameWidth int
	words     bool
	hidden    bool
}

// tabStyles has a style for each kind of tab.
type tabStyles struct{ current, other, service tabStyle }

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

func (a *app) tabStyle(s control.Session, styles tabStyles) tabStyle {
	switch {
	case s.ID == a.slot.session:
		return styles.current
	case s.Service:
		return styles.service
	}
	return styles.other
}

func (a *app) tabLabel(s control.Session, style tabStyle) string {
	sign, words := a.stateLabel(s)
	name := " " + s.ID + " "
	if style.nameWidth > 0 {
		name += ansi.Truncate(escape.Line(s.Name), style.nameWidth, "…") + " "
	}
	if s.ID == a.slot.session {
		name = a.theme.bold.Reverse(true).Render(name) + " "
	}
	if style.words {
		sign += " " + words
	}
	return " " + name + sign
}

// tabs names as many sessions as fit between two columns, outward from the one on show, and counts the rest.
// It reports whether that is all but those which the styles hide.
func (a *app) tabs(styles tabStyles, from, to int) (text string, tabs []tab, whole bool) {
	const countWidth = len(" +32 x")
	sessions := a.state.Sessions
	current := max(a.sessionIndex(a.slot.session), 0)
	var wanted []int
	for i, s := range sessions {
		if !a.tabStyle(s, styles).hidden {
			wanted = append(wanted, i)
		}
	}
	distance := func(i int) int { return max(i-current, current-i) }
	slices.SortStableFunc(wanted, func(i, j int) int { return distance(i) - distance(j) })

	labels := make([]string, len(sessions))
	room := to - from
	whole = true
	for n, i := range wanted {
		label := a.tabLabel(sessions[i], a.tabStyle(sessions[i], styles))
		room -= a.measure(label)
		if room < 0 || room < countWidth && n+1 < len(sessions) {
			whole = false
			if n > 0 {
				break
			}
		}
		labels[i] = label
	}
	var line strings.Builder
	var rest []control.Session
	for i, label := range labels {
		if label == "" {
			rest = append(rest, sessions[i])
			continue
		}
		tabs = append(tabs, tab{from, from + a.measure(label), sessions[i].ID})
		from += a.measure(label)
		line.WriteString(label)
	}
	return line.String() + a.countOfRest(rest), tabs, whole
}

func (a *app) countOfRest(rest []control.Session) string {
	if len(rest) == 0 {
		return ""
	}
	count := a.theme.dim.Render(fmt.Sprintf(" +%d", len(rest)))
	failed := func(s control.Session) bool {
		return s.State == control.Exited && (s.ExitCode == nil || *s.ExitCode != 0)
	}
	switch {
	case slices.ContainsFunc(rest, func(s control.Session) bool { return s.NeedsUser() && !s.Service }):
		count += a.theme.warn.Render(" ◆")
	case slices.ContainsFunc(rest, failed):
		count += a.theme.bad.Render(" ✗")
	}
	return count
}
