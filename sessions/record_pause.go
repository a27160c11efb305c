package sessions

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal/tripwire"
)

// freezeTime is how long the guest may take to confirm a freeze.
const freezeTime = 10 * time.Second

func (o *oversight) begin(pause control.Pause) {
	o.change(func() { o.state.Pauses = append(o.state.Pauses, pause) })
	o.cut(pausedError(&pause).Error())
}

// lift ends the pause that a session caused.
func (o *oversight) lift(session string) {
	o.change(func() {
		o.state.Pauses = slices.DeleteFunc(o.state.Pauses, func(p control.Pause) bool { return p.Session == session })
	})
}

func (o *oversight) pauseAll(_ context.Context, by string) (none control.Nothing, _ error) {
	if o.find(func(p control.Pause) bool { return p.Session == "" }) == nil {
		decision := o.w.recorded(event.Event{Kind: event.Operator, Action: "pause", By: by})
		o.begin(control.Pause{Seq: decision.Seq, Reason: decision.By + " paused everything"})
	}
	o.enforce()
	return none, nil
}

func (o *oversight) resume(_ context.Context, by string) (none control.Nothing, _ error) {
	decision := event.Event{Kind: event.Operator, Action: "resume", By: by}
	o.change(func() {
		for _, pause := range o.state.Pauses {
			decision.Evidence = append(decision.Evidence, pause.Seq)
		}
		o.state.Pauses = nil
	})
	if decision.Evidence == nil {
		return none, errors.New("nothing is paused")
	}
	o.w.record(decision)
	o.wires.Resume()
	o.enforce()
	return none, nil
}

// killByOperator ends a session, and with it the pause that it caused.
func (w *workstation) killByOperator(s *session) {
	if !s.over() {
		w.record(event.Event{Kind: event.Operator, Session: s.id, Action: "kill", By: Owner()})
	}
	w.oversight.kill(s, "the session was killed")
	w.oversight.lift(s.id)
}

func (o *oversight) kill(s *session, reason string) {
	if o.machinePause() != nil {
		// The guest cannot answer. It ends the command if it ever runs again and finds the connection lost.
		s.exited(wire.Exit{Code: control.OwnFailure})
	}
	s.kill(reason)
}

// verdictOn returns the tripwire's pause that ends s: a client waits for it, and nobody can resume it.
func (o *oversight) verdictOn(s *subject) *control.Pause {
	return o.find(func(p control.Pause) bool { return o.deciders == 0 && s.awaited && (p.Machine || p.Session == s.id) })
}

func endedBy(pause *control.Pause) string {
	return fmt.Sprintf("ended by a tripwire, with nobody attached to decide: %s; `atelier why %d` explains", pause.Reason, pause.Seq)
}

// enforce makes the machine and the cages stand still or run, as the pauses now say.
func (o *oversight) enforce() {
	o.enforcing.Lock()
	defer o.enforcing.Unlock()
	o.mu.Lock()
	subjects := slices.Collect(maps.Values(o.subjects))
	o.mu.Unlock()
	if o.haltAsNeeded(); !o.halted {
		var freezes sync.WaitGroup
		for _, s := range subjects {
			if wanted := o.find(s.stoppedBy) != nil; isClosed(s.opened) && s.guest != nil && s.hasOwnCage() && s.frozen != wanted {
				freezes.Go(func() { o.freeze(s, wanted) })
			}
		}
		freezes.Wait()
		o.haltAsNeeded()
	}
	for _, s := range subjects {
		if pause := o.verdictOn(s); pause != nil {
			go o.kill(s.session, endedBy(pause))
		}
	}
}

func (o *oversight) haltAsNeeded() {
	wanted := o.machinePause() != nil
	if wanted == o.halted {
		return
	}
	act := o.w.machine.Resume
	if o.halted = wanted; wanted {
		act = o.w.machine.Pause
	}
	if err := act(context.Background()); err != nil {
		o.w.fail(fmt.Errorf("the VM was stopped, because it could not be paused or resumed: %w", err))
	}
}

func (o *oversight) freeze(s *subject, frozen bool) {
	ctx, cancel := context.WithTimeout(o.w.life, freezeTime)
	defer cancel()
	_, err := wire.Freeze.Call(ctx, o.w.dial, wire.FreezeRequest{Session: s.id, Frozen: frozen})
	if s.frozen = frozen; err == nil || !frozen {
		return
	}
	select {
	case <-s.gone:
	case <-s.done:
	case <-ctx.Done():
		if o.w.life.Err() == nil && !isClosed(s.gone) {
			o.suspect(tripwire.Unfrozen, "the guest did not confirm that it froze session "+s.id)
		}
	}
}
