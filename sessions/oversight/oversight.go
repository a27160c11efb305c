// Package oversight stops work when a tripwire, the operator or a journal that cannot be written
// calls for it.
//
// A pause has two halves. The host's half is immediate: nothing more leaves the VM, by egress or by
// live apply, and the connections of what is paused are cut. The guest's half follows in the background (enforce.go): cages are
// frozen, or the whole VM is paused where the guest itself is under suspicion (guest.go).
package oversight

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"atelier/guest/rpc"
	"atelier/sessions/coalesce"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal/tripwire"
)

// Machine is what oversight needs of the VM.
type Machine interface {
	Pause(context.Context) error
	Resume(context.Context) error
	// Stalled reports whether the VM stands still because the host's disk is full.
	Stalled(context.Context) bool
}

// Workstation is what oversight needs of its workstation. Nothing here is called with a lock held.
type Workstation struct {
	Machine Machine
	Guest   rpc.Dialer
	// Sessions lists the sessions that have been admitted and have not ended.
	Sessions func() []*Session
	// Attended reports whether someone is attached who could resume.
	Attended func() bool
	Record   func(event.Event) event.Event
	// JournalErr says why events cannot be written, if they cannot.
	JournalErr func() error
	// Cut ends the open connections and questions of one session, or with none named of all.
	Cut     func(session, reason string)
	Changed func()
	// Progress says what everyone is waiting for. "" says that it is over.
	Progress func(string)
	// Fail stops the VM at once. It is the last resort, where the VM cannot be paused.
	Fail func(error)

	// AlertOnly is the user's setting, which holds while there is no session.
	AlertOnly bool
	// FreezeTime is how long the guest may take to confirm a freeze.
	FreezeTime time.Duration
}

// Oversight watches over one workstation.
type Oversight struct {
	life  context.Context
	w     Workstation
	wires tripwire.Set

	halting, freezing *coalesce.Job
	halted            bool // only the halting job uses it
	suspicion         suspicion

	mu     sync.Mutex
	state  control.Oversight
	lifted chan struct{} // closed and replaced whenever a pause ends
}

// New returns oversight with nothing paused. It acts until life ends.
func New(life context.Context, w Workstation) *Oversight {
	o := &Oversight{life: life, w: w, lifted: make(chan struct{}), suspicion: newSuspicion()}
	o.halting = coalesce.New(o.haltAsNeeded)
	o.freezing = coalesce.New(o.freezeAsNeeded)
	return o
}

// ErrPaused is in the chain of every error that a pause causes.
var ErrPaused = errors.New("work is paused")

func pausedError(pause control.Pause) error {
	return fmt.Errorf("%w: %s; `atelier why %d` explains, and `atelier resume` goes on", ErrPaused, pause.Reason, pause.Seq)
}

// find returns the oldest pause that is wanted.
func (o *Oversight) find(wanted func(control.Pause) bool) (pause control.Pause, found bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	at := slices.IndexFunc(o.state.Pauses, wanted)
	if at < 0 {
		return pause, false
	}
	return o.state.Pauses[at], true
}

// refusal is find as an error.
func (o *Oversight) refusal(wanted func(control.Pause) bool) error {
	if pause, found := o.find(wanted); found {
		return pausedError(pause)
	}
	return nil
}

// Blocked says why live mode may not write to the project: anything is paused, or the journal fails. It is nil otherwise.
func (o *Oversight) Blocked() error {
	if err := o.refusal(func(control.Pause) bool { return true }); err != nil {
		return err
	}
	return o.w.JournalErr()
}

// Paused says why one session's egress is refused. It is nil otherwise.
func (o *Oversight) Paused(session string) error {
	if err := o.refusal(func(pause control.Pause) bool { return pause.Session == "" || pause.Session == session }); err != nil {
		return err
	}
	return o.w.JournalErr()
}

// Waiting is nil unless something is paused. It is then closed when any pause ends.
func (o *Oversight) Waiting() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.state.Pauses) == 0 {
		return nil
	}
	return o.lifted
}

// MachinePaused says why the whole VM is paused. It is nil otherwise.
func (o *Oversight) MachinePaused() error {
	return o.refusal(func(pause control.Pause) bool { return pause.Machine })
}

// State is what clients show.
func (o *Oversight) State() control.Oversight {
	o.mu.Lock()
	state := o.state
	state.Pauses = slices.Clone(state.Pauses)
	o.mu.Unlock()
	for _, s := range o.w.Sessions() {
		if s.tracing {
			state.Tracing = append(state.Tracing, s.id)
		}
	}
	return state
}

// Observe shows the tripwires an event that has been recorded. It does not wait.
func (o *Oversight) Observe(e event.Event) {
	for _, trip := range o.wires.Observe(e) {
		alert := o.w.Record(trip.Alert)
		if !trip.Pause {
			continue
		}
		o.begin(control.Pause{Seq: alert.Seq, Reason: alert.Reason, Session: alert.Session})
		// The session may have ended just now, too early to lift the pause that the others would wait for.
		if !o.wires.Armed(alert.Session) && !o.w.Attended() {
			o.LiftFor(alert.Session)
		}
	}
	o.checkJournal()
}

// checkJournal cuts egress when the journal begins to fail, since nothing may leave unrecorded.
func (o *Oversight) checkJournal() {
	failure := ""
	if err := o.w.JournalErr(); err != nil {
		failure = err.Error()
	}
	o.mu.Lock()
	before := o.state.Unrecorded
	o.state.Unrecorded = failure
	o.mu.Unlock()
	if failure != before {
		o.w.Changed()
	}
	if failure != "" && before == "" {
		slog.Error("the journal cannot be written", "error", failure)
		o.cut("", failure)
	}
}

// cut does not wait, because the gateway may be recording an event with its own lock held.
func (o *Oversight) cut(session, reason string) { go o.w.Cut(session, reason) }

// begin puts a pause in force on the host, and asks for the guest to follow.
func (o *Oversight) begin(pause control.Pause) {
	o.mu.Lock()
	o.state.Pauses = append(o.state.Pauses, pause)
	o.mu.Unlock()
	o.cut(pause.Session, pausedError(pause).Error())
	o.w.Changed()
	o.Enforce()
}

// lift ends the pauses that are chosen.
func (o *Oversight) lift(chosen func(control.Pause) bool) {
	defer o.w.Changed()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.state.Pauses = slices.DeleteFunc(o.state.Pauses, chosen)
	close(o.lifted)
	o.lifted = make(chan struct{})
}

// PauseAll returns once every cage is frozen, or the VM is paused because one could not be.
func (o *Oversight) PauseAll(ctx context.Context, by string) (control.Nothing, error) {
	if _, paused := o.find(func(pause control.Pause) bool { return pause.Session == "" }); !paused {
		decision := o.w.Record(event.Event{Kind: event.Operator, Action: "pause", By: by})
		o.begin(control.Pause{Seq: decision.Seq, Reason: decision.By + " paused everything"})
	}
	return control.Nothing{}, o.Enforce().Wait(ctx)
}

// Resume lifts every pause, and returns once the cages run.
func (o *Oversight) Resume(ctx context.Context, by string) (none control.Nothing, _ error) {
	var seqs []uint64
	reason := "" // the other sessions' reports have this event, and not the alert
	for _, pause := range o.State().Pauses {
		seqs = append(seqs, pause.Seq)
		if pause.Session != "" {
			reason = "requests had waited for session " + pause.Session
		}
	}
	if len(seqs) == 0 {
		return none, errors.New("nothing is paused")
	}
	// The decision is recorded first, so that it comes before the requests that it lets go.
	o.w.Record(event.Event{Kind: event.Operator, Action: "resume", By: by, Evidence: seqs, Reason: reason})
	o.wires.Resume()
	o.lift(func(pause control.Pause) bool { return slices.Contains(seqs, pause.Seq) })
	return none, o.Enforce().Wait(ctx)
}

// LiftFor lifts the pause that a session caused. It is for a session that has been ended.
func (o *Oversight) LiftFor(session string) {
	o.lift(func(pause control.Pause) bool { return pause.Session == session })
}
