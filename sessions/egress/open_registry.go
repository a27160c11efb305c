package egress

import (
	"errors"
	"slices"

	"atelier/sessions/egress/registry"
	"atelier/sessions/event"
)

// errRegistryOpened ends the wait of a request that is to be served as a read of a registry. A
// release would send it on as the cage wrote it.
var errRegistryOpened = errors.New("its registry has been opened")

// registries lists what the session may read with no rule.
func (s *Session) registries() []registry.Registry { return *s.readable.Load() }

// addRegistriesLocked needs the gateway's mutex once the session is open.
func (s *Session) addRegistriesLocked(more []registry.Registry) {
	var all []registry.Registry
	if before := s.readable.Load(); before != nil {
		all = slices.Clone(*before)
	}
	for _, r := range more {
		s.concealLogin(r.Login())
		if _, isOpen := s.implicitHits[registryRule(r)]; !isOpen {
			s.implicitHits[registryRule(r)] = 0
			all = append(all, r)
		}
	}
	s.readable.Store(&all)
}

func (s *Session) concealLogin(login registry.Login) {
	if len(login.Secret) >= registry.MinPassword {
		s.Conceal(login.Secret)
	}
}

// OpenRegistries lets a running session read the user's registries of an ecosystem, and serves the
// requests that wait for that. It reports whether the user's settings name any.
func (s *Session) OpenRegistries(ecosystem registry.Kind) bool {
	if s.policy.Setup == nil || !slices.Contains(registry.Ecosystems, ecosystem) {
		return false
	}
	found := s.policy.Setup(ecosystem).Registries
	g := s.gateway
	defer g.options.Changed()
	g.mu.Lock()
	defer g.mu.Unlock()
	s.addRegistriesLocked(found)
	isCovered := func(f *flow) bool {
		fits := func(r registry.Registry) bool { return r.Fits(f.request) }
		return f.session == s && f.record.Action != event.ByVendor && !f.eachTime && slices.ContainsFunc(found, fits)
	}
	g.dropLeftLocked(isCovered)
	for f := range g.flows {
		if f.question != nil && isCovered(f) {
			f.question.dropLocked(f)
			f.record.Remedy = nil
			close(f.released) // the verdict stays Ask, so await returns errRegistryOpened
		}
	}
	return len(found) > 0
}
