package tui

import (
	"bytes"
	"image"
	"time"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"

	"atelier/sessions/control"
	"atelier/sessions/screen"
)

// inputBacklog is how many inputs may wait for a workstation that is slow or still starting.
const inputBacklog = 1 << 14

// slot is a place in the window that shows one session's terminal.
type slot struct {
	session string
	listed  control.Session // as it last was on the workstation's list, if ever
	missed  time.Time       // when its service left the list
	start   *start          // set while the slot waits for a session that this user has asked for
	// inputs queues what goes to the session's terminal. It is nil if there is none.
	inputs   chan control.Input
	attached bool
	reported viewerState
	frame    screen.Frame
	scroll   *scrollback // nil while it shows the live screen
	drawn    []drawnRow
}

// viewerState is what the workstation needs to know about a slot.
type viewerState struct {
	size    control.Size
	theme   screen.Theme
	focused bool
}

// drawnRow saves rendering a line again while it stays the same.
type drawnRow struct {
	line  screen.Line
	width int
	text  string
}

type pictureMsg struct {
	slot    *slot
	inputs  chan control.Input // tells one attachment from the next
	picture control.Picture
}

func (s *slot) isEmpty() bool { return s.session == "" && s.start == nil }

// clear empties the slot. Its attachment ends once the queued inputs have been sent.
func (s *slot) clear() {
	if s.attached {
		s.send(control.Input{Focus: new(false)})
		close(s.inputs)
	}
	*s = slot{}
}

// await makes the slot wait for a start, which keeps what the user types.
func (s *slot) await(awaited *start) {
	s.clear()
	s.start = awaited
	s.inputs = awaited.inputs
}

// show puts a listed session in the slot.
func (s *slot) show(a *app, session control.Session) {
	s.clear()
	if own := a.startOf(session); own != nil {
		s.await(own)
	} else if session.Terminal {
		s.inputs = make(chan control.Input, inputBacklog)
	}
	s.session = session.ID
	s.follow(a)
}

// follow finds the slot's session on the workstation's list. It attaches once the command runs,
// and empties the slot when the session has gone.
func (s *slot) follow(a *app) {
	session, listed := a.session(s.session)
	if s.start != nil {
		session, listed = a.sessionOf(s.start)
	}
	if !listed {
		if s.listed.ID != "" && !s.followService(a) {
			s.clear()
		}
		return
	}
	s.session = session.ID
	s.listed = session
	if s.start == nil && s.inputs != nil && !s.attached && session.State != control.Starting {
		s.attach(a)
	}
}

// followService goes on to the next session of a service that is started again, and reports whether the slot is kept for that.
func (s *slot) followService(a *app) bool {
	const restartTime = 500 * time.Millisecond // it is off the list for a moment
	was := s.listed
	if !was.Service {
		return false
	}
	again, found := find(a.state.Sessions, func(other control.Session) bool {
		return other.Service && other.Name == was.Name && other.Workspace == was.Workspace
	})
	if found {
		s.show(a, again)
	} else if s.missed.IsZero() {
		s.missed = time.Now()
	}
	return found || time.Since(s.missed) < restartTime
}

// send queues an input. It drops one that has no room rather than stop the update loop.
func (s *slot) send(input control.Input) {
	select {
	case s.inputs <- input:
	default:
	}
}

// live reports whether the slot has, or is about to have, a program that takes keys.
func (s *slot) live(a *app) bool {
	session, _ := a.session(s.session)
	return s.inputs != nil && a.state.Phase != control.Failed && session.State != control.Exited
}

func (s *slot) size(a *app) control.Size {
	inner := a.layout.slots[s].Inset(1)
	return control.Size{Cols: max(inner.Dx(), screen.MinCols), Rows: max(inner.Dy(), 1)}
}

// report tells the workstation what has changed about the slot.
func (s *slot) report(a *app) {
	if !s.attached {
		return
	}
	now := s.reported
	now.focused = s == a.slot && a.focused == nil && !a.blurred
	if _, shown := a.layout.slots[s]; shown {
		now.size = s.size(a)
	}
	if a.theme.known {
		now.theme = a.theme.colors
	}
	if now.size != s.reported.size {
		s.send(control.Input{Size: &now.size})
		s.scroll = nil
	}
	if now.theme != s.reported.theme {
		s.send(control.Input{Theme: &now.theme})
	}
	if now.focused != s.reported.focused {
		s.send(control.Input{Focus: &now.focused})
	}
	s.reported = now
}

// updateTerminal handles the messages that concern a session's terminal alone.
func (a *app) updateTerminal(msg tea.Msg) (cmd tea.Cmd, handled bool) {
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		if !a.typing() || a.isPrefix(msg) {
			return nil, false
		}
		a.sendKey(msg)
		return nil, true
	case tea.KeyReleaseMsg:
		if a.pressed[msg.Code] {
			delete(a.pressed, msg.Code)
			a.slot.send(control.Input{Key: &screen.Key{Key: uv.Key(msg), Released: true}})
		}
		return nil, true
	case pictureMsg:
		if msg.slot.inputs != msg.inputs { // the slot has gone on to another session
			return nil, true
		}
		return a.receivePicture(msg.slot, msg.picture), true
	}
	return nil, false
}

func (a *app) receivePicture(s *slot, picture control.Picture) (cmd tea.Cmd) {
	picture.Apply(&s.frame)
	if picture.Scrolled && s.scroll != nil {
		a.chrome = nil
		s.scroll.receive(picture.History, s.frame.Lines)
		if s.scroll != nil && s.scroll.copyWanted {
			cmd = a.copyView(s)
		}
	}
	if picture.Copy != nil {
		a.chrome = nil
		a.copyOffer = copyOffer{string(picture.Copy), time.Now().Add(copyOfferTime)}
	}
	if picture.Bell {
		return tea.Batch(cmd, a.bell())
	}
	return cmd
}

// firstRow is the top row on show. Where another client has made the screen taller than this slot,
// the part with the cursor is shown.
func (s *slot) firstRow(height int) int { return max(s.frame.Cursor.Y+1-height, 0) }

// rows returns the slot's content at exactly the given size.
func (s *slot) rows(a *app, size image.Point) []string {
	if s.scroll != nil {
		return s.scroll.rows(a, size)
	}
	rows := make([]string, size.Y)
	if s.frame.Lines == nil {
		copy(rows, a.placeholder(s, size))
		return a.fitAll(rows, size.X, size.Y)
	}
	if len(s.drawn) != size.Y {
		s.drawn = make([]drawnRow, size.Y)
	}
	lines := s.frame.Lines[min(s.firstRow(size.Y), len(s.frame.Lines)):]
	for y := range rows {
		var line screen.Line
		if y < len(lines) {
			line = lines[y]
		}
		drawn := &s.drawn[y]
		if drawn.width != size.X || !bytes.Equal(drawn.line, line) {
			*drawn = drawnRow{line, size.X, screen.Render(line.Cells(), size.X, a.method)}
		}
		rows[y] = drawn.text
	}
	return rows
}
