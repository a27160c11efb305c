package tui

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/colorprofile"

	"atelier/sessions/escape"
	"atelier/sessions/screen"
	"atelier/sessions/workspace/review"
)

func (v *changesView) note() string {
	if v.outdated() {
		return v.theme.warn.Render("there is newer work: ") + v.theme.key.Render("r")
	}
	notes := slices.DeleteFunc([]string{v.review.Unapplied(), v.review.Notes()}, isEmpty)
	return v.theme.dim.Render(escape.Line(strings.Join(notes, "; ")))
}

// view has the rows on the left, and the selected one's patch on the right.
func (v *changesView) view(width, height int) []string {
	t := v.theme
	if len(v.rows) == 0 {
		text := "This workspace has no unapplied changes"
		if v.busy {
			text = "Reading…"
		}
		return v.centered([]string{t.dim.Render(text)}, width, height)
	}
	listWidth := min(clamp(width/3, 16, 48), width)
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
	return v.fileText("", row.change, width)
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
	if v.hunks() > 1 {
		note = t.dim.Render(fmt.Sprintf("hunk %d of %d", v.patch.hunk, v.hunks()))
	}
	return title, note
}

func (v *changesView) detail(width, height int) []string {
	title, note := v.detailTitle()
	lines := []string{v.spread(title, note, width)}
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

// patchLines draws as much of the patch as fits, and notes how much that is.
func (v *changesView) patchLines(width, room int) (lines []string) {
	shown := 0
	for _, line := range v.patch.lines[v.patch.top:] {
		if room <= 0 {
			break
		}
		drawn := v.patchLine(line, width, room)
		room -= len(drawn)
		if room < 0 && shown > 0 { // it will be whole on the next page
			break
		}
		lines = append(lines, drawn...)
		shown++
	}
	v.patch.page = max(shown+max(room, 0), 1)
	return lines
}

// patchLine wraps a long line, so that nothing can hide beyond the edge.
func (v *changesView) patchLine(line review.Line, width, room int) (drawn []string) {
	t := v.theme
	style := t.dim
	number := ""
	var background screen.Color
	var tinted bool
	switch line.Role {
	case review.FileStart:
		style = t.bold
	case review.HunkStart:
		style = t.info
	case review.Added:
		style = t.good
		number = fmt.Sprint(line.New)
		background, tinted = t.tint(screen.RGB(0x20, 0xc0, 0x50), 0.14)
	case review.Removed:
		style = t.bad
		number = fmt.Sprint(line.Old)
		background, tinted = t.tint(screen.RGB(0xf0, 0x40, 0x40), 0.14)
	case review.Context:
		style = t.dim.Faint(false)
		number = fmt.Sprint(line.New)
		line.Text = strings.TrimSuffix(line.Text, "\r")
	}
	bar := " "
	if line.Hunk == v.patch.hunk && v.hunks() > 1 {
		bar = t.accent.Render("▎")
	}
	width = max(width-6, 1)
	mostBytes := (room + 1) * width * utf8.UTFMax // enough to overflow the room
	text := line.Text[:min(len(line.Text), mostBytes)]
	text = escape.Line(strings.ReplaceAll(text, "\t", "    "))
	for part := range strings.SplitSeq(v.method.Hardwrap(text, width, true), "\n") {
		part = style.Render(part)
		if tinted && t.profile == colorprofile.TrueColor {
			part = v.restyle(part, width, func(style *screen.Style) { style.Bg = background })
		}
		drawn = append(drawn, t.dim.Render(fmt.Sprintf("%4s ", number))+bar+part)
		number = ""
	}
	if len(drawn) > room {
		drawn[room-1] = t.warn.Render("      … the line goes on; `atelier diff` shows all of it")
	}
	return drawn
}
