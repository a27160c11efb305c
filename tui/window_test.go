//go:build linux

package tui

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/sessions/screen"
	"atelier/sessions/sessionstest"
)

// prefix is the default prefix as a terminal sends it.
const prefix = "\x1c"

// window is the user's terminal, with the whole interface running in it.
//
// What it shows lags behind the keys and their effects, by any number of frames. So a test must not
// wait for text that an earlier step also put on show: a late frame of that step would satisfy it.
type window struct {
	t      testing.TB
	keys   *io.PipeWriter
	closed chan struct{}
	// farewell is what the interface said as it closed, its error included.
	farewell string

	mu     sync.Mutex
	screen *screen.Screen
	raw    bytes.Buffer // all that the terminal was sent
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

// withEnvironment is a terminal with colours, and these further variables.
func withEnvironment(variables ...string) tea.ProgramOption {
	return tea.WithEnvironment(append([]string{"TERM=xterm-256color", "COLORTERM=truecolor", "TTY_FORCE=1"}, variables...))
}

func openWindow(t testing.TB, cols, rows int, options Options, more ...tea.ProgramOption) *window {
	input, keys := io.Pipe()
	w := &window{t: t, keys: keys, closed: make(chan struct{})}
	w.screen = screen.New(cols, rows, writerFunc(func(reply []byte) { go w.press(string(reply)) }))
	program := append([]tea.ProgramOption{
		tea.WithInput(input), tea.WithOutput(writerFunc(w.draw)), tea.WithWindowSize(cols, rows), tea.WithoutSignalHandler(), withEnvironment(),
	}, more...)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer close(w.closed)
		defer input.Close()
		farewell, err := Run(ctx, options, program...)
		if err != nil {
			farewell = append(farewell, err.Error())
		}
		w.farewell = strings.Join(farewell, "\n")
	}()
	t.Cleanup(func() {
		cancel()
		w.left()
	})
	return w
}

func (w *window) draw(output []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.raw.Write(output)
	_, _ = w.screen.Write(bytes.ReplaceAll(output, []byte("\n"), []byte("\r\n"))) // as a terminal's driver does
}

// press sends bytes as the user's terminal would.
func (w *window) press(keys string) { _, _ = io.WriteString(w.keys, keys) }

// text returns what the user sees.
func (w *window) text() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var text strings.Builder
	for _, line := range w.screen.Frame().Lines {
		text.WriteString(line.String() + "\n")
	}
	return text.String()
}

func (w *window) sent() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.raw.String()
}

func (w *window) until(what string, holds func() bool) {
	w.t.Helper()
	deadline := time.Now().Add(sessionstest.Patience)
	for !holds() {
		if time.Now().After(deadline) {
			w.t.Fatalf("waited in vain for %s:\n%s", what, w.text())
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// see waits for each text to be on show.
func (w *window) see(texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		w.until(text, func() bool { return strings.Contains(w.text(), text) })
	}
}

func (w *window) gone(text string) {
	w.t.Helper()
	w.until(text+" to go", func() bool { return !strings.Contains(w.text(), text) })
}

// copied waits for text to be put on the user's clipboard.
func (w *window) copied(text string) {
	w.t.Helper()
	request := "\x1b]52;c;" + base64.StdEncoding.EncodeToString([]byte(text)) + "\a"
	w.until(fmt.Sprintf("a copy of %q", text), func() bool { return strings.Contains(w.sent(), request) })
}

// left waits for the interface to close, and returns its farewell.
func (w *window) left() string {
	w.t.Helper()
	select {
	case <-w.closed:
	case <-time.After(sessionstest.Patience):
		w.t.Fatalf("the interface did not close:\n%s", w.text())
	}
	return w.farewell
}

// checkRestored fails the test unless the interface has left the terminal as it found it.
func (w *window) checkRestored() {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if frame := w.screen.Frame(); frame.Alternate || frame.Mouse || !frame.Cursor.Visible || w.screen.Prompting() {
		w.t.Errorf("left the terminal as %+v", frame.Display)
	}
}

func pasted(text string) string { return "\x1b[200~" + text + "\x1b[201~" }

// button is a mouse report for a cell of the window, counted from zero.
func button(code, x, y int, final byte) string {
	return fmt.Sprintf("\x1b[<%d;%d;%d%c", code, x+1, y+1, final)
}
