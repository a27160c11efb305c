package screen

import (
	"slices"
	"unicode/utf8"
)

// Resize changes the size. The main screen and its history are wrapped anew, and nothing of
// them is lost. The alternate screen is cropped, since its program will draw it again.
func (s *Screen) Resize(cols, rows int) {
	cols, rows = clampSize(cols, rows)
	if cols == s.cols && rows == s.rows {
		return
	}
	if s.hidden == nil {
		s.reflow(&s.grid, &s.cursor, cols, rows)
	} else {
		s.reflow(&s.hidden, &s.savedMain, cols, rows)
		s.crop(cols, rows)
	}
	widthChanged := cols != s.cols
	s.cols = cols
	s.rows = rows
	s.top = 0
	s.bottom = rows - 1
	s.spare = nil
	s.frozen = nil
	if widthChanged {
		s.resetTabs()
	}
}

func (s *Screen) crop(cols, rows int) {
	old := s.grid[max(0, s.y+1-rows):]
	s.grid = newGrid(cols, rows)
	for y, r := range old[:min(rows, len(old))] {
		r.cut(cols)
		s.grid[y].used = copy(s.grid[y].cells, r.cells[:r.used])
	}
	s.x, s.y = min(s.x, cols-1), min(s.y, rows-1)
}

// place is a position in a list of lines.
type place struct{ x, y int }

func (s *Screen) reflow(grid *[]*row, at *cursor, cols, rows int) {
	lines := s.TakeHistory()
	y := min(at.y, s.rows-1)
	top := place{0, len(lines)}
	caret := place{min(at.x, s.cols), len(lines) + y}
	inUse := max(rowsInUse(*grid), y+1)
	for _, r := range (*grid)[:inUse] {
		lines = append(lines, s.pack(nil, r))
	}
	if cols != s.cols {
		lines = rewrap(lines, cols, &top, &caret)
	}

	// A screen that was full stays full. One that was cleared does not get its history back.
	first := max(len(lines)-rows, 0)
	if inUse < s.rows {
		first = max(first, top.y)
	}
	first = min(first, caret.y)
	for _, line := range lines[:first] {
		s.history.push(line)
	}
	*grid = newGrid(cols, rows)
	for y, line := range lines[first:min(len(lines), first+rows)] {
		s.load((*grid)[y], line)
	}
	at.x, at.y = min(caret.x, cols), caret.y-first
}

// rewrap breaks the text of lines at a new width, and moves the places along with their cells.
func rewrap(lines []Line, cols int, places ...*place) []Line {
	wrapped := make([]Line, 0, len(lines))
	moved := make([]place, len(places))
	var cells []Cell
	for y := 0; y < len(lines); y++ {
		marked := slices.ContainsFunc(places, func(p *place) bool { return p.y == y })
		if !marked && !lines[y].Wrapped() && len(lines[y]) <= cols {
			wrapped = append(wrapped, lines[y])
			continue
		}
		offsets := map[int]int{}
		for cells = cells[:0]; ; y++ {
			for i, p := range places {
				if p.y == y {
					offsets[i] = len(cells) + p.x
				}
			}
			cells = append(cells, trimBlanks(lines[y].Cells())...)
			if !lines[y].Wrapped() || y+1 == len(lines) {
				break
			}
		}
		for start, more := 0, true; more; {
			end := min(start+cols, len(cells))
			more = end < len(cells)
			if more && cells[end].Text == "" {
				end--
			}
			for i, offset := range offsets {
				if offset >= start {
					moved[i] = place{offset - start, len(wrapped)}
				}
			}
			wrapped = append(wrapped, packCells(cells[start:end], more))
			start = end
		}
	}
	for i, p := range places {
		*p = moved[i]
	}
	return wrapped
}

func trimBlanks(cells []Cell) []Cell {
	for len(cells) > 0 && cells[len(cells)-1].Blank {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// load fills an empty row from a line that fits it.
func (s *Screen) load(r *row, line Line) {
	r.wrapped = line.Wrapped()
	for x, from := range line.Cells() {
		s.makeRoom()
		c := cell{pen: pen{Style: from.Style}}
		if from.Link != "" {
			c.pen.link = s.texts.add(from.Link)
		}
		switch char, size := utf8.DecodeRuneInString(from.Text); {
		case from.Blank:
		case from.Text == "":
			c.char = tail
		case size < len(from.Text):
			c.char = cluster + rune(s.texts.add(from.Text))
		default:
			c.char = char
		}
		r.cells[x] = c
		r.used = x + 1
	}
}
