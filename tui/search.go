package tui

import (
	"image"
	"regexp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/screen"
)

// paragraph returns the rows that the text of row y runs through, the last one excluded.
func (b *scrollback) paragraph(y int) (from, to int) {
	from = y
	for b.line(from - 1).Wrapped() {
		from--
	}
	to = y + 1
	for to < 0 && b.line(to-1).Wrapped() {
		to++
	}
	return from, to
}

// matches returns where a pattern matches in the rows of a paragraph.
func (b *scrollback) matches(pattern *regexp.Regexp, from, to int) (found []span) {
	var text []byte
	for y := from; y < to; y++ {
		text = b.line(y).AppendText(text)
	}
	// position finds the cell of a byte of the text. It only moves forward.
	var cells []screen.Cell
	at := image.Pt(0, from-1)
	offset := 0
	position := func(wanted int) image.Point {
		for {
			if at.X == len(cells) {
				at = image.Pt(0, at.Y+1)
				cells = b.line(at.Y).Cells()
				continue
			}
			next := offset + len(cells[at.X].Text)
			if next > wanted {
				return at
			}
			at.X++
			offset = next
		}
	}
	for _, match := range pattern.FindAllIndex(text, -1) {
		found = append(found, span{position(match[0]), position(match[1] - 1)})
	}
	return found
}

func (a *app) askSearch() tea.Cmd {
	b := a.scrollBack(a.slot, false)
	return a.prompt("Search the scrollback", "", func(query string) tea.Cmd {
		b.query = query
		b.selection = nil
		if query != "" {
			a.search(b, upward)
		}
		return nil
	})
}

// allMatches returns where the query matches, from top to bottom.
func (b *scrollback) allMatches() (found []span) {
	expression := regexp.QuoteMeta(strings.ToValidUTF8(b.query, "?"))
	if b.query == strings.ToLower(b.query) {
		expression = "(?i)" + expression
	}
	pattern := regexp.MustCompile(expression)
	for y := -len(b.lines); y < 0; {
		from, to := b.paragraph(y)
		found = append(found, b.matches(pattern, from, to)...)
		y = to
	}
	return found
}

type direction int

const (
	upward direction = iota
	downward
)

// search shows the next match, going round at the ends.
func (a *app) search(b *scrollback, way direction) {
	b.withHistory(func() {
		matches := b.allMatches()
		if len(matches) == 0 {
			a.refuse("Not found: " + b.query)
			return
		}
		from := b.at(image.Pt(0, b.height))
		if b.selection != nil {
			from = b.selection.from
		}
		ahead := func(m span) bool { return before(from, m.from) }
		if way == upward {
			slices.Reverse(matches)
			ahead = func(m span) bool { return before(m.from, from) }
		}
		b.selection = &matches[max(slices.IndexFunc(matches, ahead), 0)]
		row := b.selection.from.Y + b.height + b.up
		if row < 0 || row >= b.height {
			b.move(row - b.height/2)
		}
	})
}
