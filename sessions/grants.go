package sessions

import (
	"context"
	"errors"
	"fmt"

	"atelier/guest/spec"
	"atelier/guest/wire"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/plan"
)

// accept stores the grant that explains a denial, and gives it to the running cages.
func (w *workstation) accept(ctx context.Context, request control.AcceptRequest) (string, error) {
	grant, err := w.project.Accept(request)
	if err != nil {
		return "", err
	}
	added := "added " + grant.Line + " to " + config.FileName
	if grant.Key == "registries" || !w.sessions.anyLive() {
		return added + "; restart the session to get it", nil
	}
	if err := w.extendToSettings(ctx); err != nil {
		return "", fmt.Errorf("%s, but %w", added, err)
	}
	return added + "; the running sessions have it now", nil
}

// trust accepts the project's file, and gives the running cages what they can take of it.
func (w *workstation) trust(ctx context.Context, request control.TrustRequest) (none control.Nothing, _ error) {
	if _, err := w.network.Trust(ctx, request); err != nil {
		return none, err
	}
	if err := w.extendToSettings(ctx); err != nil {
		return none, fmt.Errorf("%s is accepted, but %w", config.FileName, err)
	}
	return none, nil
}

func (w *workstation) extendToSettings(ctx context.Context) error {
	settings, err := w.Project.Load()
	if err != nil {
		return err
	}
	return w.extendAll(ctx, spec.Extension{Writable: settings.Writable, Limits: plan.Limits(settings)})
}

func (w *workstation) addPackages(ctx context.Context, request control.PackagesRequest) ([]string, error) {
	return w.addPackagesSaying(ctx, request, func(string) {})
}

// addForCage is addPackages for a question's yes. A stop waits for it.
func (w *workstation) addForCage(request control.PackagesRequest, say func(string)) error {
	return w.life.Run(w.life, func(ctx context.Context) error {
		_, err := w.addPackagesSaying(ctx, request, say)
		return err
	})
}

func (w *workstation) addPackagesSaying(ctx context.Context, request control.PackagesRequest, say func(string)) ([]string, error) {
	progress, clearProgress := w.status.Steps()
	defer clearProgress()
	extend := func(more spec.Extension) error { return w.extendAll(ctx, more) }
	if w.hypervisor == nil {
		extend = nil
	}
	return w.equipment.AddPackages(ctx, request, func(step string) { progress(step); say(step) }, extend)
}

// extendAll gives every cage more. One that has not been opened yet gets it then.
func (w *workstation) extendAll(ctx context.Context, more spec.Extension) (err error) {
	for _, s := range w.sessions.all() {
		if s.over() || s.extendAtOpen(more) {
			continue
		}
		select {
		case <-s.opened:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if s.guest == nil || !s.plan.CanTake(more) {
			continue
		}
		_, failure := wire.Extend.Call(ctx, w.guest, wire.ExtendRequest{Session: s.id, Extension: more})
		if failure != nil && !s.endsWithin(wire.Heartbeat) {
			err = errors.Join(err, fmt.Errorf("session %s has to be restarted to get it: %w", s.id, failure))
		}
	}
	return err
}

// answer passes the user's decision to whoever asked.
func (w *workstation) answer(ctx context.Context, request control.AnswerRequest) (none control.Nothing, _ error) {
	if mine, err := w.sudo.Answer(request); mine {
		return none, err
	}
	return w.network.Answer(ctx, request)
}
