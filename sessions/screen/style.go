package screen

import (
	"strconv"

	"github.com/charmbracelet/x/ansi"
)

// Color is the default colour (zero), one of the palette's, or 24-bit.
type Color uint32

const (
	indexed Color = 1 << 24
	direct  Color = 2 << 24
)

// Indexed returns entry n of the 256-colour palette.
func Indexed(n uint8) Color { return indexed | Color(n) }

// RGB returns a 24-bit colour.
func RGB(r, g, b uint8) Color { return direct | Color(r)<<16 | Color(g)<<8 | Color(b) }

// RGBA makes a Color a color.Color. Palette entries have xterm's values.
func (c Color) RGBA() (r, g, b, a uint32) {
	if c&direct == 0 {
		return ansi.IndexedColor(c).RGBA()
	}
	return ansi.RGBColor{R: uint8(c >> 16), G: uint8(c >> 8), B: uint8(c)}.RGBA()
}

// Attrs is a set of text attributes, with the kind of underline in three bits.
type Attrs uint16

// The attributes.
const (
	Bold Attrs = 1 << iota
	Faint
	Italic
	Blink
	Reverse
	Conceal
	Strike
	Overline
	Underline // a single line; its multiples up to five are double, curly, dotted and dashed

	// AnyUnderline covers every kind of underline.
	AnyUnderline = 7 * Underline
)

// attrCodes holds the SGR parameter of each attribute below Underline, in order.
var attrCodes = [...]int{1, 2, 3, 5, 7, 8, 9, 53}

// Style is how a cell looks.
type Style struct {
	Fg, Bg, UnderlineColor Color
	Attrs                  Attrs
}

// appendSGR appends the sequence that selects the style, whatever came before.
func (st Style) appendSGR(out []byte) []byte {
	if st == (Style{}) {
		return append(out, ansi.ResetStyle...)
	}
	out = append(out, "\x1b[0"...)
	for bit, code := range attrCodes {
		if st.Attrs&(1<<bit) != 0 {
			out = appendParams(out, code)
		}
	}
	if kind := st.Attrs & AnyUnderline / Underline; kind == 1 {
		out = append(out, ";4"...)
	} else if kind > 1 {
		out = append(out, ';', '4', ':', '0'+byte(kind))
	}
	out = st.Fg.appendParams(out, 30)
	out = st.Bg.appendParams(out, 40)
	return append(st.UnderlineColor.appendParams(out, 50), 'm')
}

func (c Color) appendParams(out []byte, base int) []byte {
	n := int(uint8(c))
	switch {
	case c == 0:
		return out
	case c&direct != 0:
		return appendParams(out, base+8, 2, int(uint8(c>>16)), int(uint8(c>>8)), n)
	case n < 16 && base != 50:
		return appendParams(out, base+n%8+n/8*60)
	}
	return appendParams(out, base+8, 5, n)
}

func appendParams(out []byte, params ...int) []byte {
	for _, n := range params {
		out = strconv.AppendInt(append(out, ';'), int64(n), 10)
	}
	return out
}

// apply changes the style as an SGR sequence with these parameters does.
func (st *Style) apply(params ansi.Params) {
	if len(params) == 0 {
		*st = Style{}
	}
	for i := 0; i < len(params); i++ {
		code := params[i].Param(0)
		first := i
		for i < len(params)-1 && params[i].HasMore() {
			i++
		}
		switch sub := params[first+1 : i+1]; {
		case code == 38:
			i += st.Fg.read(sub, params[i+1:])
		case code == 48:
			i += st.Bg.read(sub, params[i+1:])
		case code == 58:
			i += st.UnderlineColor.read(sub, params[i+1:])
		case code == 4 && len(sub) > 0:
			st.underline(clamp(sub[0].Param(1), 0, 5))
		default:
			st.applyCode(code)
		}
	}
}

func (st *Style) underline(kind int) { st.Attrs = st.Attrs&^AnyUnderline | Attrs(kind)*Underline }

// attrChanges says what each SGR parameter sets and clears.
var attrChanges = [...]struct{ set, clear Attrs }{
	1: {set: Bold}, 2: {set: Faint}, 3: {set: Italic}, 4: {Underline, AnyUnderline}, 5: {set: Blink},
	6: {set: Blink}, 7: {set: Reverse}, 8: {set: Conceal}, 9: {set: Strike}, 21: {2 * Underline, AnyUnderline},
	22: {clear: Bold | Faint}, 23: {clear: Italic}, 24: {clear: AnyUnderline}, 25: {clear: Blink},
	27: {clear: Reverse}, 28: {clear: Conceal}, 29: {clear: Strike}, 53: {set: Overline}, 55: {clear: Overline},
}

func (st *Style) applyCode(code int) {
	switch {
	case code == 0:
		*st = Style{}
	case 30 <= code && code <= 37, 90 <= code && code <= 97:
		st.Fg = Indexed(uint8(code%10 + code/90*8))
	case 40 <= code && code <= 47, 100 <= code && code <= 107:
		st.Bg = Indexed(uint8(code%10 + code/100*8))
	case code == 39:
		st.Fg = 0
	case code == 49:
		st.Bg = 0
	case code == 59:
		st.UnderlineColor = 0
	case 0 < code && code < len(attrChanges):
		st.Attrs = st.Attrs&^attrChanges[code].clear | attrChanges[code].set
	}
}

// read takes an extended colour from its colon-separated parts or, failing those, from the
// parameters that follow. It returns how many of the latter it used.
func (c *Color) read(sub, following ansi.Params) (used int) {
	parts := sub
	if len(sub) == 0 {
		parts = following
	}
	at := func(i int) uint8 { return uint8(parts[i].Param(0)) }
	switch {
	case len(parts) >= 2 && at(0) == 5:
		*c = Indexed(at(1))
		used = 2
	case len(sub) >= 5 && at(0) == 2: // with a colour space
		*c = RGB(at(2), at(3), at(4))
	case len(parts) >= 4 && at(0) == 2:
		*c = RGB(at(1), at(2), at(3))
		used = 4
	default:
		used = len(parts)
	}
	if len(sub) > 0 {
		return 0
	}
	return used
}
