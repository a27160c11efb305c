package screen

import (
	"io"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
)

// Filter passes on what a program prints to the user's terminal: text, styles, and the means to
// redraw the line that the cursor is on. Nothing that it writes can reach another line, change a
// mode or draw a reply, and no style outlasts a Write.
type Filter struct {
	out     io.Writer
	parser  *ansi.Parser
	style   Style // the program's
	applied Style // the terminal's
	partial []byte
	buffer  []byte
}

// NewFilter returns a Filter that writes to out.
func NewFilter(out io.Writer) *Filter {
	f := &Filter{out: out, parser: new(ansi.Parser)}
	f.parser.SetParamsSize(parser.MaxParamsSize)
	f.parser.SetDataSize(1)
	f.parser.SetHandler(ansi.Handler{HandleCsi: f.csi})
	return f
}

func (f *Filter) csi(cmd ansi.Cmd, params ansi.Params) {
	switch cmd {
	case 'm':
		f.style.apply(params)
	case 'K':
		f.restyle(f.style)
		f.buffer = append(f.buffer, ansi.EraseLine(min(param(params, 0, 0), 2))...)
	case 'G':
		f.buffer = append(f.buffer, ansi.CursorHorizontalAbsolute(param(params, 0, 1))...)
	case 'C':
		f.buffer = append(f.buffer, ansi.CursorForward(param(params, 0, 1))...)
	case 'D':
		f.buffer = append(f.buffer, ansi.CursorBackward(param(params, 0, 1))...)
	}
}

func (f *Filter) restyle(style Style) {
	if f.applied != style {
		f.applied = style
		f.buffer = style.appendSGR(f.buffer)
	}
}

// Write filters p. A sequence or a character may be split between writes.
func (f *Filter) Write(p []byte) (int, error) {
	total := len(p)
	f.buffer = f.buffer[:0]
	if len(f.partial) > 0 {
		p = append(f.partial, p...)
		f.partial = nil
	}
	for len(p) > 0 {
		if p[0] == '\n' { // a string that is never ended must not swallow the rest of the output
			f.parser.Reset()
		}
		size := 1
		switch inSequence := f.parser.State() != parser.GroundState; {
		case inSequence || p[0] == ansi.ESC:
			f.parser.Advance(p[0])
			if f.parser.State() == parser.Utf8State {
				f.parser.Reset()
				size = 0
			}
		case p[0] == '\n' || p[0] == '\r' || p[0] == '\t':
			f.buffer = append(f.buffer, p[0])
		case p[0] == ansi.BS: // some terminals let the real one go back over the end of a line
			f.buffer = append(f.buffer, ansi.CUB1...)
		case isASCII(p[0]):
			for size < len(p) && isASCII(p[size]) {
				size++
			}
			f.restyle(f.style)
			f.buffer = append(f.buffer, p[:size]...)
		case !utf8.FullRune(p):
			f.partial = append(f.partial, p...)
			size = len(p)
		default:
			var r rune
			r, size = utf8.DecodeRune(p)
			if printable(r) {
				f.restyle(f.style)
				f.buffer = utf8.AppendRune(f.buffer, r)
			}
		}
		p = p[size:]
	}
	f.restyle(Style{})
	if _, err := f.out.Write(f.buffer); err != nil {
		return 0, err
	}
	return total, nil
}
