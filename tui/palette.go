package tui

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/escape"
)

const paletteKey = ":"

// actions lists what the user can do: with the prefix's keys, with those of the view that they are in,
// and showing each session.
func (a *app) actions(here []binding) (actions []binding) {
	listed := map[string]bool{}
	add := func(b binding) {
		if a.mayUse(b) && b.run != nil && b.help != "" && b.keys != paletteKey && !listed[b.help] {
			listed[b.help] = true
			actions = append(actions, b)
		}
	}
	for _, b := range movementKeys(nil, nil) {
		listed[b.help] = true
	}
	anywhere := func(run func() tea.Cmd) func() tea.Cmd {
		return func() tea.Cmd {
			a.closeAll()
			return run()
		}
	}
	for _, b := range a.bindings {
		if b.run != nil {
			b.label, b.run = a.Prefix+" "+b.firstKey(), anywhere(b.run)
			add(b)
		}
	}
	for _, b := range here {
		b.label = b.firstKey()
		add(b)
	}
	for _, s := range a.state.Sessions {
		add(binding{help: escape.Line("Show session " + s.ID + " " + s.Name), run: anywhere(with(a.show, s))})
	}
	return actions
}

// showPalette finds an action by some of its words, in any order.
func (a *app) showPalette() tea.Cmd {
	const mostRows = 12
	here := a.activeKeys()
	input := newLineInput(a.theme, "")
	var m *menu[binding]
	query := ""
	matching := func() []binding {
		if typed := strings.ToLower(input.model.Value()); typed != query {
			query, m.position = typed, listPosition{}
		}
		return slices.DeleteFunc(a.actions(here), func(b binding) bool {
			return !hasWords(strings.ToLower(b.help+" "+b.shownHint()), strings.Fields(query))
		})
	}
	t := a.theme
	m = newMenu(a, "Find an action", matching, []column[binding]{
		{head: "KEY", text: func(b binding) string { return choose(b.applies(), t.key.Render(b.label), t.dim.Render(b.label)) }},
		{head: "ACTION", text: func(b binding) string { return choose(b.applies(), b.help, t.dim.Render(b.help)) }},
	})
	move := func(by int) func() tea.Cmd { return do(func() { m.move(by) }) }
	m.full, m.headless, m.input, m.empty = false, true, input, "No action has those words"
	m.keys = []binding{{keys: "down ctrl+n tab", run: move(1)}, {keys: "up ctrl+p shift+tab", label: "↑↓", hint: "choose", run: move(-1)}}
	m.bindIf(binding{keys: "enter", hint: "do it"}, binding.applies, func(b binding) tea.Cmd {
		a.close(m.overlay)
		return b.run()
	})
	m.bind(binding{keys: "enter"}, func(b binding) tea.Cmd { return a.refuse(cmp.Or(b.whyNot, "That does not apply here")) })
	m.view = func(width, height int) []string {
		return append(m.draw(width, clamp(height-1, 0, mostRows)), input.view(width, 1)...)
	}
	return a.open(m.overlay)
}
