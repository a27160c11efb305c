package tui

import (
	"context"
	"strings"
	"testing"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

func TestRoutineIsOneKeyFromView(t *testing.T) {
	r := newRig(t).open(140, 40, Options{Start: &control.StartRequest{}})
	r.see("shell$")
	r.emit(
		event.Event{Session: "1", Kind: event.Denial, Layer: event.Seccomp, Call: "io_uring_setup", Routine: true, Count: 3},
		event.Event{Session: "1", Kind: event.Denial, Action: event.Lost, Count: 7},
		event.Event{Session: "1", Kind: event.Denial, Layer: event.Mount, Call: "mkdir", Target: "/opt/" + strings.Repeat("deep/", 40) + "\x1b[2Jend", Exe: "/usr/bin/mkdir"})
	r.see("7 dropped · 3 routine", "create /", `/\x1b[2Jend`)
	r.gone("io_uring_setup")
	r.press(prefix + "Dr")
	r.see("io_uring_setup")
}

func TestAGrantNeedsAYesAndAShellJoinsTheCage(t *testing.T) {
	r := newRig(t)
	accepted := make(chan control.AcceptRequest, 2)
	control.Why.Handle(r.mux, func(_ context.Context, seq uint64) (control.Explanation, error) {
		return control.Explanation{Seq: seq, Session: "1", Paragraphs: []control.Paragraph{{Label: "Fix", Text: "Use /tmp."}},
			Grant: &control.Grant{Line: `writable = ["/opt"]`}}, nil
	})
	control.Accept.Handle(r.mux, func(_ context.Context, request control.AcceptRequest) (string, error) {
		accepted <- request
		return "Added", nil
	})
	r.open(140, 40, Options{Start: &control.StartRequest{}, Name: "ada"}).see("shell$")
	r.emit(event.Event{Session: "1", Kind: event.Denial, Layer: event.Mount, Call: "mkdir", Target: "/opt"})
	r.see("create /opt")
	r.press(prefix + "D\r")
	r.see("Use /tmp.")
	r.press("a")
	if r.see(`writable = ["/opt"]`); len(accepted) > 0 {
		t.Fatal("accepted before the question was answered")
	}
	r.press("y")
	if r.see("Added"); <-accepted != (control.AcceptRequest{Seq: 1, By: "ada"}) {
		t.Error("another event was accepted, or by someone else")
	}
	r.press("t")
	r.see("2 shell")
	if joined := r.program("2").request.Join; joined != "1" {
		t.Errorf("the shell joined %q", joined)
	}
}

func TestAWatcherSeesAPauseAndCannotLiftIt(t *testing.T) {
	r := newRig(t)
	r.addSession(control.StartRequest{})
	r.open(140, 40, Options{Watch: true}).see("shell$")
	r.change(func(s *control.State) {
		s.Oversight = control.Oversight{
			Pauses: []control.Pause{{Session: "1", Reason: "scanning"}}, Console: true, Tracing: []string{"1"}}
	}, event.Event{Kind: event.Alert, Reason: "scanning: twenty hosts"})
	r.see("Paused  scanning", "1 shell is frozen", "1 alert", "root console used", "tracing on")
	r.press(prefix + "r")
	r.see("only the owner")
	r.press(prefix + "!")
	r.see("twenty hosts")
	r.gone("1 alert")
}
