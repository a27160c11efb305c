package tui

import (
	"cmp"
	"fmt"
	"image"
	"strings"

	"github.com/dustin/go-humanize"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// slotFrame says in a terminal's border what its session is doing.
func (a *app) slotFrame(s *slot) frame {
	t := a.theme
	f := frame{active: s == a.slot && a.focused == nil}
	session, ok := a.session(s.session)
	if !ok {
		return f
	}
	f.title = t.bold.Render(escape.Line(session.Name))
	if session.Program != "" && session.Program != session.Name {
		f.title += t.dim.Render(" · " + escape.Line(session.Program))
	}
	ownCommand := strings.HasPrefix(strings.Join(session.Command, " "), strings.TrimSuffix(session.Foreground, "…"))
	if !ownCommand && session.State != control.Exited {
		f.title += t.dim.Render(" › " + escape.Line(session.Foreground))
	}
	if session.Workspace != "" {
		f.note = t.dim.Render("workspace " + escape.Line(session.Workspace))
	}
	if a.zoomed {
		f.note = t.accent.Render("zoomed") + " " + f.note
	}
	if s.scroll != nil {
		f.note = t.warn.Render(s.scroll.position())
	}
	if session.State == control.Exited {
		sign, words := a.stateLabel(session)
		f.foot = strings.TrimSpace(sign + " " + words + " " + escape.Line(session.Reason))
	}
	return a.withUse(f, session, a.layout.slots[s].Dx())
}

// withUse puts a session's tokens and meters into the bottom border of a frame of some width. The meters give way.
func (a *app) withUse(f frame, s control.Session, width int) frame {
	const cornersAndGaps = 8
	if s.State == control.Exited {
		f.footNote = a.tokenUse(s.Tokens)
		return f
	}
	f.foot = a.tokenUse(s.Tokens)
	f.footNote = a.usage(s, width-cornersAndGaps-a.measure(f.foot))
	return f
}

// usage shows a session's CPU, memory and traffic within a width, with graphs if they fit.
func (a *app) usage(s control.Session, width int) string {
	const (
		figures      = 39 // the width of all three meters, without graphs
		shortFigures = 20 // and of the first two
		longestGraph = 10
	)
	if len(s.Usage) == 0 || width < shortFigures {
		return ""
	}
	samples := min((width-figures)/3-1, longestGraph)
	meter := func(name, figure string, floor float64, value func(control.Usage) float64) string {
		graph := ""
		if samples > 1 {
			graph = a.theme.info.Render(sparkline(s.Usage, samples, floor, value)) + " "
		}
		return a.theme.dim.Render(name) + " " + graph + a.theme.dim.Render(figure)
	}
	size := func(n int64) string { return humanize.Bytes(uint64(max(n, 0))) }
	now := s.Usage[len(s.Usage)-1]
	meters := []string{
		meter("cpu", fmt.Sprintf("%3.0f%%", 100*now.CPU), 1, func(u control.Usage) float64 { return u.CPU }),
		meter("mem", fmt.Sprintf("%6s", size(now.Memory)), 1e9, func(u control.Usage) float64 { return float64(u.Memory) }),
		meter("net", fmt.Sprintf("%6s/s", size(now.Traffic)), 10e3, func(u control.Usage) float64 { return float64(u.Traffic) }),
	}
	if width < figures {
		meters = meters[:2]
	}
	return strings.Join(meters, "  ")
}

// sparkline draws the last n samples, scaled to the largest. The scale is at least floor, so that
// noise stays flat.
func sparkline(usage []control.Usage, n int, floor float64, value func(control.Usage) float64) string {
	usage = usage[max(len(usage)-n, 0):]
	for _, u := range usage {
		floor = max(floor, value(u))
	}
	bars := []rune("▁▂▃▄▅▆▇")
	graph := strings.Repeat("▁", n-len(usage))
	for _, u := range usage {
		graph += string(bars[int(max(value(u), 0)/floor*float64(len(bars)-1)+0.5)])
	}
	return graph
}

// placeholder is what a slot shows while it has no screen.
func (a *app) placeholder(s *slot, size image.Point) []string {
	t := a.theme
	session, listed := a.session(s.session)
	say := func(headline string, details ...string) []string {
		lines := []string{t.bold.Render(headline)}
		for _, detail := range details {
			lines = append(lines, "")
			lines = append(lines, wrap(t.dim.Render(detail), size.X-4)...)
		}
		return a.centered(lines, size.X, size.Y)
	}
	progress := []string{escape.Line(cmp.Or(a.state.Detail, "…"))}
	if s.start != nil {
		progress = append(progress, a.Prefix+" x cancels the start, and so does leaving")
	}
	switch {
	case a.state.Phase == control.Failed:
		return append([]string{t.badBadge.Render("The workstation has failed"), ""}, wrap(escape.Block(a.state.Detail), size.X)...)
	case a.state.Phase == control.Booting:
		return say("Starting the workstation", progress...)
	case listed && !session.Terminal:
		return say("This session has no terminal", "Its input and output belong to the `atelier run` that started it.")
	case s.start != nil, session.State == control.Starting && !s.attached:
		return say("Opening a cage", progress...)
	case s.isEmpty():
		return say("No session is open", "A session's terminal will appear here.")
	}
	return nil
}
