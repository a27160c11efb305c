// Package services keeps a project's services running in each workspace that has a session.
package services

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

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
// It calls ready once the service listens on a port or has gone quiet.
type Run func(ctx context.Context, name string, request control.StartRequest, ready func()) Outcome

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
			p.AddNotes("an offline session starts no service, and shares no port")
		}
		return func() {}
	}
	running := s.enter(p)
	ctx, cancel := context.WithTimeout(ctx, readyTime)
	defer cancel()
	for _, name := range slices.Sorted(maps.Keys(running)) {
		settled := running[name].settled
		if settled.Err() != nil {
			continue // an earlier session has waited for it
		}
		p.Progress("starting the service " + name)
		select {
		case <-settled.Done():
			if problem := context.Cause(settled); !errors.Is(problem, context.Canceled) {
				p.AddNotes("the service " + name + " " + problem.Error())
			}
		case <-ctx.Done():
			p.AddNotes("the service " + name + " is still starting")
		}
	}
	return func() { s.leave(p.Open.Workspace) }
}

// enter brings a workspace's services into line with the settings, and returns them.
func (s *Services) enter(p *plan.Plan) map[string]*service {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.workspaces[p.Open.Workspace]
	if w == nil {
		w = &workspace{services: map[string]*service{}}
		s.workspaces[p.Open.Workspace] = w
	}
	if w.sessions++; w.sessions == 1 {
		w.deny, w.frozen = nil, false
	}
	stricter := w.forbid(p.Request.Egress)
	commands := map[string]string{}
	for name, old := range w.services {
		// A file that waits to be accepted again says nothing of what it had started.
		if p.Config.Untrusted != nil && old.ctx.Err() == nil {
			commands[name] = old.command
		}
	}
	maps.Copy(commands, p.Config.Services)
	for name, old := range w.services {
		if stricter || commands[name] != old.command {
			old.stop()
		}
	}
	running := map[string]*service{}
	for name, command := range commands {
		if old := w.services[name]; old == nil || old.ctx.Err() != nil {
			w.services[name] = s.start(name, command, w.request(command, p), old)
		}
		running[name] = w.services[name]
	}
	return running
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
func (s *Services) start(name, command string, request control.StartRequest, predecessor *service) *service {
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
		s.keepRunning(started.ctx, name, request, settle)
	}()
	return started
}

func (s *Services) keepRunning(ctx context.Context, name string, request control.StartRequest, settle context.CancelCauseFunc) {
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, lastPause) {
		began := time.Now()
		outcome := s.run(ctx, name, request, func() { settle(nil) })
		settle(errors.New(outcome.Problem))
		if time.Since(began) > steadyTime {
			pause = firstPause
		}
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
