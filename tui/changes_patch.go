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
	lines  []patchLine
	top    int // the first line on show
	page   int // how many lines were on show when it was last drawn
	hunk   int // the chosen hunk, counted from one
	cursor int // the chosen line
	// follow is set when the cursor has moved, so that the next drawing scrolls to it.
	follow bool
}

type patchLine struct {
	review.Line
	file string
	// at is the line's number in the workspace's file. For a removed line, it is that of the next one.
	at int
	// rival marks the project's side of a conflict.
	rival bool
	// colours is nil until the line has been on show.
	colours *lineColours
}

func (l patchLine) isCode() bool {
	return l.Role == review.Context || l.Role == review.Added || l.Role == review.Removed
}

func (p *patch) goToHunk(hunk int) {
	p.hunk = hunk
	p.top = max(slices.IndexFunc(p.lines, func(l patchLine) bool { return l.Hunk == hunk }), 0)
	p.cursor = p.firstChange()
	const usualLead = 4 // a hunk's heading and context. With more, its change could be out of sight.
	p.top = max(p.top, p.cursor-usualLead)
}

// firstChange is the first line from the top that the workspace adds or removes.
func (p *patch) firstChange() int {
	isChange := func(l patchLine) bool { return !l.rival && (l.Role == review.Added || l.Role == review.Removed) }
	return p.top + max(slices.IndexFunc(p.lines[p.top:], isChange), 0)
}

func (p *patch) goToLine(line int) {
	if len(p.lines) == 0 {
		return
	}
	p.cursor = clamp(line, 0, len(p.lines)-1)
	p.top = clamp(p.top, p.cursor-p.page+1, p.cursor)
	p.hunk = max(p.lines[p.cursor].Hunk, 1)
	p.follow = true
}

// scroll moves the patch, and keeps the chosen hunk and line among those on show.
func (p *patch) scroll(by int) {
	if len(p.lines) == 0 {
		return
	}
	p.top = clamp(p.top+by, 0, len(p.lines)-p.page)
	bottom := min(p.top+p.page, len(p.lines)) - 1
	p.hunk = clamp(p.hunk, max(p.lines[p.top].Hunk, 1), p.lines[bottom].Hunk)
	p.cursor = clamp(p.cursor, p.top, bottom)
}

// replace shows the same changes with other context, and keeps the chosen line where it is on the screen.
func (p *patch) replace(lines []patchLine) {
	if len(p.lines) == 0 || len(lines) == 0 {
		return
	}
	was, row := p.lines[p.cursor], p.cursor-p.top
	p.lines = lines
	same := func(l patchLine) bool { return l.file == was.file && l.rival == was.rival && l.Hunk == was.Hunk }
	line := slices.IndexFunc(lines, func(l patchLine) bool { return same(l) && l.Line == was.Line })
	if line < 0 {
		line = slices.IndexFunc(lines, same)
	}
	p.top = max(line-row, 0)
	p.goToLine(line)
}

// patchRequest names a row's patch.
type patchRequest struct {
	row         changeRow
	moreContext int
}

// fetchPatch returns the lines of a row's patch. A conflict has the project's side first.
func fetchPatch(ctx context.Context, client control.Client, request patchRequest) ([]patchLine, error) {
	row := request.row
	files, err := filesOf(ctx, client, row)
	if err != nil {
		return nil, err
	}
	lines, err := fetchLines(ctx, client, files, request)
	if err != nil || row.rival.Path == "" {
		return lines, err
	}
	rivals, err := fetchLines(ctx, client, []review.Change{row.rival}, request)
	for i := range rivals {
		rivals[i].rival = true
		rivals[i].Hunk = 0 // it cannot be applied
	}
	title := func(text string) []patchLine {
		return []patchLine{{Line: review.Line{Role: review.FileStart, Text: text}}}
	}
	return slices.Concat(title("In the project"), rivals, title(""), title("In the workspace"), lines), err
}

// fetchLines leaves out the lines that only git needs.
func fetchLines(ctx context.Context, client control.Client, files []review.Change, request patchRequest) ([]patchLine, error) {
	text, err := control.Patch.Call(ctx, client, review.PatchRequest{Files: files, ForPeople: true, MoreContext: request.moreContext})
	if err != nil {
		return nil, err
	}
	all := review.Lines(string(text))
	lines := make([]patchLine, 0, len(all))
	file, next := "", 1
	for _, line := range all {
		switch line.Role {
		case review.Label:
			continue
		case review.FileStart:
			line.Text = files[0].Letter() + " " + files[0].Name()
			file, next = files[0].Path, 1
			files = files[1:]
			if request.row.isFile() { // the view's title names it
				continue
			}
		}
		at := next
		if line.New > 0 {
			at, next = line.New, line.New+1
		}
		lines = append(lines, patchLine{Line: line, file: file, at: at})
	}
	return lines, nil
}

func filesOf(ctx context.Context, client control.Client, row changeRow) ([]review.Change, error) {
	switch {
	case row.isHeading():
		return row.history.Apart(), nil
	case row.commit != nil:
		return control.ShowCommit.Call(ctx, client, review.CommitRequest{Folder: row.history.Folder, ID: row.commit.ID})
	case row.isPartial():
		return []review.Change{row.newer}, nil
	}
	return []review.Change{row.change}, nil
}
