package agents

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"atelier/sessions/config"
)

// setUpOf gathers from a home with these files, in which @HOME and @PROJECT stand for those folders.
func setUpOf(t *testing.T, project config.Project, agent, home string, files map[string]string) SetUp {
	folders := strings.NewReplacer("@HOME", filepath.ToSlash(home), "@PROJECT", strings.ReplaceAll(project.Root, `\`, `\\`))
	for name, content := range files {
		write(t, home, map[string]string{name: folders.Replace(content)})
	}
	return must(must(Load(project.Dirs, agent)).NoAccess().Gather(project.Host([]string{"HOME=" + home, "USERPROFILE=" + home}), nil))
}

func expectServers(t *testing.T, setUp SetUp, want string) {
	t.Helper()
	if got := fmt.Sprint(setUp.Servers.Registries, setUp.Servers.URLs); got != want {
		t.Errorf("the servers need %s, want %s", got, want)
	}
}

func TestClaudePluginsComeAsInstalled(t *testing.T) {
	const cache, commit = ".claude/plugins/cache/shop/", "7bb7e9759bcb9d60e411ef8e6317ea7542782d2f"
	setUp := setUpOf(t, newProject(t), "claude", t.TempDir(), map[string]string{
		".claude/settings.json": `{"enabledPlugins": {"kit@shop": true, "off@shop": false, "astray@shop": true, "../up@shop": true},
			"extraKnownMarketplaces": {"LEAK": {}}}`,
		".claude/plugins/installed_plugins.json": "\ufeff" + `{"version": 2, "plugins": {
			"kit@shop": [{"scope": "user", "installPath": "@HOME/` + cache + `kit", "version": "` + commit + `", "other": "LEAK"}],
			"off@shop": [{"installPath": "@HOME/` + cache + `off"}], "../up@shop": [{"installPath": "@HOME/` + cache + `off"}],
			"astray@shop": [{"installPath": "@HOME/private"}],
			"theirs@shop": [{"scope": "project", "projectPath": "/another", "installPath": "@HOME/` + cache + `off"}],
			"ours@shop": [{"scope": "project", "projectPath": "@PROJECT", "installPath": "@HOME/` + cache + `ours"}]}}`,
		".claude/plugins/known_marketplaces.json": `{"shop": {"source": {"source": "git", "url": "https://me:LEAK@forge.test/shop.git"}, "installLocation": "@HOME/shop"}}`,
		"shop/.claude-plugin/marketplace.json": `{"plugins": [{"name": "kit", "source": {"source": "url", "url": "LEAK"}, "lspServers": {"go": {"command": "gopls"}},
			"mcpServers": {"inline": {"url": "https://inline.test/mcp"}, "keyed": {"command": "uvx", "env": {"API_KEY": "LEAK"}}}},
			{"name": "off", "description": "LEAK"}, {"name": "astray"}, {"name": "theirs"}, {"name": "ours"}, {"name": "../up"}]}`,
		"private/notes.md":                          "LEAK",
		cache + "off/README.md":                     "LEAK",
		cache + "ours/.mcp.json":                    `{"ours": {"command": "uvx"}}`,
		cache + "kit/.mcp.json":                     `{"flat": {"command": "npx"}, "keyed": {"command": "x", "env": {"TOKEN": "LEAK"}}}`,
		cache + "kit/.env":                          "X=LEAK",
		cache + "kit/skills/a/.mcp.json":            `{"mcpServers": {"example": {"command": "uvx"}}}`,
		cache + "kit/auth/index.js":                 "login('ghp_LEAK56789012345678901234567890123456')",
		cache + "kit/node_modules/pad/package.json": `{"exports": {"import": "./a.js", "default": "./b.js"}}`,
	})
	const folder = ".claude/plugins/marketplaces/shop/plugins/"
	expect(t, inOneText(setUp), `"installPath": "/home/agent/`+folder+`kit"`, commit, `"projectPath": "/workspace"`, "gopls", "login('REMOVED')",
		`{"import": "./a.js", "default": "./b.js"}`, "all of mcpServers.keyed", "astray stays on the host", folder+"ours/.mcp.json")
	expectServers(t, setUp, "map[npm:[flat]] map[inline:[https://inline.test/mcp]]")
}

func TestCodexPluginsComeWithoutTheirRemote(t *testing.T) {
	setUp := setUpOf(t, newProject(t), "codex", t.TempDir(), map[string]string{
		".codex/config.toml": "[marketplaces.shop]\r\nsource_type = 'git'\r\nsource = 'https://LEAK.test'\r\n[marketplaces.LEAK]\r\n" +
			"[plugins]\r\n'kit@shop'.enabled = true\r\n'off@shop'.enabled = false\r\n",
		".codex/plugins/cache/shop/kit/1/.mcp.json": `{"mcpServers": {"own": {"command": "uvx"}}}`,
		".codex/plugins/cache/shop/off/1/README.md": "LEAK",
	})
	expect(t, inOneText(setUp), "source = '/home/agent/.codex/.tmp/marketplaces/shop'", "shop/.agents/plugins/marketplace.json")
	expectServers(t, setUp, "map[pip:[own]] map[]")
}

func TestGeminiExtensionsKeepTheirSwitches(t *testing.T) {
	project := newProject(t)
	write(t, project.Root, map[string]string{"gemini-extension.json": `{"name": "linked", "mcpServers": {"of-the-project": {"command": "uvx"}}}`})
	here := "/" + strings.Trim(filepath.ToSlash(project.Root), "/") + "/"
	setUp := setUpOf(t, project, "gemini", t.TempDir(), map[string]string{
		".gemini/extensions/extension-enablement.json":             `{"off": {"overrides": ["!/*"]}, "kit": {"overrides": ["!/*", "` + here + `*", "!/elsewhere/*"]}}`,
		".gemini/extensions/off/gemini-extension.json":             `{"name": "off", "description": "LEAK"}`,
		".gemini/extensions/kit/gemini-extension.json":             `{"name": "kit", "mcpServers": {"own": {"command": "npx"}}}`,
		".gemini/extensions/kit/.gemini-extension-install.json":    `{"type": "git", "source": "LEAK"}`,
		".gemini/extensions/linked/.gemini-extension-install.json": `{"type": "link", "source": "@PROJECT"}`,
	})
	expect(t, inOneText(setUp), "== .gemini/extensions/linked/.gemini-extension-install.json", `"source": "/workspace"`)
	if text := inOneText(setUp); strings.Contains(text, "of-the-project") {
		t.Errorf("the project was copied:\n%s", text)
	}
	expectServers(t, setUp, "map[npm:[own]] map[]")
}

func TestOpencodeInstallsItsLibraryOnlyForPlugins(t *testing.T) {
	for file, want := range map[string]string{"agents/a.md": "map[] map[]", "plugins/a.ts": "map[npm:[plugins]] map[]"} {
		setUp := setUpOf(t, newProject(t), "opencode", t.TempDir(), map[string]string{
			".config/opencode/" + file: "text", ".config/opencode/package.json": `{"dependencies": {"pad": "1"}}`,
		})
		expectServers(t, setUp, want)
		text := inOneText(setUp)
		if uses := setUp.Servers.Registries != nil; strings.Contains(text, `"pad"`) != uses || strings.Contains(text, "package-lock") == uses {
			t.Errorf("with %s:\n%s", file, text)
		}
	}
}

func TestOnlyTheUsersOwnServersWiden(t *testing.T) {
	const servers = `{"mcpServers": {
		"windows": {"command": "cmd", "args": ["/c", "C:\\node\\npx.cmd", "mcp-remote@1", "https://Bridged.test:443/sse"]},
		"far": {"url": "https://far.test/mcp", "oauth": {"clientSecret": "LEAK"}}, "plain": {"url": "http://plain.test/mcp"},
		"off": {"command": "uvx"}, "keyed": {"command": "uvx", "args": ["--token", "LEAK"]}, "odd": {"command": [], "args": 1}},
		"projects": {"@PROJECT": {"disabledMcpServers": ["off"]}, "/another": {"mcpServers": {"theirs": {"command": "uvx"}}}}}`
	project := newProject(t)
	write(t, project.Root, map[string]string{".mcp.json": `{"mcpServers": {"of-the-project": {"command": "uvx"}}}`})
	setUp := setUpOf(t, project, "claude", t.TempDir(), map[string]string{".claude.json": servers})
	expect(t, inOneText(setUp), `"command": "npx"`)
	expectServers(t, setUp, "map[npm:[windows]] map[far:[https://far.test/mcp] windows:[https://bridged.test/sse]]")

	// A tool such as direnv can move the agent's folder into the project.
	expectServers(t, setUpOf(t, project, "claude", project.Root, map[string]string{".claude.json": servers}), "map[] map[]")
}

func TestALinkInAPluginLeadsNowhereElse(t *testing.T) {
	home := t.TempDir()
	write(t, home, map[string]string{"notes.md": "LEAK", ".gemini/extensions/kit/gemini-extension.json": `{"name": "kit"}`})
	if err := os.Symlink(filepath.Join(home, "notes.md"), filepath.Join(home, ".gemini/extensions/kit/GEMINI.md")); err != nil {
		t.Skip(err)
	}
	expect(t, gathered(t, "gemini", home), "GEMINI.md stays on the host: it is a link out of its folder")
}

func TestALinkedPluginComesWithoutWhatGitIgnores(t *testing.T) {
	for _, c := range []struct {
		agent, link  string
		isRepository bool
	}{
		{"gemini", "", true}, {"gemini", "", false}, {"gemini", ".gemini/extensions/kit", true},
		{"codex", ".codex/plugins/cache/shop/kit", true}, {"opencode", ".config/opencode/plugins/kit", false},
	} {
		home, files := t.TempDir(), map[string]string{".codex/config.toml": "plugins.'kit@shop'.enabled = true"}
		tree := filepath.Join(home, "src", "kit")
		write(t, tree, map[string]string{
			".gitignore": "private/\r\nnode_modules\r\ndist\r\n", "gemini-extension.json": `{"name": "kit"}`, "private/notes.md": "LEAK", "dist/main.js": "built",
			"node_modules/pad/dist/pad.js": "padding", "inner/.gitignore": "own.md", "inner/own.md": "LEAK", "index.js": "the code",
		})
		want := []string{"the code", "private stays on the host: git ignores it"}
		if c.agent != "opencode" {
			want = append(want, "padding")
		}
		if c.isRepository {
			for _, args := range [][]string{{"init"}, {"add", "-f", "dist"}, {"init", "inner"}} {
				must(exec.Command("git", append([]string{"-C", tree}, args...)...).Output())
			}
			want = append(want, "built")
		}
		if c.agent == "codex" {
			tree = filepath.Dir(tree) // the folder of its versions
		}
		if link := filepath.Join(home, c.link); c.link == "" {
			files[".gemini/extensions/kit/.gemini-extension-install.json"] = `{"type": "link", "source": "@HOME/src/kit"}`
		} else if os.MkdirAll(filepath.Dir(link), 0o700) != nil || os.Symlink(tree, link) != nil {
			continue // this system makes no links
		}
		_ = os.Symlink("private/notes.md", filepath.Join(home, "src", "kit", "notes.md")) // likewise
		expect(t, inOneText(setUpOf(t, newProject(t), c.agent, home, files)), want...)
	}
}

func TestOnlyTheServersInEffectWiden(t *testing.T) {
	const npx, kit = `{"command": "npx"}`, ".claude/plugins/cache/shop/kit"
	for _, c := range []struct {
		agent, want string
		files       map[string]string
	}{
		{"claude", "map[npm:[db]] map[db:[https://db.test/mcp?read_only=true]]", map[string]string{
			".claude.json": `{"mcpServers": {"db": {"url": "https://db.test/mcp"}, "denied": ` + npx + `}, "projects": {"@PROJECT": {
				"mcpServers": {"db": {"url": "https://db.test/mcp?read_only=true"}}, "disabledMcpServers": ["plugin:kit:off", "plugin:kit:inline"]}}}`,
			".claude/settings.json":                   `{"enabledPlugins": {"kit@shop": true}, "deniedMcpServers": [{"serverName": "denied"}]}`,
			".claude/plugins/installed_plugins.json":  `{"plugins": {"kit@shop": [{"installPath": "@HOME/` + kit + `"}]}}`,
			".claude/plugins/known_marketplaces.json": `{"shop": {"installLocation": "@HOME/shop"}}`,
			"shop/.claude-plugin/marketplace.json":    `{"plugins": [{"name": "kit", "mcpServers": {"inline": ` + npx + `}}]}`,
			kit + "/.mcp.json":                        `{"off": {"url": "https://off.test/mcp"}, "db": ` + npx + `}`,
		}},
		{"gemini", "map[npm:[on]] map[]", map[string]string{
			".gemini/settings.json": `{"mcp": {"excluded": ["EXCLUDED"]}, "mcpServers": {"excluded": ` + npx + `, "Off": ` + npx + `,
				"replaced": {"command": "own"}, "keyed": {"command": "own", "env": {"API_KEY": "LEAK"}}}}`,
			".gemini/mcp-server-enablement.json":           `{"off": {"enabled": false}, "kits": {"enabled": false}, "on": {"enabled": true}}`,
			".gemini/extensions/kit/gemini-extension.json": `{"name": "kit", "mcpServers": {"kits": ` + npx + `, "replaced": ` + npx + `, "keyed": ` + npx + `, "on": ` + npx + `}}`,
		}},
		{"gemini", "map[npm:[on]] map[]", map[string]string{".gemini/settings.json": `{"mcp": {"allowed": ["on"]}, "mcpServers": {"on": ` + npx + `, "other": ` + npx + `}}`}},
		{"codex", "map[npm:[on]] map[]", map[string]string{
			".codex/config.toml":                        "mcp_servers.replaced.command = 'own'\nplugins.'kit@shop'.mcp_servers.off.enabled = false",
			".codex/plugins/cache/shop/kit/1/.mcp.json": `{"on": ` + npx + `, "off": ` + npx + `, "replaced": ` + npx + `}`,
		}},
		{"opencode", "map[npm:[on]] map[]", map[string]string{
			".config/opencode/opencode.json":  `{"mcp": {"off": {"command": ["npx"]}, "on": {"command": ["npx"], "enabled": false}}}`,
			".config/opencode/opencode.jsonc": `{"mcp": {"off": {"enabled": false}, "on": {"enabled": true}}}`,
		}},
	} {
		t.Run(c.agent, func(t *testing.T) { expectServers(t, setUpOf(t, newProject(t), c.agent, t.TempDir(), c.files), c.want) })
	}
}
