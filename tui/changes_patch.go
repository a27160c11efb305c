package tui

import (
	"context"
	"slices"

	"atelier/sessions/control"
	"atelier/sessions/workspace/review"
)

// patch is the patch of the selected row of the changes view, and the user's place in it.
type patch struct {
	loaded bool
	lines  []review.Line
	top    int // the first line on show
	page   int // how many lines were on show when it was last drawn
	hunk   int // the chosen hunk, counted from one
}

func (p *patch) goToHunk(hunk int) {
	p.hunk = hunk
	p.top = max(slices.IndexFunc(p.lines, func(l review.Line) bool { return l.Hunk == hunk }), 0)
}

// scroll moves the patch, and keeps the chosen hunk among those on show.
func (p *patch) scroll(by int) {
	if len(p.lines) == 0 {
		return
	}
	p.top = clamp(p.top+by, 0, len(p.lines)-p.page)
	bottom := min(p.top+p.page, len(p.lines)) - 1
	p.hunk = clamp(p.hunk, max(p.lines[p.top].Hunk, 1), p.lines[bottom].Hunk)
}

// fetchPatch returns the lines of a row's patch, without those that only git needs.
func fetchPatch(ctx context.Context, client control.Client, row changeRow) ([]review.Line, error) {
	files, err := filesOf(ctx, client, row)
	if err != nil {
		return nil, err
	}
	text, err := control.Patch.Call(ctx, client, review.PatchRequest{Files: files, ForPeople: true})
	if err != nil {
		return nil, err
	}
	var lines []review.Line
	for _, line := range review.Lines(string(text)) {
		switch {
		case line.Role == review.Label:
			continue
		case line.Role == review.FileStart && row.isFile(): // the view's title names it
			continue
		case line.Role == review.FileStart:
			line.Text = files[0].Letter() + " " + files[0].Name()
			files = files[1:]
		}
		lines = append(lines, line)
	}
	return lines, nil
}

func filesOf(ctx context.Context, client control.Client, row changeRow) ([]review.Change, error) {
	switch {
	case row.isHeading():
		return row.history.Apart(), nil
	case row.commit != nil:
		return control.ShowCommit.Call(ctx, client, review.CommitRequest{Folder: row.history.Folder, ID: row.commit.ID})
	}
	return []review.Change{row.change}, nil
}
