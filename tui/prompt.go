package tui

import (
	"strings"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"atelier/sessions/escape"
)

// lineInput is a line of text that the user edits. Unprintable characters are spelled out as they
// go in, so its value holds nothing that is not on show.
type lineInput struct{ model textinput.Model }

func newLineInput(t theme, text string) *lineInput {
	model := textinput.New()
	model.Prompt = "› "
	// This key would read the clipboard of the machine that Atelier runs on, which is not a visitor's.
	model.KeyMap.Paste.SetEnabled(false)
	model.SetStyles(textinput.Styles{Focused: textinput.StyleState{Prompt: t.accent}})
	model.SetVirtualCursor(false)
	model.SetValue(text)
	model.Focus()
	return &lineInput{model}
}

func (l *lineInput) press(key tea.KeyPressMsg) {
	key.Text = escape.Line(key.Text)
	l.update(key)
}

func (l *lineInput) paste(text string) {
	lines := strings.FieldsFunc(text, isLineBreak)
	l.update(tea.PasteMsg{Content: escape.Block(strings.Join(lines, " "))})
}

// update drops the model's commands, which only blink a drawn cursor and read the clipboard.
func (l *lineInput) update(msg tea.Msg) { l.model, _ = l.model.Update(msg) }

func (l *lineInput) view(width, _ int) []string {
	const promptAndCursor = 3
	l.model.SetWidth(max(width-promptAndCursor, 1))
	l.model.SetCursor(l.model.Position()) // scrolls for the new width
	return []string{l.model.View()}
}

func (l *lineInput) cursorColumn() int { return l.model.Cursor().X }

// prompt asks for a line of text.
func (a *app) prompt(title, text string, done func(string) tea.Cmd) tea.Cmd {
	input := newLineInput(a.theme, text)
	o := &overlay{title: title, input: input, view: input.view}
	enter := func() tea.Cmd { return done(input.model.Value()) }
	o.keys = []binding{{keys: "enter", hint: "done", run: a.closing(o, enter)}}
	return a.open(o)
}

// activeInput returns the line that has the keyboard, or nil.
func (a *app) activeInput() *lineInput {
	if top := a.topOverlay(); top != nil {
		return top.input
	}
	return nil
}
