package tui

import (
	"log/slog"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"go.uber.org/goleak"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

func TestMain(m *testing.M) {
	writeClipboard = func(string) error { return nil }
	slog.SetDefault(slog.New(slog.DiscardHandler))
	// Bubble Tea's input reader sends its events with no regard to its context. So it stays blocked
	// if input, such as a terminal's late reply, arrives just as the program ends.
	// The clock of the lexers' time limit stops by itself, a second after its last use.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"),
		goleak.IgnoreTopFunction("github.com/charmbracelet/ultraviolet.(*TerminalReader).sendEvents"))
}

// model drives an app by hand, for tests of what it draws. It has no workstation: the commands
// that the app returns are never run.
type model struct {
	*app
	t *testing.T
}

// newModel returns an app that shows a running workstation with one session.
func newModel(t *testing.T, cols, rows int) model {
	m := model{newApp(t.Context(), Options{Prefix: defaultPrefix}), t}
	m.Update(tea.WindowSizeMsg{Width: cols, Height: rows})
	m.Update(control.Update{State: control.State{
		Project: "/home/me/myapp", VMM: "qemu", Accelerator: "kvm", Phase: control.Running,
		Sessions: []control.Session{{ID: "1", Name: "shell", Workspace: "main", State: control.Idle}},
	}})
	return m
}

// Update draws after each message, as Bubble Tea does.
func (m model) Update(msg tea.Msg) {
	m.app.Update(msg)
	m.View()
}

func (m model) change(edit func(*control.State)) {
	state := m.state
	edit(&state)
	m.Update(control.Update{State: state})
}

func (m model) emit(events ...event.Event) { m.Update(control.Update{State: m.state, Events: events}) }

func (m model) typeText(text string) {
	for _, r := range text {
		m.Update(tea.KeyPressMsg{Code: r, Text: string(r)})
	}
}

func (m model) afterPrefix(key string) {
	m.Update(tea.KeyPressMsg{Code: '\\', Mod: tea.ModCtrl})
	m.typeText(key)
}

func (m model) text() string { return ansi.Strip(m.View().Content) }

func (m model) shows(texts ...string) {
	m.t.Helper()
	for _, text := range texts {
		if !strings.Contains(m.text(), text) {
			m.t.Fatalf("%q is not on show:\n%s", text, m.text())
		}
	}
}

func (m model) lacks(text string) {
	m.t.Helper()
	if strings.Contains(m.text(), text) {
		m.t.Fatalf("%q is on show:\n%s", text, m.text())
	}
}
