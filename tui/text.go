package tui

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"atelier/sessions/screen"
)

func isEmpty(text string) bool { return text == "" }

func isLineBreak(r rune) bool { return r == '\n' || r == '\r' }

func hasWords(text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func (a *app) measure(text string) int { return a.method.StringWidth(text) }

// fit cuts or pads styled text to a width. Whatever is drawn passes through here or comes from
// a screen, so even text that nobody escaped can do no more than set its own style.
func (a *app) fit(text string, width int) string { return a.restyle(text, width, nil) }

// pad is fit for a part of a line. It is quicker, and leaves the text's safety to the fit of the whole line.
func (a *app) pad(text string, width int) string {
	if room := width - a.measure(text); room >= 0 {
		return text + strings.Repeat(" ", room)
	}
	return a.fit(text, width)
}

func (a *app) alignRight(text string, width int) string {
	return strings.Repeat(" ", max(width-a.measure(text), 0)) + text
}

// cut shortens styled text to a width, and does not pad it.
func (a *app) cut(text string, width int) string { return a.fit(text, min(width, a.measure(text))) }

// shortenMiddle keeps an attempt's verb and the end of its path, which say the most.
func (a *app) shortenMiddle(text string, width int) string {
	over := a.measure(text) - width
	if over <= 0 || !strings.Contains(text, "/") {
		return text
	}
	head := width / 3
	return a.method.Truncate(text, head, "") + a.method.TruncateLeft(text, head+over+1, "…")
}

// restyle is fit with a change to the style of every cell.
func (a *app) restyle(text string, width int, change func(*screen.Style)) string {
	cells := screen.Parse(text)
	if last := width - 1; len(cells) > width && last >= 0 {
		if last > 0 && cells[last].Text == "" { // the second half of a wide character
			last--
		}
		cells = append(cells[:last], screen.Cell{Text: "…", Style: cells[last].Style})
	}
	if change != nil {
		cells = padCells(cells, width)
		for i := range cells {
			change(&cells[i].Style)
		}
	}
	return screen.Render(cells, width, a.method)
}

func padCells(cells []screen.Cell, width int) []screen.Cell {
	for len(cells) < width {
		cells = append(cells, screen.Cell{Text: " ", Blank: true})
	}
	return cells
}

// spread puts left and right at the two ends of a width. The left is cut first.
func (a *app) spread(left, right string, width int) string {
	if right == "" {
		return a.fit(left, width)
	}
	rightWidth := min(a.measure(right), width)
	return a.fit(a.fit(left, max(width-rightWidth-1, 0))+" "+right, width)
}

// wrap breaks styled text, which may have several lines, to a width.
func wrap(text string, width int) []string {
	text = strings.ReplaceAll(text, "\t", "    ")
	return strings.Split(lipgloss.Wrap(text, max(width, 1), ""), "\n")
}

// wrapTo is wrap with a limit on the lines. The last takes the rest, so that a fit ends it in an ellipsis.
func wrapTo(text string, width, most int) []string {
	lines := wrap(text, width)
	if len(lines) > most {
		return append(lines[:most-1], strings.Join(lines[most-1:], " "))
	}
	return lines
}

// hang is wrapTo with a mark before every line but the first, so that no part of a text can pass for the start of another.
func hang(text string, width, most int) []string {
	const mark = "↳ "
	if ansi.StringWidth(text) <= width || most == 1 {
		return []string{text}
	}
	lines := wrapTo(text, width-ansi.StringWidth(mark), most)
	for i := range lines[1:] {
		lines[i+1] = mark + lines[i+1]
	}
	return lines
}

// listRow fits one row of a list, with a mark in its first column if it is the selected one.
func (a *app) listRow(text string, width int, selected bool) string {
	if !selected {
		return a.fit(" "+text, width)
	}
	background, tinted := a.theme.tint(screen.RGB(0x60, 0x90, 0xf0), 0.22)
	return a.restyle(a.theme.accent.Render("▌")+text, width, func(style *screen.Style) {
		if !tinted {
			style.Attrs = style.Attrs&^screen.Faint | screen.Bold
		} else if style.Bg == 0 && style.Attrs&screen.Reverse == 0 {
			style.Bg = background
		}
	})
}

// centered places lines in the middle of an area.
func (a *app) centered(lines []string, width, height int) []string {
	placed := make([]string, max(height-len(lines), 0)/2, height+len(lines))
	for _, line := range lines {
		placed = append(placed, strings.Repeat(" ", max(width-a.measure(line), 0)/2)+line)
	}
	return placed
}

// frame is the border around a pane. The one with the keyboard is heavier as well as coloured.
type frame struct {
	title, note    string // in the top border
	foot, footNote string // in the bottom border
	active         bool
	question       bool // it is a question from Atelier
}

// box frames lines, which must already have the inner width, or be missing.
func (a *app) box(f frame, lines []string, width, height int) []string {
	if width < 2 || height < 2 {
		return make([]string, max(height, 0))
	}
	border, style := lipgloss.RoundedBorder(), a.theme.dim
	if f.question {
		border, style = lipgloss.DoubleBorder(), a.theme.warn
	} else if f.active {
		border, style = lipgloss.ThickBorder(), a.theme.accent
	}
	edge := func(left, right, text, note string) string {
		room := width - 4
		if text != "" {
			text = " " + ansi.Truncate(text, max(room-2, 0), "…") + " "
		}
		if note != "" {
			note = " " + note + " "
		}
		if a.measure(text+note) > room {
			note = ""
		}
		rule := strings.Repeat(border.Top, max(room-a.measure(text+note), 0))
		return a.fit(style.Render(left+border.Top)+text+style.Render(rule)+note+style.Render(border.Top+right), width)
	}
	side := style.Render(border.Left)
	blank := strings.Repeat(" ", width-2)
	boxed := append(make([]string, 0, height), edge(border.TopLeft, border.TopRight, f.title, f.note))
	for y := range height - 2 {
		line := blank
		if y < len(lines) {
			line = lines[y]
		}
		boxed = append(boxed, side+line+side)
	}
	return append(boxed, edge(border.BottomLeft, border.BottomRight, f.foot, f.footNote))
}

func (a *app) fitAll(lines []string, width, height int) []string {
	fitted := make([]string, clamp(height, 0, len(lines)))
	for y := range fitted {
		fitted[y] = a.fit(lines[y], width)
	}
	return fitted
}
