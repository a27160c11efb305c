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

// barsAll reports whether e denies every request to a destination.
func (e *entry) barsAll(host string, port uint16) bool {
	return e.Deny && e.Rule.Bars(host, port) && e.Rule.Methods == nil && e.Rule.Path == ""
}

// keepHits returns entries for wanted, each once, that keep the hit counts of the old ones.
func keepHits(old []*entry, wanted []Entry) (entries []*entry) {
	type identity struct {
		text, source string
		deny         bool
	}
	hits := map[identity]int64{}
	made := map[identity]bool{}
	for _, e := range old {
		hits[identity{e.text, e.Source, e.Deny}] = e.hits
	}
	for _, e := range wanted {
		id := identity{e.Rule.String(), e.Source, e.Deny}
		if !made[id] {
			made[id] = true
			entries = append(entries, &entry{e, id.text, hits[id]})
		}
	}
	return entries
}

// SetLastingRules replaces the rules that apply to every session.
func (g *Gateway) SetLastingRules(entries []Entry) {
	g.change(func() { g.commonRules = keepHits(g.commonRules, entries) })
}

// Edit replaces the session's own rules with what edit makes of them.
func (s *Session) Edit(edit func([]Entry) []Entry) {
	s.gateway.change(func() {
		var own []Entry
		for _, e := range s.rules {
			own = append(own, e.Entry)
		}
		s.rules = keepHits(s.rules, edit(own))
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
			f.cancel(&refusal{rule: event.Revoked, reason: "the rule that allowed it was removed", remedy: doNotRetry})
		case decider != nil && f.question != nil:
			f.question.releaseLocked(f, decider, "")
		}
	}
	g.dropLeftLocked(func(f *flow) bool { return f.decideLocked() != nil })
	for _, s := range g.sessions {
		s.recheckAddressesLocked()
	}
}

// Rules lists the rules in force: those for all sessions, then each session's own.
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
	list("", g.commonRules)
	for _, id := range slices.Sorted(maps.Keys(g.sessions)) {
		s := g.sessions[id]
		list(id, s.rules)
		for _, implicitRule := range slices.Sorted(maps.Keys(s.implicitHits)) {
			source := "session start"
			if slices.ContainsFunc(*s.hostPorts.Load(), func(port uint16) bool {
				return hostPortRule(port) == implicitRule && !slices.Contains(s.policy.HostPorts, port)
			}) {
				source = "answer"
			}
			rules = append(rules, control.RuleInfo{Verdict: event.Allow, Rule: implicitRule, Source: source, Session: id, Hits: s.implicitHits[implicitRule]})
		}
	}
	return rules
}

func (s *Session) entriesLocked(yield func(*entry) bool) {
	for _, entries := range [][]*entry{s.rules, s.gateway.commonRules} {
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
	case s.policy.RegistryMode == Frozen && s.isRegistry(q.Host, q.Port):
		return refuse(event.Frozen, "the registries are frozen, so only HTTP that the gateway can read may go to one")
	case s.guardsMappings(q):
		return refuse(event.WrongRegistry, "your settings keep some packages from this registry, so only HTTP that the gateway can read may go there")
	}
	return nil
}

// isRoutine reports whether q is expected side traffic, such as telemetry, which is refused with no question.
func (s *Session) isRoutine(q rule.Request) bool {
	return slices.ContainsFunc(s.policy.Routine, func(r rule.Rule) bool { return r.Forbids(q) })
}

// isRoutineHost is isRoutine for a name that was only looked up, and so has no port or path.
func (s *Session) isRoutineHost(host string) bool {
	return slices.ContainsFunc(s.policy.Routine, func(r rule.Rule) bool { return r.Host.Matches(host) })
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

// ruleForName returns the rule, written or implicit, that allows something at a host, or "".
func (s *Session) ruleForName(host string) string {
	if named := s.find(func(r rule.Rule) bool { return r.Host.Matches(host) }); named != nil {
		return named.text
	}
	for _, r := range s.registries() {
		if r.Host == host || s.indexes.linksTo(r, host) {
			return registryRule(r)
		}
	}
	if web := s.find(isWholeWeb); web != nil && s.isOrdinary(rule.Request{Host: host}, nil) {
		return web.text
	}
	return ""
}

// expects reports whether a rule or a registry names q's host and port, or an Inspector guards a secret there.
func (s *Session) expects(q rule.Request) bool {
	inspected := len(s.policy.Inspectors) > 0 && q.Port == rule.HTTPS.DefaultPort() && len(s.secretsFor(q)) > 0
	onWeb := (q.Port == rule.HTTP.DefaultPort() || q.Port == rule.HTTPS.DefaultPort()) && s.ReadsWholeWeb() && s.isOrdinary(q, nil)
	return inspected || onWeb || s.isRegistry(q.Host, q.Port) || s.find(func(r rule.Rule) bool { return r.Covers(q.Host, q.Port) }) != nil
}
