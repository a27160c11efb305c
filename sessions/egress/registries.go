package egress

import (
	"fmt"
	"io"
	"net/http"
	"slices"

	"atelier/sessions/egress/registry"
	"atelier/sessions/egress/rule"
)

// RegistryMode says where the answers to a session's registry requests come from.
type RegistryMode string

// The modes.
const (
	Live   RegistryMode = "live"
	Record RegistryMode = "record" // live, and kept in the store
	Frozen RegistryMode = "frozen" // from the store alone
)

// maxIndexPage bounds a page that the gateway reads for itself. The largest real ones are near 10 MiB.
const maxIndexPage = 64 << 20

func registryRule(r registry.Registry) string { return "registry " + string(r.Kind) + " " + r.String() }

// serveRegistry answers a plain read of a registry, and refuses a request for a package that
// belongs elsewhere. It leaves any other request alone, as it does one that a rule denies.
func (c *client) serveRegistry(f *flow, w http.ResponseWriter, r *http.Request) (served bool, err error) {
	if err := c.session.checkMappings(f.request); err != nil {
		return true, err
	}
	if c.session.forbids(f.request) != nil {
		return false, nil //nolint:nilerr // the rules will say so, and no index is read for it
	}
	from, reads := c.registryFor(f)
	if !reads {
		return false, nil
	}
	return true, c.readRegistry(f, w, r, from)
}

func (c *client) readRegistry(f *flow, w http.ResponseWriter, r *http.Request, from registry.Registry) error {
	if err := c.checkPreferredIndexes(f, from); err != nil {
		return err
	}
	if err := c.checkLookup(f, from); err != nil {
		return err
	}
	if err := f.admit(registryRule(from)); err != nil {
		return err
	}
	return f.fetch(w, r, from)
}

// registryFor returns the registry that a request is a plain read of.
func (c *client) registryFor(f *flow) (registry.Registry, bool) {
	registries := c.session.registries()
	if i := slices.IndexFunc(registries, func(r registry.Registry) bool { return r.Fits(f.request) }); i >= 0 {
		return registries[i], true
	}
	if c.session.policy.RegistryMode == Live && c.session.find(func(r rule.Rule) bool { return r.Allows(f.request) }) != nil {
		return registry.Registry{}, false // a rule allows it, so no index is asked about it
	}
	return c.indexThatLinks(f)
}

// readPage reads from a registry for the gateway's own use, on behalf of a flow. It passes the
// same checks as a request from the cage.
func (c *client) readPage(behalf *flow, from registry.Registry, page rule.Request) (*pageBuffer, error) {
	f := c.newFlow(behalf.ctx, page)
	f.record.Target = rule.Authority(page.Host, page.Port)
	f.record.Routine = true
	request := &http.Request{Method: http.MethodGet, Header: http.Header{}}
	if from.Kind.Ecosystem() != registry.Go {
		request.Header.Set("Accept", "text/html")
	}
	content := &pageBuffer{header: http.Header{}}
	err := c.session.checkMappings(page)
	if err == nil {
		err = c.readRegistry(f, content, request, from)
	}
	f.end(err)
	if err != nil {
		// The error is not wrapped: errMidway would break off the waiting flow's response, which has not begun.
		return nil, fmt.Errorf("%s: %s", from, err.Error())
	}
	return content, nil
}

// pageBuffer takes a response that the gateway reads for itself.
type pageBuffer struct {
	status  int
	header  http.Header
	content []byte
}

func (b *pageBuffer) Header() http.Header    { return b.header }
func (b *pageBuffer) WriteHeader(status int) { b.status = status }

func (b *pageBuffer) Write(p []byte) (int, error) {
	if len(b.content)+len(p) > maxIndexPage {
		return 0, io.ErrShortBuffer
	}
	b.content = append(b.content, p...)
	return len(p), nil
}

func isMissing(status int) bool { return status == http.StatusNotFound || status == http.StatusGone }

// opens reports whether the session may read an ecosystem's registries.
func (s *Session) opens(ecosystem registry.Kind) bool { return hasEcosystem(s.registries(), ecosystem) }

// startedWith is opens for the session's start. Only then are the cage's tools pointed at the registries.
func (s *Session) startedWith(ecosystem registry.Kind) bool {
	return hasEcosystem(s.policy.Registries, ecosystem)
}

func hasEcosystem(registries []registry.Registry, ecosystem registry.Kind) bool {
	return slices.ContainsFunc(registries, func(r registry.Registry) bool { return r.Kind.Ecosystem() == ecosystem })
}

// isRegistry reports whether a destination is a registry that the user's own tools name.
func (s *Session) isRegistry(host string, port uint16) bool {
	return slices.ContainsFunc(s.registries(), func(r registry.Registry) bool { return r.Host == host && r.Port == port })
}

// localRegistry returns the name of the registry at a port of the host's loopback, or "".
func (s *Session) localRegistry(port uint16) string {
	for _, r := range s.registries() {
		if r.Port == port && (rule.Request{Host: r.Host}).OnLoopback() {
			return r.Host
		}
	}
	return ""
}
