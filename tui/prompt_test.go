package tui

import (
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
)

// openPrompt returns a model with a prompt open, and the lines that are entered in it.
func openPrompt(t *testing.T) (model, *[]string) {
	m := newModel(t, 40, 12)
	var entered []string
	m.Update(task(func() tea.Cmd {
		return m.prompt("A line", "", func(text string) tea.Cmd {
			entered = append(entered, text)
			return nil
		})
	}))
	return m, &entered
}

func TestALineIsEditedAnywhere(t *testing.T) {
	m, entered := openPrompt(t)
	m.typeText("jk qG wrong")
	m.Update(tea.KeyPressMsg{Code: 'w', Mod: tea.ModCtrl})
	m.typeText("世界")
	m.Update(tea.KeyPressMsg{Code: tea.KeyLeft})
	m.typeText("?")
	m.shows("› jk qG 世?界")
	if x := m.View().Cursor.X; x != m.measure("║ › jk qG 世?") {
		t.Errorf("the cursor is in column %d", x)
	}
	m.Update(tea.KeyPressMsg{Code: tea.KeyEnter})
	if len(*entered) != 1 || (*entered)[0] != "jk qG 世?界" {
		t.Errorf("entered %q", *entered)
	}
}

func TestALongLineShowsItsEnd(t *testing.T) {
	m, _ := openPrompt(t)
	m.Update(tea.PasteMsg{Content: strings.Repeat("x", 100) + "end"})
	m.shows("xxend")
	if x := m.View().Cursor.X; x >= m.width-1 {
		t.Errorf("the cursor is in column %d", x)
	}
}

func TestAPasteInALineStaysText(t *testing.T) {
	m, entered := openPrompt(t)
	m.Update(tea.PasteMsg{Content: "a\r\nb\x1b[2J\u202e\tc\n"})
	const want = `a b\x1b[2J\u202e c`
	m.shows("› " + want)
	if len(*entered) > 0 {
		t.Fatalf("the paste entered %q", *entered)
	}
	m.Update(tea.KeyPressMsg{Code: tea.KeyEnter})
	if (*entered)[0] != want {
		t.Errorf("entered %q, which is not what was on show", (*entered)[0])
	}
}

func TestNoKeyInALineReadsTheClipboard(t *testing.T) {
	m, _ := openPrompt(t)
	key := tea.KeyPressMsg{Code: 'v', Mod: tea.ModCtrl}
	if _, cmd := m.activeInput().model.Update(key); cmd != nil {
		t.Error("the text input asked for the clipboard")
	}
}
