package egress

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"atelier/sessions/egress/registry"
	"atelier/sessions/egress/rule"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// misdirected reports whether q asks for a mapped package away from its home. Mappings apply in a
// session that opens no registry too, since a rule may let it reach one.
func (s *Session) misdirected(q rule.Request) (registry.Misdirection, bool) {
	for _, ecosystem := range registry.Ecosystems {
		if s.policy.Setup == nil || !s.opens(ecosystem) && !ecosystem.MayName(q) {
			continue
		}
		if wrong, found := s.policy.Setup(ecosystem).Misdirected(q); found {
			return wrong, true
		}
	}
	return registry.Misdirection{}, false
}

// checkMappings keeps a private package's name from every registry but its own, whatever the
// cage's tools have been told and whatever the rules allow.
func (s *Session) checkMappings(q rule.Request) error {
	wrong, found := s.misdirected(q)
	if !found {
		return nil
	}
	// A private registry may keep its files on a server that no setting names. The user vouches
	// for such a server with a rule whose own path has the package.
	namesPackage := func(r rule.Rule) bool { return r.Allows(q) && strings.Contains(r.Path+"/", "/"+wrong.Package+"/") }
	if !wrong.AtRegistry && s.find(namesPackage) != nil {
		return nil
	}
	return s.refuseMisdirected(wrong)
}

// checkMappingsOfRedirect is for a registry that passes on what it lacks to a public one, as
// GitLab's does. Its own storage may have any path.
func (s *Session) checkMappingsOfRedirect(to rule.Request) error {
	wrong, found := s.misdirected(to)
	if !found || !wrong.AtRegistry && registry.IsArchive(to.Path) {
		return nil
	}
	refused := s.refuseMisdirected(wrong)
	refused.reason = fmt.Sprintf("the registry redirected to %s, but %s", to.Host, refused.reason)
	refused.remedy = "The registry does not have this package, or wants a login for it."
	return refused
}

func (s *Session) refuseMisdirected(wrong registry.Misdirection) *refusal {
	name := escape.Clip(wrong.Package, maxField)
	switch {
	case wrong.Kind.Ecosystem() == registry.Go:
		refused := refuse(event.WrongRegistry, "%s is private, by %s", name, wrong.Source)
		refused.remedy = "Leave GOPRIVATE, GONOPROXY and GONOSUMDB as your user has them, so that go fetches it from its own host."
		if !s.startedWith(registry.Go) {
			refused.remedy = restartWith(registry.Go)
		}
		return refused
	case wrong.Home == nil:
		return refuse(event.WrongRegistry, "%s take %s from a registry whose address Atelier cannot read, and no other is asked for it", wrong.Source, name)
	}
	refused := refuse(event.WrongRegistry, "%s take %s from %s alone", wrong.Source, name, wrong.Home)
	refused.remedy = "Fetch it from there. A package of that name anywhere else is somebody else's."
	if !s.startedWith(wrong.Kind) {
		refused.remedy = restartWith(wrong.Kind)
	}
	return refused
}

// checkPreferredIndexes keeps a Python project from an index while one that the user prefers has it.
// That is how their uv chooses, whereas pip takes the highest version that it finds anywhere.
func (c *client) checkPreferredIndexes(f *flow, from registry.Registry) error {
	s := c.session
	project := from.Project(f.request)
	if project == "" || s.policy.RegistryMode == Frozen {
		return nil
	}
	for _, index := range s.registries() {
		if index.String() == from.String() {
			break
		}
		page := index.Page(project)
		if !index.Preferred || s.checkMappings(page) != nil {
			continue
		}
		read, err := c.indexPage(f, index, page)
		switch {
		case err != nil:
			return err
		case isMissing(read.status), read.status == http.StatusForbidden && index.MissingAt403:
		case read.status < http.StatusBadRequest:
			return refuse(event.WrongRegistry, "your uv settings prefer %s, which has %s", index, project)
		default:
			return refuse(event.WrongRegistry, "your uv settings prefer %s, which may have %s: it answered with status %d", index, project, read.status)
		}
	}
	return nil
}

// guardsMappings reports whether a destination is a registry from which some packages must be kept.
func (s *Session) guardsMappings(q rule.Request) bool {
	return s.policy.Setup != nil && slices.ContainsFunc(s.registries(), func(r registry.Registry) bool {
		return r.Host == q.Host && r.Port == q.Port && len(s.policy.Setup(r.Kind.Ecosystem()).Mappings) > 0
	})
}
