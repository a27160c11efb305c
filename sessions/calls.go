package sessions

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
	"atelier/sessions/workspace/review"
	"atelier/vm/image"
)

// updateGap merges a burst of changes into one update.
const updateGap = 8 * time.Millisecond

func (w *workstation) describe(context.Context, control.Nothing) (control.State, error) {
	return w.state(), nil
}

func (w *workstation) state() control.State {
	state := control.State{
		Project: w.Project.Root, PID: os.Getpid(), VMM: w.hypervisor.Name, Accelerator: string(w.hypervisor.Accelerator),
		Sessions: []control.Session{},
	}
	state.Phase, state.Detail = w.status.Get()
	state.Egress = w.network.State()
	state.Egress.Questions = append(state.Egress.Questions, w.sudo.Questions()...)
	for i, q := range state.Egress.Questions {
		if s, err := w.sessions.find(q.Attempt.Session); err == nil {
			state.Egress.Questions[i].Story = s.intent.Story(q.Attempt)
		}
	}
	for _, s := range w.sessions.all() {
		if !s.hidden() {
			state.Sessions = append(state.Sessions, s.describeWith(state.Egress.Questions))
		}
	}
	state.Oversight = w.oversight.State()
	state.Workspaces = w.files.Status()
	state.Company = w.room.Company()
	if age := time.Since(w.kernelBuilt); age > image.MaxKernelAge {
		state.OldKernelDays = int(age.Hours() / 24)
	}
	return state
}

// watch serves control.Watch for one person. Its last update tells of the workstation's end.
func (w *workstation) watch(who control.Person) func(context.Context, control.WatchRequest, func(control.Nothing) *rpc.Conn) error {
	return func(ctx context.Context, request control.WatchRequest, accept func(control.Nothing) *rpc.Conn) error {
		var meanwhile string
		switch {
		case who.Role != control.Owner:
			defer w.room.Enter(who)()
		case request.Decides: // a person, and not a program such as `log -f`
			meanwhile = w.absence.End(w.state())
			defer func() {
				if !w.room.Attended() {
					w.absence.Begin()
				}
			}()
			defer w.room.Enter(control.Person{Name: request.Name, Role: control.Owner})()
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		client := accept(control.Nothing{})
		defer client.OnHangUp(cancel)()
		events := w.project.Journal.Subscribe()
		for {
			last, changes := isClosed(w.down), w.status.Next()
			if err := client.Send(control.Update{State: w.state(), Events: events.Take(), Meanwhile: meanwhile}); err != nil || last {
				return err
			}
			meanwhile = ""
			select {
			case <-changes:
			case <-events.Ready():
			case <-w.down:
			case <-ctx.Done():
				return nil
			}
			time.Sleep(updateGap)
		}
	}
}

func (w *workstation) signal(ctx context.Context, request control.SignalRequest) (none control.Nothing, _ error) {
	s, err := w.sessions.find(request.Session)
	if err != nil {
		return none, err
	}
	if !isClosed(s.opened) {
		return none, fmt.Errorf("session %s is still starting; `atelier kill %[1]s` cancels that", s.id)
	}
	return wire.Signal.Call(ctx, w.guest, request)
}

// kill ends a session or its start, lifts the pause that it caused, and takes it off the list.
func (w *workstation) kill(_ context.Context, id string) (none control.Nothing, _ error) {
	s, err := w.sessions.find(id)
	if err != nil {
		return none, err
	}
	if !s.over() {
		w.project.Record(event.Event{Kind: event.Operator, Session: s.id, Action: "kill", By: config.UserName()})
	}
	s.closedByUser.Store(true)
	s.kill(errKilled)
	<-s.done
	w.oversight.LiftFor(s.id)
	w.sessions.remove(s)
	w.status.Changed()
	return none, w.life.Failure() // a guest that did not confirm may have cost the whole VM
}

// stop answers once another workstation can start.
func (w *workstation) stop(_ context.Context, _ control.Nothing, accept func(control.Nothing) *rpc.Conn) error {
	w.project.Record(event.Event{Kind: event.Operator, Action: "stop", By: config.UserName()})
	w.life.Stop()
	<-w.down
	if w.closeErr == nil {
		accept(control.Nothing{})
	}
	return w.closeErr
}

func (w *workstation) fork(ctx context.Context, request review.ForkRequest) (review.Summary, error) {
	if err := w.machine.AwaitReady(ctx); err != nil {
		return review.Summary{}, err
	}
	return w.files.Fork(ctx, request)
}

// putFile copies a file that the user has pasted into a cage.
func (w *workstation) putFile(ctx context.Context, request wire.PutFileRequest, accept func(control.Nothing) *rpc.Conn) error {
	_, guest, err := wire.PutFile.Open(ctx, rpc.Dialer(w.dial).WithTimeout(w.Deadlines.Transfer), request)
	if err != nil {
		return err
	}
	defer guest.Close()
	client := accept(control.Nothing{})
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	return rpc.AcceptUpload(client, func(content io.Reader) (string, error) {
		var sent byteCounter
		limited := http.MaxBytesReader(nil, io.NopCloser(content), control.MaxPastedFile)
		path, err := rpc.Upload[string](ctx, guest, io.TeeReader(limited, &sent))
		w.project.Record(event.Event{Kind: event.Operator, Action: "paste-file", Session: request.Session, Target: request.Name, Sent: int64(sent), By: config.UserName()})
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return "", fmt.Errorf("a pasted file may have %s at most; put it in the project instead", humanize.Bytes(control.MaxPastedFile))
		}
		return escape.Clip(path, 1024), err
	})
}

type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}
