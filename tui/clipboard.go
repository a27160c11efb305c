package tui

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/atotto/clipboard"
	"github.com/dustin/go-humanize/english"

	"atelier/sessions/escape"
)

// copyOffer is text that a program would like on the clipboard.
type copyOffer struct {
	text  string
	until time.Time
}

const copyOfferTime = time.Minute

func (o copyOffer) stands() bool { return time.Now().Before(o.until) }

func (a *app) copyOfferSegment() segment {
	if !a.copyOffer.stands() {
		return segment{}
	}
	offered := a.theme.info.Render("copy offered")
	return segment{offered + " " + a.theme.key.Render(a.Prefix+" y"), offered}
}

func (a *app) askCopy() tea.Cmd {
	if !a.copyOffer.stands() {
		return a.refuse("No program has offered anything to copy")
	}
	// Control characters are dropped. Pasted into a shell on the host, they could end the bracketed
	// paste, and what follows would count as typed.
	text := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, a.copyOffer.text)
	a.copyOffer = copyOffer{}
	size := fmt.Sprintf("The session offers %s on %s:", characters(text), english.Plural(strings.Count(text, "\n")+1, "line", ""))
	return a.ask("Put this on your clipboard?", []string{a.theme.dim.Render(size), "", escape.Block(text)},
		binding{keys: "y", hint: "copy", help: "Copy it", run: with(a.copy, text)})
}

func characters(text string) string {
	return english.Plural(utf8.RuneCountInString(text), "character", "")
}

// copy puts text on the user's clipboard. Only the user's own action may lead here.
func (a *app) copy(text string) tea.Cmd {
	if text == "" {
		return nil
	}
	a.say("Copied " + characters(text))
	if a.Remote {
		return tea.SetClipboard(text)
	}
	// Both ways are tried, and either may fail: some terminals ignore the request, and in an SSH
	// login there is no desktop clipboard.
	onDesktop := func() tea.Msg {
		_ = writeClipboard(text)
		return nil
	}
	return tea.Batch(tea.SetClipboard(text), onDesktop)
}

// writeClipboard is a variable so that tests leave the desktop's clipboard alone.
var writeClipboard = clipboard.WriteAll
