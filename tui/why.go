package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// showWhy opens the explanation of any event.
func (a *app) showWhy(seq uint64) tea.Cmd {
	return call(a, control.Why.Call, seq, ifStillHere(a, a.openWhy))
}

func (a *app) openWhy(why control.Explanation) tea.Cmd { return a.open(a.whyView(why)) }

func (a *app) whyView(why control.Explanation) *overlay {
	hasSession := func() bool { return why.Session != "" }
	hasCage := func() bool { return a.isRunning(why.Session) }
	var shortened, inFull bool
	return &overlay{
		title: "Why", full: true, snug: true,
		note: func() string { return a.theme.dim.Render(fmt.Sprint("atelier why ", why.Seq)) },
		view: func(width, height int) (lines []string) {
			if inFull {
				height = toEnd
			}
			lines, shortened = a.explanation(why, min(width, 110), height)
			return lines
		},
		keys: []binding{
			{keys: "+ =", hint: "in full", help: "Show the explanation in full", when: func() bool { return shortened }, whyNot: "This is all of it", run: do(func() { inFull = true })},
			{keys: "a", hint: "allow", help: "Add the setting that allows this", decides: true, when: func() bool { return why.Grant != nil }, whyNot: "No setting allows this", run: with(a.askGrant, why)},
			{keys: "t", hint: "try in its cage", help: "Open a shell in its cage", decides: true, when: hasCage, whyNot: "No running session has that cage", run: with(a.joinCage, why.Session)},
			{keys: "v", hint: "screen then", help: "Show the screen as it was then", decides: true, when: hasSession, whyNot: "This event is no session's", run: with(a.showScreenAt, why.Seq)},
		},
	}
}

// explanation is shortened until the fix is in sight. It reports whether any text is left out.
func (a *app) explanation(why control.Explanation, width, height int) (lines []string, shortened bool) {
	draw := func(command, story limit) []string {
		limits := map[string]limit{commandLabel: command, storyLabel: story}
		lines := append([]string{""}, wrapTo(a.theme.bold.Render(why.Title), width, max(command.rowsEach, 2))...)
		for _, p := range why.Paragraphs {
			lines = append(append(lines, ""), a.paragraph(p, width, cmp.Or(limits[p.Label], noLimit))...)
		}
		return append(lines, "")
	}
	withoutBlanks := func(lines []string) []string { return slices.DeleteFunc(slices.Clone(lines), isEmpty) }
	all := draw(noLimit, noLimit)
	short := draw(limit{toEnd, 1}, noLimit)
	for _, lines = range [][]string{
		all, short, withoutBlanks(short),
		withoutBlanks(draw(limit{2, 1}, noLimit)),
		withoutBlanks(draw(limit{1, 1}, limit{toEnd, 2})),
		withoutBlanks(draw(limit{1, 1}, limit{toEnd, 1})),
	} {
		if len(lines) <= height {
			break
		}
	}
	return lines, !slices.Equal(withoutBlanks(lines), withoutBlanks(all))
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
	return call(a, control.ScreenAt.Call, seq, ifStillHere(a, func(text string) tea.Cmd {
		return a.open(&overlay{title: fmt.Sprint("The screen at event ", seq), full: true, top: toEnd, // the latest is at the bottom
			view: func(int, int) []string { return strings.Split(strings.TrimRight(text, "\n"), "\n") }})
	}))
}
