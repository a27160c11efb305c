package sessions

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"atelier/sessions/event"
	"atelier/sessions/network"
	"atelier/sessions/oversight"
)

const (
	// MaxSessions bounds the sessions that start or run at once.
	MaxSessions = 128
	// keptExited is how many ended sessions stay on the list.
	keptExited = 32
)

// table is the one list of a workstation's sessions, oldest first.
type table struct {
	mu       sync.Mutex
	sessions []*session
}

// add lists a session, if there is room. A hidden one belongs to a session that has its place already.
func (t *table) add(s *session) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var live, exited int
	for _, other := range t.sessions {
		switch {
		case other.over():
			exited++
		case !other.hidden():
			live++
		}
	}
	if live >= MaxSessions && !s.hidden() {
		return fmt.Errorf("%d sessions are running, which is the limit; end one with `atelier kill`", MaxSessions)
	}
	for ; exited > keptExited; exited-- {
		oldest := slices.IndexFunc(t.sessions, (*session).over)
		t.sessions = slices.Delete(t.sessions, oldest, oldest+1)
	}
	t.sessions = append(t.sessions, s)
	// Of two that start together, the one with the later number can get here first.
	slices.SortFunc(t.sessions, func(a, b *session) int { return cmp.Or(len(a.id)-len(b.id), cmp.Compare(a.id, b.id)) })
	return nil
}

func (t *table) remove(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sessions = slices.DeleteFunc(t.sessions, func(other *session) bool { return other == s })
}

// all returns the hidden and the ended sessions too.
func (t *table) all() []*session {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.sessions)
}

func (t *table) find(id string) (*session, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := slices.IndexFunc(t.sessions, func(s *session) bool { return s.id == id })
	if at < 0 {
		return nil, fmt.Errorf("there is no session %.40q; `atelier ls` lists them", id)
	}
	return t.sessions[at], nil
}

// inGuest is find for an id that the guest names. It returns nil for one that the guest cannot know.
// That is no violation: an honest guest's reports can outlast a session that was killed.
func (t *table) inGuest(id string) *session {
	s, err := t.find(id)
	if err != nil || !s.inGuest.Load() {
		return nil
	}
	return s
}

func (t *table) workspaceOf(id string) string {
	s, err := t.find(id)
	if err != nil {
		return ""
	}
	return s.workspace()
}

// tie adds its cause to an effect. A file that any of several sessions may have changed gets one only
// if just one of them has a call that names it, or has any call to guess at.
func (t *table) tie(e event.Event) event.Event {
	if s, err := t.find(e.Session); err == nil {
		return s.intent.Tie(e)
	}
	var named []event.Event
	for _, s := range t.all() {
		if e.Session != "" || s.over() || s.workspace() != e.Workspace {
			continue
		}
		if tied := s.intent.Tie(e); tied.Cause != 0 {
			named = append(named, tied)
		}
	}
	sure := slices.DeleteFunc(slices.Clone(named), func(e event.Event) bool { return e.Guess })
	switch {
	case len(sure) == 1:
		return sure[0]
	case len(named) == 1:
		return named[0]
	}
	return e
}

func (t *table) anyLive() bool {
	return slices.ContainsFunc(t.all(), func(s *session) bool { return !s.over() })
}

func (t *table) overseen() (found []*oversight.Session) {
	for _, s := range t.all() {
		if watched := s.oversight.Load(); watched != nil {
			found = append(found, watched)
		}
	}
	return found
}

func (t *table) networked() (found []*network.Session) {
	for _, s := range t.all() {
		if connected := s.network.Load(); connected != nil {
			found = append(found, connected)
		}
	}
	return found
}
