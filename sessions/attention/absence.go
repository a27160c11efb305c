package attention

import (
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"atelier/sessions/control"
	"atelier/sessions/denials"
	"atelier/sessions/event"
)

// maxFiles bounds the names that are kept in order to count each file once.
const maxFiles = 100_000

// Absence counts what happens while no owner is attached. The zero value counts nothing until Begin.
type Absence struct {
	mu    sync.Mutex
	tally *tally
}

type tally struct {
	began                   time.Time
	alerts, refusals, ended int
	// files says of each changed file whether it is new.
	files map[[2]string]bool
}

// Begin is called when the last owner has left.
func (a *Absence) Begin() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tally = &tally{began: time.Now(), files: map[[2]string]bool{}}
}

// Observe takes each event that is recorded.
func (a *Absence) Observe(e event.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch t := a.tally; {
	case t == nil:
	case e.Kind == event.Alert:
		t.alerts++
	case denials.Worth(e):
		t.refusals += e.Times()
	case e.Kind == event.Session && e.Action == event.Exit:
		t.ended++
	case e.Kind == event.Change && e.Target != "" && len(t.files) < maxFiles:
		file := [2]string{e.Workspace, e.Target}
		if isNew, seen := t.files[file]; isNew && e.Action == "deleted" {
			delete(t.files, file) // a temporary one
		} else if !seen {
			t.files[file] = e.Action == "added"
		}
	}
}

// End returns a sentence about the time since Begin and what needs the user now, or "" if there is nothing.
func (a *Absence) End(now control.State) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.tally
	if a.tally = nil; t == nil {
		return ""
	}
	var parts []string
	add := func(count int, noun, verb string) {
		if count > 0 {
			parts = append(parts, english.Plural(count, noun, "")+verb)
		}
	}
	finished := 0
	for _, s := range now.Sessions {
		if kindOf(s) == kinds[control.Waiting] && s.Since.After(t.began) {
			finished++
		}
	}
	add(len(now.Egress.Questions), "question", "")
	add(finished, "session", " waiting for you")
	add(t.alerts, "alert", "")
	add(t.refusals, "refusal", "")
	add(len(t.files), "file", " changed")
	add(t.ended, "session", " ended")
	if parts == nil {
		return ""
	}
	return "While you were away: " + strings.Join(parts, ", ")
}
