package agents

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"atelier/guest/spec"
	"atelier/sessions/config"
	"atelier/sessions/toolbox"
)

// UVVersion is installed for the servers that uvx starts.
const UVVersion = "0.12.21"

// registryOf has the registry that each command for starting a package reads.
var registryOf = map[string]string{"npx": "npm", "npm": "npm", "uvx": "pip", "uv": "pip"}

// Servers is what the MCP servers and plugins of the user's own set-up need. A project's count for
// nothing here, since this widens a session.
type Servers struct {
	// Registries has the names of what reads each registry.
	Registries map[string][]string
	// URLs has the addresses of the remote servers of each name.
	URLs map[string][]string
}

// UV returns the layer with uv, or nil where no server needs it or the project has chosen its own.
func (s Servers) UV(ctx context.Context, builder toolbox.Builder, settings config.Config, musl bool) (*toolbox.Layer, error) {
	isUV := func(wanted string) bool {
		name, _, _ := toolbox.SplitVersion(wanted) // a mistake is reported where the toolchains are built
		return name == "uv"
	}
	if s.Registries["pip"] == nil || slices.ContainsFunc(settings.Toolchains, isUV) {
		return nil, nil
	}
	layer, err := builder.Toolchain(ctx, "uv@"+UVVersion, musl)
	return &layer, err
}

func addTo(lists *map[string][]string, key, value string) {
	if *lists == nil {
		*lists = map[string][]string{}
	}
	if !slices.Contains((*lists)[key], value) {
		(*lists)[key] = append((*lists)[key], value)
	}
}

// declaresServers reports whether the agent reads MCP servers from a file. A skill may have a mere example of one.
func (g *gatherer) declaresServers(name string) bool {
	if inside, found := g.plugin.holds(name); found {
		return slices.Contains([]string{".mcp.json", "mcp.json", ".claude-plugin/plugin.json", ".codex-plugin/plugin.json", "gemini-extension.json"}, inside)
	}
	return slices.ContainsFunc(g.Files, func(file File) bool { return file.Path == name })
}

// mayWiden reports whether a file is the user's own word, and in use.
func (g *gatherer) mayWiden(name string) bool {
	return !g.host.InProject(g.source(name)) && (g.plugin == nil || g.plugin.enabled)
}

// eachServer visits the MCP servers in parsed settings, under the names that the agents have for their table.
// Those for this project come last.
func eachServer(settings any, visit func(name string, server map[string]any)) {
	for _, keys := range [][]string{{"mcpServers"}, {"mcp_servers"}, {"mcp"}, {"projects", spec.Workspace, "mcpServers"}} {
		servers, _ := follow(settings, keys).(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(servers)) {
			if server, isTable := servers[name].(map[string]any); isTable {
				visit(name, server)
			}
		}
	}
}

// prepareServers fits the servers in settings that are yet to be scrubbed to the cage.
func (p *Preset) prepareServers(file string, settings any) any {
	// A plugin may list its servers with no table around them.
	top, _ := settings.(map[string]any)
	if strings.HasSuffix(file, "mcp.json") && len(top) > 0 && top["mcpServers"] == nil && top["mcp_servers"] == nil {
		settings = map[string]any{"mcpServers": top}
	}
	eachServer(settings, func(_ string, server map[string]any) {
		if _, isTable := server["oauth"].(map[string]any); isTable {
			delete(server, "oauth") // the host signs in
		}
		if server["command"] != nil && p.ServerVariables != nil {
			names, _ := server["env_vars"].([]any)
			for _, name := range p.ServerVariables {
				names = append(names, verbatim(name))
			}
			server["env_vars"] = names
		}
		words := commandOf(server)
		if len(words) > 2 && programOf(words[0]) == "cmd" && strings.EqualFold(programOf(words[1]), "c") {
			words = words[2:] // how Windows starts npx
		}
		if len(words) == 0 || registryOf[programOf(words[0])] == "" {
			return
		}
		p.allowForDownload(settings, server)
		// The cage has the program elsewhere than the host does.
		words[0] = programOf(words[0])
		if _, isList := server["command"].([]any); isList {
			server["command"] = words
		} else {
			server["command"], server["args"] = words[0], words[1:]
		}
	})
	return settings
}

// commandOf returns a server's command line, which opencode keeps in one list.
func commandOf(server map[string]any) []any {
	if words, isList := server["command"].([]any); isList {
		return words
	}
	arguments, _ := server["args"].([]any)
	return append([]any{server["command"]}, arguments...)
}

func programOf(word any) string {
	text, _ := word.(string)
	return strings.TrimSuffix(strings.TrimSuffix(path.Base(strings.ReplaceAll(text, `\`, "/")), ".cmd"), ".exe")
}

// add notes what a scrubbed server needs.
func (s *Servers) add(name string, server map[string]any) {
	addresses := []any{server["url"], server["httpUrl"]}
	words := commandOf(server)
	if len(words) > 0 && registryOf[programOf(words[0])] != "" {
		addTo(&s.Registries, registryOf[programOf(words[0])], name)
	}
	// mcp-remote is the usual bridge from a command to a remote server.
	if slices.ContainsFunc(words, func(word any) bool { return strings.HasPrefix(programOf(word), "mcp-remote") }) {
		addresses = words
	}
	for _, address := range addresses {
		text, _ := address.(string)
		if remote, err := ParseMCPServer(text); err == nil {
			addTo(&s.URLs, name, remote.String())
		}
	}
}
