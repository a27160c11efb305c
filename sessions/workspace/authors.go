package workspace

import (
	"slices"
	"strings"

	"atelier/sessions/event"
)

// authors knows which sessions can have made an edit that is found now. Files do not say who wrote
// them, so where several can have, the journal names them all and blames none.
type authors struct {
	// active are the sessions that have entered, and whose last edits have not been read yet.
	active []Use
	last   string
}

func (a *authors) add(use Use) { a.active = append(a.active, use) }

func (a *authors) remove(session string) {
	a.active = slices.DeleteFunc(a.active, func(use Use) bool { return use.Session == session })
	a.last = session
}

// change returns the beginning of the event for an edit.
func (a *authors) change(workspace string) event.Event {
	var possible []string
	for _, use := range a.active {
		waits := slices.ContainsFunc(a.active, func(other Use) bool { return other.Parent == use.Session })
		if !waits {
			possible = append(possible, use.Session)
		}
	}
	e := event.Event{Kind: event.Change, Workspace: workspace}
	switch len(possible) {
	case 0:
		e.Session = a.last
	case 1:
		e.Session = possible[0]
	default:
		e.Reason = "by session " + strings.Join(possible, " or ")
	}
	return e
}
