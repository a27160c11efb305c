package tui

import (
	"image"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/screen"
)

// chrome is all that Atelier itself draws, as opposed to the sessions' terminals.
type chrome struct {
	above   []string
	hints   string
	frames  map[*slot][]string // each slot's border, with a rowMarker for each of its rows
	panes   [][]string
	overlay []string
	tabs    []tab
	caret   *image.Point // where text is being edited
}

// rowMarker marks the place of a terminal's row in its frame.
const rowMarker = "\x00"

func (a *app) drawChrome() *chrome {
	c := &chrome{frames: map[*slot][]string{}}
	status, tabs := a.statusLine()
	c.tabs = tabs
	c.above = append([]string{status}, a.fitAll(a.layout.banners, a.width, a.height)...)
	if top := a.topOverlay(); top != nil {
		c.overlay, c.caret = a.drawOverlay(top)
	}
	c.hints = a.hintBar() // after the overlay, whose keys may depend on what it has found to fit
	if c.covered(a.layout.body) {
		return c
	}
	for s, area := range a.layout.slots {
		c.frames[s] = a.box(a.slotFrame(s), slices.Repeat([]string{rowMarker}, area.Dy()), area.Dx(), area.Dy())
	}
	for _, p := range a.panes {
		c.panes = append(c.panes, a.drawPane(p))
	}
	return c
}

// covered reports whether the overlay hides all that is below it.
func (c *chrome) covered(body image.Rectangle) bool {
	return c.overlay != nil && len(c.overlay) >= body.Dy()
}

func (a *app) drawPane(p pane) []string {
	area, shown := a.layout.panes[p]
	if !shown {
		return nil
	}
	focused := p == a.focused
	inner := area.Inset(1)
	lines := a.fitAll(p.view(inner.Dx(), inner.Dy(), focused), inner.Dx(), inner.Dy())
	name, note := p.heading()
	return a.box(frame{title: a.theme.bold.Render(name), note: note, active: focused}, lines, area.Dx(), area.Dy())
}

// View puts the terminals' rows into the chrome.
func (a *app) View() tea.View {
	view := tea.View{AltScreen: true, ReportFocus: true, MouseMode: tea.MouseModeCellMotion}
	if a.width == 0 {
		return view
	}
	if a.chrome == nil {
		a.chrome = a.drawChrome()
	}
	c := a.chrome
	body := a.layout.body
	lines := make([]string, body.Max.Y+1)
	copy(lines, c.above)
	if !c.covered(body) {
		a.placePanes(lines)
	}
	if c.overlay != nil {
		top := body.Max.Y - len(c.overlay)
		for y := body.Min.Y; y < top; y++ {
			lines[y] = a.restyle(lines[y], a.width, func(style *screen.Style) { *style = screen.Style{Attrs: screen.Faint} })
		}
		copy(lines[top:], c.overlay)
	}
	lines[body.Max.Y] = c.hints
	view.Content = strings.Join(lines[:min(len(lines), a.height)], "\n")

	view.Cursor = a.cursor()
	if a.typing() {
		view.KeyboardEnhancements.ReportEventTypes = a.slot.frame.Releases
		if a.slot.frame.Hover {
			view.MouseMode = tea.MouseModeAllMotion
		}
	}
	return view
}

// placePanes adds the terminals and the side panes to the window's lines, from left to right.
func (a *app) placePanes(lines []string) {
	c := a.chrome
	for _, s := range a.slots {
		area := a.layout.slots[s]
		rows := s.rows(a, area.Inset(1).Size())
		for y, line := range c.frames[s] {
			if 0 < y && y <= len(rows) {
				line = strings.Replace(line, rowMarker, rows[y-1], 1)
			}
			lines[area.Min.Y+y] += line
		}
	}
	for i, p := range a.panes {
		for y, line := range c.panes[i] {
			lines[a.layout.panes[p].Min.Y+y] += line
		}
	}
}

func (a *app) cursor() *tea.Cursor {
	if caret := a.chrome.caret; caret != nil {
		return tea.NewCursor(caret.X, caret.Y)
	}
	s := a.slot
	inner := a.layout.slots[s].Inset(1)
	at := s.frame.Cursor
	position := image.Pt(at.X, at.Y-s.firstRow(inner.Dy())).Add(inner.Min)
	if !at.Visible || !position.In(inner) || !a.slotHasKeyboard() || s.scroll != nil || !s.live(a) {
		return nil
	}
	cursor := tea.NewCursor(position.X, position.Y)
	// Programs number the shapes from 1, each first blinking and then steady. Their 0, for the
	// user's own shape, becomes -1, which Bubble Tea sends on as 0.
	cursor.Shape = tea.CursorShape((at.Shape+1)/2 - 1)
	cursor.Blink = at.Shape%2 == 1
	return cursor
}
