package sessions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/event"
	"atelier/sessions/journal/tripwire"
)

// oversight stops work when a tripwire, the operator or an unwritable journal calls for it.
// What the host can stop, it stops at once; enforce then brings the guest into line.
type oversight struct {
	w     *workstation
	wires tripwire.Set
	// onHold hooks hear that held has begun to refuse.
	onHold    []func(reason string)
	enforcing sync.Mutex // guards halted and each subject's frozen
	halted    bool

	mu       sync.Mutex
	state    control.Oversight
	subjects map[string]*subject
	deciders int
	suspicion
}

// subject is a live session under oversight.
type subject struct {
	*session
	alertOnly bool
	frozen    bool
	gone      chan struct{} // closed when the guest has reported its end
}

func (w *workstation) useOversight() {
	o := &w.oversight
	o.w, o.subjects, o.suspicion = w, map[string]*subject{}, newSuspicion()
	w.onOpen = append(w.onOpen, o.admit)
	w.onReport = append(w.onReport, o.hear)
	w.onReady = append(w.onReady, o.awaitSilence)
	w.onBroken = append(w.onBroken, o.distrust)
	w.onWatch = append(w.onWatch, o.countDecider)
	w.onDescribe = append(w.onDescribe, o.describe)
	control.PauseAll.Handle(w.fromClients, o.pauseAll)
	control.Resume.Handle(w.fromClients, o.resume)
	// A paused guest cannot take part in an orderly stop, and a suspect one is not woken for it.
	context.AfterFunc(w.life, func() {
		if o.machinePause() != nil {
			w.unlink(context.Cause(w.life))
		}
	})
}

// held is not nil while nothing may leave the VM: neither egress nor live apply.
func (w *workstation) held() error {
	if pause := w.oversight.find(func(control.Pause) bool { return true }); pause != nil {
		return pausedError(pause)
	}
	return w.journal.Err()
}

// onHold adds a hook that cuts what is under way when held begins to refuse. Call it at set-up.
func (w *workstation) onHold(cut func(reason string)) {
	w.oversight.onHold = append(w.oversight.onHold, cut)
}

func pausedError(pause *control.Pause) error {
	return fmt.Errorf("work is paused: %s; `atelier why %d` explains, and `atelier resume` goes on", pause.Reason, pause.Seq)
}

func (o *oversight) find(wanted func(control.Pause) bool) *control.Pause {
	o.mu.Lock()
	defer o.mu.Unlock()
	if at := slices.IndexFunc(o.state.Pauses, wanted); at >= 0 {
		return new(o.state.Pauses[at])
	}
	return nil
}

func (o *oversight) machinePause() *control.Pause {
	return o.find(func(p control.Pause) bool { return p.Machine })
}

// stoppedBy says whether a pause stops s itself, and not only its egress.
func (s *session) stoppedBy(p control.Pause) bool {
	return p.Machine || !s.open.Console && (p.Session == "" || p.Session == cmp.Or(s.open.Join, s.id))
}

func (o *oversight) change(edit func()) {
	o.mu.Lock()
	edit()
	o.mu.Unlock()
	o.w.changed()
}

func (o *oversight) describe(state *control.State) {
	o.mu.Lock()
	defer o.mu.Unlock()
	state.Oversight = o.state
	for i, listed := range state.Sessions {
		if s := o.subjects[listed.ID]; s != nil && slices.ContainsFunc(o.state.Pauses, s.stoppedBy) {
			state.Sessions[i].State = control.Paused
		}
	}
}

func (o *oversight) admit(_ context.Context, s *session) error {
	mode, err := s.request.Tripwire, error(nil)
	if pause := o.find(s.stoppedBy); err == nil && pause != nil {
		err = pausedError(pause)
	}
	if err != nil {
		return err
	}
	this := &subject{session: s, alertOnly: cmp.Or(mode, s.config.Tripwire) == "alert", gone: make(chan struct{})}
	o.wires.Arm(s.id, this.alertOnly)
	s.onStart = append(s.onStart, func() { go o.enforce() }) // a pause may have begun meanwhile
	s.onEnd = append(s.onEnd, func() { o.dismiss(this) })
	o.change(func() {
		o.subjects[s.id], o.state.Console = this, o.state.Console || s.open.Console
		if s.open.Cage.Tracing {
			o.state.Tracing = append(o.state.Tracing, s.id)
		}
	})
	return nil
}

func (o *oversight) dismiss(s *subject) {
	o.wires.Disarm(s.id)
	// Checked here because a quick command is over before it can be frozen.
	if pause := o.verdictOn(s); pause != nil {
		s.result.Code, s.result.Reason = control.OwnFailure, endedBy(pause)
		o.lift(s.id)
	}
	o.change(func() {
		delete(o.subjects, s.id)
		o.state.Tracing = slices.DeleteFunc(o.state.Tracing, func(id string) bool { return id == s.id })
	})
}

func (o *oversight) countDecider(ctx context.Context, watcher control.WatchRequest) {
	if !watcher.Decides {
		return
	}
	o.change(func() { o.deciders++ })
	context.AfterFunc(ctx, func() {
		o.change(func() { o.deciders-- })
		o.enforce()
	})
}

// observe sees every event once it is recorded.
func (o *oversight) observe(e event.Event) {
	for _, trip := range o.wires.Observe(e) {
		if alert := o.w.recorded(trip.Alert); trip.Pause {
			o.begin(control.Pause{Seq: alert.Seq, Reason: alert.Reason, Session: alert.Session})
			go o.enforce()
		}
	}
	o.checkJournal()
}

func (o *oversight) hear(report wire.Report) {
	o.checkJournal()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.silentBeats = 0
	for _, exit := range report.Exits {
		if s := o.subjects[exit.Session]; s != nil && !isClosed(s.gone) {
			close(s.gone)
		}
	}
}

func (o *oversight) checkJournal() {
	var failure string
	if err := o.w.journal.Err(); err != nil {
		failure = err.Error()
	}
	o.mu.Lock()
	before := o.state.Unrecorded
	o.state.Unrecorded = failure
	o.mu.Unlock()
	if failure != before {
		o.w.changed()
	}
	if failure != "" && before == "" {
		o.cut(failure)
	}
}

// cut does not wait, because the gateway records events with its own lock held.
func (o *oversight) cut(reason string) {
	for _, hook := range o.onHold {
		go hook(reason)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
