package sessions

import (
	"cmp"
	"fmt"
	"strings"

	"atelier/sessions/control"
)

// name gives a session a name that no other running one was given.
func (w *workstation) name(s *session, text string) error {
	name, err := control.CheckName(text)
	if err != nil {
		return err
	}
	if s.service != "" {
		return fmt.Errorf("%s is a service, and has the name that the settings give it", s.service)
	}
	w.naming.Lock()
	defer w.naming.Unlock()
	for _, other := range w.sessions.all() {
		if other != s && !other.over() && strings.EqualFold(cmp.Or(other.givenName(), other.service), name) {
			return fmt.Errorf("session %s is called %s; choose another name", other.id, name)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.given = name
	return nil
}
