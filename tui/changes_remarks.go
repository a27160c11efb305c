package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/escape"
	"atelier/sessions/lazy"
	"atelier/sessions/workspace/review"
)

// remarks are what the user has to say about a workspace's changes.
type remarks struct {
	unsent []remark
	// pasted is the last message. It is kept because nothing tells whether the agent's prompt has taken it.
	pasted []remark
}

type remark struct {
	place
	text string
}

// place is a line of one version of a file.
type place struct {
	file    string
	line    int
	removed int    // the old number of a removed line
	version string // the hash of its content, or empty for a whole commit
	commit  string
}

var plainName = lazy.Regexp(`^[A-Za-z0-9_.][A-Za-z0-9_./-]*$`)

// quoteName keeps a name that the guest chose on one line, and apart from the user's words.
func quoteName(name string) string {
	if plainName().MatchString(name) {
		return name
	}
	// A shell would expand these within the quotes.
	return strings.NewReplacer("$", `\x24`, "`", `\x60`, "!", `\x21`).Replace(strconv.Quote(name))
}

func (p place) String() string {
	text := fmt.Sprintf("%s:%d", quoteName(p.file), p.line)
	if p.removed > 0 {
		text += fmt.Sprintf(" (removed line %d)", p.removed)
	}
	if p.commit != "" {
		text += " in commit " + quoteName(p.commit)
	}
	return text
}

// remarksMessage has only places and the user's words, and ends with no line break.
func remarksMessage(list []remark) string {
	lines := []string{"Remarks on your changes:"}
	for _, r := range list {
		lines = append(lines, "- "+r.String()+": "+escape.Line(r.text))
	}
	return strings.Join(lines, "\n")
}

func (v *changesView) placeOf(line patchLine) (_ place, exists bool) {
	row := v.row()
	p := place{file: line.file, line: line.at, version: string(row.change.New.Hash)}
	if line.Role == review.Removed {
		p.removed = line.Old
	}
	if row.commit != nil {
		p.commit = row.commit.ID[:8]
	} else if row.history != nil {
		p.commit = row.history.Head[:min(len(row.history.Head), 8)]
	}
	return p, line.isCode() && !line.rival
}

func (v *changesView) remarkOn(line patchLine) (remark, bool) {
	at, exists := v.placeOf(line)
	return find(v.remarks.unsent, func(r remark) bool { return exists && r.place == at })
}

// askRemark adds a remark on the chosen line, or edits the one that it has. If that line takes
// none it goes on to the next that does, since what is typed with no prompt would run as keys.
func (v *changesView) askRemark() tea.Cmd {
	for step := range v.patch.lines {
		index := (v.patch.cursor + step) % len(v.patch.lines)
		line := v.patch.lines[index]
		if at, exists := v.placeOf(line); exists && line.file != "" {
			v.patch.goToLine(index)
			old, _ := v.remarkOn(line)
			return v.editRemark(remark{at, old.text})
		}
	}
	return v.refuse("This has no line of the workspace's to take a remark")
}

func (v *changesView) editRemark(old remark) tea.Cmd {
	return v.promptBelow("Remark on "+old.String(), old.text, func(text string) tea.Cmd {
		list := remove(v.remarks.unsent, old)
		if text = strings.TrimSpace(text); text != "" {
			list = append(list, remark{old.place, text})
		}
		slices.SortStableFunc(list, func(a, b remark) int { return cmp.Or(strings.Compare(a.file, b.file), a.line-b.line) })
		v.remarks.unsent = list
		return nil
	})
}

func (v *changesView) listRemarks() tea.Cmd {
	if len(v.remarks.unsent) == 0 {
		return v.refuse("There are no remarks; c makes one on the chosen line")
	}
	return v.open(v.remarkMenu())
}

func (v *changesView) remarkMenu() *overlay {
	m := newMenu(v.app, "Remarks", func() []remark { return v.remarks.unsent }, []column[remark]{
		{head: "PLACE", text: func(r remark) string { return v.theme.dim.Render(r.String()) }},
		{head: "REMARK", text: func(r remark) string { return escape.Line(r.text) }},
	})
	m.empty = "There are no remarks"
	hasRemarks := func() bool { return len(v.remarks.unsent) > 0 }
	m.keys = append(m.keys, binding{keys: "P", hint: "paste to the agent", help: "Paste them to the agent, for you to send", when: hasRemarks, run: v.closing(m.overlay, v.pasteRemarks)})
	m.bind(binding{keys: "enter", hint: "edit", help: "Edit the selected remark"}, v.editRemark)
	m.bind(binding{keys: "x", hint: "remove", help: "Remove the selected remark"}, func(r remark) tea.Cmd {
		v.remarks.unsent = remove(v.remarks.unsent, r)
		return nil
	})
	return m.overlay
}

// pasteRemarks pastes the new remarks, or with none the last ones again.
func (v *changesView) pasteRemarks() tea.Cmd {
	list := slices.Clone(v.remarks.unsent)
	if len(list) == 0 {
		list = v.remarks.pasted
	}
	if len(list) == 0 {
		return v.refuse("There are no remarks; c makes one on the chosen line")
	}
	return v.tellAgent(suggestion{text: remarksMessage(list), pasted: func() {
		v.remarks.pasted = list
		v.remarks.unsent = slices.DeleteFunc(v.remarks.unsent, func(r remark) bool { return slices.Contains(list, r) })
	}})
}
