package oversight

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

const (
	// maxSilentBeats leaves room for an emulated guest on a busy host.
	maxSilentBeats = 20
	// lateBeats is after how many the user is told.
	lateBeats     = 5
	maxViolations = 256
)

// suspicion is the state of the tripwires on the guest itself.
type suspicion struct {
	silentBeats atomic.Int64
	alerts      *rate.Limiter

	mu         sync.Mutex
	violations map[string]bool // those already reported
}

func newSuspicion() suspicion {
	return suspicion{violations: map[string]bool{}, alerts: rate.NewLimiter(rate.Every(time.Minute), 4)}
}

// isNew reports whether a violation has not been seen before.
func (s *suspicion) isNew(violation string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.violations[violation]
	if len(s.violations) < maxViolations {
		s.violations[violation] = true
	}
	return !known
}

// HeardFromGuest is called for each report, and so at least once a heartbeat.
func (o *Oversight) HeardFromGuest() {
	if o.suspicion.silentBeats.Swap(0) >= lateBeats {
		o.w.Progress("")
	}
	o.checkJournal()
}

// WatchForSilence pauses a VM whose guest stops reporting, until the workstation ends.
// It counts its own ticks and reads no clock, because no ticks come while the host sleeps.
func (o *Oversight) WatchForSilence(heartbeat time.Duration) {
	tick := time.NewTicker(heartbeat)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-o.life.Done():
			return
		}
		if o.MachinePaused() != nil || o.suspicion.silentBeats.Load() >= 2 && o.stalled(heartbeat) {
			continue
		}
		switch o.suspicion.silentBeats.Add(1) { // each once, however long the silence lasts
		case lateBeats:
			o.w.Progress("the VM is not answering")
		case maxSilentBeats:
			o.suspect(event.Silence, fmt.Sprintf("the guest has not reported for %v", maxSilentBeats*heartbeat))
		}
	}
}

// stalled reports whether the VM waits for room on the host's disk, which is no ground for suspicion.
// A hypervisor that does not answer must not slow the count of heartbeats down.
func (o *Oversight) stalled(heartbeat time.Duration) bool {
	ctx, cancel := context.WithTimeout(o.life, heartbeat)
	defer cancel()
	return o.w.Machine.Stalled(ctx)
}

// Distrust raises an alert about a guest that broke the protocol. It returns once the VM is paused.
func (o *Oversight) Distrust(violation error) {
	evidence := escape.Clip(violation.Error(), 200)
	if o.suspicion.isNew(evidence) {
		o.suspect(event.BrokenProtocol, evidence)
		_ = o.halting.Request().Wait(o.life) // a failure has stopped the VM
	}
}

// LostTrack raises an alert about a session that the host has given up, though its command may still
// run. Nothing would freeze it or record its denials. It returns once the VM is paused.
func (o *Oversight) LostTrack(session string) {
	o.suspect(event.UnconfirmedKill, "the guest did not confirm the end of session "+session)
	_ = o.halting.Request().Wait(o.life) // a failure has stopped the VM
}

// suspect raises an alert about the guest, and pauses the whole VM.
func (o *Oversight) suspect(action, reason string) {
	if o.MachinePaused() != nil || o.life.Err() != nil {
		return
	}
	pauses := action == event.UnconfirmedFreeze || !o.alertsOnly()
	if !pauses && !o.suspicion.alerts.Allow() {
		return
	}
	alert := o.w.Record(event.Event{Kind: event.Alert, Action: action, Reason: reason})
	slog.Warn("the guest is under suspicion", "tripwire", action, "event", alert.Seq)
	if pauses {
		o.begin(control.Pause{Seq: alert.Seq, Reason: reason, Machine: true})
	}
}

// alertsOnly reports whether every session asks for alerts and no pause. With none, the user's setting counts.
func (o *Oversight) alertsOnly() bool {
	sessions := o.w.Sessions()
	if len(sessions) == 0 {
		return o.w.AlertOnly
	}
	return !slices.ContainsFunc(sessions, func(s *Session) bool { return !s.alertOnly })
}
