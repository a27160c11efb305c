// Package services keeps a project's services running in each workspace that has a session.
package services

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
	"atelier/sessions/plan"
)

const (
	// StopTime is how long a service has between SIGTERM and SIGKILL.
	StopTime = 10 * time.Second
	// readyTime is the longest that a session waits for a service.
	readyTime = time.Minute
	// The pause before a restart doubles from firstPause to lastPause. A run of steadyTime resets it.
	firstPause, lastPause = time.Second, 30 * time.Second
	steadyTime            = time.Minute

	frozenMode = string(egress.Frozen)
)

// Run runs a service in a session, and returns when that has ended. The end of ctx asks for that.
type Run func(ctx context.Context, job Job) Outcome

// Job is one run of a service.
type Job struct {
	Name    string
	Request control.StartRequest
	// Accepted is what the project's file said when it last counted. It stands in while an edit waits to be accepted.
	Accepted config.Shared
	// Ready is to be called once the service listens on a port or has gone quiet.
	Ready func()
	// Pause is how long it would be until the next run, if this one ended now.
	Pause func() time.Duration
}

// Outcome is how one run of a service ended.
type Outcome struct {
	// Problem says so for the user.
	Problem string
	// Final is set where the user or a tripwire ended it, so that it is not started again by itself.
	Final bool
	// Dismiss takes the session off the list, where its last output could be read until then.
	// It reports false if the user had done so.
	Dismiss func() bool
}

// Services are those of one VM.
type Services struct {
	life context.Context
	run  Run

	mu         sync.Mutex
	workspaces map[string]*workspace
}

type workspace struct {
	sessions int
	// deny and frozen are what those sessions' flags forbid. An agent can change what a service runs,
	// so a service may do no more than any of them.
	deny   []rule.Rule
	frozen bool
	// accepted is from the latest of those sessions that found the project's file accepted.
	accepted config.Shared
	// services has the latest of each name, which may have ended.
	services map[string]*service
}

type service struct {
	command string
	ctx     context.Context
	stop    context.CancelFunc
	// settled ends when the first run is ready, or with its problem as the cause.
	settled context.Context
	done    chan struct{}
}

// New returns services that end with life.
func New(life context.Context, run Run) *Services {
	return &Services{life: life, run: run, workspaces: map[string]*workspace{}}
}

// Enter returns once the services of a session's workspace are ready, or have failed, which is only
// noted. leave ends them, and waits for that, if the session was the workspace's last.
func (s *Services) Enter(ctx context.Context, p *plan.Plan) (leave func()) {
	if p.Hidden || p.Service {
		return func() {}
	}
	if p.Request.Egress.Offline {
		if len(p.Config.Services) > 0 {
			p.AddNotes("an offline session starts no service, and shares no port. It does share the workspace's files and home, " +
				"and so the Unix socket of a service that is running; --throwaway shares none of these")
		}
		return func() {}
	}
	starting := s.enter(p)
	ctx, cancel := context.WithTimeout(ctx, readyTime)
	defer cancel()
	for _, name := range slices.Sorted(maps.Keys(starting)) {
		settled := starting[name].settled
		p.Progress("starting the service " + name)
		select {
		case <-settled.Done():
		case <-ctx.Done():
		}
		if problem := context.Cause(settled); problem == nil {
			p.AddNotes("the service " + name + " is still starting")
		} else if !errors.Is(problem, context.Canceled) {
			p.AddNotes("the service " + name + " " + problem.Error())
		}
	}
	return func() { s.leave(p.Open.Workspace) }
}

// enter brings a workspace's services into line with the settings, and returns those that are starting.
func (s *Services) enter(p *plan.Plan) map[string]*service {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.workspaces[p.Open.Workspace]
	if w == nil {
		w = &workspace{services: map[string]*service{}}
		s.workspaces[p.Open.Workspace] = w
	}
	if w.sessions++; w.sessions == 1 {
		w.deny, w.frozen, w.accepted = nil, false, config.Shared{}
	}
	stricter := w.forbid(p.Request.Egress)
	if p.Config.Untrusted == nil {
		w.accepted = p.Config.Project
	}
	commands := map[string]string{}
	maps.Copy(commands, p.Config.Services)
	for name, old := range w.services {
		// A file that waits to be accepted again says nothing of what it had started.
		if p.Config.Untrusted != nil && old.ctx.Err() == nil {
			commands[name] = old.command
		}
	}
	for name, old := range w.services {
		if stricter || commands[name] != old.command {
			old.stop()
		}
	}
	starting := map[string]*service{}
	for name, command := range commands {
		if old := w.services[name]; old == nil || old.ctx.Err() != nil {
			w.services[name] = s.start(w, Job{Name: name, Request: w.request(command, p)}, command, old)
		} else if old.settled.Err() != nil {
			continue // an earlier session has waited for it
		}
		starting[name] = w.services[name]
	}
	return starting
}

func (s *Services) leave(name string) {
	s.mu.Lock()
	w := s.workspaces[name]
	var ending []*service
	if w.sessions--; w.sessions == 0 {
		ending = slices.Collect(maps.Values(w.services))
	}
	for _, each := range ending {
		each.stop()
	}
	s.mu.Unlock()
	for _, each := range ending {
		<-each.done
	}
}

// forbid adds what a session's flags forbid, and reports whether any of it is new.
func (w *workspace) forbid(flags control.EgressOptions) (stricter bool) {
	for _, denied := range flags.Deny {
		if !slices.ContainsFunc(w.deny, func(known rule.Rule) bool { return known.String() == denied.String() }) {
			w.deny, stricter = append(w.deny, denied), true
		}
	}
	if flags.RegistryMode == frozenMode && !w.frozen {
		w.frozen, stricter = true, true
	}
	return stricter
}

// request gives a service those of a session's flags that say how to reach a network, and none that allows anything.
func (w *workspace) request(command string, p *plan.Plan) control.StartRequest {
	flags := p.Request.Egress
	request := control.StartRequest{
		// A shell with no trap would end at SIGTERM, and its cage with it, before its child had finished.
		Command: []string{"sh", "-c", "trap exit TERM\n" + command}, Terminal: &control.Size{Cols: 120, Rows: 30},
		Workspace: control.WorkspaceChoice{Name: p.Open.Workspace}, NoSetup: true, Tripwire: p.Request.Tripwire,
		Egress: control.EgressOptions{Resolve: flags.Resolve, UpstreamCA: flags.UpstreamCA, Environ: flags.Environ, Deny: slices.Clone(w.deny)},
	}
	if w.frozen {
		request.Egress.RegistryMode = frozenMode
	}
	return request
}

// start waits for the service's predecessor, if any: two of them would share their data.
func (s *Services) start(w *workspace, job Job, command string, predecessor *service) *service {
	started := &service{command: command, done: make(chan struct{})}
	started.ctx, started.stop = context.WithCancel(s.life)
	var settle context.CancelCauseFunc
	started.settled, settle = context.WithCancelCause(started.ctx)
	go func() {
		defer close(started.done)
		defer started.stop()
		if predecessor != nil {
			<-predecessor.done
		}
		s.keepRunning(started.ctx, w, job, settle)
	}()
	return started
}

func (s *Services) keepRunning(ctx context.Context, w *workspace, job Job, settle context.CancelCauseFunc) {
	job.Ready = func() { settle(nil) }
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, lastPause) {
		began := time.Now()
		job.Pause = func() time.Duration {
			if time.Since(began) > steadyTime {
				return firstPause
			}
			return pause
		}
		s.mu.Lock()
		job.Accepted = w.accepted
		s.mu.Unlock()
		outcome := s.run(ctx, job)
		settle(errors.New(outcome.Problem))
		pause = job.Pause()
		if outcome.Final {
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		if !outcome.Dismiss() {
			return
		}
	}
}
