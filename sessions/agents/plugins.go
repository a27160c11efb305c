package agents

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"atelier/guest/spec"
	"atelier/sessions/lazy"
)

// A plugin is copied as the agent has installed it on the host, so the cage fetches none. What the
// agent knows of where it came from is rewritten for the cage, which would otherwise look for updates.

var (
	// pluginName keeps a name to one step of a path.
	pluginName = lazy.Regexp(`^\w[\w.-]*$`)
	// ofPackage matches the files of npm's, which are copied as text: the order of their keys matters.
	ofPackage = lazy.Regexp(`/node_modules/|/package(-lock)?\.json$`)
	// besidePlugin matches what an installer leaves in a plugin for itself.
	besidePlugin = lazy.Regexp(`/(node_modules/\.bin|\.in_use|\.orphaned_at|\.gemini-extension-install\.json)$`)
)

// plugin is a folder of the host's, and its place in the cage's home.
type plugin struct {
	// name is what the agent's settings call it.
	name, folder, source string
	// enabled says that the user has turned it on, and not only a project.
	enabled bool
}

// holds returns a file's path within the plugin, which may be nil.
func (p *plugin) holds(name string) (inside string, found bool) {
	if p == nil || !spec.Within(name, p.folder) {
		return "", false
	}
	return strings.TrimPrefix(name[len(p.folder):], "/"), true
}

func (g *gatherer) addPlugins() {
	switch g.Plugins {
	case "claude":
		g.addClaudePlugins()
	case "codex":
		g.addCodexPlugins()
	case "gemini":
		g.addGeminiExtensions()
	case "opencode":
		g.addOpencodePlugins()
	}
}

// addPlugin copies a plugin. linked says that its source is a working tree, and not what an installer has left.
func (g *gatherer) addPlugin(p plugin, linked bool) {
	g.plugin = &p
	if !linked || g.learnIgnored(p.folder) {
		g.add(p.folder, 1) // at depth 0, any link in it would be followed
	}
	g.plugin = nil
}

// splitPlugin reads NAME@MARKETPLACE.
func splitPlugin(id string) (name, marketplace string, valid bool) {
	name, marketplace, _ = strings.Cut(id, "@")
	return name, marketplace, pluginName().MatchString(name) && pluginName().MatchString(marketplace)
}

// copied returns the settings of a file that has been gathered, for put.
func (g *gatherer) copied(name string) map[string]any {
	settings, _ := decodeSettings(name, g.files[name].Content) // it was written by the same format
	top, _ := settings.(map[string]any)
	return top
}

// put writes settings that have no secret in them.
func (g *gatherer) put(name string, settings map[string]any) {
	content, err := formats[path.Ext(name)].encode(settings)
	g.note(name, err)
	if err == nil {
		g.files[name] = Copy{Path: name, Content: content}
	}
}

// parsed returns a file of the host's as it is, secrets and all, or nil.
func (g *gatherer) parsed(name string) map[string]any {
	content, err := g.readSettings(name)
	g.note(name, err)
	settings, err := decodeSettings(name, content)
	g.note(name, err)
	top, _ := settings.(map[string]any)
	return top
}

func (g *gatherer) addCodexPlugins() {
	const config, cache, marketplaces = ".codex/config.toml", ".codex/plugins/cache", ".codex/.tmp/marketplaces"
	settings := g.copied(config)
	plugins, _ := settings["plugins"].(map[string]any)
	known, _ := settings["marketplaces"].(map[string]any)
	listed := map[string][]any{}
	for _, id := range slices.Sorted(maps.Keys(plugins)) {
		name, marketplace, valid := splitPlugin(id)
		if !valid || follow(plugins[id], []string{"enabled"}) == false {
			continue
		}
		versions, _ := os.ReadDir(g.source(path.Join(cache, marketplace, name))) // a plugin of the account's has none
		for _, version := range versions {
			if folder := path.Join(cache, marketplace, name, version.Name()); version.IsDir() {
				p := plugin{id, folder, g.source(folder), g.mayWiden(config)}
				g.addPlugin(p, !leadsWithin(p.source, g.source(cache)))
			}
		}
		listed[marketplace] = append(listed[marketplace], map[string]any{"name": name, "source": map[string]any{"source": "local", "path": "./" + name}})
	}
	if known == nil {
		return
	}
	for marketplace := range known {
		if listed[marketplace] == nil {
			delete(known, marketplace)
			continue
		}
		folder := path.Join(marketplaces, marketplace)
		known[marketplace] = map[string]any{"source_type": "local", "source": path.Join(spec.Home, folder)}
		g.put(folder+"/.agents/plugins/marketplace.json", map[string]any{"name": marketplace, "plugins": listed[marketplace]})
	}
	g.put(config, settings)
}

func (g *gatherer) addGeminiExtensions() {
	const extensions, installed = ".gemini/extensions", "/.gemini-extension-install.json"
	entries, _ := os.ReadDir(g.source(extensions)) // most users have none
	enablement := g.parsed(extensions + "/extension-enablement.json")
	security, _ := g.copied(".gemini/settings.json")["security"].(map[string]any)
	for _, entry := range entries {
		folder := path.Join(extensions, entry.Name())
		p := plugin{folder: folder, source: g.source(folder), enabled: true}
		origin := g.parsed(folder + installed)
		isLink := origin["type"] == "link"
		if isLink && g.mayWiden(folder+installed) {
			p.source, _ = origin["source"].(string)
		}
		g.plugin = &p
		name, _ := g.parsed(folder + "/gemini-extension.json")["name"].(string)
		g.plugin = nil
		overrides, _ := follow(enablement, []string{name, "overrides"}).([]any)
		if name == "" || !geminiEnables(overrides, g.host.ProjectRoot()) {
			continue
		}
		if inside, found := g.inWorkspace(p.source); found {
			g.put(folder+installed, map[string]any{"type": "link", "source": inside})
			continue
		}
		p.name = name
		g.addPlugin(p, isLink || !leadsWithin(p.source, g.source(extensions)))
		// These two settings judge an extension by its origin.
		if !isLink && origin != nil && (security["allowedExtensions"] != nil || security["blockGitExtensions"] == true) {
			scrub := g.fresh
			scrub.value(origin, "", false)
			g.put(folder+installed, origin)
		}
	}
}

// geminiEnables applies an extension's overrides, of which the last to match counts. Each is a folder,
// with ! before it to turn the extension off there, and * after it for the folders below too.
func geminiEnables(overrides []any, project string) bool {
	project = "/" + strings.Trim(strings.ReplaceAll(project, `\`, "/"), "/") + "/"
	enabled := true
	for _, override := range overrides {
		text, _ := override.(string)
		text, off := strings.CutPrefix(text, "!")
		folder, below := strings.CutSuffix(text, "*")
		if project == folder || below && strings.HasPrefix(project, folder) {
			enabled = !off
		}
	}
	return enabled
}

// addOpencodePlugins opens npm's registry for a user who has any, since opencode installs them and their library itself.
func (g *gatherer) addOpencodePlugins() {
	const home = ".config/opencode/"
	uses := false
	for _, name := range []string{"plugin", "plugins", "tool", "tools"} {
		before := len(g.files)
		if g.learnIgnoredOfLinks(home + name) {
			g.add(home+name, 0)
		}
		uses = uses || len(g.files) > before && g.mayWiden(home+name)
	}
	for _, name := range []string{"opencode.json", "opencode.jsonc", "config.json", "tui.json"} {
		listed, _ := g.copied(home + name)["plugin"].([]any)
		uses = uses || len(listed) > 0 && g.mayWiden(home+name)
	}
	if !uses {
		return
	}
	addTo(&g.servers.Registries, "npm", "plugins")
	// With the preset's two files it would take its library for installed.
	delete(g.files, home+"package-lock.json")
	delete(g.files, home+"node_modules/.package-lock.json")
	g.plugin = &plugin{folder: path.Clean(home), source: g.source(path.Clean(home))}
	g.add(home+"package.json", 1)
	g.plugin = nil
}
