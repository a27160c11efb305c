package pairing

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"atelier/guest/rpc"
	"atelier/sessions/control"
	"atelier/sessions/event"
)

var errOwnerOnly = errors.New("you are watching: only the owner can do that")

// Handle adds Attach and the pairing methods to the owner's mux, which must already serve Watch.
// Visitors may also call the harmless methods.
func (r *Room) Handle(mux rpc.Mux, harmless ...string) {
	watch := mux[string(control.Watch)]
	watchAs := func(ctx context.Context, who control.Person, conn *rpc.Conn) error {
		request, err := json.Marshal(control.WatchRequest{Name: who.Name, Decides: who.Role == control.Owner})
		if err != nil {
			return err
		}
		defer r.enter(who)()
		return watch(ctx, request, conn)
	}
	mux[string(control.Watch)] = func(ctx context.Context, payload json.RawMessage, conn *rpc.Conn) error {
		var request control.WatchRequest
		if rpc.Decode(payload, &request) != nil || !request.Decides { // a program, such as `log -f`
			return watch(ctx, payload, conn)
		}
		return watchAs(ctx, control.Person{Name: request.Name, Role: control.Owner}, conn)
	}
	r.handleAs(control.Person{Role: control.Owner}, mux)
	control.Invite.HandleStream(mux, r.invite)
	control.Revoke.Handle(mux, r.revoke)
	control.HandOver.Handle(mux, r.handOver)

	control.Visit.HandleStream(mux, func(ctx context.Context, who control.Person, accept func(control.Nothing) *control.Stream) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		if who.Role != control.Watcher {
			guest := r.invitationOf(who.Name)
			if who.Role = control.Visitor; guest == nil {
				return fmt.Errorf("%q is not invited", who.Name)
			}
			defer context.AfterFunc(guest.ctx, cancel)()
		}
		// Every method, one added tomorrow too, is refused unless it is named here.
		visitors := rpc.Mux{}
		for method := range mux {
			rpc.Method[json.RawMessage, control.Nothing](method).Handle(visitors, refuse)
		}
		for _, method := range harmless {
			visitors[method] = mux[method]
		}
		r.handleAs(who, visitors)
		control.Watch.HandleRaw(visitors, func(ctx context.Context, _ control.WatchRequest, conn *rpc.Conn) error {
			return watchAs(ctx, who, conn)
		})
		return visitors.ServeConn(ctx, accept(control.Nothing{}))
	})
}

func refuse(context.Context, json.RawMessage) (control.Nothing, error) {
	return control.Nothing{}, errOwnerOnly
}

// handleAs adds the methods that everyone has, each within their role.
func (r *Room) handleAs(who control.Person, mux rpc.Mux) {
	control.Attach.HandleStream(mux, func(ctx context.Context, request control.AttachRequest, accept func(control.Nothing) *control.Stream) error {
		found, err := r.workstation.Terminal(request.Session, who.Role)
		if err != nil {
			return err
		}
		return found.Serve(ctx, accept(control.Nothing{}), func() bool { return r.mayType(who, request.Session) })
	})
	control.Mark.Handle(mux, func(_ context.Context, request control.MarkRequest) (control.Nothing, error) {
		if who.Role != control.Owner {
			request.By = who.Name
		}
		if !r.marks.Allow() {
			return control.Nothing{}, errors.New("too many marks at once; wait a moment")
		}
		r.note(event.Event{Action: control.MarkAction, By: request.By, Evidence: []uint64{request.Seq}})
		return control.Nothing{}, nil
	})
}

func (r *Room) mayType(who control.Person, session string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return who.Role == control.Owner || who.Role == control.Visitor && r.keyboard == control.Keyboard{Visitor: who.Name, Session: session}
}
