package tui

import (
	"slices"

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
	position listPosition
	items    func() []T
}

func newMenu[T any](a *app, title string, items func() []T, draw func(item T, width int) string) *menu[T] {
	m := &menu[T]{overlay: &overlay{title: title, full: true}, items: items}
	page := 1
	move := func(by int) { m.position.move(by, len(items())) }
	m.keys = movementKeys(func() int { return page }, move)
	m.point = func(row, wheel int) {
		if wheel == 0 {
			m.position.selected = m.position.first + row
		}
		move(wheel)
	}
	m.view = func(width, height int) (lines []string) {
		page = height
		all := items()
		from, to := m.position.window(len(all), height)
		for i := from; i < to; i++ {
			lines = append(lines, a.listRow(draw(all[i], width-1), width, i == m.position.selected))
		}
		return lines
	}
	return m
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
