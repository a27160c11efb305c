package tui

import (
	"slices"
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

// withStory puts what led to a question between its facts and its answers. Where it would push
// those out of sight, even with one row for each of its lines, it goes below them.
func (a *app) withStory(q control.Question, facts, answers []string, width, height int) []string {
	var story, lines []string
	for each := 3; each > 0; each-- {
		story = nil
		for _, p := range q.Story {
			story = append(story, a.paragraph(p, width, limit{toEnd, each})...)
		}
		if lines = slices.Concat(facts, story, answers); len(lines) <= height {
			return lines
		}
	}
	if lines = slices.DeleteFunc(lines, isEmpty); len(lines) <= height {
		return lines
	}
	return slices.DeleteFunc(slices.Concat(facts, answers, story), isEmpty)
}
