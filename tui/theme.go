package tui

import (
	"image/color"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/lucasb-eyer/go-colorful"

	"atelier/sessions/screen"
	"atelier/sessions/workspace/review"
	"atelier/tui/syntax"
)

// theme holds the styles. They take the terminal's own palette, so they suit any background.
// Colour only ever repeats what a sign or a word says.
type theme struct {
	bold, dim, accent, good, bad, warn, info, key lipgloss.Style
	// The badges are solid labels, for what must be noticed.
	badge, warnBadge, badBadge lipgloss.Style

	colors  screen.Theme
	known   bool // the terminal has said what its background is
	profile colorprofile.Profile
}

func newTheme() theme {
	plain := lipgloss.NewStyle()
	solid := plain.Bold(true).Reverse(true).Padding(0, 1)
	return theme{
		bold: plain.Bold(true), dim: plain.Faint(true),
		accent: plain.Foreground(lipgloss.Blue), key: plain.Foreground(lipgloss.Blue).Bold(true),
		good: plain.Foreground(lipgloss.Green), bad: plain.Foreground(lipgloss.Red),
		warn: plain.Foreground(lipgloss.Yellow), info: plain.Foreground(lipgloss.Cyan),
		badge:     solid.Foreground(lipgloss.Blue),
		warnBadge: solid.Foreground(lipgloss.Yellow), badBadge: solid.Foreground(lipgloss.Red),
		colors: screen.DarkTheme,
	}
}

// join puts a dot between the parts that are not empty.
func (t *theme) join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), isEmpty), t.dim.Render(" · "))
}

func (t *theme) setForeground(c color.Color) {
	if c != nil {
		t.colors.Foreground = screen.ColorOf(c)
	}
}

func (t *theme) setBackground(c color.Color) {
	if c != nil {
		t.colors.Background = screen.ColorOf(c)
		t.known = true
	}
}

// tint returns the background with a little of c in it. It reports false where the background
// is unknown or the terminal has too few colours.
func (t *theme) tint(c color.Color, fraction float64) (screen.Color, bool) {
	background, _ := colorful.MakeColor(t.colors.Background)
	other, _ := colorful.MakeColor(c)
	return screen.ColorOf(background.BlendRgb(other, fraction)), t.known && t.profile >= colorprofile.ANSI256
}

// Colours of the terminal's palette, for text that is styled cell by cell.
var (
	red, green, yellow  = screen.Indexed(1), screen.Indexed(2), screen.Indexed(3)
	blue, magenta, cyan = screen.Indexed(4), screen.Indexed(5), screen.Indexed(6)

	matchStyle   = screen.Style{Fg: yellow, Attrs: screen.Reverse | screen.Bold}
	syntaxStyles = [...]screen.Style{
		syntax.Keyword: {Fg: magenta}, syntax.Type: {Fg: cyan}, syntax.Function: {Fg: blue},
		syntax.String: {Fg: green}, syntax.Number: {Fg: yellow}, syntax.Comment: {Attrs: screen.Faint},
	}
)

// lineLook is the styles of a line of a patch: of its sign, its code, and the words that have changed.
// Syntax colours fill in where the code has no foreground.
type lineLook struct{ sign, code, word screen.Style }

func (t *theme) lineLook(role review.Role) lineLook {
	plain := func(style screen.Style) lineLook { return lineLook{style, style, style} }
	switch role {
	case review.FileStart:
		return plain(screen.Style{Attrs: screen.Bold})
	case review.HunkStart:
		return plain(screen.Style{Fg: cyan})
	case review.Added:
		return t.changeLook(green, screen.RGB(0x20, 0xc0, 0x50), [2]uint8{22, 28}, [2]uint8{194, 157})
	case review.Removed:
		return t.changeLook(red, screen.RGB(0xf0, 0x40, 0x40), [2]uint8{52, 88}, [2]uint8{224, 217})
	case review.Context:
		return lineLook{}
	}
	return plain(screen.Style{Attrs: screen.Faint})
}

// changeLook tints a changed line, or colours its text where that cannot be done. The nearest of 256
// colours to a faint tint is grey, so such a terminal gets a pair that suits a dark or a light background.
func (t *theme) changeLook(text, hue screen.Color, onDark, onLight [2]uint8) lineLook {
	line, tinted := t.tint(hue, 0.13)
	word, _ := t.tint(hue, 0.33)
	if !tinted {
		return lineLook{screen.Style{Fg: text}, screen.Style{Fg: text}, screen.Style{Fg: text, Attrs: screen.Reverse}}
	}
	if t.profile != colorprofile.TrueColor {
		pair := onDark
		background, _ := colorful.MakeColor(t.colors.Background)
		if lightness, _, _ := background.Lab(); lightness > 0.5 {
			pair = onLight
		}
		line, word = screen.Indexed(pair[0]), screen.Indexed(pair[1])
	}
	return lineLook{screen.Style{Fg: text, Bg: line}, screen.Style{Bg: line}, screen.Style{Bg: word}}
}
