package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"atelier/sessions/escape"
)

// maxShownFilter keeps a filter short enough for a narrow pane's border, which drops a note that does not fit.
const maxShownFilter = 12

func (l *eventList) heading() (name, note string) {
	var notes []string
	if l.filter != "" {
		notes = append(notes, l.app.theme.warn.Render("/"+escape.Line(escape.Clip(l.filter, maxShownFilter))))
	}
	if l.thisSession {
		notes = append(notes, l.app.theme.warn.Render("this session"))
	}
	if note := l.style.note(); note != "" {
		notes = append(notes, note)
	}
	return l.name, strings.Join(notes, " · ")
}

func (l *eventList) view(width, height int, focused bool) (lines []string) {
	a := l.app
	var pinned []string
	if l.pinned != nil {
		pinned = l.pinned(width, height)
	}
	caption := l.captionLines(width, (height-len(pinned))/2-1, focused)
	height = max(height-len(pinned)-len(caption), 0)
	if focused {
		l.onShow = l.rowsAroundSelection(height)
	} else {
		l.chosen = nil
		l.onShow = l.newestRows(height)
	}
	for _, r := range l.onShow {
		tag := l.tag(r)
		text := tag + l.style.row(r, width-2-a.measure(tag))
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
	if focused { // right below the last row, the caption would seem to be about that one
		return slices.Concat(lines, gap, caption, pinned)
	}
	return slices.Concat(lines, caption, gap, pinned)
}

// tag goes before a row: the number of its session where it is not the only one, and who marked it.
func (l *eventList) tag(r *eventRow) (tag string) {
	a := l.app
	_, listed := a.session(r.Session)
	if !l.thisSession && (len(a.state.Sessions) > 1 || !listed && len(a.state.Sessions) == 1) {
		digits := len(a.state.Sessions[len(a.state.Sessions)-1].ID)
		tag = a.theme.dim.Render(fmt.Sprintf("%*s ", digits, cmp.Or(escape.Line(r.Session), "·")))
	}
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
	lines := wrap(escape.Line(text), width-3)
	if len(lines) > most { // the last line takes the rest, so that it ends in an ellipsis
		lines = append(lines[:most-1], strings.Join(lines[most-1:], " "))
	}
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
