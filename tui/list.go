package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
)

// listPosition is the selection and the scroll position of a list. Every list has one.
type listPosition struct {
	selected int
	first    int // the top row on show
}

// move moves the selection, and keeps it within a list of this length.
func (p *listPosition) move(by, length int) { p.selected = clamp(p.selected+by, 0, length-1) }

// window scrolls as little as will show the selection, and returns the rows that are then on show.
func (p *listPosition) window(length, height int) (from, to int) {
	p.move(0, length)
	p.first = clamp(p.first, p.selected-height+1, p.selected)
	p.first = clamp(p.first, 0, length-height)
	return p.first, min(p.first+height, length)
}

// menu is an overlay with a list to choose from. The items may change while it is open.
type menu[T any] struct {
	*overlay
	table[T]
	app      *app
	position listPosition
	items    func() []T
	// about, if set, returns styled text on the selected item, to go below the list.
	about func(T) string
	// empty is shown in place of no items.
	empty string
	// headless leaves out the column heads.
	headless bool

	firstLine, from, to int // as last drawn: the line of the top row, and the items on show
}

// newMenu returns a menu that takes only the rows that it needs.
func newMenu[T any](a *app, title string, items func() []T, columns []column[T]) *menu[T] {
	m := &menu[T]{app: a, items: items, table: table[T]{columns, map[string]int{}}, empty: "There is nothing in this list"}
	m.overlay = &overlay{title: title, full: true, snug: true, view: m.draw, point: m.pointAt, footNote: m.extent}
	m.excuse = func() string {
		if len(items()) == 0 {
			return m.empty
		}
		return ""
	}
	m.subject = func() string {
		if item, exists := m.selected(); exists && len(columns) > 0 {
			return columns[0].text(item)
		}
		return ""
	}
	m.keys = movementKeys(m.page, m.move)
	return m
}

func (m *menu[T]) page() int { return max(m.to-m.from, 1) }

func (m *menu[T]) move(by int) { m.position.move(by, len(m.items())) }

func (m *menu[T]) pointAt(line, wheel int) {
	if at := m.from + line - m.firstLine; wheel == 0 && m.from <= at && at < m.to {
		m.position.selected = at
	}
	m.move(wheel)
}

// extent says which rows are on show, unless that is all.
func (m *menu[T]) extent() string {
	if all := len(m.items()); m.to-m.from < all {
		return fmt.Sprintf("↑↓ %d–%d of %d", m.from+1, m.to, all)
	}
	return ""
}

func (m *menu[T]) draw(width, height int) (lines []string) {
	a := m.app
	all := m.items()
	if len(all) == 0 {
		m.from, m.to = 0, 0
		return []string{" " + a.theme.dim.Render(m.empty)}
	}
	m.move(0)
	about := m.aboutLines(all[m.position.selected], width, height)
	m.firstLine = 1
	if m.headless || height < 2 {
		m.firstLine = 0
	}
	m.from, m.to = m.position.window(len(all), max(height-m.firstLine-len(about), 1))
	heads, rows := m.lines(a, all[m.from:m.to], width-1)
	if m.firstLine > 0 {
		lines = append(lines, " "+a.theme.dim.Render(heads))
	}
	for i, row := range rows {
		if m.from+i == m.position.selected {
			lines = append(lines, a.listRow(row, width, true))
		} else {
			lines = append(lines, " "+row)
		}
	}
	return append(lines, about...)
}

// aboutLines are as many for every item, so that the list keeps still as the selection moves.
func (m *menu[T]) aboutLines(item T, width, height int) []string {
	const room = 200 // in characters
	count := room/width + 1
	if m.about == nil || height < 2*(count+1) {
		return nil
	}
	lines := []string{m.app.theme.dim.Render(strings.Repeat("─", width))}
	for _, line := range wrapTo(m.about(item), width-1, count) {
		lines = append(lines, " "+line)
	}
	return append(lines, make([]string, 1+count-len(lines))...)
}

// fixed is the items of a menu that does not change.
func fixed[T any](items []T) func() []T { return func() []T { return items } }

// selected returns the selected item, if there is one.
func (m *menu[T]) selected() (item T, exists bool) {
	items := m.items()
	if m.position.selected >= len(items) {
		return item, false
	}
	return items[m.position.selected], true
}

// bind adds a key that acts on the selected item.
func (m *menu[T]) bind(b binding, run func(T) tea.Cmd) {
	m.bindIf(b, func(T) bool { return true }, run)
}

// bindIf is bind for a key that suits only some items.
func (m *menu[T]) bindIf(b binding, suits func(T) bool, run func(T) tea.Cmd) {
	b.when = func() bool {
		item, exists := m.selected()
		return exists && suits(item)
	}
	b.run = func() tea.Cmd {
		item, _ := m.selected()
		return run(item)
	}
	m.keys = append(m.keys, b)
}

// clamp keeps n from low to high. Where high is below low, it returns low.
func clamp(n, low, high int) int { return max(min(n, high), low) }

// find returns the first item that matches.
func find[T any](items []T, matches func(T) bool) (item T, found bool) {
	i := slices.IndexFunc(items, matches)
	if i < 0 {
		return item, false
	}
	return items[i], true
}

// remove deletes an item from a slice, in place.
func remove[T comparable](items []T, item T) []T {
	return slices.DeleteFunc(items, func(other T) bool { return other == item })
}
