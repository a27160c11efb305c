package sessions

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"atelier/guest/rpc"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/oversight"
	"atelier/sessions/services"
	"atelier/sessions/usage"
	"atelier/vm"
)

// readyPoll is how often a service that is starting is looked at.
const readyPoll = 20 * time.Millisecond

var errServiceStopped = errors.New("the service is no longer needed")

// runService is a services.Run.
func (w *workstation) runService(ctx context.Context, name string, request control.StartRequest, ready func()) services.Outcome {
	s, err := w.start(ctx, request, sessionKind{service: name})
	if err != nil {
		return services.Outcome{Problem: "did not start: " + err.Error(), Final: errors.Is(err, errKilled), Dismiss: func() bool { return true }}
	}
	defer context.AfterFunc(ctx, func() { s.kill(errServiceStopped) })()
	go func() {
		for tick := time.Tick(readyPoll); s.ctx.Err() == nil; <-tick {
			if s.isReady() {
				ready()
				return
			}
		}
	}()
	var tail vm.Tail
	w.finish(s, w.run(s, func(_ rpc.Kind, output []byte) { _, _ = tail.Write(output) }))

	lines := strings.Split(strings.TrimSpace(ansi.Strip(tail.String())+"\n"+s.result.Reason), "\n")
	_, tripped := errors.AsType[*oversight.Verdict](context.Cause(s.ctx))
	return services.Outcome{
		Problem: fmt.Sprintf("ended with exit code %d: %s; `atelier replay %s` shows its output", s.result.Code, escape.Clip(strings.TrimSpace(lines[len(lines)-1]), 200), s.id),
		Final:   tripped || s.closedByUser.Load(),
		Dismiss: func() bool {
			w.sessions.remove(s)
			w.status.Changed()
			return !s.closedByUser.Load()
		},
	}
}

// isReady reports whether a service listens on a port, or has had nothing to do for two heartbeats.
func (s *session) isReady() bool {
	if network := s.network.Load(); network != nil && network.Listens() {
		return true
	}
	samples := s.describe().Usage
	return len(samples) >= 2 && usage.Activity(samples, "") == control.Idle && usage.Activity(samples[:len(samples)-1], "") == control.Idle
}
