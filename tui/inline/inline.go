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

// answers matches the terminal's replies to Open: a colour, or its device attributes. Those are asked
// for last and every terminal gives them, so they mark the end of the replies.
var answers = lazy.Regexp(`\x1b\](1[01]);([^\a\x1b]*)(?:\a|\x1b\\)|\x1b\[\?[0-9;]*c`)

// Terminal is the user's terminal.
type Terminal struct {
	in, out *os.File
	input   chan []byte
	early   []byte      // what the user typed while Open waited
	cooked  *term.State // the terminal's settings before Open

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
	// The terminal is not raw again until Connect, so that Ctrl+C ends a slow start.
	return t, errors.Join(err, term.Restore(int(in.Fd()), cooked))
}

func (t *Terminal) read() {
	defer close(t.input)
	buffer := make([]byte, 32<<10)
	for {
		n, err := t.in.Read(buffer)
		t.input <- bytes.Clone(buffer[:n])
		if err != nil && !errors.Is(err, io.EOF) {
			return
		}
		// Ctrl+D also reads as the end. The input has only ended if the terminal has gone.
		if n == 0 && !term.IsTerminal(int(t.in.Fd())) {
			return
		}
	}
}

func (t *Terminal) awaitTheme() screen.Theme {
	theme := screen.DarkTheme
	timeout := time.After(answerTime)
	for {
		select {
		case data, open := <-t.input:
			t.early = append(t.early, data...)
			var complete bool
			theme, complete = parseTheme(t.early)
			if complete || !open {
				return theme
			}
		case <-timeout:
			return theme
		}
	}
}

// parseTheme reads the colours in a terminal's replies, and reports whether the last reply is there.
func parseTheme(input []byte) (theme screen.Theme, complete bool) {
	const foreground, background = "10", "11"
	theme = screen.DarkTheme
	for _, answer := range answers().FindAllSubmatch(input, -1) {
		which := string(answer[1])
		color := ansi.XParseColor(string(answer[2]))
		switch {
		case which == "":
			complete = true
		case color != nil && which == foreground:
			theme.Foreground = screen.ColorOf(color)
		case color != nil && which == background:
			theme.Background = screen.ColorOf(color)
		}
	}
	return theme, complete
}

// Connect hands the keyboard to the session of a Run stream, until Close.
func (t *Terminal) Connect(stream *control.Stream) error {
	if _, err := term.MakeRaw(int(t.in.Fd())); err != nil {
		return err
	}
	t.stream = stream
	go t.forwardInput(stream)
	go t.watchSize()
	return nil
}

// forwardInput ignores a lost stream: whoever reads the session's output reports that.
func (t *Terminal) forwardInput(stream *control.Stream) {
	_, _ = stream.Write(answers().ReplaceAll(t.early, nil))
	for data := range t.input {
		_, _ = stream.Write(answers().ReplaceAll(data, nil))
	}
}

// watchSize has Write measure the window while the program prints nothing, until Close.
func (t *Terminal) watchSize() {
	for {
		if _, err := t.Write(nil); err != nil {
			return
		}
		time.Sleep(sizeCheck)
	}
}

// Write shows the program's output. It first passes on a change in the window's size.
func (t *Terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stream == nil {
		return 0, os.ErrClosed
	}
	if size := Size(t.out); size != t.size {
		t.size = size
		t.mirror.Resize(size.Cols, size.Rows)
		// Output must not wait for this, and the stream may be full of input.
		go t.stream.Send(size) //nolint:errcheck // as in forwardInput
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
