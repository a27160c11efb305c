package terminal

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	uv "github.com/charmbracelet/ultraviolet"

	"atelier/guest/rpc"
	"atelier/sessions/control"
	"atelier/sessions/screen"
)

// bench is a terminal with a program that records what it reads.
type bench struct {
	*Terminal
	t    *testing.T
	mu   sync.Mutex
	read strings.Builder
	size control.Size
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }

func withTerminal(t *testing.T, test func(*testing.T, *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t}
		b.Terminal = New(control.StartRequest{Terminal: &control.Size{Cols: 200, Rows: 4}}, Program{
			Input:   writerFunc(func(p []byte) { b.mu.Lock(); b.read.Write(p); b.mu.Unlock() }),
			Resize:  func(size control.Size) { b.mu.Lock(); b.size = size; b.mu.Unlock() },
			Changed: func() {},
		})
		t.Cleanup(func() { b.Close(); time.Sleep(time.Minute) })
		test(t, b)
	})
}

func (b *bench) print(text string) { _, _ = io.WriteString(b.Terminal, text) }

func (b *bench) attach(mayType bool) *control.Stream {
	near, far := net.Pipe()
	go func() { _ = b.Serve(b.t.Context(), rpc.NewConn(far), control.Owner, func() bool { return mayType }) }()
	return rpc.NewConn(near)
}

func (b *bench) send(stream *control.Stream, inputs ...control.Input) {
	for _, input := range inputs {
		if err := stream.Send(input); err != nil {
			b.t.Fatal(err)
		}
	}
	synctest.Wait()
}

func (b *bench) next(stream *control.Stream) control.Picture {
	picture, err := control.ReceivePicture(stream)
	if err != nil {
		b.t.Fatal(err)
	}
	return picture
}

var keyX = control.Input{Key: &screen.Key{Key: uv.Key{Code: 'x', Text: "x"}}}

func TestAWatcherTouchesNothing(t *testing.T) {
	withTerminal(t, func(t *testing.T, b *bench) {
		b.print("\x1b[?1000;1004;2031h")
		inputs := []control.Input{
			keyX, {Paste: []byte("y")}, {Focus: new(true)}, {Mouse: &screen.Mouse{Mouse: uv.Mouse{Button: uv.MouseLeft}}},
			{Size: &control.Size{Cols: 9, Rows: 9}}, {Theme: &screen.Theme{Background: screen.RGB(255, 255, 255)}},
		}
		b.send(b.attach(false), inputs...)
		if b.read.Len() > 0 || b.size.Cols != 0 {
			t.Fatalf("the program read %q and has size %v", b.read.String(), b.size)
		}
		b.send(b.attach(true), inputs...)
		if b.read.String() != "xy\x1b[I\x1b[M !!\x1b[?997;2n" || b.size.Cols != 9 {
			t.Fatalf("from a typist, the program read %q and has size %v", b.read.String(), b.size)
		}
	})
}

func TestAStuckViewerHoldsUpNobodyAndALateOneGetsEverything(t *testing.T) {
	withTerminal(t, func(t *testing.T, b *bench) {
		b.attach(true)
		b.print("\x1b[?2004h")
		for i := range screen.MaxHistory {
			b.print(fmt.Sprintf("%0200d\r\n", i))
		}
		late := b.attach(true)
		var frame screen.Frame
		b.next(late).Apply(&frame)
		b.send(late, control.Input{History: true}, control.Input{Paste: []byte("a\nb")})
		lines := append(b.next(late).History, frame.Lines...)
		for i := range screen.MaxHistory {
			if got := lines[i].String(); got != fmt.Sprintf("%0200d", i) {
				t.Fatalf("line %d is %q", i, got)
			}
		}
		if got := b.read.String(); got != "\x1b[200~a\rb\x1b[201~" {
			t.Errorf("the paste arrived as %q", got)
		}
	})
}

func TestAnEchoWaitsForNoFrame(t *testing.T) {
	withTerminal(t, func(t *testing.T, b *bench) {
		stream, start := b.attach(true), time.Now()
		b.next(stream)
		for range 3 {
			b.send(stream, keyX)
			b.print("x")
			if picture := b.next(stream); len(picture.Lines) != 1 || time.Since(start) != 0 {
				t.Fatalf("%d lines after %v on the test's clock", len(picture.Lines), time.Since(start))
			}
		}
	})
}

func TestAnUnfinishedUpdateShowsInTheEnd(t *testing.T) {
	withTerminal(t, func(t *testing.T, b *bench) {
		stream, start := b.attach(true), time.Now()
		b.next(stream)
		b.print("\x1b[?2026hhalf")
		if got := b.next(stream).Lines[0].String(); got != "half" || time.Since(start) != freezeLimit {
			t.Errorf("%q after %v", got, time.Since(start))
		}
	})
}

func TestAProgramThatAsksAndNeverReadsBlocksNothing(t *testing.T) {
	_, unread := io.Pipe()
	defer unread.Close()
	terminal := New(control.StartRequest{Terminal: &control.Size{Cols: 9, Rows: 2}}, Program{Input: unread, Changed: func() {}})
	defer terminal.Close()
	for range 10 * inputQueue {
		_, _ = io.WriteString(terminal, "\x1b[6n")
	}
	if queued := len(terminal.input); queued > inputQueue/2 {
		t.Errorf("%d answers are in the way of the user's keys", queued)
	}
}

func TestActivity(t *testing.T) {
	withTerminal(t, func(t *testing.T, b *bench) {
		stream := b.attach(true)
		after := func(wait time.Duration, what string, want control.Activity) {
			t.Helper()
			if time.Sleep(wait); b.Activity() != want {
				t.Fatalf("%s: %s, want %s", what, b.Activity(), want)
			}
		}
		b.send(stream, keyX)
		b.print("x\a")
		after(time.Second, "an echo and a beep", control.Idle)
		b.print("output")
		after(time.Second, "output", control.Working)
		after(2*time.Second, "silence", control.Idle)
		b.print("\x1b]9;Approve?\a")
		after(time.Hour, "a notification", control.Waiting)
		b.send(stream, keyX)
		after(time.Second, "an answer", control.Idle)
		for range 20 {
			b.print(".")
			after(time.Second, "long work", control.Working)
		}
		b.print("\x1b[?2004h> ")
		after(time.Minute, "a prompt after long work", control.Waiting)
	})
}
