package tui

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"
)

const paletteKey = ":"

func (a *app) paletteBinding() binding {
	return binding{keys: paletteKey, help: "Find an action by its words", run: a.showPalette}
}

// showPalette finds an action by some of its words, in any order.
func (a *app) showPalette() tea.Cmd {
	const mostRows = 12
	if top := a.topOverlay(); top != nil && top.input != nil && top.dismissed == nil {
		a.close(top) // a prompt, or the palette itself
	}
	here, others := a.actions()
	// Until there are words, a slip onto Enter must not find a view's answer or discard at the top.
	found := slices.Concat(others, here)
	input := newLineInput(a.theme, "")
	var m *menu[action]
	query := ""
	matching := func() []action {
		if typed := input.model.Value(); typed != query {
			query, m.position = typed, listPosition{}
			wanted := wordsOf(query)
			found = slices.Concat(others, here)
			if len(wanted) > 0 {
				found = slices.DeleteFunc(slices.Concat(here, others), func(c action) bool { return !c.hasWords(wanted) })
			}
		}
		return found
	}
	t := a.theme
	m = newMenu(a, "Find an action", matching, []column[action]{
		{head: "KEY", text: func(c action) string { return choose(c.applies(), t.key.Render(c.label), t.dim.Render(c.label)) }},
		{head: "ACTION", text: func(c action) string {
			return choose(c.view == "", "", t.dim.Render(c.view+" › ")) + choose(c.applies(), c.help, t.dim.Render(c.help))
		}},
	})
	move := func(by int) func() tea.Cmd { return do(func() { m.move(by) }) }
	m.full, m.headless, m.input, m.empty = false, true, input, "No action has those words"
	m.keys = []binding{{keys: "down ctrl+n tab", run: move(1)}, {keys: "up ctrl+p shift+tab", label: "↑↓", hint: "choose", run: move(-1)}}
	choice := func(c action) tea.Cmd {
		a.close(m.overlay)
		return c.run()
	}
	m.bindIf(binding{keys: "enter", hint: "go there"}, func(c action) bool { return c.view != "" && c.applies() }, choice)
	m.bindIf(binding{keys: "enter", hint: "do it"}, action.applies, choice)
	m.bind(binding{keys: "enter"}, func(c action) tea.Cmd { return a.refuse(cmp.Or(c.whyNot, "That does not apply here")) })
	m.view = func(width, height int) []string {
		return append(m.draw(width, clamp(height-1, 0, mostRows)), input.view(width, 1)...)
	}
	return a.open(m.overlay)
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// hasWords matches from the start of a word, and across spaces: "rollback" is in "roll back", and not in "scrollback".
func (c action) hasWords(wanted []string) bool {
	words := wordsOf(c.view + " " + c.help + " " + c.hints)
	return !slices.ContainsFunc(wanted, func(word string) bool {
		for i := range words {
			if strings.HasPrefix(strings.Join(words[i:], ""), word) {
				return false
			}
		}
		return true
	})
}
