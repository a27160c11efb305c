package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
)

func (v *changesView) keys() []binding {
	ready := func() bool { return !v.busy }
	hasRows := func() bool { return ready() && !v.review.Empty() }
	hasCommits := func() bool { return ready() && len(v.review.Histories) > 0 }
	hasHunks := func() bool { return v.hunks() > 1 }
	onFile := func() bool { return ready() && v.patch.loaded && v.row().history == nil }
	onRef := func() bool { return ready() && v.patch.loaded && v.row().inOtherRef() }
	onHunk := func() bool { return onFile() && hasHunks() && v.row().change.Letter() == "M" && !v.row().isPartial() }
	onPart := func() bool { return v.row().isPartial() }
	onConflict := func() bool {
		return onFile() && (v.row().change.Conflict != "" || v.review.Unresolved[v.row().change.Path])
	}
	onSeen := func() bool { return onFile() && v.review.HasSeen(v.row().change) }
	loaded := func() bool { return v.patch.loaded }
	searched := func() bool { return loaded() && v.pattern != nil }
	hasRemarks := func() bool { return ready() && len(v.remarks.unsent) > 0 }
	hasSeen := func() bool { return !v.onlyNew && len(v.review.Seen) > 0 }
	onlyNew := func() bool { return v.onlyNew }

	onRefused := func() bool { return onFile() && v.row().change.Refused != "" }
	onTwoSides := func() bool { return onFile() && v.row().change.Conflict != "" }
	allHint := func() string { return choose(len(v.review.Files)+len(v.review.Histories) > 0, "apply all", "") }
	const (
		noChange = "There is no change"
		noFile   = "That is for a file, a branch, a tag or a stash; A and X take the commits too"
		noHunk   = "That is for an edited file with several hunks"
		oneHunk  = "This has no other hunk"
	)

	applyAll := func() tea.Cmd { return v.applyWithCommits(v.filesAndCommits()) }
	applyFile := func() tea.Cmd { return v.applyFile(v.selectedFile()) }
	applyRef := func() tea.Cmd { return v.applyWithCommits(v.selectedRef()) }
	applyHunk := func() tea.Cmd { return v.applyFile(v.selectedHunk()) }
	discardAll := func() tea.Cmd { return v.discard(v.review.All(v.Name)) }
	discardFile := func() tea.Cmd { return v.discard(v.selectedFile()) }
	discardRef := func() tea.Cmd { return v.discard(v.selectedRef()) }
	discardHunk := func() tea.Cmd { return v.discard(v.selectedHunk()) }

	// Where a key has several bindings, the first that applies counts. Only one of them has help.
	return []binding{
		{keys: "R", hint: "ask the agent", help: "Ask the agent to resolve this conflict", decides: true, when: onConflict, run: v.askToResolve},
		{keys: "R", when: ready, run: with(v.refuse, "This file has no conflict to resolve")},
		{keys: "P", hint: "paste remarks", help: "Paste the remarks to the agent, for you to send", decides: true, when: hasRemarks, run: v.pasteRemarks},
		{keys: "P", decides: true, when: ready, run: v.pasteRemarks},
		{keys: "f", hint: "find next", help: "Go to the next match", when: searched, run: with(v.findNext, 1)},
		{keys: "F", help: "Go to the previous match", when: searched, run: with(v.findNext, -1)},
		{keys: "f F", run: with(v.refuse, noSearch)},
		{keys: "i", hint: "show all", when: onlyNew, run: v.toggleOnlyNew},
		{keys: "A", hint: "apply all", hintNow: allHint, help: "Apply the commits and every ordinary change", decides: true, when: hasRows, whyNot: noChange, run: applyAll},
		{keys: "a", decides: true, when: onRefused, run: applyFile},
		{keys: "a", hint: "choose a side", decides: true, when: onTwoSides, run: applyFile},
		{keys: "a", hint: "apply file", help: "Apply this file", decides: true, when: onFile, whyNot: noFile, run: applyFile},
		{keys: "a", hint: "bring", help: "Bring this branch, tag or stash to the project", decides: true, when: onRef, run: applyRef},
		{keys: "s", hint: "apply hunk", help: "Apply this hunk", decides: true, when: onHunk, whyNot: noHunk, run: applyHunk},
		{keys: "v", hint: "not seen", decides: true, when: onSeen, run: v.toggleSeen},
		{keys: "v", hint: "seen", help: "Mark this file as seen, or take the mark off", decides: true, when: onFile, whyNot: "Only a file can be marked", run: v.toggleSeen},
		{keys: "c", hint: "remark", help: "Remark on the chosen line", decides: true, when: loaded, run: v.askRemark},
		{keys: "x", hint: "discard", help: "Discard this file's change", decides: true, when: onFile, whyNot: noFile, run: discardFile},
		{keys: "x", hint: "discard", help: "Discard this branch, tag or stash", decides: true, when: onRef, run: discardRef},
		{keys: "z", help: "Discard this hunk", decides: true, when: onHunk, whyNot: noHunk, run: discardHunk},
		{keys: "s z", when: onPart, run: with(v.refuse, "This is only what is new of the file; i shows the hunks that can be chosen")},
		{keys: "X", help: "Discard everything", decides: true, when: hasRows, whyNot: noChange, run: discardAll},
		{keys: "b", help: "Put the commits on a new branch", decides: true, when: hasCommits, whyNot: "There are no commits", run: v.askBranch},
		{keys: "u", hint: "undo", help: "Undo the last apply or discard", decides: true, when: ready, run: v.undo},
		{keys: "i", hint: "only new", help: "Show only what is new since your marks, or all", when: hasSeen, run: v.toggleOnlyNew},
		{keys: "i", run: with(v.refuse, "All of it is new; v marks a file as seen")},
		{keys: "/", hint: "search", help: "Search all the changes", when: loaded, run: v.askSearch},
		{keys: "C", help: "List the remarks, to edit or remove one", decides: true, run: v.listRemarks},
		{keys: "J shift+down", label: "J/K", hint: "line", help: "Choose the next or the previous line", run: do(func() { v.patch.goToLine(v.patch.cursor + 1) })},
		{keys: "K shift+up", run: do(func() { v.patch.goToLine(v.patch.cursor - 1) })},
		{keys: "+ =", hint: "context", help: "Show more context", when: loaded, run: with(v.changeContext, 1)},
		{keys: "-", help: "Show less context", when: loaded, run: with(v.changeContext, -1)},
		{keys: "n ]", hint: "next hunk", help: "Go to the next hunk", when: hasHunks, whyNot: oneHunk, run: do(func() { v.moveHunk(1) })},
		{keys: "p [", help: "Go to the previous hunk", when: hasHunks, whyNot: oneHunk, run: do(func() { v.moveHunk(-1) })},
		{keys: timelineKey, help: "Go to the call that last changed this file, in the timeline", when: v.hasTurn, whyNot: "No tool call is known to have changed this", run: v.showTurn},
		{keys: "r", help: "Show the newest work", when: ready, run: v.reload},
		{keys: "j down", help: "Go to the next file", run: with(v.move, 1)},
		{keys: "k up", help: "Go to the previous file", run: with(v.move, -1)},
		{keys: "g home", help: "Go to the first file", run: with(v.move, -toEnd)},
		{keys: "G end", help: "Go to the last file", run: with(v.move, toEnd)},
		{keys: "space pgdown ctrl+f", hint: "scroll", help: "Scroll the patch down", run: do(func() { v.patch.scroll(v.patch.page) })},
		{keys: "pgup ctrl+b", help: "Scroll the patch up", run: do(func() { v.patch.scroll(-v.patch.page) })},
		{keys: helpKey, hint: "help", run: func() tea.Cmd { return v.showKeys(v.keyGroups(), "") }},
	}
}

// excuse explains every key that does nothing while there is no patch to act on.
func (v *changesView) excuse() string {
	switch {
	case v.busy || len(v.rows) > 0 && !v.patch.loaded:
		return "The changes are still being read; press it again"
	case len(v.rows) == 0:
		return "No change is on show"
	}
	return ""
}

// keyGroups sorts the keys for the help.
func (v *changesView) keyGroups() []keyGroup {
	all := v.keys()
	group := func(title, keys string) keyGroup {
		g := keyGroup{title: "In the review: " + title}
		for key := range strings.FieldsSeq(keys) {
			g.keys = append(g.keys, slices.DeleteFunc(slices.Clone(all), func(b binding) bool { return b.help == "" || !b.has(key) })...)
		}
		return g
	}
	return []keyGroup{
		group("apply and discard", "A a s b X x z u"),
		group("remarks and marks", "c C P R v i"),
		group("moving", "j k g G n p J space pgup"),
		group("reading", "+ - / f F l r"),
	}
}
