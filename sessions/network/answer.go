package network

import (
	"context"
	"errors"
	"fmt"

	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/egress/registry"
	"atelier/sessions/event"
)

// Answer carries out the user's decision about an attempt to leave.
func (n *Network) Answer(ctx context.Context, request control.AnswerRequest) (none control.Nothing, _ error) {
	switch request.Decision {
	case control.Once, control.No:
		return none, n.decide(request.ID, request.Decision, request.By)
	case control.ForSession, control.Always:
		return none, n.allow(ctx, request)
	}
	return none, fmt.Errorf("%.20q is no answer; it is once, session, always or no", request.Decision)
}

// decide lets the request that a question shows through, or refuses all that wait for it.
func (n *Network) decide(question uint64, decision control.Decision, by string) error {
	attempt, err := n.gateway.Answer(question, decision == control.Once, by)
	if err != nil {
		return err
	}
	e := event.Event{Kind: event.Operator, Session: attempt.Session, Action: "refuse", Target: attempt.Target, Method: attempt.Method, Path: attempt.Path, By: by}
	if decision == control.Once {
		e.Action = "allow-once"
	}
	n.w.Project.Record(e)
	return nil
}

// allow adds a rule or opens a registry, which lets through every waiting request that it covers.
func (n *Network) allow(ctx context.Context, request control.AnswerRequest) (err error) {
	switch {
	case request.Decision == control.ForSession && request.Session == "":
		err = errors.New("an answer for one session has to name it")
	case request.Registry != "":
		err = n.allowRegistry(request)
	case request.Decision == control.Always:
		err = n.addRule(control.RuleRequest{Rule: request.Rule, By: request.By})
	default:
		err = n.addRule(control.RuleRequest{Rule: request.Rule, Session: request.Session, By: request.By})
	}
	if err != nil {
		return err
	}
	reloadErr := n.Reload(ctx)
	// If the question still waits, what was allowed does not cover it. It is refused, not left to time out.
	if err := n.decide(request.ID, control.No, request.By); err != nil && !errors.Is(err, egress.ErrAnswered) {
		return err
	}
	return reloadErr
}

func (n *Network) allowRegistry(request control.AnswerRequest) error {
	always := request.Decision == control.Always
	if always {
		if err := n.w.Project.AllowRegistry(request.Registry, request.By); err != nil {
			return err
		}
	}
	s, err := n.session(request.Session)
	switch {
	case err == nil && s.gateway.OpenRegistries(registry.Kind(request.Registry)):
		n.w.Project.Record(event.Event{Kind: event.Operator, Session: s.id, Action: "allow", Rule: "registry " + request.Registry, By: request.By})
	case !always:
		return fmt.Errorf("session %.40q cannot take a registry now; start it again with --registry %.20s", request.Session, request.Registry)
	}
	return nil
}
