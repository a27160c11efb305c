package tui

import (
	"cmp"
	"fmt"
	"image"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/escape"
)

// overlay takes the keyboard and covers the panes: a question, or a whole view.
//
// A question is as wide as the window. It breaks the terminal's frame and takes over the hint bar.
// A program in the terminal can reach neither, so it cannot imitate a question.
type overlay struct {
	title string
	// note, if set, returns text for the other end of the top border.
	note func() string
	// footNote, if set, returns text for the bottom border.
	footNote func() string
	// full makes it a view, not a question. A view fills the window, unless it is snug.
	full, snug bool
	// view returns the lines. If they are more than height, the overlay scrolls them itself.
	view func(width, height int) []string
	// keys come before the movement keys, and before Esc, which closes the overlay.
	keys []binding
	// point, if set, gets a click on a row of the view, or the wheel moving by some rows.
	point func(row, wheel int)
	// dismissed, if set, runs when the user closes it without choosing.
	dismissed func() tea.Cmd
	// excuse, if set, may return a reason for all the keys that do not apply now. It outranks their own.
	excuse func() string
	// subject, if set, names what the keys would act on now.
	subject func() string
	// leaveHint says what Esc does, where that is neither to close nor to cancel.
	leaveHint string
	// input, if set, gets pasted text and the keys that have no binding.
	input *lineInput

	top, page, end int // the scroll position, step and limit
	y              int // the window's row at which its first line was drawn
}

func (a *app) open(o *overlay) tea.Cmd {
	a.overlays = append(a.overlays, o)
	return nil
}

func (a *app) close(o *overlay) { a.overlays = remove(a.overlays, o) }

// closing returns an action that closes an overlay and then runs, if run is set.
func (a *app) closing(o *overlay, run func() tea.Cmd) func() tea.Cmd {
	return func() tea.Cmd {
		a.close(o)
		if run == nil {
			return nil
		}
		return run()
	}
}

// closeAll closes the overlays that need no answer.
func (a *app) closeAll() {
	a.overlays = slices.DeleteFunc(a.overlays, func(o *overlay) bool { return o.dismissed == nil })
}

func (a *app) topOverlay() *overlay {
	if len(a.overlays) == 0 {
		return nil
	}
	return a.overlays[len(a.overlays)-1]
}

func (o *overlay) scroll(by int) { o.top = clamp(o.top+by, 0, o.end) }

// hasMoreBelow reports whether text of a question with two choices is below the window.
func (o *overlay) hasMoreBelow() bool {
	const choiceLines = 4
	return o.top < o.end-choiceLines
}

// askToReadOn opens a question again that was answered before its end was seen.
func (a *app) askToReadOn(o *overlay) tea.Cmd {
	a.open(o)
	return a.refuse("There is more of it: scroll to the end first")
}

func (a *app) overlayKeys(o *overlay) []binding {
	leave := binding{keys: "esc ctrl+c", hint: "cancel", run: a.closing(o, o.dismissed)}
	if o.input != nil {
		return slices.Concat(o.keys, []binding{leave})
	}
	if o.full || len(o.keys) == 0 {
		leave.keys = "esc q ctrl+c"
		leave.hint = "close"
	}
	leave.hint = cmp.Or(o.leaveHint, leave.hint)
	keys := slices.Concat(o.keys, movementKeys(func() int { return o.page }, o.scroll), []binding{leave})
	if o.full {
		keys = append(keys, a.paletteBinding(), binding{keys: helpKey, hint: choose(len(o.keys) > 0, "help", ""), run: with(a.showHelpFor, o)})
	}
	return keys
}

func (a *app) drawOverlay(o *overlay) (boxed []string, caret *image.Point) {
	body := a.layout.body
	width := max(body.Dx()-4, 1)
	height := max(body.Dy()-2, 0)
	lines := o.view(width, height)
	if !o.full || o.snug {
		height = min(height, len(lines))
	}
	o.page = max(height-1, 1)
	o.end = len(lines) - height
	o.scroll(0)
	f := frame{title: a.theme.bold.Render(o.title), active: true, question: !o.full}
	if o.note != nil {
		f.note = o.note()
	}
	if o.end > 0 {
		f.footNote = fmt.Sprintf("↑↓ %d–%d of %d", o.top+1, o.top+height, len(lines))
	} else if o.footNote != nil {
		f.footNote = o.footNote()
	}
	o.y = body.Max.Y - 1 - height
	shown := a.fitAll(lines[o.top:], width, height)
	for y := range shown {
		shown[y] = " " + shown[y] + " "
	}
	if o.input != nil {
		caret = &image.Point{2 + o.input.cursorColumn(), body.Max.Y - 2}
	}
	return a.box(f, shown, body.Dx(), min(height+2, body.Dy())), caret
}

// question returns an overlay with paragraphs of styled text, and choices that close it.
func (a *app) question(title string, paragraphs []string, choices ...binding) *overlay {
	o := &overlay{title: title}
	for _, choice := range choices {
		choice.run = a.closing(o, choice.run)
		o.keys = append(o.keys, choice)
	}
	o.view = func(width, _ int) []string {
		lines := append([]string{""}, wrap(strings.Join(paragraphs, "\n"), width)...)
		if len(choices) > 0 {
			lines = append(lines, "")
		}
		for _, choice := range choices {
			if choice.applies() {
				key := a.theme.key.Render(fmt.Sprintf("%-6s", choice.firstKey()))
				lines = append(lines, wrap(key+choice.help, width)...)
			}
		}
		return append(lines, "")
	}
	return o
}

// ask opens a question.
func (a *app) ask(title string, paragraphs []string, choices ...binding) tea.Cmd {
	return a.open(a.question(title, paragraphs, choices...))
}

// field returns the lines for a labelled value, or none if the value is empty. It escapes the value.
func (a *app) field(label, value string, width int) []string {
	if value == "" {
		return nil
	}
	return a.labelled(label, wrap(escape.Line(value), width-labelWidth))
}

const labelWidth = 12

func (a *app) labelled(label string, lines []string) []string {
	for i := range lines {
		lines[i] = a.theme.dim.Render(fmt.Sprintf("%-*s", labelWidth, label)) + lines[i]
		label = ""
	}
	return lines
}
