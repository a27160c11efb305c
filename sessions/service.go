package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"atelier/guest/rpc"
	"atelier/guest/wire"
	"atelier/sessions/control"
	"atelier/sessions/escape"
	"atelier/sessions/oversight"
	"atelier/sessions/services"
	"atelier/sessions/usage"
	"atelier/vm"
)

// readyPoll is how often a service that is starting is looked at.
const readyPoll = 20 * time.Millisecond

const stayInForeground = "a service has to stay in the foreground"

var errServiceStopped = errors.New("the service is no longer needed")

// runService is a services.Run.
func (w *workstation) runService(ctx context.Context, job services.Job) services.Outcome {
	s, err := w.start(ctx, job.Request, sessionKind{service: job.Name, accepted: &job.Accepted})
	if err != nil {
		return services.Outcome{Problem: "did not start: " + err.Error(), Final: errors.Is(err, errKilled), Dismiss: func() bool { return true }}
	}
	defer context.AfterFunc(ctx, func() { s.kill(errServiceStopped) })()
	go func() {
		for tick := time.Tick(readyPoll); s.ctx.Err() == nil; <-tick {
			if s.isReady() {
				job.Ready()
				return
			}
		}
	}()
	var tail vm.Tail
	exit := w.run(s, func(_ rpc.Kind, output []byte) { _, _ = tail.Write(output) })
	problem := problemOf(s.id, exit, tail.String())
	if s.ctx.Err() == nil {
		if exit.Code == 0 {
			exit.Reason = stayInForeground
		}
		exit.Reason = strings.TrimPrefix(fmt.Sprintf("%s; it is started again after %s", exit.Reason, job.Pause()), "; ")
	}
	w.finish(s, exit)

	_, tripped := errors.AsType[*oversight.Verdict](context.Cause(s.ctx))
	return services.Outcome{
		Problem: problem,
		Final:   tripped || s.closedByUser.Load(),
		Dismiss: func() bool {
			w.sessions.remove(s)
			w.status.Changed()
			return !s.closedByUser.Load()
		},
	}
}

// problemOf words the end of a service, with the last line of its output.
func problemOf(session string, exit wire.Exit, output string) string {
	problem := fmt.Sprint("ended with exit code ", exit.Code)
	output = strings.TrimSpace(ansi.Strip(output))
	if last := cmp.Or(exit.Reason, output[strings.LastIndexAny(output, "\r\n")+1:]); last != "" {
		problem += ": " + escape.Clip(strings.TrimSpace(last), 200)
	}
	if exit.Code == 0 {
		problem += "; " + stayInForeground
	}
	if output == "" {
		return problem + "; it printed nothing"
	}
	return problem + "; `atelier replay " + session + "` shows its output"
}

// isReady reports whether a service listens on a port, or has had nothing to do for two heartbeats.
func (s *session) isReady() bool {
	if network := s.network.Load(); network != nil && network.Listens() {
		return true
	}
	samples := s.describe().Usage
	return len(samples) >= 2 && usage.Activity(samples, "") == control.Idle && usage.Activity(samples[:len(samples)-1], "") == control.Idle
}
