package tui

import (
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"
)

type keyGroup struct {
	title string
	keys  []binding
}

const paneGroup = "In a side pane"

// keyGroups lists the keys that this user has, for the help view and the manual.
func (a *app) keyGroups() []keyGroup {
	prefixTwice := binding{keys: a.Prefix, help: "Send the prefix itself to the session"}
	groups := a.prefixKeys()
	groups[0].keys = append(groups[0].keys, prefixTwice)
	for i := range groups {
		groups[i].title = "After " + a.Prefix + ": " + groups[i].title
	}
	groups = append(groups, []keyGroup{
		{paneGroup, slices.Concat(a.egress.list.commonKeys(), a.paneKeys())},
		{"In the Egress pane", a.egress.list.ownKeys()},
		{"In the Denials pane", a.denials.list.ownKeys()},
		{timelineGroup, a.timelineKeys()},
		{"On the board", ownKeys(newBoard(a).menu.keys)},
		{"In the list of workspaces", ownKeys(a.workspaces.menu().keys)},
		{"In the list of rules", ownKeys(newRulesView(a).menu.keys)},
		{"In the list of people", ownKeys(a.peopleMenu().keys)},
		{"In the scrollback", a.scrollKeys()},
		a.commonGroup(),
		{"When a session has ended", a.endedKeys()},
	}...)
	return a.usable(groups)
}

func (a *app) commonGroup() keyGroup {
	return keyGroup{"In any list or text", append(movementKeys(nil, nil), a.paletteBinding())}
}

// ownKeys picks the keys that a view has help for, apart from those that every view has.
func ownKeys(keys []binding) []binding {
	movement := movementKeys(nil, nil)
	return slices.DeleteFunc(slices.Clone(keys), func(b binding) bool {
		return b.help == "" || b.keys == paletteKey || slices.ContainsFunc(movement, b.isSame)
	})
}

// usable leaves out the keys that this user may not use.
func (a *app) usable(groups []keyGroup) []keyGroup {
	for i, group := range groups {
		groups[i].keys = slices.DeleteFunc(slices.Clone(group.keys), func(b binding) bool { return !a.mayUse(b) })
	}
	return slices.DeleteFunc(groups, func(group keyGroup) bool { return len(group.keys) == 0 })
}

func (a *app) showHelp() tea.Cmd { return a.showHelpOn("") }

func (a *app) showHelpOn(title string) tea.Cmd { return a.showKeys(a.keyGroups(), title) }

func (a *app) showHelpFor(o *overlay) tea.Cmd {
	return a.showKeys(a.usable([]keyGroup{{o.title, ownKeys(o.keys)}, a.commonGroup()}), "")
}

// helpView sets groups of keys on pages that each fit the window.
type helpView struct {
	*app
	groups      []keyGroup
	page, pages int
	// wanted is the title of the group to open at, until the pages are known.
	wanted string
}

func (a *app) showKeys(groups []keyGroup, openAt string) tea.Cmd {
	v := &helpView{app: a, groups: groups, wanted: openAt}
	turn := func(by int) func() tea.Cmd { return do(func() { v.page = clamp(v.page+by, 0, v.pages-1) }) }
	hasNext, hasPrevious := func() bool { return v.page < v.pages-1 }, func() bool { return v.page > 0 }
	return a.open(&overlay{
		title: "Keys", full: true, view: v.view,
		footNote: func() string { return choose(v.pages > 1, fmt.Sprintf("page %d of %d", v.page+1, v.pages), "") },
		point:    func(_, wheel int) { turn(wheel)() },
		keys: []binding{
			{keys: "right space j down pgdown ctrl+f", label: "→", hint: "next page", when: hasNext, whyNot: "This is the last page", run: turn(1)},
			{keys: "left k up pgup ctrl+b", label: "←", hint: "previous page", when: hasPrevious, whyNot: "This is the first page", run: turn(-1)},
			{keys: "g home", run: turn(-toEnd)},
			{keys: "G end", run: turn(toEnd)},
			{keys: helpKey, run: with(a.refuse, "These are the keys")},
		},
	})
}

func (v *helpView) view(width, height int) []string {
	const leastColumn = 56
	across := max(width/leastColumn, 1)
	width /= across
	columns, wantedIn := v.columns(width-2, max(height, 1))
	v.pages = (len(columns) + across - 1) / across
	if v.wanted != "" {
		v.page, v.wanted = wantedIn/across, ""
	}
	v.page = clamp(v.page, 0, v.pages-1)
	lines := make([]string, max(height, 1))
	for x, column := range columns[v.page*across : min((v.page+1)*across, len(columns))] {
		for y, line := range column {
			lines[y] = v.pad(lines[y], x*width) + line
		}
	}
	return lines
}

// columns keeps the groups in order, and breaks only one that is higher than a column.
// It also returns the column in which the wanted group begins.
func (v *helpView) columns(width, height int) (columns [][]string, wantedIn int) {
	for _, group := range v.groups {
		lines := v.groupLines(group, width)
		last := len(columns) - 1
		joins := last >= 0 && len(columns[last])+1+len(lines) <= height
		if !joins {
			last++
		}
		if group.title == v.wanted {
			wantedIn = last
		}
		if joins {
			columns[last] = slices.Concat(columns[last], []string{""}, lines)
		} else {
			columns = slices.AppendSeq(columns, slices.Chunk(lines, height))
		}
	}
	return columns, wantedIn
}

func (v *helpView) groupLines(group keyGroup, width int) []string {
	keysWidth := 8
	for _, b := range group.keys {
		keysWidth = max(keysWidth, v.measure(b.shownKeys())+2)
	}
	lines := []string{v.theme.bold.Render(group.title)}
	for _, b := range group.keys {
		keys := v.theme.key.Render(b.shownKeys())
		for _, line := range wrap(b.help, width-keysWidth) {
			lines = append(lines, v.pad(keys, keysWidth)+line)
			keys = ""
		}
	}
	return lines
}
