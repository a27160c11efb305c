package egress

import (
	"net/netip"
	"slices"

	"atelier/sessions/egress/registry"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

// The rule for the whole web matches no host by itself, so nothing else that looks at the rules
// takes it for one that names a host or an address. It is the last that a flow tries.

func isWholeWeb(r rule.Rule) bool { return r.Host == rule.WholeWeb }

// ReadsWholeWeb reports whether the session has the rule for the whole web, and no deny undoes it.
func (s *Session) ReadsWholeWeb() bool {
	isOpen := func(method string) bool {
		return s.forbids(rule.Request{Scheme: rule.HTTPS, Port: rule.HTTPS.DefaultPort(), Method: method, Path: "/"}) == nil
	}
	web := s.find(isWholeWeb)
	return web != nil && slices.ContainsFunc(web.Rule.Methods, isOpen)
}

// wholeWebLocked returns that rule, if it allows the flow.
func (f *flow) wholeWebLocked() *entry {
	for e := range f.session.entriesLocked {
		if f.ordinary && !e.Deny && f.isSettledBy(e.Rule) && e.Rule.AllowsOnWeb(f.request) {
			return e
		}
	}
	return nil
}

// isOrdinary reports whether a request goes to a host of which nothing more is known: a name with
// no secret, model or registry, at any port. known are the registries of the user's own tools.
func (s *Session) isOrdinary(q rule.Request, known []registry.Registry) bool {
	_, notAddress := netip.ParseAddr(q.Host)
	hasSecret := func(secret Secret) bool { return secret.Host.Matches(q.Host) }
	hasRegistry := func(r registry.Registry) bool {
		_, isPackage := r.IndexFor(q) // its server is not known until the index has linked to it
		return r.Host == q.Host || isPackage || s.indexes.linksTo(r, q.Host)
	}
	return notAddress != nil && q.Host != event.AnyAddress && !q.OnLoopback() && !s.isRoutine(q) && !s.policy.Models.reads(q) &&
		!slices.ContainsFunc(s.policy.Secrets, hasSecret) && !slices.ContainsFunc(slices.Concat(s.registries(), known), hasRegistry)
}
