package screen

import (
	"fmt"
	"strings"
	"unicode"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
)

// Mouse is a press, release or move of the mouse, in the screen's own coordinates.
type Mouse struct {
	uv.Mouse
	Released bool `json:",omitempty"`
	Moved    bool `json:",omitempty"`
}

var wheelArrows = map[uv.MouseButton]rune{uv.MouseWheelUp: uv.KeyUp, uv.MouseWheelDown: uv.KeyDown}

// EncodeMouse returns what the program should read for a mouse event: nothing unless it asked
// for that kind. On the alternate screen, a wheel that it did not ask for is the arrow keys.
func (s *Screen) EncodeMouse(m Mouse) string {
	wanted := mouseTracking
	switch {
	case m.Moved && m.Button == uv.MouseNone:
		wanted = mouseMotion
	case m.Moved:
		wanted = mouseMotion | mouseDrags
	case m.Released:
		wanted &^= mousePresses
	}
	if !s.modes.has(wanted) {
		arrow, isWheel := wheelArrows[m.Button]
		if isWheel && s.hidden != nil {
			return strings.Repeat(s.EncodeKey(Key{Key: uv.Key{Code: arrow}}), 3)
		}
		return ""
	}
	x, y := clamp(m.X, 0, s.cols-1), clamp(m.Y, 0, s.rows-1)
	if m.Released && !s.modes.has(mouseSGR) {
		m.Button = uv.MouseNone
	}
	button := ansi.EncodeMouseButton(m.Button, m.Moved,
		m.Mod.Contains(uv.ModShift), m.Mod.Contains(uv.ModAlt), m.Mod.Contains(uv.ModCtrl))
	if s.modes.has(mouseSGR) {
		return ansi.MouseSgr(button, x, y, m.Released)
	}
	const furthest = 222 // the old encoding has one byte for each coordinate
	return "\x1b[M" + string([]byte{32 + button, byte(33 + min(x, furthest)), byte(33 + min(y, furthest))})
}

// EncodePaste returns what the program should read for pasted text: one marked block if it
// asked for that. Controls are left out, so the text can neither end the block nor press keys.
func (s *Screen) EncodePaste(text string) string {
	text = strings.Map(func(r rune) rune {
		switch {
		case r == '\n':
			return '\r'
		case unicode.IsControl(r) && r != '\t' && r != '\r':
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
	if s.modes.has(bracketedPaste) {
		return fmt.Sprint(ansi.BracketedPasteStart, text, ansi.BracketedPasteEnd)
	}
	return text
}

// EncodeFocus returns what the program should read when it gains or loses the keyboard.
func (s *Screen) EncodeFocus(focused bool) string {
	switch {
	case !s.modes.has(focusReports):
		return ""
	case focused:
		return ansi.Focus
	}
	return ansi.Blur
}

// Prompting reports whether the program seems to be at a prompt, as those that take pastes are.
func (s *Screen) Prompting() bool { return s.modes.has(bracketedPaste) }
