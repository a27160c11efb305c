package sessions

import (
	"cmp"
	"context"
	"io"
	"path"
	"slices"
	"sync"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/spec"
	"atelier/guest/wire"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/terminal"
)

// killTime is how long a guest may take to confirm the end of a session that was killed.
const killTime = 20 * time.Second

// session is one command in one cage. Hooks may change its first fields until it is open.
type session struct {
	id, name string
	request  control.StartRequest
	config   config.Config
	// host is the user's machine as the session's client sees it.
	host config.Host
	// policy is for the gateway. The hooks before its own may add rules, secrets and the rest.
	policy egress.Policy
	// agent is nil unless the session has a preset's environment.
	agent *agent
	// open is what the guest is asked for.
	open wire.OpenRequest
	// terminal is nil for pipes.
	terminal *terminal.Terminal
	// hidden keeps a command that Atelier runs for itself off the list.
	hidden bool
	// awaited is set where a client waits for the command's end, as `atelier run` does.
	awaited bool
	// notes and parting are shown at the start and the end.
	notes   []string
	parting string
	// outputs each receive every frame of output, and may wait.
	outputs []func(rpc.Kind, []byte)
	// onStart hooks run once the cage is open and before any output.
	onStart []func()
	// onResize hooks hear each new size of the terminal.
	onResize []func(control.Size)
	// onEnd hooks run in reverse order when the command is over or could not be opened, with
	// s.result set, and before any client hears of it.
	onEnd []func()
	// onDescribe hooks amend how a running session is listed.
	onDescribe []func(*control.Session)

	w       *workstation
	started time.Time
	guest   *rpc.Conn     // the command's input and output; set before opened is closed
	opened  chan struct{} // closed once the guest has answered, either way
	exit    chan wire.Exit
	result  wire.Exit
	killed  chan struct{} // closed once killedFor is set
	done    chan struct{} // closed after the onEnd hooks

	mu        sync.Mutex
	killedFor string
	meter     meter
}

// newSession prepares a session for start.
func (w *workstation) newSession(request control.StartRequest) *session {
	s := &session{
		w: w, id: w.journal.NewSessionID(), name: "shell", request: request, started: time.Now(),
		opened: make(chan struct{}), exit: make(chan wire.Exit, 1), killed: make(chan struct{}), done: make(chan struct{}),
	}
	s.open = wire.OpenRequest{
		Session: s.id, Workspace: "main", Cage: spec.Default(), Command: []string{"bash"},
		Env: spec.Environment(), Terminal: request.Terminal,
	}
	if len(request.Command) > 0 {
		s.name, s.open.Command = path.Base(request.Command[0]), request.Command
	}
	return s
}

// start opens the session's cage. The session then runs until it ends or is killed.
func (s *session) start(ctx context.Context) error {
	if err := s.w.admit(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.w.life, func() { cancel(context.Cause(s.w.life)) })()
	err := s.prepare(ctx)
	if err == nil {
		// Listed first, because the guest can report on it before its answer arrives.
		s.w.list(s)
		_, s.guest, err = wire.Open.Open(ctx, s.w.dial, s.open)
	}
	close(s.opened)
	if err != nil {
		s.finish(wire.Exit{Code: control.OwnFailure, Reason: err.Error()})
		s.w.unlist(s)
		return err
	}
	for _, hook := range s.onStart {
		hook()
	}
	go func() { s.finish(s.run()) }()
	return nil
}

func (s *session) prepare(ctx context.Context) (err error) {
	if s.config, err = s.w.Project.Load(); err != nil {
		return err
	}
	limits := s.config.Limits
	s.open.Cage.Limits = spec.Limits{MemoryBytes: int64(limits.Memory), Processes: limits.Processes, CPUs: limits.CPUs}
	for _, hook := range s.w.onOpen {
		if err := hook(ctx, s); err != nil {
			return err
		}
	}
	s.open.Env = lastOfEachName(append(s.open.Env, s.request.Env...))
	return nil
}

// run relays the output, and returns the exit that follows it.
func (s *session) run() wire.Exit {
	defer s.guest.Close()
	defer context.AfterFunc(s.w.linked, func() { _ = s.guest.Close() })()
	var patience <-chan time.Time
	if err := s.relayOutput(); err != nil {
		if isViolation(err) {
			s.w.broken(err)
		}
		_ = s.guest.Close() // which makes the guest kill the command
		patience = time.After(killTime)
	}
	select {
	case exit := <-s.exit:
		s.mu.Lock()
		defer s.mu.Unlock()
		if exit.Reason = cmp.Or(s.killedFor, exit.Reason); patience != nil && exit.Reason == "" {
			exit.Code, exit.Reason = control.OwnFailure, "the command's output was cut short"
		}
		return exit
	case <-s.w.linked.Done():
		return wire.Exit{Code: control.OwnFailure, Reason: context.Cause(s.w.linked).Error()}
	case <-patience:
		return wire.Exit{Code: control.OwnFailure, Reason: "the guest did not confirm the session's end"}
	}
}

func (s *session) relayOutput() error {
	for {
		switch kind, output, err := s.guest.ReadFrame(); {
		case err != nil || kind == rpc.End:
			return err
		case kind == rpc.Message:
			return &rpc.ProtocolError{Detail: "a message in a session's output"}
		default:
			for _, write := range s.outputs {
				write(kind, output)
			}
		}
	}
}

// exited takes the guest's word on the command's end. Only the first counts.
func (s *session) exited(exit wire.Exit) {
	exit.Code, exit.Reason = exit.Code&0xff, clip(exit.Reason, 1024)
	select {
	case s.exit <- exit:
	default:
	}
}

func (s *session) finish(result wire.Exit) {
	defer s.w.running.Done()
	s.result = result
	for _, hook := range slices.Backward(s.onEnd) {
		hook()
	}
	close(s.done)
	s.w.changed()
}

// input is the command's input. A write waits until the session is open.
func (s *session) input() io.Writer { return inputOf{s} }

type inputOf struct{ *session }

func (s inputOf) Write(p []byte) (int, error) {
	if <-s.opened; s.guest == nil {
		return 0, io.ErrClosedPipe
	}
	return s.guest.Write(p)
}

func (s *session) signal(ctx context.Context, number int) error {
	<-s.opened
	_, err := wire.Signal.Call(ctx, s.w.dial, wire.SignalRequest{Session: s.id, Signal: number})
	return err
}

// kill ends the command, and returns when the session is over. Its listing then gives the reason.
func (s *session) kill(reason string) {
	if <-s.opened; s.guest != nil && !s.over() {
		s.mu.Lock()
		if s.killedFor == "" {
			s.killedFor = reason
			close(s.killed)
		}
		s.mu.Unlock()
		// Hanging up alone goes unnoticed behind input that the command does not read.
		_ = s.guest.Close()
		ctx, cancel := context.WithTimeout(s.w.linked, killTime)
		defer cancel()
		go s.signal(ctx, 9) //nolint:errcheck // it may have ended meanwhile
	}
	<-s.done
}

func (s *session) over() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}
