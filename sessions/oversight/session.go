package oversight

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"atelier/sessions/control"
	"atelier/sessions/plan"
)

// Process is what oversight needs of a session's command.
type Process struct {
	// Awaited is set where a client waits for the command's end, as `atelier run` does.
	Awaited bool
	// Finished reports whether the command has ended, even if its last denials are still being recorded.
	Finished func() bool
	// Exited is closed once the guest has reported the command's end, or the host has given up on that.
	Exited <-chan struct{}
	// Kill asks for the command's end, and does not wait for it.
	Kill func(cause error)
}

// Session is one session under oversight.
type Session struct {
	o       *Oversight
	process Process
	id      string
	// cage is the id of the session that owns the cage. It is "" for the console.
	cage      string
	alertOnly bool
	tracing   bool

	running   atomic.Bool
	cageState cageState // only the freezing job uses it
}

// Admit arms a session's tripwires. It refuses a session that a pause would stop at once.
func (o *Oversight) Admit(p *plan.Plan, process Process) (*Session, error) {
	s := &Session{o: o, process: process, id: p.ID, tracing: p.Open.Cage.Tracing}
	s.alertOnly = cmp.Or(p.Request.Tripwire, p.Config.Tripwire) == "alert"
	if !p.Open.Console {
		s.cage = cmp.Or(p.Open.Join, p.ID)
	}
	if err := o.refusal(s.stoppedBy); err != nil {
		return nil, err
	}
	if err := o.refusal(func(control.Pause) bool { return true }); err != nil {
		p.AddNotes("this session's requests will wait, because " + err.Error())
	}
	o.wires.Arm(s.id, s.alertOnly)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.state.Console = o.state.Console || p.Open.Console
	return s, nil
}

// stoppedBy says whether a pause stops the session itself, and not only its egress.
func (s *Session) stoppedBy(pause control.Pause) bool {
	return pause.Machine || s.cage != "" && (pause.Session == "" || pause.Session == s.cage)
}

// Paused reports whether the session is to stand still.
func (s *Session) Paused() bool {
	_, paused := s.o.find(s.stoppedBy)
	return paused
}

// AwaitResume keeps a command from starting under a pause that began after Admit.
func (s *Session) AwaitResume(ctx context.Context, progress func(string)) error {
	for ctx.Err() == nil {
		s.o.mu.Lock()
		lifted := s.o.lifted
		s.o.mu.Unlock()
		pause := s.o.refusal(s.stoppedBy)
		if pause == nil {
			return nil
		}
		progress(pause.Error())
		select {
		case <-lifted:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// Started says that the command runs. If a pause has begun meanwhile, its cage is frozen now.
func (s *Session) Started() {
	s.running.Store(true)
	if s.Paused() {
		s.o.Enforce()
	}
}

// Verdict is a tripwire's reason to end a session: a client waits for it, and nobody is there to resume it.
type Verdict struct{ pause control.Pause }

func (v *Verdict) Error() string {
	return "ended by a tripwire, with nobody attached to decide: " + v.details()
}

// Note is for a command that finished before it could be ended.
func (v *Verdict) Note() string { return "a tripwire raised an alert: " + v.details() }

func (v *Verdict) details() string {
	details := fmt.Sprintf("%s; `atelier why %d` explains", v.pause.Reason, v.pause.Seq)
	if v.pause.Machine {
		return details
	}
	return details + ". If this is honest work, run it with --tripwire alert"
}

func (s *Session) verdict() *Verdict {
	pause, tripped := s.o.find(func(pause control.Pause) bool { return pause.Machine || pause.Session == s.id })
	if !tripped || !s.process.Awaited || s.o.w.Attended() {
		return nil
	}
	return &Verdict{pause}
}

// Close disarms the tripwires. If there is a verdict on the session, it lifts that pause and returns it.
func (s *Session) Close() *Verdict {
	s.o.wires.Disarm(s.id)
	verdict := s.verdict()
	if verdict != nil {
		s.o.LiftFor(s.id)
	}
	return verdict
}
