package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/escape"
)

const paletteKey = ":"

// actions lists what the user can do from anywhere: the prefix's keys, and showing each session.
func (a *app) actions() []binding {
	actions := slices.DeleteFunc(slices.Clone(a.bindings), func(b binding) bool { return !a.mayUse(b) || b.run == nil || b.keys == paletteKey })
	for _, s := range a.state.Sessions {
		actions = append(actions, binding{help: escape.Line("Show session " + s.ID + " " + s.Name), run: with(a.show, s)})
	}
	return actions
}

// showPalette finds an action by some of its words, in any order.
func (a *app) showPalette() tea.Cmd {
	const mostRows, keyWidth = 12, 8
	input := newLineInput(a.theme, "")
	var m *menu[binding]
	query := ""
	matching := func() []binding {
		if typed := strings.ToLower(input.model.Value()); typed != query {
			query, m.position = typed, listPosition{}
		}
		return slices.DeleteFunc(a.actions(), func(b binding) bool {
			text := strings.ToLower(b.help + " " + b.hint)
			return slices.ContainsFunc(strings.Fields(query), func(word string) bool { return !strings.Contains(text, word) })
		})
	}
	m = newMenu(a, "Find an action", matching, func(b binding, _ int) string {
		if !b.applies() {
			return a.theme.dim.Render(a.fit(b.firstKey(), keyWidth) + b.help)
		}
		return a.fit(a.theme.key.Render(b.firstKey()), keyWidth) + b.help
	})
	move := func(by int) func() tea.Cmd { return do(func() { m.position.move(by, len(matching())) }) }
	m.full, m.input = false, input
	m.keys = []binding{{keys: "down ctrl+n tab", run: move(1)}, {keys: "up ctrl+p shift+tab", label: "↑↓", hint: "choose", run: move(-1)}}
	m.bind(binding{keys: "enter", hint: "do it", whyNot: "No action has those words"}, func(b binding) tea.Cmd {
		if !b.applies() {
			return a.refuse(b.whyNot)
		}
		a.close(m.overlay)
		return b.run()
	})
	list := m.view
	m.view = func(width, height int) []string {
		lines := list(width, clamp(height-1, 0, mostRows))
		return append(lines, input.view(width, 1)...)
	}
	return a.open(m.overlay)
}
