package screen

import "github.com/charmbracelet/x/ansi"

func (s *Screen) control(b byte) {
	switch b {
	case ansi.BEL:
		s.notices.Bells++
	case ansi.BS:
		if s.x > 0 {
			s.x--
		} else if s.y > 0 && s.grid[s.y-1].wrapped {
			s.x, s.y = s.cols-1, s.y-1
		}
	case ansi.HT:
		s.tab(1)
	case ansi.LF, ansi.VT, ansi.FF:
		s.lineFeed()
		if s.modes.has(newline) {
			s.x = 0
		}
	case ansi.CR:
		s.x = 0
	case ansi.SO:
		s.shift = 1
	case ansi.SI:
		s.shift = 0
	}
}

func (s *Screen) lineFeed() {
	if s.y == s.bottom {
		s.scroll(1)
	} else if s.y < s.rows-1 {
		s.y++
	}
}

func (s *Screen) tab(n int) {
	for ; n > 0 && s.x < s.cols-1; n-- {
		for s.x++; s.x < s.cols-1 && !s.tabs[s.x]; {
			s.x++
		}
	}
}

func (s *Screen) backTab(n int) {
	for s.x = min(s.x, s.cols-1); n > 0 && s.x > 0; n-- {
		for s.x--; s.x > 0 && !s.tabs[s.x]; {
			s.x--
		}
	}
}

// Where a sequence has a prefix or an intermediate byte, ansi.Cmd holds it above the final one.
const (
	private = '?' << 8
	greater = '>' << 8
	less    = '<' << 8
	equals  = '=' << 8
	space   = ' ' << 16
	bang    = '!' << 16
	dollar  = '$' << 16
	plus    = '+' << 16
	hash    = '#' << 16
)

func (s *Screen) escape(cmd ansi.Cmd) {
	switch cmd {
	case '7':
		s.saved = s.cursor
	case '8':
		s.restore(s.saved)
	case 'D':
		s.lineFeed()
	case 'E':
		s.x = 0
		s.lineFeed()
	case 'H':
		s.tabs[min(s.x, s.cols-1)] = true
	case 'M':
		if s.y == s.top {
			s.scrollDown(s.top, s.bottom, 1)
		} else if s.y > 0 {
			s.y--
		}
	case 'c':
		s.reset()
	case '=', '>':
		s.modes.set(keypad, cmd == '=')
	case hash | '8':
		s.alignmentPattern()
	default:
		if set := cmd.Intermediate(); set == '(' || set == ')' {
			s.graphics[set-'('] = cmd.Final() == '0'
		}
	}
}

func (s *Screen) restore(saved cursor) {
	s.cursor = saved
	s.x, s.y = min(s.x, s.cols-1), min(s.y, s.rows-1)
}

func (s *Screen) alignmentPattern() {
	for _, r := range s.grid {
		for x := range r.claim(0, s.cols) {
			r.cells[x] = cell{char: 'E'}
		}
	}
	s.x = 0
	s.y = 0
	s.top = 0
	s.bottom = s.rows - 1
}

// param returns parameter i, or fallback where it is missing or zero.
func param(params ansi.Params, i, fallback int) int {
	if i >= len(params) || params[i].Param(0) <= 0 {
		return fallback
	}
	return min(params[i].Param(0), 1<<16)
}

func (s *Screen) csi(cmd ansi.Cmd, params ansi.Params) {
	if cmd == 'm' {
		s.pen.apply(params)
	} else if !s.move(cmd, params) && !s.edit(cmd, params) && !s.changeMode(cmd, params) {
		s.query(cmd, params)
	}
}

func (s *Screen) move(cmd ansi.Cmd, params ansi.Params) bool {
	switch n := param(params, 0, 1); cmd {
	case 'H', 'f':
		s.moveTo(param(params, 1, 1)-1, n-1)
	case 'A':
		s.moveBy(min(s.x, s.cols-1), -n)
	case 'B', 'e':
		s.moveBy(min(s.x, s.cols-1), n)
	case 'C', 'a':
		s.x = min(s.x+n, s.cols-1)
	case 'D':
		s.x = max(s.x-n, 0)
	case 'E':
		s.moveBy(0, n)
	case 'F':
		s.moveBy(0, -n)
	case 'G', '`':
		s.x = min(n, s.cols) - 1
	case 'd':
		x := s.x
		s.moveTo(0, n-1)
		s.x = x
	case 'I':
		s.tab(n)
	case 'Z':
		s.backTab(n)
	case 's':
		s.saved = s.cursor
	case 'u':
		s.restore(s.saved)
	case 'r':
		if top, bottom := n-1, min(param(params, 1, s.rows), s.rows)-1; top < bottom {
			s.top, s.bottom = top, bottom
			s.moveTo(0, 0)
		}
	default:
		return false
	}
	return true
}

func (s *Screen) moveTo(x, y int) {
	if s.origin {
		y = min(y+s.top, s.bottom)
	}
	s.x, s.y = min(x, s.cols-1), min(y, s.rows-1)
}

// moveBy moves down or up, and stops at a margin that is in the way.
func (s *Screen) moveBy(x, down int) {
	low, high := 0, s.rows-1
	if s.y >= s.top {
		low = s.top
	}
	if s.y <= s.bottom {
		high = s.bottom
	}
	s.x, s.y = x, clamp(s.y+down, low, high)
}

func (s *Screen) edit(cmd ansi.Cmd, params ansi.Params) bool {
	bottom := s.bottom
	if s.y < s.top || s.y > s.bottom {
		bottom = s.rows - 1
	}
	switch n, r := param(params, 0, 1), s.grid[s.y]; cmd {
	case 'K', private | 'K':
		s.eraseLine(param(params, 0, 0))
	case 'J', private | 'J':
		s.eraseDisplay(param(params, 0, 0))
	case 'X':
		r.erase(s.x, min(s.x+n, s.cols), s.pen.Bg)
	case '@':
		r.insert(s.x, n, s.pen.Bg)
	case 'P':
		r.remove(s.x, n, s.pen.Bg)
	case 'L':
		s.scrollDown(s.y, bottom, n)
	case 'M':
		s.scrollUp(s.y, bottom, n)
	case 'S':
		s.scroll(n)
	case 'T':
		s.scrollDown(s.top, s.bottom, n)
	case 'b':
		s.repeat(n)
	case 'g':
		if mode := param(params, 0, 0); mode == 3 {
			clear(s.tabs)
		} else if mode == 0 && s.x < s.cols {
			s.tabs[s.x] = false
		}
	default:
		return false
	}
	return true
}
