//go:build linux

package sessions_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
	"atelier/sessions/machine"
	"atelier/sessions/scratch"
	"atelier/sessions/sessionstest"
	"atelier/vm/vmtest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

type options = sessionstest.Options

// rig is a workstation with the short ways to use it.
type rig struct {
	*sessionstest.Workstation
	*testing.T
}

// services echo a request's method, path and Authorization header.
func services() scratch.Services {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Method, " ", r.URL.Path, " ", strings.ToUpper(r.Header.Get("Authorization")))
	})
	return scratch.Services{"a.test": echo, "b.test": echo}
}

// newRig makes a project for a test that runs beside the others, and starts no workstation.
func newRig(t *testing.T, o options) rig {
	t.Helper()
	t.Parallel()
	if o.Services == nil {
		o.Services = services()
	}
	return rig{sessionstest.New(t, o), t}
}

func start(t *testing.T, o options) rig {
	t.Helper()
	r := newRig(t, o)
	r.Serve()
	return r
}

// deadlines returns the usual ones with some changed.
func deadlines(change func(*machine.Deadlines)) machine.Deadlines {
	d := machine.DefaultDeadlines
	change(&d)
	return d
}

// soon is for a deadline that a test means to pass.
const soon = 30 * time.Millisecond

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

// ask makes a call that has to succeed.
func ask[Request, Reply any](r rig, call func(context.Context, control.Client, Request) (Reply, error), request Request) Reply {
	r.Helper()
	reply, err := call(r.Context(), r.Client, request)
	r.check(err)
	return reply
}

// inBackground returns what waits for the result of work.
func inBackground[T any](r rig, work func() T) func() T {
	result := make(chan T, 1)
	go func() { result <- work() }()
	return func() T {
		r.Helper()
		return receive(r, result)
	}
}

func receive[T any](r rig, from <-chan T) (value T) {
	r.Helper()
	select {
	case value = <-from:
	case <-time.After(sessionstest.Patience):
		r.Fatal("nothing came")
	}
	return value
}

func (r rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) equal(got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("got  %v\nwant %v", got, want)
	}
}

func (r rig) contains(got any, wanted ...string) {
	r.Helper()
	for _, want := range wanted {
		if !strings.Contains(fmt.Sprint(got), want) {
			r.Errorf("%q is missing from: %v", want, got)
		}
	}
}

func (r rig) lacks(got any, unwanted string) {
	r.Helper()
	if strings.Contains(fmt.Sprint(got), unwanted) {
		r.Errorf("%q is in: %v", unwanted, got)
	}
}

// outcome is all that a client of Run learns.
type outcome struct {
	output string
	code   int
	reason string
	err    error
}

func (r rig) try(ctx context.Context, request control.StartRequest) outcome {
	output, ended, err := r.Workstation.Run(ctx, request)
	if err != nil {
		return outcome{output: output, err: err}
	}
	return outcome{output: output, code: *ended.ExitCode, reason: ended.Reason}
}

// sh runs a script that has to succeed, and returns its output.
func (r rig) sh(script string, allowed ...string) string {
	r.Helper()
	result := r.try(r.Context(), allowing(r.Script(script), allowed...))
	if result.err != nil || result.code != 0 {
		r.Fatalf("%s: %+v", script, result)
	}
	return result.output
}

func (r rig) runInBackground(request control.StartRequest) func() outcome {
	return inBackground(r, func() outcome { return r.try(r.Context(), request) })
}

func allowing(request control.StartRequest, rules ...string) control.StartRequest {
	for _, text := range rules {
		request.Egress.Allow = append(request.Egress.Allow, must(rule.Parse(text)))
	}
	return request
}

func onTerminal(request control.StartRequest) control.StartRequest {
	request.Terminal = &control.Size{Cols: 60, Rows: 10}
	return request
}

// process waits for a session's command to run.
func (r rig) process(id string) (p *vmtest.Process) {
	r.Helper()
	guest := r.Guest()
	r.Until("the command of session "+id, func() bool {
		p = guest.Process(id)
		return p != nil && r.Session(id).State != control.Starting
	})
	return p
}

func (r rig) awaitState(id string, want control.Activity) control.Session {
	r.Helper()
	r.Until(fmt.Sprint("session ", id, " to be ", want), func() bool { return r.Session(id).State == want })
	return r.Session(id)
}

// story is the journal in a few words for each event. Changes to files, which are seen at no fixed time, are left out.
func (r rig) story() string {
	r.Helper()
	var told []string
	for _, e := range r.Events() {
		if e.Kind != event.Change {
			told = append(told, strings.Join(strings.Fields(fmt.Sprint(e.Session, " ", e.Kind, " ", e.Action, " ", e.Verdict)), " "))
		}
	}
	return strings.Join(told, ", ")
}

// event waits for the first event that is wanted.
func (r rig) event(wanted func(event.Event) bool) (found event.Event) {
	r.Helper()
	r.Until("an event", func() bool {
		events := r.Events()
		at := slices.IndexFunc(events, wanted)
		if at >= 0 {
			found = events[at]
		}
		return at >= 0
	})
	return found
}

// calls lists the methods that the host has called, of those that are named.
func (r rig) calls(of ...string) (methods []string) {
	for _, call := range r.Hypervisor.Guest().Calls() {
		if slices.Contains(of, call.Method) {
			methods = append(methods, strings.TrimSpace(call.Method+" "+call.Session))
		}
	}
	return methods
}

// attend attaches an owner who can decide, until leave is called.
func (r rig) attend() (leave func()) {
	r.Helper()
	_, stream, err := control.Watch.Open(r.Context(), r.Client, control.WatchRequest{Name: "me", Decides: true})
	r.check(err)
	go func() {
		for err := error(nil); err == nil; {
			_, _, err = stream.ReadFrame()
		}
	}()
	leave = func() { _ = stream.Close() }
	r.Cleanup(leave)
	return leave
}

// stalling returns a guest that never answers one method.
func stalling[Request, Reply any](method rpc.Method[Request, Reply]) *vmtest.Hypervisor {
	return &vmtest.Hypervisor{OnCall: func(ctx context.Context, call vmtest.Call) error {
		if call.Method != string(method) {
			return nil
		}
		return hang(ctx)
	}}
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return context.Cause(ctx)
}

// scan has a command trip the wire for scanning, in one report.
func scan(r rig, id string) error { return r.Hypervisor.Guest().Report(scanReport(id)) }

func scanReport(id string) (report wire.Report) {
	for i := range 25 {
		report.Observations = append(report.Observations, wire.Observation{Session: id, Seen: wire.Unrouted, Protocol: "tcp", Target: fmt.Sprintf("192.0.2.%d:22", i)})
	}
	return report
}

func (r rig) projectFile(name string) string {
	content, _ := os.ReadFile(r.Project.Root + "/" + name)
	return string(content)
}

// awaitText waits until an Attach stream shows a text.
func (r rig) awaitText(stream *control.Stream, text string) {
	r.Helper()
	r.check(stream.SetReadDeadline(time.Now().Add(sessionstest.Patience)))
	for {
		picture, err := control.ReceivePicture(stream)
		r.check(err)
		for _, line := range picture.Lines {
			if strings.Contains(line.String(), text) {
				return
			}
		}
	}
}

func (r rig) attach(client control.Client, id string) *control.Stream {
	r.Helper()
	_, stream, err := control.Attach.Open(r.Context(), client, control.AttachRequest{Session: id})
	r.check(err)
	r.Cleanup(func() { _ = stream.Close() })
	return stream
}

func readAll(from io.Reader) string { return string(must(io.ReadAll(from))) }

func touch(path string) error { return os.WriteFile(path, nil, 0o600) }

func exists(path string) bool { return errorOf(os.Stat(path)) == nil }

func (r rig) alerts() (actions []string) {
	r.Helper()
	for _, e := range r.Events() {
		if e.Kind == event.Alert {
			actions = append(actions, e.Action)
		}
	}
	return actions
}
