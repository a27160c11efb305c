// Package terminal is the workstation's side of a session's terminal. It keeps the screen whether
// or not anyone is looking, answers the program's queries, and serves any number of viewers.
package terminal

import (
	"bytes"
	"io"
	"sync"
	"time"

	"atelier/sessions/control"
	"atelier/sessions/screen"
)

const (
	// freezeLimit is how long a synchronized update may keep the screen still.
	freezeLimit = time.Second
	// maxReplies bounds the answers to the queries in one write; a program that asks more gets none.
	maxReplies = 16 << 10
	inputQueue = 256
)

// Program is the far side of a Terminal. No call but Sent is made with a lock held, and any other may block.
type Program struct {
	// Input takes what the program is to read.
	Input io.Writer
	// Resize tells the program its new size.
	Resize func(control.Size)
	// Changed says that Activity has a new answer.
	Changed func()
	// Sent, if set, takes the start of each line that has been typed and sent. It is certain if all
	// of it is the owner's, and no key has edited it in a way that only the program knows.
	Sent func(line string, certain bool)
	// Mirrored is set where a terminal of the user's shows the program too, and decides its size.
	Mirrored bool
}

// Terminal is one session's terminal.
type Terminal struct {
	program Program
	input   chan []byte
	resized chan struct{}
	changed chan struct{}
	closed  chan struct{}
	close   func()

	mu       sync.Mutex
	screen   *screen.Screen
	replies  bytes.Buffer
	thaw     *time.Timer // runs while the program has frozen its screen to draw it
	viewers  map[*viewer]struct{}
	activity activity
	// typed is the start of the line so far, and unkept counts the rest. uncertain is the reverse of Program.Sent's certain.
	// suggested says that Atelier has pasted some of it, so it is no name for the session.
	typed     []rune
	suggested bool
	unkept    int
	uncertain bool
	// pasting and lostTrack are Overhear's. After the second, it follows nothing more.
	pasting, lostTrack bool

	firstPrompt string
}

// New returns a blank terminal of the size and theme that the request names. Close it when the
// program has ended.
func New(request control.StartRequest, program Program) *Terminal {
	t := &Terminal{
		program: program, viewers: map[*viewer]struct{}{},
		input: make(chan []byte, inputQueue), closed: make(chan struct{}),
		resized: make(chan struct{}, 1), changed: make(chan struct{}, 1),
	}
	t.close = sync.OnceFunc(func() { close(t.closed) })
	t.screen = screen.New(request.Terminal.Cols, request.Terminal.Rows, &t.replies)
	if request.Theme != nil {
		t.screen.SetTheme(*request.Theme)
	}
	t.activity.state = control.Idle
	go t.feedInput()
	go t.feedNotices()
	return t
}

// Close stops talking to the program. The last screen can still be viewed.
func (t *Terminal) Close() {
	t.close()
	t.release()
}

func (t *Terminal) feedInput() {
	for {
		select {
		case data := <-t.input:
			// A program that has gone reads nothing, and its session reports that.
			_, _ = t.program.Input.Write(data)
		case <-t.closed:
			return
		}
	}
}

func (t *Terminal) feedNotices() {
	for {
		select {
		case <-t.resized:
			t.program.Resize(t.Size())
		case <-t.changed:
			t.program.Changed()
		case <-t.closed:
			return
		}
	}
}

// signal wakes whoever waits on c, now or next.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Write takes the program's output. It waits for no viewer, and never fails.
func (t *Terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, _ = t.screen.Write(p)
	t.flushRepliesLocked()
	t.watchFreezeLocked()
	notices := t.screen.TakeNotices()
	t.sawOutputLocked(notices.Bells > 0)
	for v := range t.viewers {
		v.notices.Bells += notices.Bells
		if notices.Copy != "" {
			v.notices.Copy = notices.Copy
		}
		signal(v.wake)
	}
	return len(p), nil
}

// flushRepliesLocked drops the answers for a program that asks and does not read.
func (t *Terminal) flushRepliesLocked() {
	if n := t.replies.Len(); 0 < n && n <= maxReplies && len(t.input) < inputQueue/2 {
		select {
		case t.input <- bytes.Clone(t.replies.Bytes()):
		default:
		}
	}
	t.replies = bytes.Buffer{}
}

func (t *Terminal) watchFreezeLocked() {
	if frozen := t.screen.Frozen(); frozen && t.thaw == nil {
		t.thaw = time.AfterFunc(freezeLimit, t.release)
	} else if !frozen && t.thaw != nil {
		t.thaw.Stop()
		t.thaw = nil
	}
}

func (t *Terminal) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.screen.Release()
	t.watchFreezeLocked()
	t.wakeViewersLocked()
}

func (t *Terminal) wakeViewersLocked() {
	for v := range t.viewers {
		signal(v.wake)
	}
}

// Size returns the terminal's present size.
func (t *Terminal) Size() control.Size {
	t.mu.Lock()
	defer t.mu.Unlock()
	cols, rows := t.screen.Size()
	return control.Size{Cols: cols, Rows: rows}
}

// Resize changes the size, and tells the program.
func (t *Terminal) Resize(size control.Size) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.resizeLocked(size)
}

func (t *Terminal) resizeLocked(size control.Size) {
	if cols, rows := t.screen.Size(); cols != size.Cols || rows != size.Rows {
		t.screen.Resize(size.Cols, size.Rows)
		t.activity.touched = time.Now()
		signal(t.resized)
		t.wakeViewersLocked()
	}
}
