package pairing

import (
	"context"
	"errors"
	"fmt"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

// Admit decides the role of someone who comes through control.Visit: whoever does not ask for less
// is a visitor, and needs an invitation. revoked is called if that ends before leave is called.
func (r *Room) Admit(claimed control.Person, revoked func()) (who control.Person, leave func(), _ error) {
	if claimed.Role == control.Watcher {
		return claimed, func() {}, nil
	}
	invited := r.invitationOf(claimed.Name)
	if invited == nil {
		return who, nil, fmt.Errorf("%q is not invited", claimed.Name)
	}
	stop := context.AfterFunc(invited.ctx, revoked)
	return control.Person{Name: claimed.Name, Role: control.Visitor}, func() { stop() }, nil
}

// Attach serves control.Attach for one person. Only the owner, or a visitor with the keyboard, can type.
func (r *Room) Attach(who control.Person) func(context.Context, control.AttachRequest, func(control.Nothing) *control.Stream) error {
	return func(ctx context.Context, request control.AttachRequest, accept func(control.Nothing) *control.Stream) error {
		found, err := r.workstation.Terminal(request.Session, who.Role)
		if err != nil {
			return err
		}
		if who.Role == control.Owner {
			r.noteShowing(request.Session)
		}
		return found.Serve(ctx, accept(control.Nothing{}), who.Role, func() bool { return r.mayType(who, request.Session) })
	}
}

func (r *Room) noteShowing(session string) {
	if _, err := r.workstation.Terminal(session, control.Visitor); err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.showing = session
	}
}

// Mark serves control.Mark for one person. Only the owner can choose the name on a mark.
func (r *Room) Mark(who control.Person) func(context.Context, control.MarkRequest) (control.Nothing, error) {
	return func(_ context.Context, request control.MarkRequest) (none control.Nothing, _ error) {
		if who.Role != control.Owner {
			request.By = who.Name
		}
		if !r.marks.Allow() {
			return none, errors.New("too many marks at once; wait a moment")
		}
		r.note(event.Event{Action: control.MarkAction, By: request.By, Evidence: []uint64{request.Seq}})
		return none, nil
	}
}

func (r *Room) mayType(who control.Person, session string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	hasKeyboard := who.Role == control.Visitor && r.keyboard == control.Keyboard{Visitor: who.Name, Session: session}
	return who.Role == control.Owner || hasKeyboard
}
