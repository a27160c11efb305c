package screen

import (
	"cmp"
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// Line is a row of cells, packed: UTF-8 text, with the opcodes below for all else.
// History is kept in this form, and clients receive it.
type Line []byte

const (
	opBlank          = iota // a cell where nothing was written
	opTail                  // the right half of the character before
	opCluster               // a length, then a character of several code points
	opLink                  // a length, then the target of the cells that follow
	opFg                    // four bytes each
	opBg                    //
	opUnderlineColor        //
	opAttrs                 //
	opWrapped               // first in a line whose text goes on in the next
)

// maxLinkBytes bounds the link targets in one line.
const maxLinkBytes = 4096

// Cell is one column of a Line.
type Cell struct {
	// Text is one printable character. It is empty in the right half of a wide one.
	Text  string
	Style Style
	// Link is the target that the program attached. It is untrusted and never drawn.
	Link string
	// Blank is set where nothing was written. Text is then a space.
	Blank bool
}

// packer builds a Line.
type packer struct {
	line      Line
	style     Style
	link      string
	linkBytes int
}

func (p *packer) setStyle(style Style) {
	field := func(op byte, was, now uint32) {
		if was != now {
			p.line = binary.LittleEndian.AppendUint32(append(p.line, op), now)
		}
	}
	field(opFg, uint32(p.style.Fg), uint32(style.Fg))
	field(opBg, uint32(p.style.Bg), uint32(style.Bg))
	field(opUnderlineColor, uint32(p.style.UnderlineColor), uint32(style.UnderlineColor))
	field(opAttrs, uint32(p.style.Attrs), uint32(style.Attrs))
	p.style = style
}

func (p *packer) setLink(link string) {
	if link == p.link {
		return
	}
	p.linkBytes += len(link)
	if p.linkBytes > maxLinkBytes {
		link = ""
	}
	p.link = link
	p.text(opLink, link)
}

func (p *packer) text(op byte, text string) {
	p.line = append(binary.LittleEndian.AppendUint16(append(p.line, op), uint16(len(text))), text...)
}

// pack appends the packed form of r to line.
func (s *Screen) pack(line Line, r *row) Line {
	if r.wrapped {
		line = append(line, opWrapped)
	}
	cells := r.cells[:r.used]
	for len(cells) > 0 && cells[len(cells)-1] == (cell{}) {
		cells = cells[:len(cells)-1]
	}
	var p packer
	var current pen
	for i := range cells {
		c := &cells[i]
		if c.pen != current {
			p.line = line
			p.setStyle(c.pen.Style)
			if c.pen.link != current.link {
				p.setLink(s.texts.all[c.pen.link])
			}
			line = p.line
			current = c.pen
		}
		switch {
		case uint32(c.char) < utf8.RuneSelf: // zero is opBlank
			line = append(line, byte(c.char))
		case c.char == tail:
			line = append(line, opTail)
		case c.char >= cluster:
			p.line = line
			p.text(opCluster, s.texts.of(c.char))
			line = p.line
		default:
			line = utf8.AppendRune(line, c.char)
		}
	}
	return line
}

func packCells(cells []Cell, wrapped bool) Line {
	var p packer
	if wrapped {
		p.line = Line{opWrapped}
	}
	for _, c := range cells {
		p.setStyle(c.Style)
		p.setLink(c.Link)
		switch {
		case c.Blank:
			p.line = append(p.line, opBlank)
		case c.Text == "":
			p.line = append(p.line, opTail)
		case utf8.RuneCountInString(c.Text) > 1:
			p.text(opCluster, c.Text)
		default:
			p.line = append(p.line, c.Text...)
		}
	}
	return p.line
}

// Wrapped reports whether the line's text goes on in the next.
func (l Line) Wrapped() bool { return len(l) > 0 && l[0] == opWrapped }

// Cells unpacks the line, up to its last cell in use. Whatever the bytes, the text is printable.
func (l Line) Cells() []Cell {
	cells := make([]Cell, 0, min(len(l), MaxCols))
	l.walk(func(next *Cell, ascii string) {
		if ascii == "" {
			cells = append(cells, *next)
		}
		for i := range len(ascii) {
			cells = append(cells, Cell{Text: ascii[i : i+1], Style: next.Style, Link: next.Link})
		}
	})
	return cells
}

// AppendText appends the text of the line's cells, at a fraction of what they cost.
func (l Line) AppendText(text []byte) []byte {
	l.walk(func(next *Cell, ascii string) { text = append(text, cmp.Or(ascii, next.Text)...) })
	return text
}

// walk visits each cell, but for a run of ASCII, which comes whole with a cell that has its style.
func (l Line) walk(visit func(next *Cell, ascii string)) {
	var next Cell
	add := func(text string, blank bool) {
		if strings.ContainsFunc(text, func(r rune) bool { return !printable(r) }) || !utf8.ValidString(text) {
			text = "\ufffd"
		}
		next.Text = text
		next.Blank = blank
		visit(&next, "")
	}
	for rest := string(l); rest != ""; {
		op := rest[0]
		size := 1
		switch {
		case isASCII(op):
			for size < len(rest) && isASCII(rest[size]) {
				size++
			}
			visit(&next, rest[:size])
		case op == opWrapped:
		case op == opBlank:
			add(" ", true)
		case op == opTail:
			add("", false)
		case op <= opLink && len(rest) >= 3:
			size = min(len(rest), 3+int(rest[1])+int(rest[2])<<8)
			if op == opLink {
				next.Link = rest[3:size]
			} else {
				add(rest[3:size], false)
			}
		case op <= opAttrs && len(rest) >= 5:
			size = 5
			next.Style.set(op, binary.LittleEndian.Uint32([]byte(rest[1:5])))
		default:
			_, size = utf8.DecodeRuneInString(rest)
			add(rest[:size], false)
		}
		rest = rest[size:]
	}
}

// isASCII reports whether b is a printable character by itself.
func isASCII(b byte) bool { return b-' ' < ansi.DEL-' ' }

func (st *Style) set(op byte, value uint32) {
	switch op {
	case opFg:
		st.Fg = Color(value)
	case opBg:
		st.Bg = Color(value)
	case opUnderlineColor:
		st.UnderlineColor = Color(value)
	case opAttrs:
		st.Attrs = Attrs(value)
	}
}

// String returns the line's text, without trailing space.
func (l Line) String() string { return strings.TrimRight(string(l.AppendText(nil)), " ") }

// Text joins the characters of cells.
func Text(cells []Cell) string {
	var text strings.Builder
	for _, c := range cells {
		text.WriteString(c.Text)
	}
	return text.String()
}
