package egress

import (
	"net/http"
	"time"

	"atelier/sessions/egress/registry"
	"atelier/sessions/egress/rule"
	"atelier/sessions/event"
)

// noteRemedy records the least that would let a request through, if no rule decides it. The
// refusal, the question and `atelier why` all offer that. It also learns whether the host is ordinary.
func (f *flow) noteRemedy(r *http.Request, implicitRule string) {
	s := f.session
	q := f.request
	s.gateway.mu.Lock()
	decided := f.decideLocked() != nil
	s.gateway.mu.Unlock()
	if decided || implicitRule != "" {
		return
	}
	var remedy event.Remedy
	ordinary := false
	if len(s.secretsFor(q)) > 0 {
		remedy.Host = event.SecretHost
	} else if !s.isRoutine(q) {
		known, unread := s.usersRegistries()
		remedy = s.registryRemedy(q, r.UserAgent(), known)
		ordinary = remedy.Registry == "" && s.isOrdinary(q, known)
		if ordinary && unread != "" && s.ReadsWholeWeb() {
			remedy.Unread = string(unread)
		}
		ordinary = ordinary && unread == ""
	}
	remedy.EachTime = f.eachTime
	if readOnly := rule.ReadOnly(q); remedy.Host == "" && readOnly.Allows(q) && !q.FetchesGit() {
		remedy.Rule = readOnly.String()
	} else if narrowest, found := rule.Narrowest(q); found {
		remedy.Rule = narrowest.String()
	}
	// A rule is journalled, so it must not hold a secret's value.
	if s.masks().text(q.Path) != q.Path {
		remedy.Rule = ""
	}
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	f.ordinary = ordinary
	if f.wholeWebLocked() == nil {
		f.record.Remedy = &remedy
	}
}

// registryRemedy says whether q goes to a registry, and which --registry would cover it.
func (s *Session) registryRemedy(q rule.Request, userAgent string, known []registry.Registry) (remedy event.Remedy) {
	if s.isRegistry(q.Host, q.Port) {
		remedy.Host = event.RegistryHost
	}
	for _, r := range known {
		if r.Fits(q) {
			return event.Remedy{Registry: string(r.Kind.Ecosystem()), Host: event.RegistryHost}
		}
		if r.Serves(q) {
			remedy.Host = event.RegistryHost
		}
	}
	// A tool that nothing has pointed at the user's mirror goes to its own built-in registry.
	if ecosystem, fetches := registry.Client(userAgent, q); ecosystem != "" && !s.startedWith(ecosystem) {
		remedy.Host = event.RegistryHost
		if fetches {
			remedy.Registry = string(ecosystem)
			remedy.Restart = true
		}
	}
	return remedy
}

// remedyTimeout bounds the wait for the user's tools. Without their answers no host counts as ordinary.
const remedyTimeout = 10 * time.Second

// usersRegistries returns the registries of every ecosystem, and one whose settings could not be read.
// The tools are asked side by side.
func (s *Session) usersRegistries() (all []registry.Registry, unread registry.Kind) {
	if s.policy.Setup == nil {
		return nil, ""
	}
	var answers []chan registry.Setup
	for _, ecosystem := range registry.Ecosystems {
		answer := make(chan registry.Setup, 1)
		answers = append(answers, answer)
		go func() { answer <- s.policy.Setup(ecosystem) }()
	}
	timeout := time.After(remedyTimeout)
	for i, answer := range answers {
		select {
		case setup := <-answer:
			all = append(all, setup.Registries...)
			if setup.Unread {
				unread = registry.Ecosystems[i]
			}
		case <-timeout:
			return all, registry.Ecosystems[i]
		case <-s.ctx.Done():
			return all, registry.Ecosystems[i]
		}
	}
	return all, unread
}
