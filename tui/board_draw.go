package tui

import (
	"cmp"
	"fmt"
	"image"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

// boardColumn has a width that depends on the window alone, so that rows keep still as they change.
type boardColumn struct {
	head string
	// from is the least width of a list that has the column.
	width, from int
	text        func(boardRow) string
}

func (b *board) columns() []boardColumn {
	t := b.theme
	digits := 2
	for _, r := range b.rows {
		digits = max(digits, len(r.ID))
	}
	columns := []boardColumn{
		{"PROJECT", 12, 0, func(r boardRow) string { return escape.Line(filepath.Base(r.project.Root)) }},
		{"#", digits, 0, func(r boardRow) string { return r.ID }},
		{"NAME", 18, 0, func(r boardRow) string { return t.bold.Render(escape.Line(r.Name)) }},
		{"STATE", 17, 0, func(r boardRow) string {
			sign, words := b.stateLabel(r.Session)
			return sign + " " + words
		}},
		{"FOR", 3, 0, func(r boardRow) string { return t.dim.Render(shortAge(r.Since)) }},
		{"WORKSPACE", 10, 88, func(r boardRow) string { return escape.Line(r.Workspace) }},
		{"FILES", 5, 0, func(r boardRow) string { return t.info.Render(countOrNone(r.workspace().Changes)) }},
		{"ASKS", 4, 0, func(r boardRow) string { return t.warn.Render(countOrNone(r.questions())) }},
		{"DENIED", 6, 0, func(r boardRow) string { return t.bad.Render(countOrNone(r.Denials)) }},
	}
	if !slices.ContainsFunc(b.rows, func(r boardRow) bool { return !r.isOwn() }) {
		columns = columns[1:]
	}
	return columns
}

func (r boardRow) workspace() review.Summary {
	summary, _ := find(r.project.state.Workspaces.Workspaces, func(s review.Summary) bool { return s.Name == r.Workspace })
	return summary
}

func (r boardRow) questions() (n int) {
	for _, q := range r.project.state.Egress.Questions {
		if q.Attempt.Session == r.ID {
			n++
		}
	}
	return n
}

func (r boardRow) task() string { return escape.Line(cmp.Or(r.Task, strings.Join(r.Command, " "))) }

func countOrNone(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}

// shortAge has three characters at most.
func shortAge(since time.Time) string {
	switch age := time.Since(since); {
	case since.IsZero():
		return ""
	case age < time.Minute:
		return fmt.Sprintf("%.0fs", age.Truncate(time.Second).Seconds())
	case age < time.Hour:
		return fmt.Sprintf("%dm", age/time.Minute)
	case age < 48*time.Hour:
		return fmt.Sprintf("%dh", age/time.Hour)
	default:
		return fmt.Sprintf("%dd", min(age/(24*time.Hour), 99))
	}
}

// line sets one cell for each column that has room, and the last in what is left.
func (b *board) line(width int, cell func(boardColumn) string, last string) (text string) {
	for _, column := range b.columns() {
		if width >= column.from {
			text += b.fit(cell(column), column.width) + " "
		}
	}
	const leastForTask = 10
	if width-b.measure(text) < leastForTask {
		return strings.TrimSuffix(text, " ")
	}
	return text + last
}

func (b *board) row(r boardRow, width int) string {
	return b.line(width, func(c boardColumn) string { return c.text(r) }, b.theme.dim.Render(r.task()))
}

// arrangeMenu puts column heads above the list, and the preview beside it or below.
func (b *board) arrangeMenu() {
	const besideFrom, listWidth, leastPreview = 170, 108, 6
	list, point := b.menu.view, b.menu.point
	listed := image.Point{}
	b.menu.point = func(row, wheel int) {
		if wheel != 0 || 0 < row && row <= listed.Y {
			point(row-1, wheel)
		}
	}
	b.menu.note = func() string {
		needy := len(slices.DeleteFunc(slices.Clone(b.rows), func(r boardRow) bool { return !r.NeedsUser() }))
		if needy == 0 {
			return ""
		}
		return b.theme.warn.Render(fmt.Sprint(needy, " waiting for you"))
	}
	b.menu.view = func(width, height int) []string {
		listed = image.Pt(width, max(height-1, 0))
		if width >= besideFrom {
			listed.X = listWidth
		} else if height >= 2*leastPreview {
			listed.Y = min(len(b.rows), height/2)
		}
		heads := b.line(listed.X-1, func(c boardColumn) string { return c.head }, "TASK")
		lines := append([]string{" " + b.theme.dim.Render(heads)}, list(listed.X, listed.Y)...)
		if listed.X == width {
			return append(lines, b.previewBox(width, height-len(lines))...)
		}
		lines = append(lines, make([]string, max(height-len(lines), 0))...)
		for y, line := range b.previewBox(width-listed.X-1, height) {
			lines[y] = b.fit(lines[y], listed.X+1) + line
		}
		return lines
	}
}

func (b *board) previewBox(width, height int) []string {
	r, exists := b.menu.selected()
	if !exists || height < 3 {
		return nil
	}
	t := b.theme
	f := frame{title: t.bold.Render(r.ID + " " + escape.Line(r.Name)), footNote: b.usage(r.Session, width*2/3)}
	if task := r.task(); task != "" {
		f.title += t.dim.Render(" · " + b.cut(task, width/2))
	}
	if r.Workspace != "" {
		f.note = t.dim.Render("workspace " + escape.Line(r.Workspace))
	}
	if r.State == control.Exited {
		f.foot = escape.Line(r.Reason)
	}
	return b.box(f, b.preview.rows(b.app, image.Pt(width-2, height-2)), width, height)
}
