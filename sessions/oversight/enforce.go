package oversight

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"atelier/guest/wire"
	"atelier/sessions/coalesce"
	"atelier/sessions/event"
)

// cageState is what the guest last confirmed of a cage.
type cageState int

const (
	thawed cageState = iota
	frozen
	unknown // after a call that failed, so the next pause or resume asks again
)

// Enforce asks for the VM and the cages to stand still or run, as the pauses now say. It does not wait.
func (o *Oversight) Enforce() *coalesce.Run {
	o.halting.Request() // at once, even if a freeze is still waiting for the guest
	return o.freezing.Request()
}

// haltAsNeeded pauses or resumes the VM. If the hypervisor does not confirm that, the VM is stopped.
func (o *Oversight) haltAsNeeded() error {
	wanted := o.MachinePaused() != nil
	if wanted == o.halted {
		return nil
	}
	act := o.w.Machine.Resume
	if wanted {
		act = o.w.Machine.Pause
	}
	if err := act(o.life); err != nil {
		err = fmt.Errorf("the VM was stopped, because it could not be paused or resumed: %w", err)
		o.w.Fail(err)
		return err
	}
	o.halted = wanted
	return nil
}

// freezeAsNeeded freezes or thaws each cage, and ends the sessions that nobody could resume.
func (o *Oversight) freezeAsNeeded() error {
	if err := o.halting.Request().Wait(o.life); err != nil {
		return err
	}
	sessions := o.w.Sessions()
	if o.MachinePaused() == nil {
		var calls sync.WaitGroup
		for _, s := range sessions {
			wanted := thawed
			if s.Paused() {
				wanted = frozen
			}
			if s.running.Load() && s.cage == s.id && s.cageState != wanted {
				calls.Go(func() { o.setFrozen(s, wanted) })
			}
		}
		calls.Wait()
	}
	// A freeze that was not confirmed has called for the VM to be paused.
	if err := o.halting.Request().Wait(o.life); err != nil {
		return err
	}
	for _, s := range sessions {
		// A kill would drop the output of a finished command. Only a paused VM cannot deliver that.
		if verdict := s.verdict(); verdict != nil && (verdict.pause.Machine || !s.process.Finished()) {
			s.process.Kill(verdict)
		}
	}
	return nil
}

func (o *Oversight) setFrozen(s *Session, wanted cageState) {
	ctx, cancel := context.WithTimeout(o.life, o.w.FreezeTime)
	defer cancel()
	_, err := wire.Freeze.Call(ctx, o.w.Guest, wire.FreezeRequest{Session: s.id, Frozen: wanted == frozen})
	if err == nil {
		s.cageState = wanted
		return
	}
	s.cageState = unknown
	slog.Warn("the guest did not confirm a freeze or a thaw", "session", s.id, "freeze", wanted == frozen, "error", err)
	if wanted != frozen {
		return
	}
	// An honest guest fails where the command has just ended, and is about to report that.
	select {
	case <-s.process.Exited:
	case <-ctx.Done():
	}
	select {
	case <-s.process.Exited:
	default:
		o.suspect(event.UnconfirmedFreeze, "the guest did not confirm that it froze session "+s.id)
	}
}
