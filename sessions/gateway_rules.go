package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"atelier/guest/rpc"
	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

// ruleFiles is what was last read of the rules that hold for every session.
type ruleFiles struct {
	mu        sync.Mutex
	entries   []egress.Entry
	untrusted *config.Proposal
	problem   string
}

func (f *ruleFiles) status() (untrusted bool, problem string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.untrusted != nil, f.problem
}

// reload puts the files' rules in force. A file that cannot be read allows nothing, and still denies what it did.
func (g *gateway) reload() error {
	f := &g.files
	f.mu.Lock()
	loaded, loadErr := g.w.Project.Load()
	rules, err := g.w.Project.Rules(loaded)
	var entries []egress.Entry
	for _, r := range rules {
		entries = append(entries, egress.Entry(r))
	}
	problem := ""
	if err = cmp.Or(loadErr, err); err != nil {
		problem = err.Error()
		for _, old := range f.entries {
			if old.Deny && !slices.ContainsFunc(entries, func(e egress.Entry) bool { return reflect.DeepEqual(e, old) }) {
				entries = append(entries, old)
			}
		}
	}
	same := reflect.DeepEqual(entries, f.entries) && reflect.DeepEqual(loaded.Untrusted, f.untrusted) && problem == f.problem
	if f.entries, f.untrusted, f.problem = entries, loaded.Untrusted, problem; !same {
		g.SetStanding(entries)
	}
	f.mu.Unlock()
	if !same {
		_ = g.tellAll() // a session that is just ending cannot be told
	}
	return err
}

func (g *gateway) allShares() []*share {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.shares))
}

func (g *gateway) tellAll() (err error) {
	for _, share := range g.allShares() {
		err = errors.Join(err, share.tell())
	}
	return err
}

func (g *gateway) handleRuleCalls(mux rpc.Mux) {
	control.Rules.Handle(mux, func(context.Context, control.Nothing) ([]control.RuleInfo, error) {
		err := g.reload()
		return g.Rules(), err
	})
	control.AddRule.Handle(mux, g.editRules(g.addRule))
	control.RemoveRule.Handle(mux, g.editRules(g.removeRule))
	control.Answer.Handle(mux, func(_ context.Context, request control.AnswerRequest) (none control.Nothing, _ error) {
		attempt, err := g.Answer(request.ID, request.Decision == control.Once, request.By)
		if err == nil {
			action := map[bool]string{true: "allow-once", false: "refuse"}[request.Decision == control.Once]
			g.w.record(event.Event{Kind: event.Operator, Session: attempt.Session, Action: action, Target: attempt.Target, Method: attempt.Method, Path: attempt.Path, By: request.By})
		}
		return none, err
	})
	control.Untrusted.Handle(mux, func(context.Context, control.Nothing) (*control.Proposal, error) {
		loaded, err := g.w.Project.Load()
		return (*control.Proposal)(loaded.Untrusted), err
	})
	control.Trust.Handle(mux, func(_ context.Context, request control.TrustRequest) (none control.Nothing, _ error) {
		if err := g.w.Project.Accept(request.Digest); err != nil {
			return none, err
		}
		g.w.record(event.Event{Kind: event.Operator, Action: "trust", Target: config.FileName, Reason: "SHA-256 " + request.Digest, By: request.By})
		return none, g.reload()
	})
}

type ruleEdit func(control.RuleRequest, rule.Rule, []*share) (action string, err error)

// editRules gives an edit its rule and its sessions, then records it and puts it in force.
func (g *gateway) editRules(edit ruleEdit) func(context.Context, control.RuleRequest) (control.Nothing, error) {
	return func(_ context.Context, request control.RuleRequest) (none control.Nothing, _ error) {
		r, err := rule.Parse(request.Rule)
		if err != nil {
			return none, err
		}
		shares := g.allShares()
		if request.Session != "" {
			if shares = []*share{g.share(request.Session)}; shares[0] == nil {
				return none, fmt.Errorf("session %.40q is not running; `atelier ls` lists them", request.Session)
			}
		}
		action, err := edit(request, r, shares)
		if action != "" {
			g.w.record(event.Event{Kind: event.Operator, Session: request.Session, Action: action, Rule: r.String(), By: request.By})
		}
		return none, cmp.Or(err, g.reload(), g.tellAll())
	}
}

func without(entries []egress.Entry, r rule.Rule) []egress.Entry {
	return slices.DeleteFunc(entries, func(e egress.Entry) bool { return e.Rule.String() == r.String() })
}

func (g *gateway) addRule(request control.RuleRequest, r rule.Rule, shares []*share) (action string, _ error) {
	if request.Session != "" {
		shares[0].Edit(func(own []egress.Entry) []egress.Entry {
			return append(without(own, r), egress.Entry{Rule: r, Deny: request.Deny, Source: "answer"})
		})
	} else if err := g.w.Project.SaveRule(r, request.Deny); err != nil {
		return "", err
	}
	return map[bool]string{false: "allow", true: "deny"}[request.Deny], nil
}

func (g *gateway) removeRule(request control.RuleRequest, r rule.Rule, shares []*share) (action string, err error) {
	found := false
	if request.Session == "" {
		found, err = g.w.Project.ForgetRule(r)
	}
	for _, share := range shares {
		share.Edit(func(own []egress.Entry) []egress.Entry {
			left := without(own, r)
			found = found || len(left) < len(own)
			return left
		})
	}
	if !found {
		return "", cmp.Or(err, config.NoSuchRule(r))
	}
	return "remove-rule", err
}
