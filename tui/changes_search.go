package tui

import (
	"context"
	"regexp"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/control"
)

func (v *changesView) askSearch() tea.Cmd {
	return v.promptBelow("Search the changes", "", func(query string) tea.Cmd {
		v.pattern = nil
		if query == "" {
			return nil
		}
		expression := regexp.QuoteMeta(query)
		if query == strings.ToLower(query) {
			expression = "(?i)" + expression
		}
		pattern, err := regexp.Compile(expression)
		if err != nil {
			return v.refuse("That is too long to search for")
		}
		v.pattern = pattern
		return v.findFrom(v.patch.top, 1)
	})
}

// patchSearch looks through the patches of the rows, from a line of one of them, and round to it again.
type patchSearch struct {
	pattern         *regexp.Regexp
	rows            []changeRow
	row, line, step int
	moreContext     int
}

// patchMatch is a line of a row's patch. Its line is -1 where only the row's name matches.
type patchMatch struct {
	found     bool
	row, line int
	lines     []patchLine
}

// findNext goes to the next match, or with a step of -1 to the one before. Moving away ends the search.
func (v *changesView) findNext(step int) tea.Cmd { return v.findFrom(v.patch.cursor+step, step) }

func (v *changesView) findFrom(line, step int) tea.Cmd {
	search := patchSearch{v.pattern, v.rows, v.position.selected, line, step, v.moreContext}
	ctx := v.newFetch()
	v.searching = true
	return background(func() (patchMatch, error) { return search.run(ctx, v.Client) }, func(match patchMatch, err error) tea.Cmd {
		if ctx.Err() != nil {
			return nil
		}
		v.searching = false
		if err != nil {
			return v.fail(err)
		} else if !match.found {
			return v.refuse("No change has that text")
		}
		if match.row != v.position.selected {
			v.position.selected = match.row
			v.patch = patch{hunk: 1, page: v.patch.page}
		}
		p := &v.patch
		p.lines, p.loaded = match.lines, true
		if match.line < p.top || match.line >= p.top+p.page {
			p.top = max(match.line-p.page/3, 0)
		}
		p.goToLine(match.line)
		return nil
	})
}

func (s patchSearch) run(ctx context.Context, client control.Client) (patchMatch, error) {
	count := len(s.rows)
	for n := 0; n <= count; n++ {
		row := (s.row + n*s.step + count) % count
		lines, err := fetchPatch(ctx, client, patchRequest{s.rows[row], s.moreContext})
		if err != nil {
			return patchMatch{}, err
		}
		line := 0
		if n == 0 {
			line = s.line
		} else if s.step < 0 {
			line = len(lines) - 1
		}
		for ; 0 <= line && line < len(lines); line += s.step {
			if s.pattern.MatchString(lines[line].shownText(toEnd)) {
				return patchMatch{true, row, line, lines}, nil
			}
		}
		if n > 0 && s.pattern.MatchString(s.rows[row].change.Path) {
			return patchMatch{true, row, -1, lines}, nil
		}
	}
	return patchMatch{}, nil
}
