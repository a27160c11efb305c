package sessions

import (
	"context"
	"errors"
	"slices"
	"time"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/oversight"
	"atelier/sessions/services"
)

// signalRetry is how often a kill is tried while the VM stands still.
const signalRetry = 20 * time.Millisecond

var errCutShort = errors.New("the command's output was cut short")

// run passes on the output of a session that has started, and returns how the command ended.
// output may be nil, and may wait. The caller then has to finish the session.
func (w *workstation) run(s *session, output func(rpc.Kind, []byte)) wire.Exit {
	defer s.guest.Close()
	defer context.AfterFunc(s.ctx, func() { w.terminate(s) })()
	if err := relayOutput(s, output); err != nil {
		if rpc.IsViolation(err) {
			w.broken(err)
		}
		s.outputCut = true
		s.kill(errCutShort)
	}

	// A command may close its output and run on, so there is no deadline until it is killed.
	select {
	case <-s.exited:
	case <-s.ctx.Done():
		if err := w.awaitExit(s); err != nil {
			return wire.Exit{Code: control.OwnFailure, Reason: err.Error()}
		}
	}
	exit := s.exit
	switch killedFor := context.Cause(s.ctx); {
	case killedFor == nil:
	case !errors.Is(killedFor, errCutShort):
		exit.Reason = killedFor.Error()
	case exit.Reason == "":
		exit.Code, exit.Reason = control.OwnFailure, killedFor.Error()
	}
	return exit
}

func relayOutput(s *session, output func(rpc.Kind, []byte)) error {
	for {
		kind, bytes, err := s.guest.ReadFrame()
		switch {
		case err != nil || kind == rpc.End:
			return err
		case kind == rpc.Message:
			return rpc.Violation("a message in a session's output")
		}
		if output != nil {
			output(kind, bytes)
		}
		if s.recorder != nil {
			_, _ = s.recorder.Write(bytes) // a recording never stops a session
		}
		if s.terminal != nil {
			_, _ = s.terminal.Write(bytes) // never fails
		}
	}
}

// terminate tells the guest to end a command. Hanging up does that, but goes unnoticed behind
// input that the command does not read, so a signal follows.
func (w *workstation) terminate(s *session) {
	if s.service != "" && !s.paused() {
		// A database needs this time to leave its files clean.
		if _, err := wire.Signal.Call(w.machine.Linked, w.guest, wire.SignalRequest{Session: s.id, Signal: sigterm}); err == nil {
			s.endsWithin(services.StopTime)
		}
	}
	_ = s.guest.Close()
	for {
		_, err := wire.Signal.Call(w.machine.Linked, w.guest, wire.SignalRequest{Session: s.id, Signal: sigkill})
		standsStill := err != nil && (errors.Is(err, oversight.ErrPaused) || w.halted())
		if !standsStill || w.machine.Linked.Err() != nil {
			return
		}
		// The session ends on the host now, and the signal follows when the VM runs again.
		s.setExit(wire.Exit{Code: control.OwnFailure})
		select {
		case <-time.After(signalRetry):
		case <-w.machine.Linked.Done():
		}
	}
}

func (w *workstation) awaitExit(s *session) error {
	select {
	case <-s.exited:
		return nil
	case <-w.machine.Linked.Done():
		return context.Cause(w.machine.Linked)
	case <-time.After(w.Deadlines.Kill):
		w.oversight.LostTrack(s.id)
		return errors.New("the guest did not confirm the session's end")
	}
}

// finish runs a session's clean-ups, last first. Only then does any client hear of its end.
func (w *workstation) finish(s *session, result wire.Exit) {
	s.result = result
	s.setExit(result)
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.cleanups = nil
	s.kill(nil)
	close(s.done)
	w.status.Changed()
	s.release()
}
