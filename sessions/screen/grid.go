package screen

import "slices"

// pen is what a character is written with.
type pen struct {
	Style
	link uint16 // an index into texts, or zero
}

// cell is a place on the grid. It holds no pointer, so filling and clearing rows is cheap.
type cell struct {
	// char is a character, zero where nothing was written, tail, or cluster plus an index into texts.
	char rune
	pen  pen
}

const (
	tail    rune = -1 // the right half of a wide character
	cluster rune = 1 << 24
)

type row struct {
	cells   []cell
	used    int  // cells from here on are zero
	wrapped bool // the text goes on in the next row
}

func newGrid(cols, rows int) []*row {
	grid := make([]*row, rows)
	for y := range grid {
		grid[y] = &row{cells: make([]cell, cols)}
	}
	return grid
}

// cut makes x a boundary between characters, by blanking a wide one that lies across it.
func (r *row) cut(x int) {
	if x < r.used && r.cells[x].char == tail {
		r.cells[x-1].char = ' '
		r.cells[x].char = ' '
	}
}

// claim returns cells that the caller is about to overwrite.
func (r *row) claim(from, to int) []cell {
	r.cut(from)
	r.cut(to)
	r.used = max(r.used, to)
	return r.cells[from:to]
}

func (r *row) erase(from, to int, background Color) {
	if from >= to {
		return
	}
	if to == len(r.cells) {
		r.wrapped = false
	}
	if background == 0 && to >= r.used {
		if from < r.used {
			clear(r.claim(from, r.used))
			r.used = from
		}
		return
	}
	cells := r.claim(from, to)
	for i := range cells {
		cells[i] = cell{pen: pen{Style: Style{Bg: background}}}
	}
}

func (r *row) insert(x, n int, background Color) {
	width := len(r.cells)
	n = min(n, width-x)
	r.cut(x)
	r.cut(width - n)
	copy(r.cells[x+n:], r.cells[x:])
	r.used = min(width, r.used+n)
	clear(r.cells[x : x+n])
	r.erase(x, x+n, background)
}

func (r *row) remove(x, n int, background Color) {
	width := len(r.cells)
	n = min(n, width-x)
	r.cut(x)
	r.cut(x + n)
	copy(r.cells[x:], r.cells[x+n:])
	clear(r.cells[width-n:])
	wrapped := r.wrapped
	r.erase(width-n, width, background)
	r.wrapped = wrapped
}

// scrollUp moves rows top to bottom up by n, and blanks those that come in below.
func (s *Screen) scrollUp(top, bottom, n int) {
	region := s.grid[top : bottom+1]
	n = min(n, len(region))
	s.eraseRows(region[:n])
	rotate(region, n)
}

func (s *Screen) scrollDown(top, bottom, n int) {
	region := s.grid[top : bottom+1]
	n = min(n, len(region))
	rotate(region, len(region)-n)
	s.eraseRows(region[:n])
}

// rotate moves the first n rows to the end.
func rotate(rows []*row, n int) {
	if n == 1 {
		first := rows[0]
		copy(rows, rows[1:])
		rows[len(rows)-1] = first
		return
	}
	slices.Reverse(rows[:n])
	slices.Reverse(rows[n:])
	slices.Reverse(rows)
}

// scroll moves the scroll region up. Rows that leave by the top of the screen become history.
func (s *Screen) scroll(n int) {
	if s.top == 0 {
		s.addToHistory(s.grid[:min(n, s.bottom+1)])
	}
	s.scrollUp(s.top, s.bottom, n)
}

func (s *Screen) addToHistory(rows []*row) {
	if s.hidden != nil {
		return
	}
	for _, r := range rows {
		s.packBuffer = s.pack(s.packBuffer[:0], r)
		s.history.push(s.packBuffer)
	}
}

func (s *Screen) eraseRows(rows []*row) {
	for _, r := range rows {
		r.erase(0, s.cols, s.pen.Bg)
	}
}

func (s *Screen) eraseLine(mode int) {
	switch r := s.grid[s.y]; mode {
	case 0:
		r.erase(s.x, s.cols, s.pen.Bg)
	case 1:
		r.erase(0, min(s.x+1, s.cols), s.pen.Bg)
	case 2:
		r.erase(0, s.cols, s.pen.Bg)
	}
}

func (s *Screen) eraseDisplay(mode int) {
	switch mode {
	case 0:
		s.eraseLine(0)
		s.eraseRows(s.grid[s.y+1:])
	case 1:
		s.eraseLine(1)
		s.eraseRows(s.grid[:s.y])
	case 2:
		s.addToHistory(s.grid[:rowsInUse(s.grid)])
		s.eraseRows(s.grid)
	case 3:
		s.history.clear()
	}
}

// rowsInUse counts the rows up to the last that holds anything.
func rowsInUse(grid []*row) int {
	n := len(grid)
	for n > 0 && grid[n-1].used == 0 {
		n--
	}
	return n
}

func (s *Screen) useAlternate(on bool) {
	switch {
	case on && s.hidden == nil:
		if s.spare == nil {
			s.spare = newGrid(s.cols, s.rows)
		}
		s.hidden = s.grid
		s.grid = s.spare
		s.spare = nil
	case !on && s.hidden != nil:
		for _, r := range s.grid {
			r.erase(0, s.cols, 0)
		}
		s.spare = s.grid
		s.grid = s.hidden
		s.hidden = nil
		s.modes.kitty[1] = nil
	}
}
