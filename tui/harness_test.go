package tui

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"atelier/guest/rpc"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/pairing"
	"atelier/sessions/screen"
	"atelier/sessions/terminal"
)

// prefix is the default prefix as a terminal sends it.
const prefix = "\x1c"

// rig runs the whole interface between a model of the user's terminal and a workstation that
// has real terminals but no VM. Add a feature's methods to mux before open.
type rig struct {
	t    *testing.T
	mux  rpc.Mux
	keys *io.PipeWriter
	left chan []string // the farewell, once the interface has closed
	// environment is added to the terminal's.
	environment []string
	filter      func(tea.Model, tea.Msg) tea.Msg

	sending sync.Mutex // keeps updates in order; the screen must not wait for it

	mu       sync.Mutex
	outer    *screen.Screen
	raw      bytes.Buffer // all that the user's terminal was sent
	state    control.State
	updates  chan control.Update
	seq      uint64
	programs map[string]*program
}

// program stands where a session's command would.
type program struct {
	*terminal.Terminal
	request control.StartRequest
	read    bytes.Buffer
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }

func newRig(t *testing.T) *rig {
	r := &rig{
		t: t, mux: rpc.Mux{}, programs: map[string]*program{}, updates: make(chan control.Update, 1024), left: make(chan []string, 1),
		state: control.State{Project: "/home/me/myapp", VMM: "qemu", Accelerator: "kvm", Phase: control.Running},
	}
	control.Watch.HandleStream(r.mux, func(ctx context.Context, _ control.WatchRequest, accept func(control.Nothing) *control.Stream) error {
		stream := accept(control.Nothing{})
		for r.change(func(*control.State) {}); ; {
			select {
			case update := <-r.updates:
				_ = stream.Send(update)
			case <-ctx.Done():
				return nil
			}
		}
	})
	control.Start.Handle(r.mux, func(_ context.Context, request control.StartRequest) (control.Session, error) {
		return r.addSession(request), nil
	})
	control.Kill.Handle(r.mux, func(_ context.Context, id string) (control.Nothing, error) {
		r.change(func(s *control.State) {
			s.Sessions = slices.DeleteFunc(s.Sessions, func(s control.Session) bool { return s.ID == id })
		})
		return control.Nothing{}, nil
	})
	var room *pairing.Room
	room = pairing.New(pairing.Workstation{
		Terminal: func(id string, _ control.Role) (*terminal.Terminal, error) { return r.program(id).Terminal, nil },
		Record:   func(e event.Event) { r.emit(e) },
		Changed:  func() { r.change(func(s *control.State) { s.Company = room.Company() }) },
	})
	room.Handle(r.mux)
	return r
}

// addSession adds a session, with ids counting from 1, whose program has printed "NAME$ ".
func (r *rig) addSession(request control.StartRequest) (session control.Session) {
	request.Terminal = cmp.Or(request.Terminal, &control.Size{Cols: 80, Rows: 24})
	p := &program{request: request}
	p.Terminal = terminal.New(request, terminal.Program{
		Input:  writerFunc(func(data []byte) { r.locked(func() { p.read.Write(data) }) }),
		Resize: func(control.Size) {}, Changed: func() {},
	})
	r.t.Cleanup(p.Close)
	name := append(request.Command, "shell")[0]
	fmt.Fprint(p, name, "$ ")
	r.change(func(s *control.State) {
		session = control.Session{ID: fmt.Sprint(len(r.programs) + 1), Name: name, Workspace: "main", Terminal: true, State: control.Idle}
		r.programs[session.ID], s.Sessions = p, append(s.Sessions, session)
	})
	return session
}

// open starts the interface in a window. Options{Start: &control.StartRequest{}} opens a shell.
func (r *rig) open(cols, rows int, options Options) *rig {
	ctx := r.t.Context()
	options.Client = func(context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		go func() { _ = r.mux.ServeConn(ctx, far) }()
		return near, nil
	}
	var input *io.PipeReader
	input, r.keys = io.Pipe()
	r.outer = screen.New(cols, rows, writerFunc(func(reply []byte) { go r.press(string(reply)) }))
	output := writerFunc(func(p []byte) {
		shown := p
		if runtime.GOOS != "windows" { // only there does Bubble Tea not count on a terminal's driver for this
			shown = bytes.ReplaceAll(p, []byte("\n"), []byte("\r\n"))
		}
		r.locked(func() { r.raw.Write(p); _, _ = r.outer.Write(shown) })
	})
	go func() {
		defer input.Close()
		farewell, err := Run(ctx, options, tea.WithInput(input), tea.WithOutput(output), tea.WithWindowSize(cols, rows),
			tea.WithEnvironment(append([]string{"TERM=xterm-256color", "COLORTERM=truecolor", "TTY_FORCE=1"}, r.environment...)), tea.WithoutSignalHandler(), tea.WithFilter(r.filter))
		if err != nil {
			farewell = append(farewell, err.Error())
		}
		r.left <- farewell
	}()
	return r
}

func (r *rig) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *rig) program(id string) (p *program) {
	r.locked(func() { p = r.programs[id] })
	return p
}

// change edits the workstation's state, and sends it with the events.
func (r *rig) change(edit func(*control.State), events ...event.Event) {
	r.sending.Lock()
	defer r.sending.Unlock()
	var update control.Update
	r.locked(func() {
		r.state.Sessions = slices.Clone(r.state.Sessions)
		edit(&r.state)
		for i := range events {
			r.seq++
			events[i].Seq, events[i].Time = r.seq, time.Now()
		}
		update = control.Update{State: r.state, Events: events}
	})
	r.updates <- update
}

func (r *rig) emit(events ...event.Event) { r.change(func(*control.State) {}, events...) }

// press sends bytes as the user's terminal would.
func (r *rig) press(keys string) { _, _ = io.WriteString(r.keys, keys) }

// text returns what the user sees.
func (r *rig) text() (text string) {
	r.locked(func() {
		for _, line := range r.outer.Frame().Lines {
			text += line.String() + "\n"
		}
	})
	return text
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("waited in vain for %s:\n%s", what, r.text())
		}
	}
}

// see waits for each text to be on show, and gone for it not to be.
func (r *rig) see(texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		r.until(text, func() bool { return strings.Contains(r.text(), text) })
	}
}

func (r *rig) gone(text string) {
	r.t.Helper()
	r.until(text+" to go", func() bool { return !strings.Contains(r.text(), text) })
}

// read waits for a session's program to have read exactly this since the last call.
func (r *rig) read(id, want string) {
	r.t.Helper()
	p, got := r.program(id), ""
	r.until(fmt.Sprintf("input %q", want), func() bool {
		r.locked(func() { got += p.read.String(); p.read.Reset() })
		return len(got) >= len(want)
	})
	if got != want {
		r.t.Fatalf("session %s read %q, want %q", id, got, want)
	}
}
