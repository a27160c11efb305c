package tui

import (
	"image/color"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/lucasb-eyer/go-colorful"

	"atelier/sessions/screen"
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
