package tui

import (
	"slices"

	tea "charm.land/bubbletea/v2"
)

type keyGroup struct {
	title string
	keys  []binding
}

// keyGroups lists the keys that this user has, for the help view and the manual.
func (a *app) keyGroups() []keyGroup {
	prefixTwice := binding{keys: a.Prefix, help: "Send the prefix itself to the session"}
	groups := a.prefixKeys()
	groups[0].keys = append(groups[0].keys, prefixTwice)
	for i := range groups {
		groups[i].title = "After " + a.Prefix + ": " + groups[i].title
	}
	groups = append(groups, []keyGroup{
		{"In a side pane", slices.Concat(a.egress.list.commonKeys(), a.paneKeys())},
		{"In the Egress pane", a.egress.list.ownKeys},
		{"In the Denials pane", a.denials.list.ownKeys},
		{"In the scrollback", a.scrollKeys()},
		{"In any list or text", movementKeys(nil, nil)},
		{"When a session has ended", a.endedKeys()},
	}...)
	for i, group := range groups {
		groups[i].keys = slices.DeleteFunc(slices.Clone(group.keys), func(b binding) bool { return !a.mayUse(b) })
	}
	return slices.DeleteFunc(groups, func(group keyGroup) bool { return len(group.keys) == 0 })
}

func (a *app) showHelp() tea.Cmd {
	return a.open(&overlay{title: "Keys", full: true, view: a.helpLines})
}

// helpLines sets the groups in as many columns as fit.
func (a *app) helpLines(width, _ int) (lines []string) {
	const columnWidth, keysWidth = 56, 14
	columns := make([][]string, max(width/columnWidth, 1))
	width /= len(columns)
	for _, group := range a.keyGroups() {
		shortest := &columns[0]
		for i := range columns {
			if len(columns[i]) < len(*shortest) {
				shortest = &columns[i]
			}
		}
		*shortest = append(*shortest, "", a.theme.bold.Render(group.title))
		for _, b := range group.keys {
			keys := a.theme.key.Render(b.shownKeys())
			for _, line := range wrap(b.help, width-keysWidth-2) {
				*shortest = append(*shortest, a.fit(keys, keysWidth)+line)
				keys = ""
			}
		}
	}
	for x, column := range columns {
		for y, line := range column {
			if y == len(lines) {
				lines = append(lines, "")
			}
			lines[y] = a.fit(lines[y], x*width) + line
		}
	}
	return lines
}
