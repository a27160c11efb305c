package tui

import (
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/escape"
)

// notice is a short message in place of the hint bar.
type notice struct {
	text  string
	until time.Time
	// besideHints leaves the rest of the bar to the hints.
	besideHints bool
}

const noticeTime = 4 * time.Second

// say shows plain text in the hint bar for a moment.
func (a *app) say(text string) tea.Cmd {
	a.notice = notice{text: a.theme.good.Render("✓ ") + escape.Line(text), until: time.Now().Add(noticeTime)}
	return nil
}

// mention is say for what is neither a success nor a failure.
func (a *app) mention(text string) {
	a.notice = notice{text: a.theme.info.Render("• ") + escape.Line(text), until: time.Now().Add(noticeTime)}
}

// refuse is say for something that cannot be done.
func (a *app) refuse(reason string) tea.Cmd {
	a.notice = notice{text: a.theme.bad.Render("✗ ") + escape.Line(reason), until: time.Now().Add(2 * noticeTime)}
	return nil
}

// fail shows an error: in the hint bar if it fits, and otherwise in full.
func (a *app) fail(err error) tea.Cmd {
	if a.fitsNotice(err.Error()) {
		return a.refuse(err.Error())
	}
	return a.ask("That did not work", []string{escape.Block(err.Error())})
}

func (a *app) fitsNotice(text string) bool {
	const signAndMargins = 4
	return a.measure(escape.Line(text))+signAndMargins <= a.width
}
