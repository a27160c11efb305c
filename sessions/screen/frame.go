package screen

// Frame is a picture of a screen.
type Frame struct {
	Display
	Lines []Line
}

// Display is what a client needs to know of a screen, besides its lines.
type Display struct {
	Cols   int    `json:"cols"`
	Rows   int    `json:"rows"`
	Cursor Cursor `json:"cursor"`
	// Alternate is set on the alternate screen, which has no history.
	Alternate bool `json:"alternate,omitempty"`
	// Mouse is set while the program takes the mouse, and Hover if it wants motion with no button.
	Mouse bool `json:"mouse,omitempty"`
	Hover bool `json:"hover,omitempty"`
	// Releases is set while the program wants to know when keys go up.
	Releases bool `json:"releases,omitempty"`
	// Prompting is set while the program takes pastes as such.
	Prompting bool `json:"prompting,omitempty"`
}

// Cursor is where and how the cursor is shown.
type Cursor struct {
	X       int  `json:"x"`
	Y       int  `json:"y"`
	Visible bool `json:"visible,omitempty"`
	// Shape is as in DECSCUSR: 0 is the user's own, then block, underline and bar, blinking and not.
	Shape int `json:"shape,omitempty"`
}

// Frame returns what is on show. Callers must not change its lines.
func (s *Screen) Frame() Frame {
	if s.frozen != nil {
		return *s.frozen
	}
	frame := Frame{Lines: make([]Line, s.rows), Display: Display{
		Cols: s.cols, Rows: s.rows,
		Cursor:    Cursor{min(s.x, s.cols-1), s.y, s.modes.has(cursorVisible), s.modes.cursorShape},
		Alternate: s.hidden != nil,
		Mouse:     s.modes.has(mouseTracking),
		Hover:     s.modes.has(mouseMotion),
		Releases:  s.kittyFlags()&kittyEvents != 0,
		Prompting: s.Prompting(),
	}}
	for y, r := range s.grid {
		s.packBuffer = s.pack(s.packBuffer[:0], r)
		frame.Lines[y] = append(Line{}, s.packBuffer...)
	}
	return frame
}

// Notices are a program's requests of its user. Nothing acts on them but the user.
type Notices struct {
	// Bells counts bells and desktop notifications.
	Bells int
	// Copy is the latest text that the program asked to put on the clipboard.
	Copy string
}

// TakeNotices returns the notices since it was last called.
func (s *Screen) TakeNotices() Notices {
	notices := s.notices
	s.notices = Notices{}
	return notices
}
