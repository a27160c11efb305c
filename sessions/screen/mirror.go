package screen

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// mirrorStep is the most output between two drawings, which keeps the history from overflowing.
const mirrorStep = MaxHistory / 2

// inputModes decide what the user's terminal sends for keys, pastes and the mouse.
var inputModes = []int{1, 9, 1000, 1002, 1003, 1004, 1006, 2004}

// Mirror shows a program in the user's own terminal, from the first free line.
// It draws from cells, as a pane does, so the program can reach nothing above that line and
// leaves no mode behind. What scrolls away goes to the terminal's own scrollback.
// The user's input needs no translation: the terminal is put in the modes that the program chose.
type Mirror struct {
	screen *Screen
	out    io.Writer
	buffer bytes.Buffer

	region
	main *region // the main screen's, while the alternate one is on show
	sent terminalModes
}

// region is the rows of the terminal that hold the screen, and the one that its cursor is on.
type region struct {
	lines []Line
	y     int
}

type terminalModes struct {
	flags                   flag
	kitty, otherKeys, shape int
}

// NewMirror returns a Mirror for a terminal of the given size, which must be in raw mode.
// It answers no queries: the workstation's own Screen does.
func NewMirror(cols, rows int, out io.Writer) *Mirror {
	m := &Mirror{screen: New(cols, rows, io.Discard), out: out, sent: terminalModes{flags: cursorVisible}}
	// A row of spaces wraps only if the line has text, which then stays above the program's.
	m.buffer.WriteString(strings.Repeat(" ", cols) + "\r" + ansi.EraseLineRight)
	return m
}

// Resize follows the terminal, which has already wrapped its own text anew.
func (m *Mirror) Resize(cols, rows int) {
	s := m.screen
	if oldCols, oldRows := s.Size(); cols == oldCols && rows == oldRows {
		return
	}
	s.Resize(cols, rows)
	s.history.clear()
	if m.main == nil {
		m.region = region{s.Frame().Lines[:max(rowsInUse(s.grid), s.y+1)], s.y}
		return
	}
	m.region = region{}
	m.buffer.WriteString(ansi.CursorHomePosition + ansi.EraseEntireScreen)
	*m.main = region{y: min(s.savedMain.y, s.rows-1)}
	for _, r := range s.hidden[:max(rowsInUse(s.hidden), m.main.y+1)] {
		m.main.lines = append(m.main.lines, s.pack(nil, r))
	}
}

// Write takes the program's output.
func (m *Mirror) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, mirrorStep) {
		_, _ = m.screen.Write(part)
		m.draw()
	}
	_, err := m.buffer.WriteTo(m.out)
	return len(p), err
}

// Close puts the terminal's modes back, and its cursor below the program's output.
func (m *Mirror) Close() error {
	s := m.screen
	s.setPrivateMode(1049, false)
	s.modes = modes{flags: cursorVisible}
	if used := rowsInUse(s.grid); used > s.y {
		s.x = 0
		s.y = used - 1
		s.top = 0
		s.bottom = s.rows - 1
		s.pen = pen{}
		s.lineFeed()
	}
	m.draw()
	_, err := m.buffer.WriteTo(m.out)
	return err
}

func (m *Mirror) draw() {
	s := m.screen
	now := terminalModes{s.modes.flags, s.kittyFlags(), s.modes.otherKeys, s.modes.cursorShape}
	s.frozen = nil
	if now.flags&^m.sent.flags&synchronized != 0 { // the user's terminal waits for the update's end itself
		m.buffer.WriteString(ansi.SetModeSynchronizedOutput)
	}
	if alternate := s.hidden != nil; alternate != (m.main != nil) {
		m.sendModes(terminalModes{m.sent.flags, 0, m.sent.otherKeys, m.sent.shape}) // each screen has its own kitty flags
		if alternate {
			m.main = new(m.region)
			m.region = region{}
			m.buffer.WriteString(ansi.SetModeAltScreenSaveCursor + ansi.CursorHomePosition + ansi.EraseEntireScreen)
		} else {
			m.region = *m.main
			m.main = nil
			m.buffer.WriteString(ansi.ResetModeAltScreenSaveCursor)
		}
	}
	var past []Line
	if m.main == nil {
		past = s.TakeHistory()
	}
	frame := s.Frame()
	if len(past) == 0 { // until it scrolls, the screen takes only the rows that it needs
		frame.Lines = frame.Lines[:max(rowsInUse(s.grid), s.y+1, len(m.lines))]
	}
	m.drawLines(append(past, frame.Lines...))
	m.lines = m.lines[len(past):]
	m.y = m.y - len(past)
	m.goTo(frame.Cursor.Y)
	if frame.Cursor.X > 0 {
		m.buffer.WriteString(ansi.CursorForward(frame.Cursor.X))
	}
	m.sendModes(now)
}

func (m *Mirror) drawLines(lines []Line) {
	wrapping := false // the cursor is just past a full row whose text goes on
	for y, line := range lines {
		if y < len(m.lines) && bytes.Equal(line, m.lines[y]) {
			wrapping = false
			continue
		}
		cells := line.Cells()
		if !wrapping || len(cells) == 0 { // otherwise the terminal wraps, and knows that it did
			m.goTo(y)
		}
		m.buffer.WriteString(Render(cells, len(cells), ansi.WcWidth))
		if len(cells) < m.screen.cols {
			m.buffer.WriteString(ansi.EraseLineRight)
		}
		m.y = y
		wrapping = line.Wrapped() && len(cells) == m.screen.cols
	}
	m.lines = lines
}

// goTo moves to the start of a row. Line feeds make room where the terminal has none.
func (m *Mirror) goTo(y int) {
	m.buffer.WriteByte('\r')
	if y < m.y {
		m.buffer.WriteString(ansi.CursorUp(m.y - y))
	}
	m.buffer.Write(bytes.Repeat([]byte{'\n'}, max(y-m.y, 0)))
	m.y = y
}

func (m *Mirror) sendModes(now terminalModes) {
	change := func(flags flag, final byte, modes ...int) {
		for _, mode := range modes {
			if flags&privateModes[mode] != 0 {
				fmt.Fprintf(&m.buffer, "\x1b[?%d%c", mode, final)
			}
		}
	}
	// To reset one mouse mode is to reset them all, so that comes first.
	change(m.sent.flags&^now.flags, 'l', append(inputModes, 25, 2026)...)
	change(now.flags&^m.sent.flags, 'h', append(inputModes, 25)...)
	if now.kitty != m.sent.kitty {
		m.buffer.WriteString(ansi.KittyKeyboard(now.kitty, 1))
	}
	if now.otherKeys != m.sent.otherKeys {
		fmt.Fprintf(&m.buffer, "\x1b[>4;%dm", min(now.otherKeys, 2))
	}
	if now.shape != m.sent.shape {
		m.buffer.WriteString(ansi.SetCursorStyle(now.shape))
	}
	m.sent = now
}
