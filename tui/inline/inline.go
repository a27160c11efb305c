// Package inline lends the user's own terminal to one session, with no frame around it.
// The program's output is drawn by a screen.Mirror, and the user's input goes to it as it is.
package inline

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"atelier/sessions/control"
	"atelier/sessions/lazy"
	"atelier/sessions/screen"
)

const (
	// answerTime is how long a terminal may take to say what its colours are.
	answerTime = 250 * time.Millisecond
	// sizeCheck is how often the window is measured. Not every system has a signal for it.
	sizeCheck = 50 * time.Millisecond
)

// answers matches what the terminal says to Open's questions. Every terminal answers the last.
var answers = lazy.Regexp(`\x1b\](1[01]);([^\a\x1b]*)(?:\a|\x1b\\)|\x1b\[\?[0-9;]*c`)

// Terminal is the user's terminal.
type Terminal struct {
	in, out *os.File
	input   chan []byte
	early   []byte // what the user typed while Open waited
	cooked  *term.State

	mu     sync.Mutex
	stream *control.Stream // nil once closed
	size   control.Size
	mirror *screen.Mirror
}

// Size returns the size of a terminal, or the usual one if out is none or does not know.
func Size(out *os.File) control.Size {
	cols, rows, err := term.GetSize(int(out.Fd()))
	if err != nil || cols == 0 || rows == 0 {
		return control.Size{Cols: 80, Rows: 24}
	}
	return control.Size{Cols: min(max(cols, screen.MinCols), screen.MaxCols), Rows: min(rows, screen.MaxRows)}
}

// Open begins to read the terminal, and puts its colours in the request.
func Open(in, out *os.File, request *control.StartRequest) (*Terminal, error) {
	cooked, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return nil, err
	}
	t := &Terminal{in: in, out: out, input: make(chan []byte), cooked: cooked, size: *request.Terminal}
	t.mirror = screen.NewMirror(t.size.Cols, t.size.Rows, out)
	go t.read()
	_, err = out.WriteString(ansi.RequestForegroundColor + ansi.RequestBackgroundColor + ansi.RequestPrimaryDeviceAttributes)
	request.Theme = new(t.awaitTheme())
	return t, errors.Join(err, term.Restore(int(in.Fd()), cooked)) // so that Ctrl+C ends a slow start
}

func (t *Terminal) read() {
	defer close(t.input)
	for buffer := make([]byte, 32<<10); ; {
		n, err := t.in.Read(buffer)
		if t.input <- bytes.Clone(buffer[:n]); err != nil && err != io.EOF || n == 0 && !term.IsTerminal(int(t.in.Fd())) {
			return
		}
	}
}

func (t *Terminal) awaitTheme() screen.Theme {
	theme := screen.DarkTheme
	for patience := time.After(answerTime); ; {
		select {
		case data, open := <-t.input:
			t.early = append(t.early, data...)
			for _, answer := range answers().FindAllSubmatch(t.early, -1) {
				switch which, color := string(answer[1]), ansi.XParseColor(string(answer[2])); {
				case which == "":
					open = false
				case color != nil && which == "10":
					theme.Foreground = screen.ColorOf(color)
				case color != nil:
					theme.Background = screen.ColorOf(color)
				}
			}
			if !open {
				return theme
			}
		case <-patience:
			return theme
		}
	}
}

// Connect hands the keyboard to the session of a Run stream, until Close.
func (t *Terminal) Connect(stream *control.Stream) error {
	if _, err := term.MakeRaw(int(t.in.Fd())); err != nil {
		return err
	}
	t.stream = stream
	// Whoever reads the stream finds out if it is lost.
	go func() {
		_, _ = stream.Write(answers().ReplaceAll(t.early, nil))
		for data := range t.input {
			_, _ = stream.Write(answers().ReplaceAll(data, nil))
		}
	}()
	go func() {
		for open := true; open; time.Sleep(sizeCheck) {
			_, err := t.Write(nil)
			open = err == nil
		}
	}()
	return nil
}

// Write shows the program's output.
func (t *Terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stream == nil {
		return 0, os.ErrClosed
	}
	if size := Size(t.out); size != t.size {
		t.size = size
		t.mirror.Resize(size.Cols, size.Rows)
		go t.stream.Send(size) //nolint:errcheck // as in Connect; input may be in its way, and output must not wait
	}
	return t.mirror.Write(p)
}

// Close gives the terminal back as it was.
func (t *Terminal) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stream = nil
	return errors.Join(t.mirror.Close(), term.Restore(int(t.in.Fd()), t.cooked))
}
