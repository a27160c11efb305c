package tui

import (
	"image"
	"slices"
)

const (
	// besideWidth is the narrowest window with the panes beside the terminal, not below it.
	besideWidth = 110
	// stackHeight is the lowest window with room for panes below the terminal.
	stackHeight = 18
)

// layout says where things are. What is hidden has no entry.
type layout struct {
	banners []string
	body    image.Rectangle
	slots   map[*slot]image.Rectangle
	panes   map[pane]image.Rectangle
}

// columns and rows cut an area into n parts, and return part i.
func columns(area image.Rectangle, i, n int) image.Rectangle {
	return image.Rect(area.Min.X+area.Dx()*i/n, area.Min.Y, area.Min.X+area.Dx()*(i+1)/n, area.Max.Y)
}

func rows(area image.Rectangle, i, n int) image.Rectangle {
	return image.Rect(area.Min.X, area.Min.Y+area.Dy()*i/n, area.Max.X, area.Min.Y+area.Dy()*(i+1)/n)
}

// arrange lays out the window, and tells each session on show what has changed for it.
func (a *app) arrange() {
	if a.width == 0 {
		return
	}
	l := layout{slots: map[*slot]image.Rectangle{}, panes: map[pane]image.Rectangle{}}
	for _, banner := range a.banners {
		l.banners = append(l.banners, banner(a.width)...)
	}
	l.banners = l.banners[:min(len(l.banners), a.height/3)]
	top := 1 + len(l.banners)
	l.body = image.Rect(0, top, a.width, max(top, a.height-1))

	main, side := l.body, l.body
	cut := rows
	beside := a.width >= besideWidth*len(a.slots)-40*(len(a.slots)-1)
	cramped := !beside && a.height < stackHeight
	if beside {
		main.Max.X -= clamp(a.width*37/100, 44, 80)
		side.Min.X = main.Max.X
	} else {
		main.Max.Y -= min(l.body.Dy()/3, 12)
		side.Min.Y = main.Max.Y
		cut = columns
	}
	switch {
	case a.focused != nil && (a.zoomed || cramped):
		l.panes[a.focused] = l.body
	case a.zoomed || cramped:
		l.slots[a.slot] = l.body
	default:
		for i, s := range a.slots {
			l.slots[s] = columns(main, i, len(a.slots))
		}
		for i, p := range a.panes {
			l.panes[p] = cut(side, i, len(a.panes))
		}
		if !beside && a.focused != nil { // below the terminal, a pane in use needs the whole width
			l.panes = map[pane]image.Rectangle{a.focused: side}
		}
	}
	a.layout = l
	for _, s := range a.slots {
		s.report(a)
	}
}

// focus gives the keyboard to a pane, or with nil to the terminal.
func (a *app) focus(p pane) {
	if p != a.focused {
		a.zoomed = false
	}
	a.focused = p
}

func (a *app) focusSlot(s *slot) {
	a.focus(nil)
	a.slot = s
}

func (a *app) focusNext() { a.cycleFocus(1) }

// cycleFocus moves the keyboard along the slots and then the panes.
func (a *app) cycleFocus(step int) {
	at := slices.Index(a.slots, a.slot)
	if a.focused != nil {
		at = len(a.slots) + slices.Index(a.panes, a.focused)
	}
	places := len(a.slots) + len(a.panes)
	at = (at + step + places) % places
	if at < len(a.slots) {
		a.focusSlot(a.slots[at])
	} else {
		a.focus(a.panes[at-len(a.slots)])
	}
}
