package tui

import (
	"image"
	"time"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"

	"atelier/sessions/control"
	"atelier/sessions/lazy"
	"atelier/sessions/screen"
)

const (
	wheelRows       = 3
	doubleClickTime = 400 * time.Millisecond
)

// wordPattern is what a double click takes: a name, a path or a URL, without the punctuation after it.
var wordPattern = lazy.Regexp(`[\pL\pN\pM_/~.@:%+=?&#-]*[\pL\pN\pM_/=]`)

// pointer is a drag in progress, or the last click.
type pointer struct {
	slot      *slot // nil once the button is up
	pressed   time.Time
	from      image.Point // in the slot's view
	selecting bool        // the drag is Atelier's, not the program's
}

// wheelStep is -1 for the wheel going up, 1 for down, and 0 for any other button.
func wheelStep(button tea.MouseButton) int {
	switch button {
	case tea.MouseWheelUp:
		return -1
	case tea.MouseWheelDown:
		return 1
	}
	return 0
}

// scrollsByMouse reports whether a scrollback that the mouse moves is one that the next key ends.
// One that was opened by a key stays open.
func (s *slot) scrollsByMouse() bool { return s.scroll == nil || s.scroll.byMouse }

func (a *app) mouse(msg tea.MouseMsg) tea.Cmd {
	m := msg.Mouse()
	at := image.Pt(m.X, m.Y)
	wheel := wheelStep(m.Button)
	_, clicked := msg.(tea.MouseClickMsg)
	if top := a.topOverlay(); top != nil {
		if top.point != nil && (clicked || wheel != 0) {
			top.point(at.Y-top.y+top.top, wheel)
		} else {
			top.scroll(wheel * wheelRows)
		}
		return nil
	}
	if a.pointer.slot != nil && !clicked && wheel == 0 {
		return a.drag(msg)
	}
	for s, area := range a.layout.slots {
		if at.In(area) {
			return a.mouseInSlot(s, msg, wheel)
		}
	}
	for p, area := range a.layout.panes {
		// The wheel must not take the keyboard from someone who is typing.
		if at.In(area) && (clicked || wheel != 0 && p == a.focused) {
			a.focus(p)
			p.point(at.Y-area.Min.Y-1, wheel)
		}
	}
	if clicked && at.Y == 0 && a.chrome != nil {
		for _, t := range a.chrome.tabs {
			if session, ok := a.session(t.session); ok && t.from <= at.X && at.X < t.to {
				return a.show(session)
			}
		}
	}
	return nil
}

// within returns where the mouse is in a slot's view.
func (a *app) within(s *slot, msg tea.MouseMsg) image.Point {
	return image.Pt(msg.Mouse().X, msg.Mouse().Y).Sub(a.layout.slots[s].Inset(1).Min)
}

func (a *app) forwardMouse(s *slot, msg tea.MouseMsg) {
	m := screen.Mouse{Mouse: uv.Mouse(msg.Mouse())}
	at := a.within(s, msg)
	m.X, m.Y = at.X, at.Y+s.firstRow(s.size(a).Rows)
	_, m.Released = msg.(tea.MouseReleaseMsg)
	_, m.Moved = msg.(tea.MouseMotionMsg)
	s.send(control.Input{Mouse: &m})
}

func (a *app) mouseInSlot(s *slot, msg tea.MouseMsg, wheel int) tea.Cmd {
	m := msg.Mouse()
	_, clicked := msg.(tea.MouseClickMsg)
	inside := image.Pt(m.X, m.Y).In(a.layout.slots[s].Inset(1))
	forProgram := s.scroll == nil && s.live(a) && a.mayType() && (s.frame.Mouse || wheel != 0 && s.frame.Alternate)
	if clicked {
		a.focusSlot(s)
	}
	switch {
	case !inside:
	case forProgram && !m.Mod.Contains(tea.ModAlt):
		a.forwardMouse(s, msg)
		if clicked {
			a.pointer = pointer{slot: s}
		}
	case clicked && m.Button == tea.MouseLeft:
		last := a.pointer
		a.pointer = pointer{slot: s, pressed: time.Now(), from: a.within(s, msg), selecting: true}
		if last.from == a.pointer.from && time.Since(last.pressed) < doubleClickTime {
			return a.copyWord(s, last.from)
		}
	case wheel < 0 || wheel > 0 && s.scroll != nil:
		b := a.scrollBack(s, s.scrollsByMouse())
		b.withHistory(func() {
			b.move(wheel * wheelRows)
			if b.up == 0 && b.byMouse {
				s.scroll = nil
			}
		})
	}
	return nil
}

func (a *app) copyWord(s *slot, at image.Point) tea.Cmd {
	shown := s.scroll
	b := a.freeze(s, s.scrollsByMouse())
	s.scroll = shown // the still copy is only needed to find the word
	at = b.at(at)
	from, to := b.paragraph(at.Y)
	for _, word := range b.matches(wordPattern(), from, to) {
		if word.contains(at) {
			return a.copy(b.text(word))
		}
	}
	return nil
}

func (a *app) drag(msg tea.MouseMsg) tea.Cmd {
	p := a.pointer
	_, released := msg.(tea.MouseReleaseMsg)
	if released {
		a.pointer.slot = nil
	}
	s := p.slot
	switch {
	case !p.selecting:
		a.forwardMouse(s, msg)
	case !released:
		b := a.freeze(s, s.scrollsByMouse())
		to := a.within(s, msg)
		if to.Y < 0 || to.Y >= b.height { // past the edge, the text scrolls
			up := b.up
			b.move(clamp(to.Y, -1, 1))
			a.pointer.from.Y += b.up - up
		}
		to.Y = clamp(to.Y, 0, b.height-1)
		b.selection = &span{b.at(a.pointer.from), b.at(to)}
	case s.scroll != nil && s.scroll.selection != nil && a.within(s, msg) != p.from:
		text := s.scroll.text(*s.scroll.selection)
		s.scroll.selection = nil
		if s.scroll.byMouse && s.scroll.up == 0 {
			s.scroll = nil
		}
		return a.copy(text)
	}
	return nil
}
