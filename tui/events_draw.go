package tui

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/charmbracelet/x/ansi"

	"atelier/sessions/escape"
)

// maxShownFilter keeps a filter short enough for a narrow pane's border, which drops a note that does not fit.
const maxShownFilter = 12

const (
	// leastForHeads is the fewest rows of which a pane gives one to its column heads.
	leastForHeads = 7
	// leastForProgram is the narrowest row that names its program.
	leastForProgram = 34
	// clockWidth is the narrowest pane whose rows have the time of day, and not their age.
	clockWidth = 70
)

func (l *eventList) heading() (name, note string) {
	notes := []string{l.app.filterNote(l.filter)}
	if l.thisSession {
		notes = append(notes, l.app.theme.warn.Render("this session"))
	}
	return l.name, l.app.theme.join(append(notes, l.style.note())...)
}

func (a *app) filterNote(filter string) string {
	return choose(filter == "", "", a.theme.warn.Render("/"+escape.Line(escape.Clip(filter, maxShownFilter))))
}

func (l *eventList) view(width, height int, focused bool) (lines []string) {
	a := l.app
	var pinned []string
	if l.pinned != nil {
		pinned = l.pinned(width, height)
	}
	caption := l.captionLines(width, (height-len(pinned))/2-1, focused)
	height = max(height-len(pinned)-len(caption), 0)
	l.headLines = 0
	if height >= leastForHeads && len(l.rows) > 0 {
		l.headLines = 1
		height--
	}
	if focused {
		l.onShow = l.rowsAroundSelection(height)
	} else {
		l.chosen = nil
		l.onShow = l.newestRows(height)
	}
	for _, r := range l.onShow {
		tag, when := l.tag(r), timeCell(r.Time, width)
		text := tag + l.style.row(r, width-2-a.measure(tag+when)) + a.theme.dim.Render(when)
		lines = append(lines, a.listRow(text, width, r == l.chosen))
	}
	if len(lines) == 0 && len(pinned) == 0 {
		text := l.empty
		if l.filter != "" || l.thisSession {
			text = "No row matches."
		}
		return a.centered(wrap(a.theme.dim.Render(text), min(width-4, 44)), width, height)
	}
	gap := make([]string, height-len(lines))
	if l.headLines > 0 {
		lines = slices.Insert(lines, 0, l.heads(width))
	}
	if focused { // right below the last row, the caption would seem to be about that one
		return slices.Concat(lines, gap, caption, pinned)
	}
	return slices.Concat(lines, caption, gap, pinned)
}

// timeCell ends a row with the time of its latest event.
func timeCell(at time.Time, paneWidth int) string {
	if paneWidth >= clockWidth {
		return "  " + clock(at)
	}
	return fmt.Sprintf("%4s", shortAge(at))
}

func (l *eventList) heads(width int) string {
	tag := ""
	if len(l.onShow) > 0 {
		if digits := l.app.measure(l.sessionTag(l.onShow[0].Session)); digits > 0 {
			tag = fmt.Sprintf("%*s", digits, "# ")
		}
	}
	when := choose(width >= clockWidth, "  TIME    ", " AGE")
	return " " + l.app.theme.dim.Render(tag+l.style.heads(width-2-len(tag+when))+when)
}

// sessionTag is the number of a row's session, where that is not the only one.
func (l *eventList) sessionTag(id string) string {
	a := l.app
	_, listed := a.session(id)
	alone := len(a.state.Sessions) == 1 && listed && !slices.ContainsFunc(l.onShow, func(r *eventRow) bool { return r.Session != id })
	if l.thisSession || len(a.state.Sessions) == 0 || alone {
		return ""
	}
	digits := 0
	for _, s := range a.state.Sessions {
		digits = max(digits, len(s.ID))
	}
	return a.theme.dim.Render(fmt.Sprintf("%*s ", digits, cmp.Or(escape.Line(id), "·")))
}

// tag goes before a row: its session, and who marked it.
func (l *eventList) tag(r *eventRow) string {
	a := l.app
	tag := l.sessionTag(r.Session)
	if r.markedBy != "" {
		tag += a.theme.info.Bold(true).Render("⚑"+ansi.Truncate(escape.Line(r.markedBy), 8, "…")) + " "
	}
	return tag
}

func (l *eventList) captionLines(width, room int, focused bool) []string {
	rows := l.listed()
	if l.caption == nil || len(rows) == 0 || room < 1 {
		return nil
	}
	r := rows[len(rows)-1]
	lead := " └ "
	most := 1
	if focused {
		r = l.selected()
		lead = " ▌ "
		most = min(3, room)
	}
	text := l.caption(r, width, focused)
	if text == "" {
		return nil
	}
	lines := wrapTo(escape.Line(text), width-3, most)
	for i, line := range lines {
		lines[i] = l.app.theme.dim.Render(lead + line)
	}
	return lines
}

func (l *eventList) rowsAroundSelection(height int) []*eventRow {
	rows := l.listed()
	p := l.position(rows)
	from, to := p.window(len(rows), height)
	return rows[from:to]
}

// newestRows picks the newest rows, but keeps up to two thirds of the room for important ones.
func (l *eventList) newestRows(height int) []*eventRow {
	rows := l.listed()
	important := len(l.newest(rows, height, 0))
	importantAmongNewest := len(l.newest(rows[max(len(rows)-height, 0):], height, 0))
	reserved := max(min(important, (2*height+2)/3), importantAmongNewest)
	return l.newest(rows, reserved, height-reserved)
}
