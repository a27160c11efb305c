package screen

import (
	"io"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
)

var lineParsers = sync.Pool{New: func() any {
	s := New(MaxCols, 1, io.Discard)
	s.modes.set(autowrap, false)
	s.parser.SetDataSize(1)
	s.parser.SetHandler(ansi.Handler{HandleCsi: func(cmd ansi.Cmd, params ansi.Params) {
		if cmd == 'm' {
			s.pen.apply(params)
		}
	}})
	return s
}}

var lineBreaks = strings.NewReplacer("\n", " ", "\v", " ", "\f", " ", "\r", " ", "\b", " ")

// Parse turns one line of styled text into cells. It keeps characters and styles, and nothing else.
func Parse(text string) []Cell {
	s, _ := lineParsers.Get().(*Screen)
	defer lineParsers.Put(s)
	s.parser.Reset()
	s.cursor = cursor{}
	s.partial = nil
	s.eraseLine(2)
	_, _ = s.Write([]byte(lineBreaks.Replace(text)))
	s.packBuffer = s.pack(s.packBuffer[:0], s.grid[0])
	return Line(s.packBuffer).Cells()
}
