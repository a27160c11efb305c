package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"atelier/sessions/config"
	"atelier/sessions/egress"
	"atelier/sessions/egress/registry"
	"atelier/sessions/event"
	"atelier/sessions/plan"
)

// discoveryLife is how long a tool's answer is reused, unless a file of its settings changes.
// Asking takes longer than starting a session does.
const discoveryLife = time.Minute

// discoveries holds what the user's tools said of their registries, for each environment.
type discoveries struct {
	mu    sync.Mutex
	known map[string]discovery
}

type discovery struct {
	answer  func() (registry.Setup, error)
	expires time.Time
}

// ask returns a tool's answer. Callers that come together share one run of the tool.
func (d *discoveries) ask(finder registry.Finder, ecosystem registry.Kind, afresh bool) (registry.Setup, error) {
	key := string(ecosystem) + finder.Host.Fingerprint()
	d.mu.Lock()
	if d.known == nil {
		d.known = map[string]discovery{}
	}
	maps.DeleteFunc(d.known, func(_ string, old discovery) bool { return time.Now().After(old.expires) })
	found, known := d.known[key]
	if !known || afresh {
		found.answer = sync.OnceValues(func() (registry.Setup, error) { return finder.Discover(ecosystem) })
		found.expires = time.Now().Add(discoveryLife)
		d.known[key] = found
	}
	d.mu.Unlock()
	return found.answer()
}

func (n *Network) finder(host config.Host) registry.Finder {
	return registry.Finder{Host: host, Project: n.w.Config.Root, BuiltIn: builtInsOf(n.w.Config.Dirs).known}
}

// discover returns what the user's settings say about an ecosystem.
func (n *Network) discover(host config.Host, ecosystem registry.Kind) (registry.Setup, error) {
	setup, err := n.discoveries.ask(n.finder(host), ecosystem, false)
	if setup.Stale() {
		return n.discoveries.ask(n.finder(host), ecosystem, true)
	}
	return setup, err
}

// discoverOrLearn is discover for an ecosystem that the session is to read. Where the host has
// neither the tool nor a setting, it first learns the tool's built-in registry.
func (n *Network) discoverOrLearn(ctx context.Context, p *plan.Plan, ecosystem registry.Kind) (registry.Setup, error) {
	setup, err := n.discover(p.Host, ecosystem)
	if !errors.Is(err, errNotLearnt) || n.w.Scratch == nil {
		return setup, err
	}
	p.Progress(fmt.Sprintf("the host has no %s; asking a scratch VM's for its registry", ecosystem))
	if err := builtInsOf(n.w.Config.Dirs).learn(ctx, ecosystem, n.w.Scratch(p.Request.Egress)); err != nil {
		return setup, fmt.Errorf("the host has no %s to name a registry, and asking the toolbox's failed: %w", ecosystem, err)
	}
	return n.discoveries.ask(n.finder(p.Host), ecosystem, true)
}

func needsYarnsAliases(ecosystem string, toolchains []string) bool {
	return registry.Kind(ecosystem) == registry.NPM && registry.HasClassicYarn(toolchains)
}

// yarnsAliases returns the registries that a lock file of Yarn 1 names, which it learns the first time.
func (n *Network) yarnsAliases(ctx context.Context, p *plan.Plan) string {
	builtIns := builtInsOf(n.w.Config.Dirs)
	addresses, err := builtIns.known(registry.ClassicYarn)
	if errors.Is(err, errNotLearnt) && n.w.Scratch != nil && !p.Policy.Offline && p.Policy.RegistryMode != egress.Frozen {
		p.Progress("asking Yarn for its registry in a scratch VM")
		if err = builtIns.learn(ctx, registry.ClassicYarn, n.w.Scratch(p.Request.Egress)); err == nil {
			addresses, err = builtIns.known(registry.ClassicYarn)
		}
	}
	if err != nil && ctx.Err() == nil {
		p.AddNotes("what yarn.lock has at Yarn's own registry needs a rule: " + err.Error())
	}
	return addresses
}

// addRegistries opens the registries that the flags and settings ask for, and points the cage's
// tools at them. One that cannot be found stays closed, and the user is told why.
func (n *Network) addRegistries(ctx context.Context, p *plan.Plan) {
	flags, host := p.Request.Egress, p.Host
	n.store.SetLimit(cmp.Or(int64(p.Config.RegistrySize), registry.DefaultSize))
	p.Policy.Store = n.store
	p.Policy.RegistryMode = egress.RegistryMode(cmp.Or(flags.RegistryMode, p.Config.RegistryMode))

	// A session keeps the settings that it first saw. Most never need those of what they do not open.
	setups := map[registry.Kind]func() registry.Setup{}
	for _, ecosystem := range registry.Ecosystems {
		setups[ecosystem] = sync.OnceValue(func() registry.Setup {
			setup, _ := n.discover(host, ecosystem) // it has the mappings that could be read
			return setup
		})
	}
	p.Policy.Setup = func(ecosystem registry.Kind) registry.Setup { return setups[ecosystem]() }

	wanted := slices.Compact(slices.Sorted(slices.Values(slices.Concat(flags.Registries, p.Config.Registries))))
	for _, ecosystem := range wanted {
		go n.discover(host, registry.Kind(ecosystem)) //nolint:errcheck // side by side; the answers are read below
	}
	for _, ecosystem := range wanted {
		setup, err := n.discoverOrLearn(ctx, p, registry.Kind(ecosystem))
		if err != nil && ctx.Err() == nil {
			n.w.Project.Record(event.Event{Kind: event.Egress, Session: p.ID, Verdict: event.Deny, Target: ecosystem + " registry", Rule: event.WrongRegistry, Reason: err.Error()})
			p.AddNotes("the " + ecosystem + " registry stays closed: " + err.Error())
		}
		if err == nil && needsYarnsAliases(ecosystem, p.Config.Toolchains) {
			setup = setup.WithAliases(n.yarnsAliases(ctx, p))
		}
		setups[registry.Kind(ecosystem)] = func() registry.Setup { return setup }
		p.Policy.Registries = append(p.Policy.Registries, setup.Registries...)
		p.AddNotes(setup.Notes...)
		p.AddEnv(setup.EnvWith(p.Config.Toolchains)...)
		for _, path := range slices.Sorted(maps.Keys(setup.Files)) {
			p.AddFile(path, []byte(setup.Files[path]))
		}
	}
}
