package egress

import (
	"context"
	"io"

	"atelier/sessions/event"
)

// While one session is paused, nothing leaves the VM from any: they may share a workspace. The paused
// one is cut off. The others only wait, and still receive, so that no agent loses its turn.

// awaitResume refuses a session that is paused, and keeps any other waiting until no session is.
func (s *Session) awaitResume(ctx context.Context) error {
	options := s.gateway.options
	for {
		if reason := options.Paused(s.id); reason != nil {
			return refuse(event.Paused, "%v", reason)
		}
		over := options.Waiting()
		if over == nil {
			return nil
		}
		select {
		case <-over:
		case <-s.ctx.Done():
			return errSessionEnded
		case <-ctx.Done():
			return refuse(event.Paused, "it was waiting for another session's pause to end")
		}
	}
}

// maySend is awaitResume for each piece that an open flow sends. It is quick while nothing is paused.
func (f *flow) maySend() error {
	if f.session.gateway.options.Waiting() == nil {
		return nil
	}
	return f.session.awaitResume(f.ctx)
}

// toServer reads and counts what a flow sends.
type toServer struct {
	source io.Reader
	flow   *flow
}

func (r toServer) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if paused := r.flow.maySend(); paused != nil {
		return 0, paused
	}
	r.flow.countSent(n)
	return n, err
}

// CutAll ends every open request and connection and every question.
func (g *Gateway) CutAll(reason string) { g.cut(reason, func(*Session) bool { return true }) }

// Cut is CutAll for one session.
func (s *Session) Cut(reason string) {
	s.gateway.cut(reason, func(other *Session) bool { return other == s })
}

func (g *Gateway) cut(reason string, chosen func(*Session) bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for f := range g.flows {
		if chosen(f.session) {
			f.cancel(&refusal{rule: event.Paused, reason: reason})
		}
	}
	for _, s := range g.sessions {
		if chosen(s) {
			s.hangUpAllLocked()
		}
	}
}
