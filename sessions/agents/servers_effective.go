package agents

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"atelier/guest/spec"
)

// Only a server that the agent will use may widen a session. One file can turn off or replace a
// server of another, so that is worked out once all have been read.

// serverID names an MCP server, and its plugin if it is not of the user's settings.
type serverID struct{ plugin, name string }

type declaredServer struct {
	settings map[string]any
	mayWiden bool
}

// declare notes the servers in scrubbed settings, each in place of an earlier one of its name. unscrubbed
// names those that the settings had at first: one that was left out must not give way to another.
func (g *gatherer) declare(plugin string, settings any, unscrubbed []string, mayWiden bool) {
	found := map[string]declaredServer{}
	for _, name := range unscrubbed {
		found[name] = declaredServer{}
	}
	eachServer(settings, func(name string, server map[string]any) { found[name] = declaredServer{server, mayWiden} })
	for name, server := range found {
		id := serverID{plugin, name}
		// opencode merges its files, setting by setting.
		if earlier := g.declared[id]; g.Plugins == "opencode" && earlier.settings != nil && server.settings != nil {
			merged := maps.Clone(earlier.settings)
			maps.Copy(merged, server.settings)
			server = declaredServer{merged, earlier.mayWiden && mayWiden}
		}
		g.declared[id] = server
	}
}

func (g *gatherer) addEffectiveServers() {
	isOff := g.switches()
	inOrder := func(a, b serverID) int { return cmp.Or(cmp.Compare(a.plugin, b.plugin), cmp.Compare(a.name, b.name)) }
	for _, id := range slices.SortedFunc(maps.Keys(g.declared), inOrder) {
		server := g.declared[id]
		_, inSettings := g.declared[serverID{name: id.name}]
		// Claude Code alone gives a plugin's servers names of their own.
		replaced := id.plugin != "" && inSettings && g.Plugins != "claude"
		if server.mayWiden && !replaced && !isOff(id) && server.settings["enabled"] != false && server.settings["disabled"] != true {
			g.servers.add(id.name, server.settings)
		}
	}
}

// switches returns the test for the servers that are turned off outside their own settings.
func (g *gatherer) switches() func(serverID) bool {
	if g.Plugins == "gemini" {
		return geminiSwitches(g.copied(".gemini/settings.json"), g.copied(".gemini/mcp-server-enablement.json"))
	}
	// A preset has the files of one agent at most.
	codex := g.copied(".codex/config.toml")
	disabled, _ := follow(g.copied(".claude.json"), []string{"projects", spec.Workspace, "disabledMcpServers"}).([]any)
	denied, _ := g.copied(".claude/settings.json")["deniedMcpServers"].([]any)
	for _, entry := range denied {
		disabled = append(disabled, follow(entry, []string{"serverName"}))
	}
	return func(id serverID) bool {
		name := id.name
		if id.plugin != "" {
			name = "plugin:" + id.plugin + ":" + name
		}
		return slices.Contains(disabled, any(name)) || follow(codex, []string{"plugins", id.plugin, "mcp_servers", id.name, "enabled"}) == false
	}
}

func geminiSwitches(settings, enablement map[string]any) func(serverID) bool {
	allowed, _ := follow(settings, []string{"mcp", "allowed"}).([]any)
	excluded, _ := follow(settings, []string{"mcp", "excluded"}).([]any)
	for name, state := range enablement {
		if follow(state, []string{"enabled"}) == false {
			excluded = append(excluded, name)
		}
	}
	return func(id serverID) bool {
		namesIt := func(entry any) bool {
			text, _ := entry.(string)
			text = strings.TrimSpace(text)
			return strings.EqualFold(text, id.name) || strings.EqualFold(text, "ext:"+id.plugin+":"+id.name)
		}
		return slices.ContainsFunc(excluded, namesIt) || len(allowed) > 0 && !slices.ContainsFunc(allowed, namesIt)
	}
}
