package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"atelier/sessions/control"
	"atelier/sessions/event"
)

// OpenHostPort makes a port of the host's loopback appear in running cages, until they end.
func (n *Network) OpenHostPort(ctx context.Context, request control.HostPortRequest) (none control.Nothing, err error) {
	sessions := slices.DeleteFunc(n.w.Sessions(), func(s *Session) bool { return s.hidden || s.service || !s.running.Load() })
	if request.Session != "" {
		s, err := n.session(request.Session)
		if err != nil {
			return none, err
		}
		sessions = []*Session{s}
	}
	switch {
	case request.Port == 0:
		return none, errors.New("a port is a number from 1 to 65535")
	case len(sessions) == 0:
		return none, fmt.Errorf("no session is running; start one with --host-port %d", request.Port)
	}
	for _, s := range sessions {
		err = errors.Join(err, s.openHostPort(ctx, request))
	}
	return none, err
}

func (s *Session) openHostPort(ctx context.Context, request control.HostPortRequest) error {
	if slices.Contains(s.gateway.LocalPorts(), request.Port) {
		return nil
	}
	if slices.ContainsFunc(s.listPorts(), func(port control.Port) bool { return port.Cage == request.Port }) {
		return fmt.Errorf("session %s uses port %d itself; end that server, or stop publishing it, and try again", s.id, request.Port)
	}
	s.n.w.Project.Record(event.Event{Kind: event.Operator, Session: s.id, Action: "allow", Rule: fmt.Sprint("host-port ", request.Port), By: request.By})
	s.gateway.SetHostPort(request.Port, true)
	if err := s.updating.Request().Wait(ctx); err != nil {
		s.gateway.SetHostPort(request.Port, false)
		return fmt.Errorf("session %s did not get port %d: %w", s.id, request.Port, cmp.Or(errors.Unwrap(err), err))
	}
	s.ports.mu.Lock()
	defer s.ports.mu.Unlock()
	s.ports.ofHost = append(s.ports.ofHost, request.Port)
	return nil
}

// OpenedHostPorts lists those that the session has been given since its start.
func (s *Session) OpenedHostPorts() []uint16 {
	s.ports.mu.Lock()
	defer s.ports.mu.Unlock()
	return slices.Clone(s.ports.ofHost)
}
