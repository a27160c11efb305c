package equip

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"atelier/sessions/agents"
	"atelier/sessions/plan"
	"atelier/sessions/toolbox"
)

// addServers gives a session what the user's own MCP servers need: their registries, uv, and their sign-ins.
func (e *Equipment) addServers(ctx context.Context, p *plan.Plan, a *Agent, servers agents.Servers) error {
	for _, ecosystem := range slices.Sorted(maps.Keys(servers.Registries)) {
		if !slices.Contains(slices.Concat(p.Config.Registries, p.Request.Egress.Registries), ecosystem) {
			p.Config.Registries = append(slices.Clone(p.Config.Registries), ecosystem)
			p.AddNotes(fmt.Sprintf("the %s registry can be read, for your %.200s", ecosystem, servers.ReadersOf(ecosystem)))
		}
	}
	// The agent is of use without those servers.
	if err := e.addUV(ctx, p, a, servers); ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		p.AddNotes(fmt.Sprintf("your MCP servers that need uv will not start: %.500v", err))
	}
	return a.preset.JoinMCP(&p.Policy, e.w.Config, servers, e.w.Network.Transport(p.ID))
}

func (e *Equipment) addUV(ctx context.Context, p *plan.Plan, a *Agent, servers agents.Servers) error {
	builder := NewBuilder(e.w.Config, p.Config.Settings, p.Request.Egress, e.w.Scratch(p.Request.Egress), p.Progress)
	layer, err := servers.UV(ctx, builder, p.Config, a.musl)
	if err != nil || layer == nil {
		return err
	}
	if err := e.mount(ctx, *layer, p.Progress); err != nil {
		return err
	}
	toolbox.Stack{*layer}.Equip(&p.Open.Cage)
	// It goes last, so that it hides no uv of the project's.
	p.AddEnv("PATH=" + searchPath(p) + ":" + strings.Join(layer.Path, ":"))
	return nil
}
