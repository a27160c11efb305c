package screen

import (
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

const (
	joiner     = '\u200d'
	maxCluster = 64 // bytes; the longest emoji takes 35
)

// lineDrawing replaces '`' to '~' in the DEC special graphics set.
var lineDrawing = []rune("◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·")

// printASCII prints from the run of printable ASCII that starts p, and returns how much it took.
func (s *Screen) printASCII(p []byte) int {
	if s.x == s.cols || s.modes.has(insert) || s.graphics[s.shift] {
		r := rune(p[0])
		if s.graphics[s.shift] && r >= '`' {
			r = lineDrawing[r-'`']
		}
		s.put(r, 1)
		return 1
	}
	p = p[:min(len(p), s.cols-s.x)]
	n := 1
	for n < len(p) && isASCII(p[n]) {
		n++
	}
	cells := s.grid[s.y].claim(s.x, s.x+n)
	pen := s.pen
	for i, b := range p[:len(cells)] {
		cells[i].char = rune(b)
		cells[i].pen = pen
	}
	s.last = rune(p[n-1])
	s.advance(n)
	return n
}

func (s *Screen) advance(n int) {
	s.x += n
	if s.x == s.cols && !s.modes.has(autowrap) {
		s.x--
	}
}

// printable reports whether r may ever be shown. Controls and invisible formatting, which can
// reorder or hide text, may not; the few formatting characters that scripts and emoji need may.
func printable(r rune) bool {
	switch {
	case r < 0xa0:
		return r >= ' ' && r < ansi.DEL
	case 0x2070 <= r && r < 0xd800: // symbols and East Asian scripts, the common case
		return true
	case r == joiner, r == '\u200c', isTag(r):
		return true
	}
	return !unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp)
}

func isTag(r rune) bool { return 0xe0020 <= r && r <= 0xe007f }

func runeWidth(r rune) int {
	if 0x2500 <= r && r < 0x25a0 { // boxes and blocks fill whole screens
		return 1
	}
	return ansi.StringWidthWc(string(r))
}

func (s *Screen) print(r rune) {
	if !printable(r) {
		return
	}
	width := runeWidth(r)
	if !s.extend(r, width) && width > 0 {
		s.put(r, width)
	}
}

// put writes a character at the cursor and moves on.
func (s *Screen) put(char rune, width int) {
	if s.x+width > s.cols {
		if !s.modes.has(autowrap) {
			return
		}
		s.grid[s.y].wrapped = true
		background := s.pen.Bg
		s.pen.Bg = 0 // a row that wrapping brings in is not painted
		s.lineFeed()
		s.x = 0
		s.pen.Bg = background
	}
	r := s.grid[s.y]
	if s.modes.has(insert) {
		r.insert(s.x, width, 0)
	}
	cells := r.claim(s.x, s.x+width)
	cells[0] = cell{char, s.pen}
	if width == 2 {
		cells[1] = cell{tail, s.pen}
	}
	if char < cluster {
		s.last = char
	}
	s.advance(width)
}

// extend adds r to the character before the cursor if the two are one: a letter and its accent,
// or the parts of an emoji. It works from the grid, so it does not matter how writes were cut.
func (s *Screen) extend(r rune, width int) bool {
	if s.x == 0 {
		return false
	}
	cells := s.grid[s.y].cells
	x := s.x - 1
	if cells[x].char == tail {
		x--
	}
	flagOrTone := 0x1f1e6 <= r && r <= 0x1f1ff || 0x1f3fb <= r && r <= 0x1f3ff
	if cells[x].char == 0 || width > 0 && !flagOrTone && cells[x].char < cluster {
		return false
	}
	before := s.texts.of(cells[x].char)
	if width > 0 && !flagOrTone && !strings.HasSuffix(before, string(joiner)) ||
		isTag(r) && !strings.HasPrefix(before, "🏴") {
		return false
	}
	text := before + string(r)
	first, joinedWidth := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
	if width > 0 && len(first) < len(text) || len(text) > maxCluster {
		return false
	}
	s.makeRoom()
	cells[x].char = cluster + rune(s.texts.add(text))
	if joinedWidth == 2 && x == s.x-1 && s.x < s.cols && cells[s.x].char != tail {
		s.grid[s.y].claim(s.x, s.x+1)[0] = cell{tail, cells[x].pen}
		s.advance(1)
	}
	return true
}

// repeat is REP. Like tmux it stops at the end of the row, which also bounds its cost.
func (s *Screen) repeat(n int) {
	if s.last == 0 {
		return
	}
	width := runeWidth(s.last)
	for range min(n, (s.cols-s.x)/width) {
		s.put(s.last, width)
	}
}
