package terminal

import (
	"time"

	"atelier/sessions/control"
)

const (
	// echoWindow is how long after a key or a resize output counts as its echo, not as work.
	echoWindow = 300 * time.Millisecond
	// quietAfter is the silence that ends a stretch of work.
	quietAfter = 2 * time.Second
	// longWork is the stretch after which a program back at its prompt is waiting for the user.
	longWork = 10 * time.Second
)

// activity guesses from a program's output what it is doing.
type activity struct {
	state       control.Activity
	touched     time.Time // when the user last did something
	began, last time.Time // the present stretch of work
	called      time.Time // when it last rang, unless the user has typed since
	quiet       *time.Timer
}

// Activity says whether the program is Working, Idle or Waiting for its user.
func (t *Terminal) Activity() control.Activity {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.activity.state
}

func (t *Terminal) becomeLocked(state control.Activity) {
	if t.activity.state != state {
		t.activity.state = state
		signal(t.changed)
	}
}

func (t *Terminal) sawOutputLocked(rang bool) {
	a, now := &t.activity, time.Now()
	if now.Sub(a.touched) < echoWindow && a.state != control.Working {
		return
	}
	a.last = now
	if a.quiet == nil {
		a.began, a.quiet = now, time.AfterFunc(quietAfter, t.checkQuiet)
	}
	if rang {
		a.called = now
	}
	// A program that rang still waits while it tidies its screen, but not if it goes on and on.
	if now.Sub(a.called) < longWork || a.state == control.Waiting && now.Sub(a.began) < quietAfter {
		t.becomeLocked(control.Waiting)
	} else {
		a.called = time.Time{}
		t.becomeLocked(control.Working)
	}
}

func (t *Terminal) checkQuiet() {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := &t.activity
	if left := quietAfter - time.Since(a.last); left > 0 {
		a.quiet.Reset(left)
		return
	}
	a.quiet = nil
	since := a.began
	if a.touched.After(since) {
		since = a.touched
	}
	if a.state == control.Waiting || a.last.Sub(since) >= longWork && t.screen.Prompting() {
		t.becomeLocked(control.Waiting)
	} else {
		t.becomeLocked(control.Idle)
	}
}

func (t *Terminal) sawTypingLocked() {
	t.activity.touched, t.activity.called = time.Now(), time.Time{}
	if t.activity.state == control.Waiting {
		t.becomeLocked(control.Idle)
	}
}
