// Package pairing knows who is attached to a workstation, who is invited, and who has
// the keyboard. sessions/api.go lists the few calls that a visitor may make.
package pairing

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/time/rate"

	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/terminal"
)

// Workstation is what a Room needs of its workstation. No call is made with a lock held.
type Workstation struct {
	// Owner is the user's name. Nobody else may invite, or hand over the keyboard.
	Owner string
	// Terminal finds a session's terminal, if someone in that role may see it.
	Terminal func(session string, role control.Role) (*terminal.Terminal, error)
	Record   func(event.Event)
	// Changed says that Company has a new answer.
	Changed func()
}

// Room holds the people at one workstation.
type Room struct {
	workstation Workstation
	marks       *rate.Limiter

	mu       sync.Mutex
	present  []control.Person
	invited  map[string]*invitation
	keyboard control.Keyboard
	showing  string
}

// invitation lasts until its context ends, and a visitor's connections no longer.
type invitation struct {
	ctx    context.Context
	revoke context.CancelFunc
}

// New returns an empty room.
func New(workstation Workstation) *Room {
	return &Room{workstation: workstation, marks: rate.NewLimiter(1, 10), invited: map[string]*invitation{}}
}

// Company says who is there.
func (r *Room) Company() control.Company {
	r.mu.Lock()
	defer r.mu.Unlock()
	return control.Company{Present: slices.Clone(r.present), Invited: slices.Sorted(maps.Keys(r.invited)), Keyboard: r.keyboard, Showing: r.showing}
}

func (r *Room) note(e event.Event) {
	e.Kind = event.Operator
	r.workstation.Record(e)
	r.workstation.Changed()
}

// Attended reports whether an owner is attached, who can answer questions and resume.
func (r *Room) Attended() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.present, func(p control.Person) bool { return p.Role == control.Owner })
}

// Enter lists a person until leave is called.
func (r *Room) Enter(who control.Person) (leave func()) {
	announce := func(action string) {
		if who.Role == control.Visitor {
			r.note(event.Event{Action: action, By: who.Name})
		} else {
			r.workstation.Changed()
		}
	}
	r.mu.Lock()
	r.present = append(r.present, who)
	r.mu.Unlock()
	announce("join")
	return func() {
		r.mu.Lock()
		i := slices.Index(r.present, who)
		r.present = slices.Delete(r.present, i, i+1)
		if !slices.Contains(r.present, control.Person{Name: r.keyboard.Visitor, Role: control.Visitor}) {
			r.keyboard = control.Keyboard{}
		}
		r.mu.Unlock()
		announce("leave")
	}
}

// Invite lets the named people visit until the caller hangs up.
func (r *Room) Invite(ctx context.Context, names []string, accept func(control.Nothing) *control.Stream) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	mine := map[string]*invitation{}
	r.mu.Lock()
	for _, name := range names {
		if r.invited[name] != nil {
			r.mu.Unlock()
			return fmt.Errorf("%q is already invited; stop the other `atelier share`, or choose another name", name)
		}
		invited := &invitation{}
		invited.ctx, invited.revoke = context.WithCancel(ctx)
		mine[name] = invited
	}
	maps.Copy(r.invited, mine)
	r.mu.Unlock()

	for _, name := range names {
		r.note(event.Event{Action: "invite", Target: name, By: r.workstation.Owner})
	}
	stream := accept(control.Nothing{})
	for name, invited := range mine {
		context.AfterFunc(invited.ctx, func() { _ = stream.Send(name) })
		defer r.withdraw(name, invited)
	}
	defer stream.OnHangUp(cancel)()
	<-ctx.Done()
	return nil
}

// withdraw ends an invitation, if it still stands.
func (r *Room) withdraw(name string, invited *invitation) bool {
	r.mu.Lock()
	stands := invited != nil && r.invited[name] == invited
	if stands {
		delete(r.invited, name)
		invited.revoke()
		if r.keyboard.Visitor == name {
			r.keyboard = control.Keyboard{}
		}
	}
	r.mu.Unlock()
	if stands {
		r.note(event.Event{Action: "revoke", Target: name, By: r.workstation.Owner})
	}
	return stands
}

func (r *Room) invitationOf(name string) *invitation {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.invited[name]
}

// Revoke ends an invitation, and with it the visitor's connections.
func (r *Room) Revoke(_ context.Context, name string) (control.Nothing, error) {
	if !r.withdraw(name, r.invitationOf(name)) {
		return control.Nothing{}, fmt.Errorf("%q is not invited; the visitors are %q", name, r.Company().Invited)
	}
	return control.Nothing{}, nil
}

// HandOver lets one visitor type in one session, or takes that back.
func (r *Room) HandOver(_ context.Context, to control.Keyboard) (control.Nothing, error) {
	action := "take-keyboard"
	if to != (control.Keyboard{}) {
		action = "give-keyboard"
		if _, err := r.workstation.Terminal(to.Session, control.Visitor); err != nil {
			return control.Nothing{}, err
		}
	}
	r.mu.Lock()
	here := r.invited[to.Visitor] != nil && slices.Contains(r.present, control.Person{Name: to.Visitor, Role: control.Visitor})
	allowed := here || to == control.Keyboard{}
	concerned := cmp.Or(to, r.keyboard)
	if allowed {
		r.keyboard = to
	}
	r.mu.Unlock()
	if !allowed {
		return control.Nothing{}, fmt.Errorf("no visitor named %q is here; they must connect first", to.Visitor)
	}
	r.note(event.Event{Action: action, Target: concerned.Visitor, Session: concerned.Session, By: r.workstation.Owner})
	return control.Nothing{}, nil
}
