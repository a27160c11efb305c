package tui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"atelier/sessions/escape"
	"atelier/sessions/screen"
	"atelier/sessions/workspace/review"
	"atelier/tui/syntax"
)

// patchLines draws as much of the patch as fits, and notes how much that is.
func (v *changesView) patchLines(width, room int) []string {
	p := &v.patch
	lines, shown := v.linesFromTop(width, room)
	for p.follow && p.cursor >= p.top+shown && p.top < p.cursor { // wrapped lines have pushed it out
		p.top++
		lines, shown = v.linesFromTop(width, room)
	}
	p.follow = false
	if last := p.top + shown - 1; shown > 0 && p.cursor > last {
		p.cursor = last
		lines, shown = v.linesFromTop(width, room)
	}
	p.page = max(shown, 1)
	if p.top+shown == len(p.lines) {
		p.page += max(room-len(lines), 0)
	}
	v.colourShown()
	return lines
}

func (v *changesView) linesFromTop(width, room int) (lines []string, shown int) {
	p := &v.patch
	digits := 4
	for _, line := range p.lines[p.top:min(p.top+max(room, 0), len(p.lines))] {
		digits = max(digits, len(strconv.Itoa(max(line.Old, line.New))))
	}
	for i := p.top; i < len(p.lines) && room > 0; i++ {
		drawn := v.drawLine(i, digits, width, room)
		room -= len(drawn)
		if room < 0 && shown > 0 { // it will be whole on the next page
			break
		}
		lines = append(lines, drawn...)
		shown++
	}
	return lines, shown
}

// drawLine wraps a long line, so that nothing can hide beyond the edge.
func (v *changesView) drawLine(index, digits, width, room int) (drawn []string) {
	t := v.theme
	line := v.patch.lines[index]
	number := ""
	if line.Role == review.Removed {
		number = strconv.Itoa(line.Old)
	} else if line.isCode() {
		number = strconv.Itoa(line.New)
	}
	gutter := t.dim
	if index == v.patch.cursor {
		gutter = t.key.Reverse(true)
	}
	bar := " "
	if line.Hunk == v.patch.hunk && v.hunks() > 1 {
		bar = t.accent.Render("▎")
	}
	margin := strings.Repeat(" ", digits+2)
	width = max(width-len(margin), 1)
	text := line.shownText((room + 1) * width * utf8.UTFMax) // enough to overflow the room
	styleAt := v.styles(line, text)
	offset := 0
	for part := range strings.SplitSeq(v.method.Hardwrap(text, width, true), "\n") {
		cells := padCells(screen.Parse(part), width)
		at := offset
		for i := range cells {
			cells[i].Style = styleAt(at)
			at += len(cells[i].Text)
		}
		offset += len(part)
		drawn = append(drawn, gutter.Render(fmt.Sprintf("%*s ", digits, number))+bar+screen.Render(cells, width, v.method))
		number, gutter = "", t.dim
	}
	if len(drawn) > room {
		drawn[room-1] = t.warn.Render(margin + "… the line goes on; `atelier diff` shows all of it")
	}
	if r, found := v.remarkOn(line); found {
		for _, part := range wrap("» "+escape.Line(r.text), width) {
			drawn = append(drawn, margin[1:]+bar+t.warn.Render(part))
		}
	}
	return drawn
}

// styles returns the style of each byte of a line's text, and of the blanks after it.
func (v *changesView) styles(line patchLine, text string) func(offset int) screen.Style {
	look := v.theme.lineLook(line.Role)
	var colours lineColours
	if line.colours != nil {
		colours = *line.colours
	}
	var matches [][]int
	if v.pattern != nil {
		matches = v.pattern.FindAllStringIndex(text, maxColoured)
	}
	return func(offset int) screen.Style {
		style := look.code
		inCode := offset - 1 // after the sign
		switch {
		case slices.ContainsFunc(matches, func(m []int) bool { return m[0] <= offset && offset < m[1] }):
			return matchStyle
		case offset == 0:
			return look.sign
		case slices.ContainsFunc(colours.words, func(s syntax.Span) bool { return s.From <= inCode && inCode < s.To }):
			return look.word
		case style.Fg == 0 && inCode < len(colours.kinds):
			kind := syntaxStyles[colours.kinds[inCode]]
			style.Fg = kind.Fg
			if style.Bg == 0 { // a faint comment is hard to read on a colour
				style.Attrs = kind.Attrs
			}
		}
		return style
	}
}
