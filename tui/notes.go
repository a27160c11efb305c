package tui

import (
	"fmt"
	"time"

	"atelier/sessions/escape"
)

const (
	notesTime     = 20 * time.Second
	maxNotesShown = 6
)

// notes shows what the workstation had to say about a session's start. Its maps are by session id.
type notes struct {
	*app
	said      map[string]bool
	firstSeen map[string]time.Time
}

func newNotes(a *app) *notes {
	return &notes{app: a, said: map[string]bool{}, firstSeen: map[string]time.Time{}}
}

// sayLatest puts the note of the session on show in the hint bar, once, unless the banner has it.
func (n *notes) sayLatest() {
	session, _ := n.current()
	if n.suitHintBar(session.Notes) && !n.said[session.ID] {
		n.said[session.ID] = true
		n.mention(session.Notes[0])
	}
}

func (n *notes) suitHintBar(notes []string) bool { return len(notes) == 1 && n.fitsNotice(notes[0]) }

// banner shows all the notes for a while, where they are too much for the hint bar.
func (n *notes) banner(width int) (lines []string) {
	session, _ := n.current()
	if len(session.Notes) == 0 || n.suitHintBar(session.Notes) {
		return nil
	}
	if n.firstSeen[session.ID].IsZero() {
		n.firstSeen[session.ID] = time.Now()
	}
	if time.Since(n.firstSeen[session.ID]) > notesTime {
		return nil
	}
	for _, note := range session.Notes {
		for _, line := range wrap(escape.Line(note), width-2) {
			lines = append(lines, " "+n.theme.warn.Render(line))
		}
	}
	if more := len(lines) - maxNotesShown; more > 0 {
		rest := fmt.Sprintf("%d more lines; atelier log has what was left out", more)
		lines = append(lines[:maxNotesShown], " "+n.theme.dim.Render(rest))
	}
	return lines
}
