package tui

import tea "charm.land/bubbletea/v2"

func (v *changesView) keys() []binding {
	ready := func() bool { return !v.busy }
	hasRows := func() bool { return ready() && len(v.rows) > 0 }
	hasCommits := func() bool { return ready() && len(v.review.Histories) > 0 }
	hasHunks := func() bool { return v.hunks() > 1 }
	onFile := func() bool { return ready() && v.patch.loaded && v.row().history == nil }
	onRef := func() bool { return ready() && v.patch.loaded && v.row().inOtherRef() }
	onHunk := func() bool { return onFile() && hasHunks() && v.row().change.Letter() == "M" }

	applyAll := func() tea.Cmd { return v.applyWithCommits(v.filesAndCommits()) }
	applyFile := func() tea.Cmd { return v.applyFile(v.selectedFile()) }
	applyRef := func() tea.Cmd { return v.applyWithCommits(v.selectedRef()) }
	applyHunk := func() tea.Cmd { return v.applyFile(v.selectedHunk()) }
	discardAll := func() tea.Cmd { return v.discard(v.review.All(v.Name)) }
	discardFile := func() tea.Cmd { return v.discard(v.selectedFile()) }
	discardRef := func() tea.Cmd { return v.discard(v.selectedRef()) }
	discardHunk := func() tea.Cmd { return v.discard(v.selectedHunk()) }

	return []binding{
		{keys: "A", hint: "apply all", help: "Apply the commits and every ordinary change", decides: true, when: hasRows, run: applyAll},
		{keys: "a", hint: "apply file", help: "Apply this file", decides: true, when: onFile, run: applyFile},
		{keys: "a", hint: "bring", help: "Bring this branch, tag or stash to the project", decides: true, when: onRef, run: applyRef},
		{keys: "s", hint: "apply hunk", help: "Apply this hunk", decides: true, when: onHunk, run: applyHunk},
		{keys: "x", hint: "discard", help: "Discard this file's change", decides: true, when: onFile, run: discardFile},
		{keys: "x", hint: "discard", help: "Discard this branch, tag or stash", decides: true, when: onRef, run: discardRef},
		{keys: "z", help: "Discard this hunk", decides: true, when: onHunk, run: discardHunk},
		{keys: "X", help: "Discard everything", decides: true, when: hasRows, run: discardAll},
		{keys: "b", help: "Put the commits on a new branch", decides: true, when: hasCommits, run: v.askBranch},
		{keys: "u", hint: "undo", help: "Undo the last apply or discard", decides: true, when: ready, run: v.undo},
		{keys: "n ]", hint: "next hunk", help: "Go to the next hunk", when: hasHunks, run: do(func() { v.moveHunk(1) })},
		{keys: "p [", help: "Go to the previous hunk", when: hasHunks, run: do(func() { v.moveHunk(-1) })},
		{keys: "r", help: "Show the newest work", when: ready, run: v.reload},
		{keys: "j down", help: "Go to the next file", run: with(v.move, 1)},
		{keys: "k up", help: "Go to the previous file", run: with(v.move, -1)},
		{keys: "g home", help: "Go to the first file", run: with(v.move, -toEnd)},
		{keys: "G end", help: "Go to the last file", run: with(v.move, toEnd)},
		{keys: "space pgdown ctrl+f", hint: "scroll", help: "Scroll the patch down", run: do(func() { v.patch.scroll(v.patch.page) })},
		{keys: "pgup ctrl+b", help: "Scroll the patch up", run: do(func() { v.patch.scroll(-v.patch.page) })},
		{keys: helpKey, hint: "help", help: "List the keys", run: v.listKeys},
	}
}

func (v *changesView) listKeys() tea.Cmd {
	var lines []string
	for _, b := range v.overlay.keys {
		lines = append(lines, v.fit(v.theme.key.Render(b.keys), 22)+b.help)
	}
	return v.ask("Keys of the changes view", lines)
}
