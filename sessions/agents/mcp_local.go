package agents

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// IsDefault reports whether a variable of the preset's gives way to the user's own value.
func (p *Preset) IsDefault(name string) bool { return matchesAny(p.Shell.Copied, name) }

// allowForDownload lengthens the time that a server has to start, since a new workspace has no
// package in its cache. A limit that the user has set stays, in whichever of its spellings.
func (p *Preset) allowForDownload(settings any, server map[string]any) {
	if server["startup_timeout_ms"] != nil || follow(settings, []string{"experimental", "mcp_timeout"}) != nil {
		return
	}
	for name, limit := range p.ServerTimeout {
		if server[name] == nil {
			server[name] = limit
		}
	}
}

// ReadersOf says in words which of the user's servers and plugins need a registry.
func (s Servers) ReadersOf(ecosystem string) string {
	var readers []string
	servers := slices.DeleteFunc(slices.Clone(s.Registries[ecosystem]), func(name string) bool { return name == "plugins" })
	if len(servers) < len(s.Registries[ecosystem]) {
		readers = append(readers, "plugins")
	}
	if len(servers) > 0 {
		readers = append(readers, english.PluralWord(len(servers), "MCP server", "")+" "+strings.Join(servers, ", "))
	}
	return strings.Join(readers, " and ")
}
