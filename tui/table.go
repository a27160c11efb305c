package tui

import (
	"slices"
	"strings"
)

// column is a column of a menu. Its text is styled, and must be escaped.
type column[T any] struct {
	head string
	text func(T) string
	// width, if set, is never changed. Otherwise the column is as wide as its cells, and is cut when room is short.
	width int
	// from is the least width of a table that has the column.
	from int
}

// table sets rows in columns.
type table[T any] struct {
	columns []column[T]
	// widest has each column's widest cell so far, by its head. So scrolling never narrows a column.
	widest map[string]int
}

// lines returns the line of column heads, and one for each item.
func (t *table[T]) lines(a *app, items []T, width int) (heads string, lines []string) {
	columns := slices.DeleteFunc(slices.Clone(t.columns), func(c column[T]) bool { return width < c.from })
	cells := make([][]string, len(columns))
	widths := make([]int, len(columns))
	for x, c := range columns {
		cells[x] = []string{c.head}
		for _, item := range items {
			cells[x] = append(cells[x], c.text(item))
		}
		for _, cell := range cells[x] {
			t.widest[c.head] = max(t.widest[c.head], a.measure(cell))
		}
		widths[x] = c.width
		if c.width == 0 {
			widths[x] = min(t.widest[c.head], width)
		}
	}
	gap := fitColumns(columns, widths, width)
	lines = make([]string, 1+len(items))
	for y := range lines {
		row := make([]string, len(columns))
		for x := range row {
			row[x] = a.pad(cells[x][y], widths[x])
		}
		lines[y] = strings.Join(row, strings.Repeat(" ", gap))
	}
	return lines[0], lines[1:]
}

// fitColumns narrows the gaps and then the widest columns until all fit. It returns the gap.
func fitColumns[T any](columns []column[T], widths []int, width int) (gap int) {
	const roomy = 110 // from this width, the gaps stay wide
	gaps := len(widths) - 1
	gap, over := 2, 2*gaps-width
	for _, w := range widths {
		over += w
	}
	if over > 0 && width < roomy {
		gap, over = 1, over-gaps
	}
	for ; over > 0; over-- {
		widest := -1
		for x, c := range columns {
			if c.width == 0 && widths[x] > 1 && (widest < 0 || widths[x] >= widths[widest]) {
				widest = x
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	return gap
}
