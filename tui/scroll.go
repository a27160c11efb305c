package tui

import (
	"fmt"
	"image"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/screen"
)

// scrollback is a still copy of a terminal and its history, to read, search and select from.
// Positions count lines from its end, so they hold when the history arrives.
type scrollback struct {
	lines   []screen.Line
	height  int
	up      int  // how many lines are below the view
	byMouse bool // the mouse opened it, and the next key ends it
	// loading is set from the request for the history until it arrives.
	loading bool
	// deferred is what the user has done meanwhile that needs the history.
	deferred []func()
	// copyWanted is set if the user has asked for a copy meanwhile.
	copyWanted bool

	query     string
	selection *span // what is selected, or the match on show
}

// span is a stretch of cells. Y is negative, and from may come after to.
type span struct{ from, to image.Point }

func before(p, q image.Point) bool { return p.Y < q.Y || p.Y == q.Y && p.X < q.X }

func (s span) contains(p image.Point) bool {
	if before(s.to, s.from) {
		s.from, s.to = s.to, s.from
	}
	return !before(p, s.from) && !before(s.to, p)
}

// freeze stops a slot at what it shows.
func (a *app) freeze(s *slot, byMouse bool) *scrollback {
	if s.scroll == nil {
		height := s.size(a).Rows
		lines := slices.Clone(s.frame.Lines)
		lines = append(lines, make([]screen.Line, max(height-len(lines), 0))...)
		s.scroll = &scrollback{lines: lines, height: height, up: max(len(lines)-height-s.firstRow(height), 0)}
	}
	s.scroll.byMouse = byMouse
	return s.scroll
}

// scrollBack freezes a slot and asks for its history.
func (a *app) scrollBack(s *slot, byMouse bool) *scrollback {
	a.focusSlot(s)
	b := a.freeze(s, byMouse)
	if !b.loading && len(b.lines) <= max(b.height, len(s.frame.Lines)) {
		b.loading = true
		s.send(control.Input{History: true})
	}
	return b
}

// withHistory does something that needs the history, once that is there.
func (b *scrollback) withHistory(action func()) {
	if b.loading {
		b.deferred = append(b.deferred, action)
		return
	}
	action()
}

func (b *scrollback) receive(history, frame []screen.Line) {
	b.lines = slices.Concat(history, frame, make([]screen.Line, max(b.height-len(frame), 0)))
	b.loading = false
	for _, action := range b.deferred {
		action()
	}
	b.deferred = nil
}

func (b *scrollback) move(down int) { b.up = clamp(b.up-down, 0, len(b.lines)-b.height) }

func (b *scrollback) line(y int) screen.Line {
	if y >= 0 || -y > len(b.lines) {
		return nil
	}
	return b.lines[len(b.lines)+y]
}

// at converts a position in the view to one in the lines.
func (b *scrollback) at(p image.Point) image.Point { return image.Pt(p.X, p.Y-b.height-b.up) }

func (b *scrollback) position() string {
	return fmt.Sprintf("↑ %d/%d", b.up, len(b.lines)-b.height)
}

func (b *scrollback) rows(a *app, size image.Point) []string {
	rows := make([]string, size.Y)
	for row := range rows {
		y := b.at(image.Pt(0, row)).Y
		cells := b.line(y).Cells()
		for x := range cells {
			if b.selection != nil && b.selection.contains(image.Pt(x, y)) {
				cells[x].Style.Attrs ^= screen.Reverse
			}
		}
		rows[row] = screen.Render(cells, size.X, a.method)
	}
	return rows
}

// text returns what a span holds. Lines that only wrapped are joined.
func (b *scrollback) text(of span) string {
	var text strings.Builder
	last := max(of.from.Y, of.to.Y)
	for y := min(of.from.Y, of.to.Y); y <= last; y++ {
		var part string
		for x, c := range b.line(y).Cells() {
			if of.contains(image.Pt(x, y)) {
				part += c.Text
			}
		}
		if !b.line(y).Wrapped() {
			part = strings.TrimRight(part, " ")
			if y < last {
				part += "\n"
			}
		}
		text.WriteString(part)
	}
	return text.String()
}

func (a *app) scrollMovementKeys() []binding {
	b := a.slot.scroll
	page := func() int { return max(b.height-1, 1) }
	move := func(by int) { b.withHistory(func() { b.move(by) }) }
	return movementKeys(page, move)
}

const noSearch = "There is no search yet; / starts one"

func (a *app) scrollKeys() []binding {
	searched := func() bool { return a.slot.scroll != nil && a.slot.scroll.query != "" }
	return []binding{
		{keys: "/ ?", hint: "search", help: "Search upward; capitals in the text make case matter", run: a.askSearch},
		{keys: "n", hint: "older", help: "Find the match above", when: searched, whyNot: noSearch, run: do(func() { a.search(a.slot.scroll, upward) })},
		{keys: "N", hint: "newer", help: "Find the match below", when: searched, whyNot: noSearch, run: do(func() { a.search(a.slot.scroll, downward) })},
		{keys: "y", hint: "copy", help: "Copy the selection, or else all the lines in view", run: func() tea.Cmd { return a.copyView(a.slot) }},
		{keys: "q esc ctrl+c enter", label: "q esc", hint: "back", help: "Go back to the live screen", run: do(func() { a.slot.scroll = nil })},
	}
}

// copyView copies the selection, or else all in view, and goes back to the live screen.
func (a *app) copyView(s *slot) tea.Cmd {
	b := s.scroll
	if b.loading {
		b.copyWanted = true
		return nil
	}
	s.scroll = nil
	if b.selection == nil {
		b.selection = &span{b.at(image.Point{}), b.at(image.Pt(screen.MaxCols, b.height-1))}
	}
	return a.copy(strings.TrimRight(b.text(*b.selection), "\n"))
}
