package screen

import (
	"bytes"

	"github.com/charmbracelet/x/ansi"
)

type flag uint32

const (
	insert flag = 1 << iota
	newline
	cursorKeys
	keypad
	autowrap
	cursorVisible
	mousePresses
	mouseClicks
	mouseDrags
	mouseMotion
	mouseSGR
	focusReports
	bracketedPaste
	synchronized
	themeReports

	mouseTracking = mousePresses | mouseClicks | mouseDrags | mouseMotion
)

// The modes that are a flag and little more, by their numbers.
var (
	ansiModes    = map[int]flag{4: insert, 20: newline}
	privateModes = map[int]flag{
		1: cursorKeys, 7: autowrap, 9: mousePresses, 25: cursorVisible, 66: keypad,
		1000: mouseClicks, 1002: mouseDrags, 1003: mouseMotion, 1004: focusReports, 1006: mouseSGR,
		2004: bracketedPaste, 2026: synchronized, 2031: themeReports,
	}
)

const maxKittyStack = 16

type modes struct {
	flags       flag
	cursorShape int
	otherKeys   int      // xterm's modifyOtherKeys
	kitty       [2][]int // the stacks of keyboard flags, for the main and the alternate screen
}

func (m *modes) has(f flag) bool { return m.flags&f != 0 }

func (m *modes) set(f flag, on bool) {
	m.flags &^= f
	if on {
		m.flags |= f
	}
}

func (s *Screen) kittyStack() *[]int {
	if s.hidden != nil {
		return &s.modes.kitty[1]
	}
	return &s.modes.kitty[0]
}

func (s *Screen) kittyFlags() int {
	if stack := *s.kittyStack(); len(stack) > 0 {
		return stack[len(stack)-1]
	}
	return 0
}

func (s *Screen) changeMode(cmd ansi.Cmd, params ansi.Params) bool {
	switch first, stack := param(params, 0, 0), s.kittyStack(); cmd {
	case 'h', 'l':
		for _, mode := range params {
			s.modes.set(ansiModes[mode.Param(0)], cmd == 'h')
		}
	case private | 'h', private | 'l':
		for _, mode := range params {
			s.setPrivateMode(mode.Param(0), cmd.Final() == 'h')
		}
	case space | 'q':
		s.modes.cursorShape = min(first, 6)
	case bang | 'p':
		s.softReset()
	case greater | 'm', greater | 'n':
		if first == 4 || len(params) == 0 {
			s.modes.otherKeys = param(params, 1, 0)
		}
	case greater | 'u':
		*stack = append((*stack)[max(0, len(*stack)+1-maxKittyStack):], first&kittyAll)
	case less | 'u':
		*stack = (*stack)[:max(0, len(*stack)-max(first, 1))]
	case equals | 'u':
		flags := first & kittyAll
		switch param(params, 1, 1) {
		case 2:
			flags |= s.kittyFlags()
		case 3:
			flags = s.kittyFlags() &^ flags
		}
		*stack = append((*stack)[:max(0, len(*stack)-1)], flags)
	default:
		return false
	}
	return true
}

func (s *Screen) setPrivateMode(mode int, on bool) {
	switch mode {
	case 6:
		s.origin = on
		s.moveTo(0, 0)
	case 9, 1000, 1002, 1003:
		s.modes.set(mouseTracking, false)
	case 47, 1047:
		if on && s.hidden == nil {
			s.savedMain = s.cursor
		}
		s.useAlternate(on)
	case 1048:
		if on {
			s.saved = s.cursor
		} else {
			s.restore(s.saved)
		}
	case 1049:
		if on && s.hidden == nil {
			s.savedMain = s.cursor
		} else if !on && s.hidden != nil {
			s.restore(s.savedMain)
		}
		s.useAlternate(on)
	case 2026:
		s.synchronize(on)
	}
	s.modes.set(privateModes[mode], on)
}

// synchronize freezes the present frame until the program has drawn the next one.
func (s *Screen) synchronize(on bool) {
	if !on {
		s.frozen = nil
		return
	}
	// An update that ends within this Write is never seen half done.
	if s.frozen == nil && !bytes.Contains(s.unread, []byte(ansi.ResetModeSynchronizedOutput)) {
		s.frozen = new(s.Frame())
	}
}

// Frozen reports whether Frame is frozen for a synchronized update.
func (s *Screen) Frozen() bool { return s.frozen != nil }

// Release ends a synchronized update whose program is taking too long.
func (s *Screen) Release() { s.setPrivateMode(2026, false) }
