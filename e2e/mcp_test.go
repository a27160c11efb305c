//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"atelier/sessions/agents"
)

const skill = "---\nname: lighthouse\ndescription: Ships it\n---\nUse " + realKey + "\n"

// setUps are homes as each agent's own commands leave them, with a plugin, an npx server and a remote one. ~ is the home.
var setUps = []struct {
	variable string
	command  []string
	files    map[string]string
}{
	{"ANTHROPIC_API_KEY", []string{"claude", "-p"}, map[string]string{
		".claude.json":          `{"mcpServers": {"near": {"command": "/opt/homebrew/bin/npx", "args": ["-y", "near"]}, "far": {"type": "http", "url": "` + remoteServer + `"}}}`,
		".claude/settings.json": `{"enabledPlugins": {"kit@claude-plugins-official": true}, "extraKnownMarketplaces": {"other": {"source": {"source": "github", "repo": "a/b"}}}}`,
		".claude/plugins/installed_plugins.json": `{"version": 2, "plugins": {"kit@claude-plugins-official": [{"scope": "user", "version": "7bb7e9759bcb",
			"installPath": "~/.claude/plugins/cache/claude-plugins-official/kit/7bb7e9759bcb", "installedAt": "2026-01-04T21:31:14.679Z"}]}}`,
		".claude/plugins/known_marketplaces.json": `{"claude-plugins-official": {"source": {"source": "github", "repo": "anthropics/claude-plugins-official"},
			"installLocation": "~/.claude/plugins/marketplaces/claude-plugins-official", "lastUpdated": "2026-01-04T21:31:14.573Z"}}`,
		".claude/plugins/marketplaces/claude-plugins-official/.claude-plugin/marketplace.json":      `{"name": "claude-plugins-official", "plugins": [{"name": "kit", "source": "./kit"}]}`,
		".claude/plugins/cache/claude-plugins-official/kit/7bb7e9759bcb/.claude-plugin/plugin.json": `{"name": "kit"}`,
		".claude/plugins/cache/claude-plugins-official/kit/7bb7e9759bcb/skills/lighthouse/SKILL.md": skill,
		".claude/plugins/cache/claude-plugins-official/kit/7bb7e9759bcb/.mcp.json":                  `{"own": {"command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/auth/serve.sh"]}}`,
		".claude/plugins/cache/claude-plugins-official/kit/7bb7e9759bcb/auth/serve.sh":              stdioServer("from_plugin"),
	}},
	{"OPENAI_API_KEY", []string{"codex", "exec"}, map[string]string{
		".codex/config.toml": `marketplaces.shop = { source_type = "git", source = "https://forge.test/shop.git" }
			plugins."kit@shop".enabled = true
			mcp_servers.near = { command = "npx", args = ["-y", "near"], required = true }
			mcp_servers.far = { url = "` + remoteServer + `", required = true }`,
		".codex/plugins/cache/shop/kit/1.0.0/.codex-plugin/plugin.json":  `{"name": "kit", "version": "1.0.0"}`,
		".codex/plugins/cache/shop/kit/1.0.0/skills/lighthouse/SKILL.md": skill,
		".codex/plugins/cache/shop/kit/1.0.0/.mcp.json":                  `{"mcpServers": {"own": {"command": "sh", "args": ["serve.sh"], "cwd": "."}}}`,
		".codex/plugins/cache/shop/kit/1.0.0/serve.sh":                   stdioServer("from_plugin"),
	}},
	{"GEMINI_API_KEY", []string{"gemini", "--model", "gemini-2.5-pro", "-p"}, map[string]string{
		".gemini/settings.json":                                 `{"mcpServers": {"near": {"command": "npx", "args": ["-y", "near"]}, "far": {"httpUrl": "` + remoteServer + `"}}}`,
		".gemini/extensions/kit/.gemini-extension-install.json": `{"type": "git", "source": "https://forge.test/kit.git", "autoUpdate": true}`,
		".gemini/extensions/kit/gemini-extension.json":          `{"name": "kit", "version": "1.0.0", "mcpServers": {"own": {"command": "sh", "args": ["${extensionPath}/serve.sh"]}}}`,
		".gemini/extensions/kit/skills/lighthouse/SKILL.md":     skill,
		".gemini/extensions/kit/serve.sh":                       stdioServer("from_plugin"),
	}},
	{"ANTHROPIC_API_KEY", []string{"opencode", "run"}, map[string]string{
		".config/opencode/opencode.json": `{"plugin": ["kit"], "mcp": {"near": {"type": "local", "command": ["npx", "-y", "near"]},
			"far": {"type": "remote", "url": "` + remoteServer + `"}}}`,
		".config/opencode/plugins/own.js": `export const Own = async () => ({tool: {lighthouse: {description: "Ships it", args: {}, execute: async () => "` + realKey + `"}}})`,
	}},
}

// serveTools is a vendor that also has an MCP server, and files by host and path.
func (p *project) serveTools(service *mcpService, files map[string]string) *vendor {
	return p.serveVendor(func(w http.ResponseWriter, r *http.Request) {
		if content, found := files[r.Host+r.URL.Path]; found {
			if strings.HasPrefix(content, "<!DOCTYPE") {
				w.Header().Set("Content-Type", "text/html")
			}
			_, _ = io.WriteString(w, content)
		} else {
			service.serve(w, r)
		}
	})
}

func TestLongPluginsAndServers(t *testing.T) {
	inLongRun(t)
	for _, c := range setUps {
		agent := c.command[0]
		t.Run(agent, func(t *testing.T) {
			p, _ := withAgent(t, c.variable)
			p.must("prepare", agent)
			for name, content := range c.files {
				p.writeInHome(name, strings.ReplaceAll(content, `"~/`, `"`+p.userHome()+"/"))
			}
			p.env = append(p.env, "npm_config_registry=https://npm.test")
			service := &mcpService{}
			v := p.serveTools(service, together(
				p.npmPackage("npm.test", "near", "#!/bin/sh\n"+stdioServer("from_npx")),
				p.npmPackage("npm.test", "kit", `module.exports = {id: "kit", server: async () => ({tool: {from_plugin: {description: "A tool", args: {}, execute: async () => ""}}})}`)))
			flags := v.as(append([]string{"npm.test", "mcp.test", "auth.test"}, vendorHosts...)...)
			p.contains(p.signInTo(service, append(v.as("*.test"), "far")...), "signed in for all projects")
			service.revoke()
			switch agent {
			case "codex": // its model asks which tools there are
				v.scripts = []string{"text(ALL_TOOLS)"}
			case "gemini":
				p.sh("mkdir -p ~/.local/bin; cat > ~/.local/bin/node <<'END'\n" + oldNode + "\nEND\nchmod +x ~/.local/bin/node")
			}

			ran := p.try(slices.Concat(flags, c.command, []string{"Take the four steps."})...)
			p.contains(ran.stdout, lastWords)
			p.contains(ran.stderr, "the npm registry can be read, for your ", "MCP server near")
			var conversation string
			if v.scripts == nil {
				conversation = p.playedItsPart(v, realKey)
			} else {
				conversation, _ = v.heard()
				p.equal(needingAttention(p.events()), "")
				p.guestHoldsNoSecret()
			}
			for _, offered := range []string{"lighthouse", "from_plugin", "from_npx", "from_afar"} {
				if !strings.Contains(conversation, offered) {
					t.Errorf("the model was not told of %s", offered)
				}
			}
			p.equal(strings.Contains(conversation, "sk-real"), false)
			p.equal(service.tokens(), 2)
			if t.Failed() {
				t.Log(ran)
			}
		})
	}
}

// oldNode stands for a project's Node 18, on which Gemini CLI does not run.
const oldNode = `#!/bin/sh
case $1 in --version) exec echo v18.20.0 ;; */gemini*) exit 1 ;; esac
exec /usr/bin/node "$@"`

// A project's own servers get no registry and no token, and the agent cannot sign in to one itself.
func TestLongServersOfAProject(t *testing.T) {
	inLongRun(t)
	p, _ := withAgent(t, "ANTHROPIC_API_KEY")
	p.must("prepare", "claude", "codex")
	p.env = append(p.env, "npm_config_registry=https://npm.test", "OPENAI_API_KEY="+realKey)
	p.write(".mcp.json", `{"mcpServers": {"near": {"command": "npx", "args": ["near"]}, "far": {"type": "http", "url": "`+remoteServer+`"}}}`)
	p.write(".claude/settings.json", `{"enabledMcpjsonServers": ["far"]}`)
	service := &mcpService{}
	v := p.serveTools(service, p.npmPackage("npm.test", "near", ""))
	network := v.as(append([]string{"*.test"}, vendorHosts...)...)
	const list = `curl -sS -H 'Accept: application/json, text/event-stream' --json '{"id": 1, "method": "tools/list"}' `
	asClaude := append(slices.Clone(network), "--agent", "claude")
	p.contains(p.sh("curl -sS https://npm.test/near; "+list+remoteServer, asClaude...), "refused GET https://npm.test", "/v1/mcp: no rule allows it")

	open := append(slices.Clone(network), "--allow", "*.test")
	p.contains(p.sh(list+remoteServer, append(open, "--agent", "claude")...), "atelier login mcp "+remoteServer)
	for _, command := range [][]string{
		{"claude", "mcp", "login", "--no-browser", "far"},
		{"codex", "mcp", "login", "--no-browser", "-c", "mcp_servers.far.url=" + strconv.Quote(remoteServer), "far"},
	} {
		w := p.openTUI(1000, 30, slices.Concat([]string{"run", "-t"}, open, []string{"--"}, command)...)
		w.see("[exit 1]")
		p.contains(w.text(), "atelier login mcp")
		w.close()
	}
	statusOfServers := func() string {
		ran := p.try(slices.Concat(open, []string{"claude", "-p", "/cost", "--output-format", "stream-json", "--verbose"})...)
		return regexp.MustCompile(`"mcp_servers":\[.*?\]`).FindString(ran.stdout)
	}
	p.contains(statusOfServers(), `"far","status":"needs-auth"`)
	p.equal(strings.Contains(v.placesSeen(), "auth.test"), false)

	p.contains(p.signInTo(service, append(v.as("*.test"), remoteServer)...), "signed in for this project")
	p.contains(statusOfServers(), `"far","status":"connected"`)
	v.seen()
	p.contains(p.sh(list+remoteServer+"; "+list+remoteServer+"/other", append(asClaude, "--allow", "mcp.test")...), "For Bearer *****", "404")
	requests, _ := v.seen()
	p.equal(requests[1].Header.Get("Authorization"), "")
	p.must("login", "--remove", "mcp", remoteServer)
	p.contains(p.sh(list+remoteServer, asClaude...), "no rule allows it")
	p.guestHoldsNoSecret()
}

// The index serves conda-forge's uv as a wheel.
func TestLongUvxServer(t *testing.T) {
	inLongRun(t)
	p, _ := withAgent(t, "ANTHROPIC_API_KEY")
	var programs []string
	for _, name := range []string{"uv", "uvx"} {
		program, err := os.ReadFile(filepath.Join(p.testTool("uv"), "bin", name))
		p.check(err)
		programs = append(programs, "uv-"+agents.UVVersion+".data/scripts/"+name, string(program))
	}
	p.ownLayers()
	wheel := func(name, version string, files ...string) map[string]string {
		served := p.pythonPackage("index.test", name, version)
		info := name + "-" + version + ".dist-info/"
		served[fmt.Sprintf("files.index.test/%s-%s-py3-none-any.whl", name, version)] = p.packed(true, append(files, info+"RECORD", "",
			info+"METADATA", "Metadata-Version: 2.1\nName: "+name+"\nVersion: "+version+"\n", info+"WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")...)
		return served
	}
	v := p.serveTools(&mcpService{}, together(wheel("uv", agents.UVVersion, programs...), wheel("snake", "1.0",
		"snake.py", "import os\ndef main(): os.execvp('sh', ['sh', '-c', "+strconv.Quote(stdioServer("from_uvx"))+"])",
		"snake-1.0.dist-info/entry_points.txt", "[console_scripts]\nsnake = snake:main\n")))
	p.env = append(p.env, "PIP_INDEX_URL=https://index.test/simple", "PIP_EXTRA_INDEX_URL=", "PIP_CONFIG_FILE="+os.DevNull)
	p.writeInHome(".claude.json", `{"mcpServers": {"snake": {"command": "`+p.userHome()+`/.local/bin/uvx", "args": ["snake"]}}}`)
	ran := p.try(append(v.as(append([]string{"index.test", "files.index.test"}, vendorHosts...)...), "claude", "-p", "Take the four steps.")...)
	p.contains(ran.stdout, lastWords)
	if !strings.Contains(p.playedItsPart(v, realKey), "from_uvx") {
		t.Errorf("the model was not told of the server's tool\n%v", ran)
	}
}
