package network

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"atelier/sessions/coalesce"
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

// load puts the files' rules in force. A file that cannot be read allows nothing, and still denies what it did.
func (f *ruleFiles) load(project config.Project, gateway *egress.Gateway) (changed bool, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	loaded, loadErr := project.Load()
	rules, rulesErr := project.Rules(loaded)
	err := cmp.Or(loadErr, rulesErr)
	var entries []egress.Entry
	for _, r := range rules {
		entries = append(entries, egress.Entry(r))
	}
	problem := ""
	if err != nil {
		problem = err.Error()
		for _, old := range f.entries {
			if old.Deny && !slices.ContainsFunc(entries, func(e egress.Entry) bool { return reflect.DeepEqual(e, old) }) {
				entries = append(entries, old)
			}
		}
	}
	if reflect.DeepEqual(entries, f.entries) && reflect.DeepEqual(loaded.Untrusted, f.untrusted) && problem == f.problem {
		return false, err
	}
	f.entries, f.untrusted, f.problem = entries, loaded.Untrusted, problem
	gateway.SetLastingRules(entries)
	return true, err
}

// reload reads the rule files. The cages hear of a change in the background.
func (n *Network) reload() error {
	changed, err := n.files.load(n.w.Config, n.gateway)
	if changed {
		n.updateCages()
		n.w.Changed()
	}
	return err
}

func (n *Network) updateCages() (runs []*coalesce.Run) {
	for _, s := range n.w.Sessions() {
		runs = append(runs, s.updating.Request())
	}
	return runs
}

// Reload reads the rule files, and returns once every cage can try what the rules now allow.
func (n *Network) Reload(ctx context.Context) error {
	err := n.reload()
	for _, run := range n.updateCages() {
		err = errors.Join(err, run.Wait(ctx))
	}
	return err
}

// Rules lists the rules in force.
func (n *Network) Rules(context.Context, control.Nothing) ([]control.RuleInfo, error) {
	err := n.reload()
	return n.gateway.Rules(), err
}

// Trust accepts the project's file, and puts its rules in force.
func (n *Network) Trust(ctx context.Context, request control.TrustRequest) (none control.Nothing, _ error) {
	if err := n.w.Project.Trust(request); err != nil {
		return none, err
	}
	return none, n.Reload(ctx)
}

// AddRule puts a rule in force for one session, or saves it for the project.
func (n *Network) AddRule(ctx context.Context, request control.RuleRequest) (none control.Nothing, _ error) {
	if err := n.addRule(request); err != nil {
		return none, err
	}
	return none, n.Reload(ctx)
}

func (n *Network) addRule(request control.RuleRequest) error {
	r, err := rule.Parse(request.Rule)
	if err != nil {
		return err
	}
	if request.Session == "" {
		return n.w.Project.SaveRule(r, request.Deny, request.By)
	}
	s, err := n.session(request.Session)
	if err != nil {
		return err
	}
	n.w.Project.RecordRule(s.id, r, request.Deny, request.By)
	s.gateway.Edit(func(own []egress.Entry) []egress.Entry {
		return append(without(own, r), egress.Entry{Rule: r, Deny: request.Deny, Source: "answer"})
	})
	return nil
}

// RemoveRule takes a rule from one session, or with none named from wherever it is.
func (n *Network) RemoveRule(ctx context.Context, request control.RuleRequest) (none control.Nothing, _ error) {
	r, err := rule.Parse(request.Rule)
	if err != nil {
		return none, err
	}
	var (
		found     bool
		forgetErr error
	)
	sessions := n.w.Sessions()
	if request.Session == "" {
		found, forgetErr = n.w.Config.ForgetRule(r)
	} else {
		s, err := n.session(request.Session)
		if err != nil {
			return none, err
		}
		sessions = []*Session{s}
	}
	// The sessions lose the rule even if the file could not be changed.
	for _, s := range sessions {
		s.gateway.Edit(func(own []egress.Entry) []egress.Entry {
			left := without(own, r)
			found = found || len(left) < len(own)
			return left
		})
	}
	if !found {
		return none, cmp.Or(forgetErr, config.NoSuchRule(r))
	}
	n.w.Project.Record(event.Event{Kind: event.Operator, Session: request.Session, Action: "remove-rule", Rule: r.String(), By: request.By})
	return none, errors.Join(forgetErr, n.Reload(ctx))
}

func without(entries []egress.Entry, r rule.Rule) []egress.Entry {
	return slices.DeleteFunc(entries, func(e egress.Entry) bool { return e.Rule.String() == r.String() })
}
