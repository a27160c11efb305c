package toolbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

var (
	// pnpmOfLockfile maps the version of an older lock file to the pnpm that writes it.
	pnpmOfLockfile = map[string]string{"5": "7", "6": "8"}
	nodeNames      = map[string]string{"lts/hydrogen": "18", "lts/iron": "20", "lts/jod": "22", "lts/krypton": "24", "lts/*": "lts", "node": "current"}
	nodeLocks      = []string{"pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb", "package-lock.json", "npm-shrinkwrap.json"}
)

type nodeManifest struct {
	PackageManager                string
	Engines                       struct{ Node string }
	Workspaces                    json.RawMessage
	Dependencies, DevDependencies map[string]string
}

// members returns the patterns in workspaces, which is a list or, for Yarn and Bun, an object with one.
func (m nodeManifest) members() []string {
	var workspaces struct{ Packages []string }
	if json.Unmarshal(m.Workspaces, &workspaces.Packages) != nil {
		_ = json.Unmarshal(m.Workspaces, &workspaces) // it has none, then
	}
	return workspaces.Packages
}

func (d *detector) node() {
	if d.isMember("node") || !d.has("package.json") {
		return
	}
	var manifest nodeManifest
	_ = json.Unmarshal(d.read("package.json"), &manifest) // the package manager will say what is wrong with it
	members := manifest.members()
	if d.has("pnpm-workspace.yaml") {
		members = everyFolder // pnpm takes the nearest workspace above, whatever that lists
	}
	if !d.has(nodeLocks...) {
		if d.folder != "." && len(manifest.Dependencies)+len(manifest.DevDependencies)+len(members) == 0 {
			return // such a file only marks a folder's kind of module
		}
		d.dependsOn(manifest.Dependencies, manifest.DevDependencies)
	}
	d.found("node", members)

	manager, version, install := d.nodeManager(manifest)
	if known := d.versionOf(manager); known != "" && majorOf(known) != majorOf(version) {
		// That version would refuse this folder's lock file.
		d.notCovered(d.folder+"/", "it needs another major version of "+manager+", and a cage has one; install there yourself")
		return
	}
	node := d.nodeVersion(manifest)
	// pnpm 11 does not start on an older Node. Later ones are native programs.
	if manager == "pnpm" && majorOf(version) == "11" && isOlder("node", cmp.Or(node, standardNode), "22.13") {
		node = "22"
	}
	d.toolchain("node", node)
	d.toolchain(manager, version)
	d.needs("npm", install)
}

func majorOf(version string) string {
	major, _, _ := strings.Cut(version, ".")
	return major
}

// nodeVersion returns "" where the standard toolbox's will do, and none is named.
func (d *detector) nodeVersion(manifest nodeManifest) string {
	named := strings.ToLower(match(`(?m)^\s*v?([^#\s]+)`, slices.Concat(d.read(".nvmrc"), []byte("\n"), d.read(".node-version"))))
	named = cmp.Or(nodeNames[named], match(`^(\d+(\.\d+){0,2})`, []byte(named)))
	if least := match(`(\d+)`, []byte(manifest.Engines.Node)); named == "" && least != "" && isOlder("node", standardNode, least) {
		return least
	}
	return named
}

// nodeManager returns the package manager and its command. npm comes with Node, so it has no version.
func (d *detector) nodeManager(manifest nodeManifest) (name, version, install string) {
	manager, pinned, _ := strings.Cut(manifest.PackageManager, "@")
	pinned, _, _ = strings.Cut(pinned, "+") // a checksum
	if manager == "" {
		pinned = ""
	}
	locked := func(lock []byte, flag string) string {
		if lock == nil {
			return ""
		}
		return " " + flag
	}
	pnpm := d.readLock("pnpm-lock.yaml")
	yarn := d.readLock("yarn.lock")
	bun := d.readLock("bun.lock") != nil || d.readLock("bun.lockb") != nil
	switch {
	case manager == "pnpm" || manager == "" && (pnpm != nil || d.read("pnpm-workspace.yaml") != nil):
		writer := pnpmOfLockfile[match(`lockfileVersion: '?(\d+)`, pnpm)]
		return "pnpm", cmp.Or(pinned, writer, "10"), "pnpm install" + locked(pnpm, "--frozen-lockfile")
	case manager == "yarn" && !strings.HasPrefix(pinned, "1.") || manager == "" && bytes.Contains(yarn, []byte("__metadata:")):
		return "yarn", cmp.Or(pinned, "4"), "yarn install" + locked(yarn, "--immutable")
	case manager == "yarn" || manager == "" && yarn != nil:
		return "yarn", cmp.Or(pinned, "1"), "yarn install" + locked(yarn, "--frozen-lockfile")
	case manager == "bun" || manager == "" && bun:
		return "bun", cmp.Or(pinned, "1"), "bun install --frozen-lockfile"
	case d.readLock("package-lock.json") != nil || d.readLock("npm-shrinkwrap.json") != nil:
		return "npm", "", "npm ci"
	}
	return "npm", "", "npm install --no-package-lock"
}
