package egress

import (
	"maps"
	"slices"

	"atelier/sessions/control"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

// Entry is a rule in force.
type Entry struct {
	Rule rule.Rule
	Deny bool
	// Source says where the rule came from, in a word for people.
	Source string
}

// Entries gives each of the rules the same verdict and source.
func Entries(source string, deny bool, rules ...rule.Rule) (entries []Entry) {
	for _, r := range rules {
		entries = append(entries, Entry{r, deny, source})
	}
	return entries
}

type entry struct {
	Entry
	text string
	hits int64
}

// reuse makes entries that keep the hit counts of the old ones.
func reuse(old []*entry, wanted []Entry) (entries []*entry) {
	type identity struct {
		text, source string
		deny         bool
	}
	hits, made := map[identity]int64{}, map[identity]bool{}
	for _, e := range old {
		hits[identity{e.text, e.Source, e.Deny}] = e.hits
	}
	for _, e := range wanted {
		if id := (identity{e.Rule.String(), e.Source, e.Deny}); !made[id] {
			made[id], entries = true, append(entries, &entry{e, id.text, hits[id]})
		}
	}
	return entries
}

// SetStanding replaces the rules that hold for every session.
func (g *Gateway) SetStanding(entries []Entry) {
	g.change(func() { g.standing = reuse(g.standing, entries) })
}

// Edit replaces the session's own rules with what edit makes of them.
func (s *Session) Edit(edit func([]Entry) []Entry) {
	s.gateway.change(func() {
		var own []Entry
		for _, e := range s.rules {
			own = append(own, e.Entry)
		}
		s.rules = reuse(s.rules, edit(own))
	})
}

// change applies a change of rules to everything that is open or waiting.
func (g *Gateway) change(apply func()) {
	defer g.options.Changed()
	g.mu.Lock()
	defer g.mu.Unlock()
	apply()
	for f := range g.flows {
		switch decider := f.decideLocked(); {
		case decider != nil && decider.Deny:
			f.cancel(deniedBy(decider))
		case decider == nil && f.byRule:
			f.cancel(&refusal{rule: event.Revoked, reason: "the rule that allowed it was removed", remedy: carryOn})
		case decider != nil && f.question != nil:
			f.question.releaseLocked(f, decider, "")
		}
	}
	for _, s := range g.sessions {
		s.recheckAddressesLocked()
	}
}

// Rules lists the rules in force: the standing ones, then each session's own.
func (g *Gateway) Rules() (rules []control.RuleInfo) {
	g.mu.Lock()
	defer g.mu.Unlock()
	list := func(session string, entries []*entry) {
		for _, e := range entries {
			info := control.RuleInfo{Verdict: event.Allow, Rule: e.text, Source: e.Source, Session: session, Hits: e.hits}
			if e.Deny {
				info.Verdict = event.Deny
			}
			rules = append(rules, info)
		}
	}
	list("", g.standing)
	for _, id := range slices.Sorted(maps.Keys(g.sessions)) {
		s := g.sessions[id]
		list(id, s.rules)
		for _, warrant := range slices.Sorted(maps.Keys(s.warrants)) {
			rules = append(rules, control.RuleInfo{Verdict: event.Allow, Rule: warrant, Source: "session start", Session: id, Hits: s.warrants[warrant]})
		}
	}
	return rules
}

func (s *Session) entriesLocked(yield func(*entry) bool) {
	for _, entries := range [][]*entry{s.rules, s.gateway.standing} {
		for _, e := range entries {
			if !yield(e) {
				return
			}
		}
	}
}

// decideLocked returns the deciding rule, or nil if there is none. Deny outranks allow.
func (s *Session) decideLocked(q rule.Request) (decider *entry) {
	for e := range s.entriesLocked {
		if e.Deny && e.Rule.Forbids(q) {
			return e
		}
		if !e.Deny && decider == nil && e.Rule.Allows(q) {
			decider = e
		}
	}
	return decider
}

// passesUnread reports whether a rule lets a connection through with no inspection. One that would
// have to be read, for a deny rule or by mustRead, is inspected instead.
func (s *Session) passesUnread(q rule.Request) bool {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	decider := s.decideLocked(q)
	return decider != nil && !decider.Deny && s.mustRead(q) == nil
}

// mustRead returns the reason that a destination takes only what the gateway can read, if there is one.
func (s *Session) mustRead(q rule.Request) *refusal {
	switch {
	case len(s.secretsFor(q)) > 0:
		return refuse(event.SecretMisuse, "a secret is bound to this host, so only HTTP that the gateway can read may go there")
	case s.policy.Models.reads(q):
		return refuse(event.Unreadable, "a model is at this host, so only HTTP that the gateway can read may go there")
	case s.policy.RegistryMode == Frozen && s.mirrors(q.Host, q.Port):
		return refuse(event.Frozen, "the registries are frozen, so only HTTP that the gateway can read may go to one")
	case s.guardsMappings(q):
		return refuse(event.WrongRegistry, "your settings keep some packages from this registry, so only HTTP that the gateway can read may go there")
	}
	return nil
}

// forbids returns the refusal of the deny rule that covers q, if one does.
func (s *Session) forbids(q rule.Request) error {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	if decider := s.decideLocked(q); decider != nil && decider.Deny {
		return deniedBy(decider)
	}
	return nil
}

// find returns the first allow rule that fits, or nil.
func (s *Session) find(fits func(rule.Rule) bool) *entry {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	for e := range s.entriesLocked {
		if !e.Deny && fits(e.Rule) {
			return e
		}
	}
	return nil
}

func (s *Session) naming(host string) *entry {
	return s.find(func(r rule.Rule) bool { return r.Host.Matches(host) })
}

func (s *Session) expects(q rule.Request) bool {
	return s.mirrors(q.Host, q.Port) || s.find(func(r rule.Rule) bool { return r.Covers(q.Host, q.Port) }) != nil
}
