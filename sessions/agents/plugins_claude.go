package agents

import (
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"atelier/guest/spec"
)

// In the cage, each of Claude Code's marketplaces is a folder that lists and holds only the plugins that were copied.

const claudePlugins, claudeManifest = ".claude/plugins", "/.claude-plugin/marketplace.json"

func (g *gatherer) addClaudePlugins() {
	const settingsFile, installedFile, knownFile = ".claude/settings.json", claudePlugins + "/installed_plugins.json", claudePlugins + "/known_marketplaces.json"
	settings := g.copied(settingsFile)
	if settings["extraKnownMarketplaces"] != nil {
		delete(settings, "extraKnownMarketplaces") // it would clone each at its start
		g.put(settingsFile, settings)
	}
	onHost, _ := g.parsed(installedFile)["plugins"].(map[string]any)
	knownOnHost := g.parsed(knownFile)
	installed, known := map[string]any{}, map[string]any{}
	catalogues, listed := map[string]map[string]any{}, map[string][]any{}
	for _, id := range slices.Sorted(maps.Keys(onHost)) {
		name, marketplace, valid := splitPlugin(id)
		enabled := follow(settings, []string{"enabledPlugins", id})
		install := g.claudeInstall(onHost[id])
		if !valid || install == nil || enabled == false && install["projectPath"] == nil {
			continue
		}
		home := path.Join(claudePlugins, "marketplaces", marketplace)
		if _, read := catalogues[marketplace]; !read {
			catalogues[marketplace] = g.claudeCatalogue(home, knownOnHost[marketplace])
		}
		source, _ := install["installPath"].(string)
		p := plugin{name, path.Join(home, "plugins", name), source, enabled != nil && enabled != false && g.mayWiden(settingsFile)}
		entry := entryNamed(catalogues[marketplace], name)
		if entry == nil || !leadsWithin(source, g.source(claudePlugins)) {
			g.note(p.folder, errors.New("its files or its marketplace are not where Claude Code keeps them; install it again"))
			continue
		}
		g.addPlugin(p, false)
		location, _ := follow(knownOnHost, []string{marketplace, "installLocation"}).(string)
		listed[marketplace] = append(listed[marketplace], g.claudeEntry(p, entry, p.enabled && !g.host.InProject(location)))
		installed[id] = []any{g.movedInstall(install, p.folder)}
		known[marketplace] = g.movedMarketplace(knownOnHost[marketplace], home)
	}
	if len(installed) == 0 {
		return
	}
	for marketplace, entries := range listed {
		manifest := map[string]any{"name": marketplace, "owner": map[string]any{"name": marketplace}, "plugins": entries}
		g.put(path.Join(claudePlugins, "marketplaces", marketplace, claudeManifest), manifest)
	}
	g.put(installedFile, map[string]any{"version": 2, "plugins": installed})
	g.put(knownFile, known)
}

// claudeInstall picks, of a plugin's installations, the one for this project, or else the one for all.
func (g *gatherer) claudeInstall(installs any) (picked map[string]any) {
	list, _ := installs.([]any)
	for _, item := range list {
		install, _ := item.(map[string]any)
		if install["projectPath"] == g.host.ProjectRoot() {
			return install
		}
		if install["projectPath"] == nil && picked == nil {
			picked = install
		}
	}
	return picked
}

// claudeCatalogue reads a marketplace's manifest, which one that came from a URL has with no folder around it.
func (g *gatherer) claudeCatalogue(home string, marketplace any) map[string]any {
	location, _ := follow(marketplace, []string{"installLocation"}).(string)
	if !filepath.IsAbs(location) {
		return nil
	}
	g.plugin = &plugin{folder: home, source: location}
	defer func() { g.plugin = nil }()
	if info, err := os.Stat(location); err == nil && !info.IsDir() {
		g.plugin.folder += claudeManifest
	}
	return g.parsed(home + claudeManifest)
}

func entryNamed(catalogue map[string]any, name string) map[string]any {
	entries, _ := catalogue["plugins"].([]any)
	for _, item := range entries {
		if entry, _ := item.(map[string]any); entry["name"] == name {
			return entry
		}
	}
	return nil
}

// claudeEntry scrubs a plugin's entry in its marketplace, which may define the whole plugin.
func (g *gatherer) claudeEntry(p plugin, entry map[string]any, mayWiden bool) map[string]any {
	name := path.Base(p.folder)
	entry["name"] = verbatim(name)
	entry["source"] = verbatim("./plugins/" + name)
	g.prepareServers("", entry)
	scrub := g.fresh
	scrub.value(entry, "", false)
	if lost := slices.Concat(scrub.leftOut, scrub.changed); len(lost) > 0 {
		g.leftOut[p.folder] = "the entry of the plugin " + name + " in its marketplace: took a secret out of " + lost[0]
	}
	g.declare(p.name, entry, nil, mayWiden)
	return entry
}

// movedInstall keeps only the fields that hold no secret. A version may be a commit, which looks like one.
func (g *gatherer) movedInstall(install map[string]any, folder string) map[string]any {
	moved := map[string]any{"installPath": path.Join(spec.Home, folder)}
	for _, key := range []string{"scope", "version", "installedAt", "lastUpdated"} {
		if text, isText := install[key].(string); isText {
			moved[key] = g.fresh.sure(text)
		}
	}
	if install["projectPath"] != nil {
		moved["projectPath"] = spec.Workspace
	}
	return moved
}

// movedMarketplace keeps a source in git, since Claude Code takes the names of Anthropic's marketplaces from no other.
func (g *gatherer) movedMarketplace(marketplace any, home string) map[string]any {
	location := path.Join(spec.Home, home)
	source := map[string]any{"source": "directory", "path": location}
	for _, key := range []string{"repo", "url", "ref"} {
		kind := follow(marketplace, []string{"source", "source"})
		if text, isText := follow(marketplace, []string{"source", key}).(string); isText && (kind == "github" || kind == "git") {
			delete(source, "path")
			source["source"] = kind
			source[key] = g.fresh.setting(text)
		}
	}
	updated, _ := follow(marketplace, []string{"lastUpdated"}).(string)
	return map[string]any{"source": source, "installLocation": location, "lastUpdated": g.fresh.sure(updated), "autoUpdate": false}
}
