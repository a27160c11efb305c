package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

func (v *changesView) note() string {
	if v.outdated() {
		return v.theme.warn.Render("there is newer work: ") + v.theme.key.Render("r")
	}
	if v.searching {
		return v.theme.info.Render("searching…")
	}
	notes := []string{v.review.Unapplied()}
	if v.onlyNew {
		notes = append(notes, "only what is new")
	} else if v.seen > 0 {
		notes = append(notes, fmt.Sprint(v.seen, " seen"))
	}
	if count := len(v.remarks.unsent); count > 0 {
		notes = append(notes, review.Count(count, "remark"))
	}
	notes = slices.DeleteFunc(append(notes, v.review.Notes()), isEmpty)
	return choose(len(notes) == 0, "", v.theme.dim.Render(escape.Line(strings.Join(notes, "; "))))
}

// view has the rows on the left, and the selected one's patch on the right.
func (v *changesView) view(width, height int) []string {
	t := v.theme
	if len(v.rows) == 0 {
		text := "This workspace has no unapplied changes"
		if v.busy {
			text = "Reading…"
		} else if !v.review.Empty() {
			text = "Nothing is new since you marked the files as seen; i shows them"
		}
		return v.centered([]string{t.dim.Render(text)}, width, height)
	}
	listWidth := min(clamp(min(width/3, v.widest), 16, 48), width)
	from, to := v.position.window(len(v.rows), height)
	detail := v.detail(max(width-listWidth-3, 1), height)
	lines := make([]string, height)
	for y := range lines {
		i := from + y
		text := ""
		if i < to {
			text = v.rowText(v.rows[i], listWidth-1)
		}
		lines[y] = v.listRow(text, listWidth, i == v.position.selected) + t.dim.Render(" │ ")
		if y < len(detail) {
			lines[y] += detail[y]
		}
	}
	return lines
}

// promptBelow asks for a line of text under the view, which stays in sight.
func (v *changesView) promptBelow(label, text string, done func(string) tea.Cmd) tea.Cmd {
	v.prompt(v.overlay.title, text, done)
	o := v.topOverlay()
	o.full, o.note = true, v.note
	v.patch.follow = true
	o.view = func(width, height int) []string {
		room := max(height-2, 0)
		lines := append(v.view(width, room), make([]string, room)...)[:room]
		rule := v.theme.dim.Render(strings.Repeat("─", max(width-v.measure(label)-1, 0)))
		return append(append(lines, v.theme.bold.Render(label)+" "+rule), o.input.view(width, 1)...)
	}
	return nil
}

func (v *changesView) rowText(row changeRow, width int) string {
	t := v.theme
	indent := ""
	if row.inOtherRef() {
		indent = "  "
	}
	switch {
	case row.isHeading():
		return t.accent.Render("▸ ") + t.bold.Render(escape.Line(row.history.Title()))
	case row.commit != nil:
		return indent + t.warn.Render("● ") + escape.Line(row.commit.Subject)
	case row.history != nil:
		return v.fileText(indent+t.dim.Render("↳ "), row.change, width)
	}
	mark := ""
	if v.review.HasSeen(row.change) {
		mark = t.good.Render("✓ ")
	} else if _, changed := v.review.SinceSeen(row.change); changed {
		mark = t.warn.Render("• ")
	} else if len(v.review.Seen) > 0 {
		mark = "  "
	}
	return v.fileText(mark, row.change, width)
}

func (v *changesView) fileText(lead string, change review.Change, width int) string {
	t := v.theme
	letterStyle := t.info
	switch change.Letter() {
	case "A":
		letterStyle = t.good
	case "D":
		letterStyle = t.bad
	}
	lead += letterStyle.Render(change.Letter())
	obstacle, _ := change.Obstacle()
	obstacleStyle := t.warn // a held file needs only a yes
	if change.Refused != "" || change.Conflict != "" {
		obstacleStyle = t.bad
	}
	name := escape.Line(change.Path)
	if over := v.measure(lead+name) + len(obstacle) + 2 - width; over > 0 {
		name = v.method.TruncateLeft(name, over+1, "…")
	}
	return v.spread(lead+" "+name, obstacleStyle.Render(obstacle), width)
}

// detailTitle names the selected row, and has a note for the other end of the line.
func (v *changesView) detailTitle() (title, note string) {
	t := v.theme
	row := v.row()
	switch {
	case row.isHeading():
		return t.bold.Render(escape.Line(row.history.Title())), ""
	case row.commit != nil:
		return t.bold.Render(escape.Line(row.commit.Subject)), t.dim.Render(row.commit.ID[:8] + " by " + escape.Line(row.commit.Author))
	}
	title = t.bold.Render(escape.Line(row.change.Name()))
	if row.history != nil {
		title += t.dim.Render(" " + escape.Line(row.history.Place()))
	}
	if row.isPartial() {
		title += t.dim.Render(" since you saw it")
	} else if _, changed := v.review.SinceSeen(row.change); changed && row.history == nil {
		title += t.dim.Render(" has changed since you saw it")
	}
	if v.hunks() > 1 {
		note = t.dim.Render(fmt.Sprintf("hunk %d of %d", v.patch.hunk, v.hunks()))
	}
	return title, note
}

func (v *changesView) detail(width, height int) []string {
	title, note := v.detailTitle()
	lines := append([]string{v.spread(title, note, width)}, v.turnLines(width)...)
	row := v.row()
	obstacle := row.change.Explain()
	if !row.isFile() {
		obstacle = row.history.Blocked
	}
	if obstacle != "" {
		lines = append(lines, wrap(v.theme.warn.Render(escape.Line(obstacle)), width)...)
	}
	lines = append(lines, "")
	return append(lines, v.patchLines(width, height-len(lines))...)
}
