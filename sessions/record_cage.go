package sessions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"atelier/guest/spec"
	"atelier/sessions/event"
)

// hasOwnCage is false for a second shell in another session's cage, and for the console.
func (s *session) hasOwnCage() bool { return s.open.Join == "" && !s.open.Console }

// shapeCage decides where a command runs: in a new cage with the user's grants, in another's, or in none.
func shapeCage(_ context.Context, s *session) error {
	beside, err1 := s.request.Join, error(nil)
	operator, err2 := s.request.Console, error(nil)
	switch err := errors.Join(err1, err2); {
	case err != nil:
		return err
	case beside != "":
		return s.join(beside)
	case operator != "":
		s.name, s.open.Console = "console", true
		s.open.Env = append(s.open.Env, "HOME=/tmp", "USER=root", "LOGNAME=root", "PATH=/usr/sbin:/usr/bin", `PS1=root \w # `)
		s.w.record(event.Event{Kind: event.Operator, Session: s.id, Action: "console", By: operator, Command: s.open.Command,
			Reason: "root in the guest, outside any cage"})
		return s.w.journal.Err() // never unrecorded
	}
	if s.config.Debug {
		s.open.Cage.AllowTracing()
	}
	s.open.Env = append(s.open.Env, "ATELIER_DENIALS="+spec.DenialsFile)
	return s.open.Cage.AddWritable(s.config.Writable)
}

func (s *session) join(id string) error {
	owner, err := s.w.session(id)
	if err == nil && owner.open.Join != "" {
		owner, err = s.w.session(owner.open.Join)
	}
	switch {
	case err != nil:
		return err
	case owner.open.Console:
		return errors.New("the console has no cage to open a shell in")
	case owner.over():
		return fmt.Errorf("session %s has ended, and its cage with it", owner.id)
	}
	s.name = s.name + "@" + owner.name
	s.open.Join, s.open.Workspace, s.open.Env = owner.id, owner.open.Workspace, slices.Clone(owner.open.Env)
	s.w.record(event.Event{Kind: event.Operator, Session: owner.id, Action: "join", By: Owner(), Command: s.open.Command,
		Reason: "session " + s.id + " runs in this cage"})
	return nil
}
