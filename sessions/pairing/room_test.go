package pairing

import (
	"context"
	"io"
	"net"
	"testing"

	"atelier/guest/rpc"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/terminal"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The clients here skip the interface's own courtesies, so only the room stands in their way.
func TestTheRoomEnforcesRoles(t *testing.T) {
	ctx, mux := t.Context(), rpc.Mux{}
	typed, input := io.Pipe()
	session := terminal.New(control.StartRequest{Terminal: &control.Size{Cols: 20, Rows: 4}}, terminal.Program{Input: input, Changed: func() {}})
	defer session.Close()
	deciders := make(chan bool, 1)
	control.Watch.HandleStream(mux, func(ctx context.Context, request control.WatchRequest, accept func(control.Nothing) *control.Stream) error {
		deciders <- request.Decides
		accept(control.Nothing{})
		<-ctx.Done()
		return nil
	})
	control.Kill.Handle(mux, func(context.Context, string) (control.Nothing, error) { return control.Nothing{}, nil })
	New(Workstation{
		Terminal: func(string, control.Role) (*terminal.Terminal, error) { return session, nil },
		Record:   func(event.Event) {}, Changed: func() {},
	}).Handle(mux)
	owner := func(context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		go func() { _ = mux.ServeConn(ctx, far) }()
		return near, nil
	}
	open := func(_ control.Nothing, stream *control.Stream, err error) *control.Stream { return must(stream, err) }
	// paste returns once the room has dealt with the text.
	paste := func(client control.Client, id, text string) {
		stream := open(control.Attach.Open(ctx, client, control.AttachRequest{Session: id}))
		defer stream.Close()
		go func() {
			_, _ = stream.Send(control.Input{Paste: []byte(text)}), stream.Send(control.Input{History: true})
		}()
		for !must(control.ReceivePicture(stream)).Scrolled {
			continue
		}
	}

	// To claim to be the owner is to be a guest.
	guest := control.AsVisitor(owner, control.Person{Name: "ada", Role: control.Owner})
	watcher := control.AsVisitor(owner, control.Person{Name: "ada", Role: control.Watcher})
	if _, _, err := control.Attach.Open(ctx, guest, control.AttachRequest{Session: "1"}); err == nil {
		t.Error("a guest got in with no invitation")
	}
	invitation := open(control.Invite.Open(ctx, owner, []string{"ada"}))
	defer invitation.Close()
	var watching *control.Stream
	for _, visitor := range []control.Client{watcher, guest} {
		if watching = open(control.Watch.Open(ctx, visitor, control.WatchRequest{Decides: true})); <-deciders {
			t.Error("a visitor counts as someone who can decide")
		}
		_, killed := control.Kill.Call(ctx, visitor, "1")
		_, handed := control.HandOver.Call(ctx, visitor, control.Keyboard{Visitor: "ada", Session: "1"})
		if killed == nil || handed == nil {
			t.Errorf("a visitor's calls gave %v and %v", killed, handed)
		}
		paste(visitor, "1", "x")
	}

	must(control.HandOver.Call(ctx, owner, control.Keyboard{Visitor: "ada", Session: "1"}))
	paste(watcher, "1", "x")
	paste(guest, "2", "x")
	paste(guest, "1", "a")
	must(control.HandOver.Call(ctx, owner, control.Keyboard{}))
	paste(guest, "1", "x")
	paste(owner, "1", "b")
	if read := string(must(io.ReadAll(io.LimitReader(typed, 2)))); read != "ab" {
		t.Errorf("the session read %q", read)
	}

	must(control.Revoke.Call(ctx, owner, "ada"))
	for err := error(nil); err == nil; { // the guest's connections end
		_, _, err = watching.ReadFrame()
	}
	if _, _, err := control.Attach.Open(ctx, guest, control.AttachRequest{Session: "1"}); err == nil {
		t.Error("a revoked guest got in")
	}
}
