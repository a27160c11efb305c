// Package screen keeps the state of one terminal: what a program has drawn, what has scrolled
// away, and the modes that it chose.
//
// A program's bytes end here. What leaves is a Frame of packed Lines, which hold only printable
// characters and styles, so a client that draws them repeats no sequence of the program's.
// Queries are answered here too, and no answer holds text that the program chose.
//
// Where terminals disagree, a Screen follows tmux. It is not safe for concurrent use.
package screen

import (
	"bytes"
	"io"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
)

// The limits on a screen's size. Sizes beyond them are clamped.
const (
	MinCols = 2 // a wide character must fit
	MaxCols = 1000
	MaxRows = 500
)

// maxString bounds the payload of an OSC or DCS sequence. Longer ones are ignored.
const maxString = 256 << 10

// cursor is all that DECSC saves.
type cursor struct {
	// x equals the width after the last column was written: the next character wraps.
	x, y     int
	pen      pen
	origin   bool
	graphics [2]bool // whether G0 and G1 hold the line-drawing set
	shift    int     // which of them is in use
}

// Screen is a terminal's state.
type Screen struct {
	cols, rows  int
	grid        []*row // the one on show
	hidden      []*row // the main grid, while the alternate one is on show
	spare       []*row // the alternate grid, while it is not
	top, bottom int    // the scroll region, inclusive
	tabs        []bool
	history     history
	texts       texts

	cursor
	saved, savedMain cursor
	last             rune // what REP repeats
	modes            modes
	theme            Theme
	frozen           *Frame // what is shown while a synchronized update is under way

	parser     *ansi.Parser
	partial    []byte // a character that a Write cut short
	unread     []byte // what follows the sequence being handled
	packBuffer []byte
	replies    io.Writer
	notices    Notices
}

// New returns a blank screen that writes its answers to queries to replies, which must not block.
func New(cols, rows int, replies io.Writer) *Screen {
	s := &Screen{replies: replies, theme: DarkTheme, parser: new(ansi.Parser)}
	s.cols, s.rows = clampSize(cols, rows)
	s.parser.SetParamsSize(parser.MaxParamsSize)
	s.parser.SetDataSize(maxString)
	s.parser.SetHandler(ansi.Handler{
		Execute: s.control, HandleEsc: s.escape, HandleCsi: s.csi, HandleOsc: s.osc, HandleDcs: s.dcs,
	})
	s.grid = newGrid(s.cols, s.rows)
	s.reset()
	return s
}

func clampSize(cols, rows int) (int, int) {
	return clamp(cols, MinCols, MaxCols), clamp(rows, 1, MaxRows)
}

func clamp(n, low, high int) int { return max(low, min(n, high)) }

// Size returns the width and height in cells.
func (s *Screen) Size() (cols, rows int) { return s.cols, s.rows }

// Write interprets a program's output. It never fails.
func (s *Screen) Write(p []byte) (int, error) {
	total := len(p)
	if len(s.partial) > 0 {
		p = append(s.partial, p...)
		s.partial = nil
	}
	// Text is decoded here, in runs. Only sequences go through the parser, a byte at a time.
	inSequence := s.parser.State() != parser.GroundState
	for len(p) > 0 {
		switch b := p[0]; {
		case inSequence || b == ansi.ESC:
			p = s.sequence(p)
			inSequence = false
		case b < ' ' || b == ansi.DEL:
			s.control(b)
			p = p[1:]
		case b < utf8.RuneSelf:
			p = p[s.printASCII(p):]
		case !utf8.FullRune(p):
			s.partial = bytes.Clone(p)
			p = nil
		default:
			r, size := utf8.DecodeRune(p)
			s.print(r)
			p = p[size:]
		}
	}
	s.unread = nil
	return total, nil
}

// sequence feeds the parser until a sequence or p ends, and returns the rest.
func (s *Screen) sequence(p []byte) []byte {
	s.unread = p
	for i, b := range p {
		s.parser.Advance(b)
		switch s.parser.State() {
		case parser.GroundState:
			return p[i+1:]
		case parser.Utf8State: // text interrupts the sequence
			s.parser.Reset()
			return p[i:]
		}
	}
	return nil
}

// reset is RIS. History survives it.
func (s *Screen) reset() {
	s.useAlternate(false)
	s.modes = modes{}
	s.cursor = cursor{}
	s.savedMain = cursor{}
	s.frozen = nil
	s.last = 0
	s.softReset()
	s.resetTabs()
	s.eraseDisplay(2)
}

// softReset is DECSTR.
func (s *Screen) softReset() {
	s.top, s.bottom = 0, s.rows-1
	s.cursor = cursor{x: s.x, y: s.y}
	s.saved = cursor{}
	s.modes.flags = s.modes.flags&^(insert|cursorKeys|keypad) | autowrap | cursorVisible
}

func (s *Screen) resetTabs() {
	s.tabs = make([]bool, s.cols)
	for x := 8; x < s.cols; x += 8 {
		s.tabs[x] = true
	}
}
