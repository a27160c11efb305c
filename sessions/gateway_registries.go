package sessions

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"atelier/guest/spec"
	"atelier/sessions/control"
	"atelier/sessions/egress"
	"atelier/sessions/egress/registry"
	"atelier/sessions/event"
)

// discoveryLife is how long a tool's answer is reused, unless a file of its settings changes.
// Asking takes longer than starting a session does.
const discoveryLife = time.Minute

// discovery is the answer of one of the user's tools, for one environment.
type discovery struct {
	ask     func() (registry.Setup, error)
	expires time.Time
}

// discover returns what the user's settings say about an ecosystem.
func (g *gateway) discover(s *session, ecosystem registry.Kind) (registry.Setup, error) {
	setup, err := g.discovery(s, ecosystem, false).ask()
	if setup.Stale() {
		return g.discovery(s, ecosystem, true).ask()
	}
	return setup, err
}

func (g *gateway) discovery(s *session, ecosystem registry.Kind, afresh bool) discovery {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.discovered, func(_ string, old discovery) bool { return time.Now().After(old.expires) })
	key := string(ecosystem) + s.host.Fingerprint()
	if _, known := g.discovered[key]; !known || afresh {
		finder := registry.Finder{Host: s.host, Project: g.w.Project.Root, BuiltIn: builtInsOf(g.w.Project).known}
		ask := sync.OnceValues(func() (registry.Setup, error) { return finder.Discover(ecosystem) })
		g.discovered[key] = discovery{ask, time.Now().Add(discoveryLife)}
	}
	return g.discovered[key]
}

// discoverToOpen is discover for an ecosystem that the session is to read. Where the host has
// neither the tool nor a setting, it learns the tool's built-in registry first.
func (g *gateway) discoverToOpen(ctx context.Context, s *session, ecosystem registry.Kind, options control.EgressOptions) (registry.Setup, error) {
	setup, err := g.discover(s, ecosystem)
	if !needsBuiltIn(err) || g.w.Staged {
		return setup, err
	}
	g.w.progress(fmt.Sprintf("the host has no %s; asking a throwaway VM's for its registry", ecosystem))
	defer g.w.progress("")
	if err := builtInsOf(g.w.Project).learn(ctx, ecosystem, options); err != nil {
		return setup, fmt.Errorf("the host has no %s to name a registry, and asking the toolbox's failed: %w", ecosystem, err)
	}
	return g.discovery(s, ecosystem, true).ask()
}

// addRegistries opens the registries that are asked for, and returns the variables that name them.
// One that cannot be found stays closed, and the user is told why.
func (g *gateway) addRegistries(ctx context.Context, s *session, options control.EgressOptions) (env []string) {
	g.store.SetLimit(cmp.Or(int64(s.config.RegistrySize), registry.DefaultSize))
	s.policy.Store, s.policy.RegistryMode = g.store, egress.RegistryMode(cmp.Or(options.RegistryMode, s.config.RegistryMode))
	ecosystems := slices.Compact(slices.Sorted(slices.Values(slices.Concat(options.Registries, s.config.Registries))))
	for _, ecosystem := range ecosystems {
		go g.discover(s, registry.Kind(ecosystem)) //nolint:errcheck // side by side; the answers are read below
	}
	// A session keeps the settings that it first saw. Most never need those of what they do not open.
	setups := map[registry.Kind]func() registry.Setup{}
	for _, ecosystem := range registry.Ecosystems {
		setups[ecosystem] = sync.OnceValue(func() registry.Setup {
			setup, _ := g.discover(s, ecosystem) // it has the mappings that could be read
			return setup
		})
	}
	for _, ecosystem := range ecosystems {
		setup, err := g.discoverToOpen(ctx, s, registry.Kind(ecosystem), options)
		if err != nil {
			g.w.record(event.Event{Kind: event.Egress, Session: s.id, Verdict: event.Deny, Target: ecosystem + " registry", Rule: "registry", Reason: err.Error()})
			s.notes = append(s.notes, "the "+ecosystem+" registry stays closed: "+err.Error())
		}
		setups[registry.Kind(ecosystem)] = func() registry.Setup { return setup }
		s.policy.Registries, env = append(s.policy.Registries, setup.Registries...), append(env, setup.EnvWith(s.config.Toolchains)...)
		for _, path := range slices.Sorted(maps.Keys(setup.Files)) {
			s.open.Cage.Files = append(s.open.Cage.Files, spec.File{Path: path, Content: []byte(setup.Files[path])})
		}
	}
	s.policy.Setup = func(ecosystem registry.Kind) registry.Setup { return setups[ecosystem]() }
	return env
}
