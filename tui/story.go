package tui

import (
	"strings"

	"atelier/sessions/control"
	"atelier/sessions/escape"
)

// The labels of the paragraphs that the guest can make long.
const commandLabel, storyLabel = "Command", "Story"

// requestLabel says whose word a request is.
func (a *app) requestLabel(request control.Request) string {
	if request.Typed {
		return a.theme.good.Render(request.Label() + ":")
	}
	return a.theme.warn.Render(request.Label() + ":")
}

func (a *app) requestText(request control.Request) string {
	if request.Text == "" {
		return a.requestLabel(request) + a.theme.dim.Render(" (the text is not kept)")
	}
	return a.requestLabel(request) + " " + a.theme.bold.Render(request.Text)
}

// storyLine colours the label of a request. The host writes how each line of a story begins.
func (a *app) storyLine(line string) string {
	for _, request := range []control.Request{{Typed: true}, {}} {
		if text, found := strings.CutPrefix(line, request.Label()+":"); found {
			return a.requestLabel(request) + text
		}
	}
	return line
}

// limit bounds a paragraph's lines, and the rows that each may take.
type limit struct{ lines, rowsEach int }

var noLimit = limit{toEnd, toEnd}

func (a *app) paragraph(p control.Paragraph, width int, most limit) (rows []string) {
	lines := strings.Split(p.Text, "\n")
	if len(lines) > most.lines {
		lines = append(lines[:most.lines-1], strings.Join(lines[most.lines-1:], " "))
	}
	width -= labelWidth
	for _, line := range lines {
		switch line = escape.Line(line); {
		case p.Label == storyLabel:
			rows = append(rows, hang(a.storyLine(line), width, most.rowsEach)...)
		case most.rowsEach == 1:
			rows = append(rows, line)
		default:
			rows = append(rows, wrapTo(line, width, most.rowsEach)...)
		}
	}
	return a.labelled(p.Label, a.fitAll(rows, width, toEnd))
}

// story tells what led to a question, in no more rows than it is given, if one for each line will do.
func (a *app) story(q control.Question, width, height int) (rows []string) {
	for each := 3; each > 0 && (rows == nil || len(rows) > height); each-- {
		rows = nil
		for _, p := range q.Story {
			rows = append(rows, a.paragraph(p, width, limit{toEnd, each})...)
		}
	}
	return rows
}
