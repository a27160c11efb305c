package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// showWhy opens the explanation of any event.
func (a *app) showWhy(seq uint64) tea.Cmd {
	return call(a, control.Why.Call, seq, func(why control.Explanation) tea.Cmd {
		hasSession := func() bool { return why.Session != "" }
		hasCage := func() bool { return a.isRunning(why.Session) }
		return a.open(&overlay{
			title: "Why", full: true, snug: true,
			note: func() string { return a.theme.dim.Render(fmt.Sprint("atelier why ", seq)) },
			view: func(width, height int) []string { return a.explanation(why, min(width, 110), height) },
			keys: []binding{
				{keys: "a", hint: "allow", decides: true, when: func() bool { return why.Grant != nil }, whyNot: "No setting allows this", run: with(a.askGrant, why)},
				{keys: "t", hint: "try in its cage", decides: true, when: hasCage, whyNot: "No running session has that cage", run: with(a.joinCage, why.Session)},
				{keys: "v", hint: "screen then", decides: true, when: hasSession, whyNot: "This event is no session's", run: with(a.showScreenAt, seq)},
			},
		})
	})
}

// explanation does without blank lines where they would push the fix out of sight.
func (a *app) explanation(why control.Explanation, width, height int) []string {
	lines := append([]string{""}, wrap(a.theme.bold.Render(why.Title), width)...)
	for _, paragraph := range why.Paragraphs {
		lines = append(lines, "")
		label := paragraph.Label
		for text := range strings.SplitSeq(paragraph.Text, "\n") {
			lines = append(lines, a.field(label, text, width)...)
			label = ""
		}
	}
	if len(lines) >= height {
		return slices.DeleteFunc(lines, isEmpty)
	}
	return append(lines, "")
}

func (a *app) askGrant(why control.Explanation) tea.Cmd {
	accept := func() tea.Cmd {
		return call(a, control.Accept.Call, control.AcceptRequest{Seq: why.Seq, By: a.Name}, func(outcome string) tea.Cmd {
			a.closeAll()
			session, listed := a.session(why.Session)
			if listed && session.Terminal && !session.Service && (session.State == control.Exited || why.Grant.Key == "registries") {
				return a.confirmRestart(session, "The setting is added, and "+a.theme.bold.Render(escape.Line(session.Name))+" needs a new cage to use it.")
			}
			return a.say(outcome)
		})
	}
	return a.ask("Add this to atelier.toml?", []string{a.theme.bold.Render(escape.Line(why.Grant.Line))},
		binding{keys: "y", hint: "add it", help: "Add it", run: accept})
}

func (a *app) showScreenAt(seq uint64) tea.Cmd {
	return call(a, control.ScreenAt.Call, seq, func(text string) tea.Cmd {
		return a.open(&overlay{title: fmt.Sprint("The screen at event ", seq), full: true,
			view: func(int, int) []string { return strings.Split(text, "\n") }})
	})
}
