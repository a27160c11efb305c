// Package suggest turns what the journal shows was allowed by hand into lines for a project's file.
package suggest

import (
	"maps"
	"slices"
	"strings"

	"atelier/sessions/config"
	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

// Kinds are the kinds of event that a Learner needs.
var Kinds = []event.Kind{event.Egress, event.Operator}

// Policy is what the journal suggests.
type Policy struct {
	Allow      []Line   `json:"allow"`
	Registries []string `json:"registries"`
	// Personal are the lines that a project's file may not have.
	Personal []Line   `json:"personal"`
	Unused   []Unused `json:"unused"`
}

// Line is a rule, and how many requests called for it.
type Line struct {
	Rule     string `json:"rule"`
	Requests int    `json:"requests"`
}

// Unused is a lasting allow rule that has decided no request.
type Unused struct {
	Rule   string `json:"rule"`
	Source string `json:"source"`
}

// Learner takes a journal's events in order. Its memory grows with the rules and hosts, not with the requests.
type Learner struct {
	lasting    []config.LastingRule
	used       map[string]bool
	grants     map[string]*grant
	once       map[string]int
	registries map[string]bool
}

// NewLearner starts from the project's lasting rules.
func NewLearner(lasting []config.LastingRule) *Learner {
	l := &Learner{lasting: lasting, used: map[string]bool{}, grants: map[string]*grant{}, once: map[string]int{}, registries: map[string]bool{}}
	for _, r := range lasting {
		// The record of its saving may be older than the journal.
		if r.Source == config.FromUser && !r.Deny {
			l.grants[r.Rule.String()] = newGrant(r.Rule)
		}
	}
	return l
}

// Add takes the next event.
func (l *Learner) Add(e event.Event) {
	switch {
	case e.Kind == event.Operator:
		l.addDecision(e)
	case e.Verdict == event.Allow || e.Verdict == event.Failed:
		l.addRequest(e)
	}
}

func (l *Learner) addDecision(e event.Event) {
	switch e.Action {
	case string(event.Allow):
		if ecosystem, isRegistry := strings.CutPrefix(e.Rule, "registry "); isRegistry {
			l.registries[ecosystem] = true
		} else if granted, err := rule.Parse(e.Rule); err == nil && l.grants[e.Rule] == nil {
			l.grants[e.Rule] = newGrant(granted)
		}
	case string(event.Deny), "remove-rule":
		delete(l.grants, e.Rule)
	}
}

func (l *Learner) addRequest(e event.Event) {
	l.used[e.Rule] = l.used[e.Rule] || e.Code() == ""
	if e.Action == event.StillOpen || e.Action == event.Progress {
		return // its end has a record too
	}
	if e.Protocol == "dns" && e.Routine {
		return // a name that was never dialled needs no rule
	}
	if granted := l.grants[e.Rule]; granted != nil && granted.rule.Host == rule.WholeWeb {
		return // the agent chose that host, and not the user
	}
	q, valid := control.RequestOf(e)
	if valid && l.isSettled(q) {
		return
	}
	exact, found := rule.Narrowest(q)
	plain := valid && found && isWhole(e)
	switch granted := l.grants[e.Rule]; {
	case e.Code() == event.AllowedOnce:
		if plain {
			l.once[exact.String()]++
		}
	case granted != nil && plain && granted.hasMethodsOf(exact):
		granted.addPlain(exact)
	case granted != nil:
		granted.opaque += e.Times()
	}
}

// isWhole reports whether the record has all that a rule was matched against, of a request that the
// cage sent itself. A push, or a fetch by a model's vendor, has more to it than its path.
func isWhole(e event.Event) bool {
	path, _, _ := strings.Cut(e.Path, "?")
	cutOrMasked := strings.HasSuffix(path, " bytes)") || strings.Contains(path, "***")
	return !e.Flood && e.Action == "" && e.Protocol != "dns" && !cutOrMasked && slices.Contains([]string{"", event.SendsBody, event.OpensWebSocket}, e.Args)
}

// isSettled reports whether a request is denied now, or allowed by a file.
func (l *Learner) isSettled(q rule.Request) bool {
	return slices.ContainsFunc(l.lasting, func(r config.LastingRule) bool {
		return r.Deny && r.Rule.Forbids(q) || !r.Deny && r.Source != config.FromUser && r.Rule.Allows(q)
	})
}

// Policy returns the suggestion. open are the registries that the project's sessions already read.
func (l *Learner) Policy(open []string) Policy {
	p := Policy{Allow: []Line{}, Personal: []Line{}, Unused: []Unused{}} // so that JSON has lists
	requests := maps.Clone(l.once)
	for _, granted := range l.grants {
		granted.narrow(requests)
	}
	for _, text := range slices.Sorted(maps.Keys(requests)) {
		line := Line{text, requests[text]}
		if parsed, _ := rule.Parse(text); config.Personal(parsed) != "" { // each was made from a rule
			p.Personal = append(p.Personal, line)
		} else {
			p.Allow = append(p.Allow, line)
		}
	}
	p.Registries = slices.DeleteFunc(slices.AppendSeq([]string{}, maps.Keys(l.registries)), func(name string) bool { return slices.Contains(open, name) })
	slices.Sort(p.Registries)
	for _, r := range l.lasting {
		if !r.Deny && !l.used[r.Rule.String()] && requests[r.Rule.String()] == 0 {
			p.Unused = append(p.Unused, Unused{r.Rule.String(), r.Source})
		}
	}
	return p
}
