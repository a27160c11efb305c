package tui

import (
	"cmp"
	"image"
	"path/filepath"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/dustin/go-humanize/english"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
)

// columns give what changes often a width of its own, so that rows keep still.
func (b *board) columns() []column[boardRow] {
	t := b.theme
	columns := []column[boardRow]{
		{head: "PROJECT", text: func(r boardRow) string { return escape.Line(filepath.Base(r.project.Root)) }},
		{head: "#", text: func(r boardRow) string { return r.ID }},
		{head: "NAME", text: func(r boardRow) string { return t.bold.Render(escape.Line(r.Name)) }},
		{head: "STATE", width: 17, text: func(r boardRow) string {
			sign, words := b.stateLabel(r.Session)
			return sign + " " + words
		}},
		{head: "FOR", width: 3, text: func(r boardRow) string { return t.dim.Render(shortAge(r.Since)) }},
		{head: "WORKSPACE", from: 96, text: func(r boardRow) string { return escape.Line(r.Workspace) }},
		{head: "FILES", width: 5, text: func(r boardRow) string { return countOrNone(t.info, r.changes()) }},
		{head: "ASKS", width: 4, text: func(r boardRow) string { return countOrNone(t.warn, r.questions()) }},
		{head: "DENIED", width: 6, text: func(r boardRow) string { return countOrNone(t.bad, r.Denials) }},
		{head: "TOKENS", width: 6, text: func(r boardRow) string { return b.tokenTotal(r.Tokens) }},
		{head: "TASK", from: 108, text: func(r boardRow) string { return t.dim.Render(r.task()) }},
	}
	if !slices.ContainsFunc(b.rows, func(r boardRow) bool { return !r.isOwn() }) {
		columns = columns[1:]
	}
	return columns
}

// changes counts those of the session's workspace. A service only runs beside them.
func (r boardRow) changes() int {
	summary, _ := find(r.project.state.Workspaces.Workspaces, func(s review.Summary) bool { return s.Name == r.Workspace && !r.Service })
	return summary.Changes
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

func countOrNone(style lipgloss.Style, n int) string {
	if n == 0 {
		return ""
	}
	return style.Render(shortCount(int64(n)))
}

func (b *board) note() string {
	needy := len(slices.DeleteFunc(slices.Clone(b.rows), func(r boardRow) bool { return !r.NeedsUser() }))
	if needy == 0 {
		return ""
	}
	return b.theme.warn.Render(english.Plural(needy, "needs you", "need you"))
}

// view has the preview beside the list or below it.
func (b *board) view(width, height int) []string {
	const besideFrom, listWidth, leastPreview = 170, 112, 6
	b.menu.columns = b.columns()
	if width < besideFrom {
		room := height
		if height >= 2*leastPreview {
			room = height/2 + 1
		}
		lines := b.menu.draw(width, room)
		return append(lines, b.previewBox(width, height-len(lines))...)
	}
	lines := b.menu.draw(listWidth, height)
	lines = append(lines, make([]string, max(height-len(lines), 0))...)
	for y, line := range b.previewBox(width-listWidth-1, height) {
		lines[y] = b.pad(lines[y], listWidth) + " " + line
	}
	return lines
}

func (b *board) previewBox(width, height int) []string {
	r, exists := b.menu.selected()
	if !exists || height < 3 {
		return nil
	}
	t := b.theme
	f := frame{title: t.bold.Render(r.ID + " " + escape.Line(r.Name))}
	if task := r.task(); task != "" {
		f.title += t.dim.Render(" · " + b.cut(task, width/2))
	}
	if r.Workspace != "" {
		f.note = t.dim.Render("workspace " + escape.Line(r.Workspace))
	}
	if r.State == control.Exited {
		f.foot = escape.Line(r.Reason)
	}
	return b.box(b.withUse(f, r.Session, width), b.preview.rows(b.app, image.Pt(width-2, height-2)), width, height)
}
