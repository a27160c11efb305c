package egress

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/kballard/go-shellquote"

	"atelier/sessions/egress/registry"
	"atelier/sessions/egress/rule"
	"atelier/sessions/escape"
	"atelier/sessions/event"
)

// A Go proxy, like the checksum database, fetches a module that it lacks from the server that the
// module's path names. So a path could carry data to anybody. For such a module the proxy is asked
// for what it already has, by a header that the public proxy and several others obey.
const cachedOnlyHeader = "Disable-Module-Fetch"

// codeHosts do not show a repository's owner which paths were requested, so a path to one carries no data out.
var codeHosts = []string{"github.com", "gitlab.com", "bitbucket.org", "golang.org"}

// cachedOnly returns the module that q asks for, if a proxy may not go and fetch it.
func (s *Session) cachedOnly(from registry.Registry, q rule.Request) (registry.Module, bool) {
	wanted, isModule := from.Module(q)
	if !isModule || s.policy.RegistryMode == Frozen {
		return wanted, false
	}
	origin := wanted.Origin()
	switch {
	case s.forbids(origin) != nil:
		return wanted, true
	case slices.Contains(codeHosts, origin.Host), s.policy.Setup != nil && s.policy.Setup(registry.Go).IsPrivate(wanted):
		return wanted, false
	}
	return wanted, s.find(func(r rule.Rule) bool { return r.Allows(origin) }) == nil
}

// howToFetch says what would let a proxy fetch a module.
func howToFetch(wanted registry.Module) string {
	narrowest, found := rule.Below(wanted.Origin())
	if !found {
		return ""
	}
	return fmt.Sprintf("Atelier lets the proxy serve only what it already has of this module. If it is new, ask your user to run:\n  %s\n",
		shellquote.Join("atelier", "allow", narrowest.String()))
}

// checkLookup lets the checksum database be asked only about a version that a proxy already has, since
// the database itself has no such header.
func (c *client) checkLookup(f *flow, from registry.Registry) error {
	wanted, cachedOnly := c.session.cachedOnly(from, f.request)
	if !cachedOnly || !wanted.IsLookup {
		return nil
	}
	var failed error
	for _, proxy := range c.session.registries() {
		goMod, valid := proxy.GoMod(wanted)
		if !valid {
			continue
		}
		response, err := c.readPage(f, proxy, goMod)
		if err != nil {
			failed = err
		} else if response.status == http.StatusOK {
			return nil
		}
	}
	if failed != nil {
		return failed
	}
	refused := refuse(event.WrongRegistry, "no proxy has this version, so the checksum database would fetch it from %s", escape.Clip(wanted.Origin().Host, maxField))
	refused.remedy = howToFetch(wanted)
	return refused
}
