package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/escape"
	"atelier/sessions/workspace/review"
	"atelier/tui/syntax"
)

// lineColours describes the bytes of a line's shownText.
type lineColours struct {
	kinds []syntax.Kind
	words []syntax.Span
}

const (
	// leadIn is how many lines above those on show are read, to find a comment or a string that is still open.
	leadIn = 100
	// maxColoured is the length of the longest line that gets colours.
	maxColoured = 1000
)

// shownText is up to limit bytes of a line, as they are drawn.
func (l patchLine) shownText(limit int) string {
	text := l.Text
	if l.Role == review.Context {
		text = strings.TrimSuffix(text, "\r")
	}
	return escape.Line(strings.ReplaceAll(text[:min(len(text), limit)], "\t", "    "))
}

// colourShown starts to colour the lines on show. That happens off the update loop, since the guest
// can write a text that is slow to colour.
func (v *changesView) colourShown() {
	lines := v.patch.lines
	top, bottom := v.patch.top, min(v.patch.top+v.patch.page, len(lines))
	if v.colouring || !slices.ContainsFunc(lines[top:bottom], func(l patchLine) bool { return l.colours == nil }) {
		return
	}
	v.colouring = true
	from := max(top-leadIn, 0)
	part := slices.Clone(lines[from:min(bottom+leadIn/2, len(lines))])
	v.spawn(func() {
		colours := colour(part)
		v.send(task(func() tea.Cmd {
			v.colouring = false
			for i := top; i < bottom; i++ {
				lines[i].colours = &colours[i-from]
			}
			return nil
		}))
	})
}

// colour works out the colours of some lines of a patch, hunk by hunk.
func colour(lines []patchLine) []lineColours {
	colours := make([]lineColours, len(lines))
	for from := 0; from < len(lines); {
		to := from
		for to < len(lines) && (lines[to].isCode() || lines[to].Role == review.About) {
			to++
		}
		colourHunk(lines[from:to], colours[from:to])
		from = to + 1
	}
	return colours
}

func colourHunk(lines []patchLine, colours []lineColours) {
	code := make([]string, len(lines))
	for i, line := range lines {
		if line.isCode() && len(line.Text) <= maxColoured {
			code[i] = line.shownText(maxColoured)[1:]
		}
	}
	// Each side is a text of its own.
	for _, side := range []review.Role{review.Removed, review.Added} {
		var indexes []int
		var text []string
		for i, line := range lines {
			if line.Role == side || line.Role == review.Context {
				indexes = append(indexes, i)
				text = append(text, code[i])
			}
		}
		if len(text) > 0 {
			for n, kinds := range syntax.Kinds(lines[0].file, text) {
				colours[indexes[n]].kinds = kinds
			}
		}
	}
	// The lines that replace others are paired with them in order.
	var removed []int
	for i, line := range lines {
		switch {
		case line.Role == review.Context:
			removed = nil
		case line.Role == review.Removed:
			removed = append(removed, i)
		case line.Role == review.Added && len(removed) > 0:
			colours[removed[0]].words, colours[i].words = syntax.ChangedWords(code[removed[0]], code[i])
			removed = removed[1:]
		}
	}
}
