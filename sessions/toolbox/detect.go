package toolbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"go/version"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/mod/modfile"

	"atelier/sessions/control"
)

const (
	// What the standard toolbox has.
	standardNode, standardPython = 20, "3.13"
	// oldestGo is the last release of the first series that comes as a module. It builds older code.
	oldestGo = "1.21.13"
	// maxManifest is as much of a file as is read. A lock file says what is wanted of it at its top.
	maxManifest = 1 << 20
)

// detector reads files that a stranger wrote. Nothing of them reaches the offer but versions and
// names that fit a strict pattern.
type detector struct {
	root *os.Root
	control.Offer
	steps []string
}

// Detect works out from the files at the top of a project what its tests need.
func Detect(project string) control.Offer {
	root, err := os.OpenRoot(project)
	if err != nil {
		return control.Offer{}
	}
	defer root.Close()
	d := &detector{root: root}
	d.golang()
	d.node()
	d.python()
	d.Setup = strings.Join(d.steps, " && ")
	return d.Offer
}

// read returns nil for a file that is not there.
func (d *detector) read(name string) []byte {
	if info, err := d.root.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := d.root.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxManifest)) // what could be read is enough
	if !slices.Contains(d.Files, name) {
		d.Files = append(d.Files, name)
	}
	return bytes.TrimPrefix(content, []byte("\ufeff"))
}

func (d *detector) toolchain(name, version string) {
	if validVersion().MatchString(version) {
		d.Toolchains = append(d.Toolchains, name+"@"+version)
	}
}

func (d *detector) needs(registry string, steps ...string) {
	d.Registries = append(d.Registries, registry)
	d.steps = append(d.steps, steps...)
}

// match returns the pattern's first group, or "".
func match(pattern string, text []byte) string {
	if found := regexp.MustCompile(pattern).FindSubmatch(text); found != nil {
		return string(found[1])
	}
	return ""
}

func (d *detector) golang() {
	work := d.read("go.work")
	module := d.read("go.mod")
	if work == nil && modfile.ModulePath(module) == "" {
		return
	}
	wanted := oldestGo
	for _, file := range [][]byte{work, module} {
		for _, directive := range []string{`go\s+`, `toolchain\s+go`} {
			if named := match(`(?m)^\s*`+directive+`(1\.[0-9a-z.]+)`, file); version.Compare("go"+named, "go"+wanted) > 0 {
				wanted = named
			}
		}
	}
	d.toolchain("go", wanted)
	d.needs("go", "go mod download")
}

// pnpmOfLockfile maps the version of an older lock file to the pnpm that writes it.
var pnpmOfLockfile = map[string]string{"5": "7", "6": "8"}

var nodeNames = map[string]string{"lts/hydrogen": "18", "lts/iron": "20", "lts/jod": "22", "lts/krypton": "24", "lts/*": "lts", "node": "current"}

func (d *detector) node() {
	var manifest struct {
		PackageManager string
		Engines        struct{ Node string }
	}
	content := d.read("package.json")
	if content == nil {
		return
	}
	_ = json.Unmarshal(content, &manifest) // the package manager will say what is wrong with it
	named := strings.ToLower(match(`(?m)^\s*v?([^#\s]+)`, slices.Concat(d.read(".nvmrc"), []byte("\n"), d.read(".node-version"))))
	named = cmp.Or(nodeNames[named], match(`^(\d+(\.\d+){0,2})`, []byte(named)))
	if least, _ := strconv.Atoi(match(`(\d+)`, []byte(manifest.Engines.Node))); named == "" && least > standardNode {
		named = strconv.Itoa(least)
	}
	if named != strconv.Itoa(standardNode) {
		d.toolchain("node", named)
	}

	manager, pinned, _ := strings.Cut(manifest.PackageManager, "@")
	pinned, _, _ = strings.Cut(pinned, "+") // a checksum
	use := func(name, usual, install string) {
		if manager != name || pinned == "" {
			pinned = usual
		}
		d.toolchain(name, pinned)
		d.needs("npm", install)
	}
	locked := func(lock []byte, flag string) string {
		if lock == nil {
			return ""
		}
		return " " + flag
	}
	pnpm := d.read("pnpm-lock.yaml")
	yarn := d.read("yarn.lock")
	switch {
	case manager == "pnpm" || manager == "" && (pnpm != nil || d.read("pnpm-workspace.yaml") != nil):
		writer := pnpmOfLockfile[match(`lockfileVersion: '?(\d+)`, pnpm)]
		use("pnpm", cmp.Or(writer, "10"), "pnpm install"+locked(pnpm, "--frozen-lockfile"))
	case manager == "yarn" && !strings.HasPrefix(pinned, "1.") || manager == "" && bytes.Contains(yarn, []byte("__metadata:")):
		use("yarn", "4", "yarn install"+locked(yarn, "--immutable"))
	case manager == "yarn" || manager == "" && yarn != nil:
		use("yarn", "1", "yarn install"+locked(yarn, "--frozen-lockfile"))
	case manager == "bun" || manager == "" && (d.read("bun.lock") != nil || d.read("bun.lockb") != nil):
		use("bun", "1", "bun install --frozen-lockfile")
	case d.read("package-lock.json") != nil || d.read("npm-shrinkwrap.json") != nil:
		d.needs("npm", "npm ci")
	default:
		d.needs("npm", "npm install --no-package-lock")
	}
}

// forTests are the names that projects give to what their tests need.
var forTests = []string{"dev", "test", "testing", "tests"}

func (d *detector) python() {
	var manifest struct {
		Project struct {
			Name   string
			Extras map[string]any `toml:"optional-dependencies"`
		}
		Groups map[string]any `toml:"dependency-groups"`
	}
	_ = toml.Unmarshal(d.read("pyproject.toml"), &manifest) // pip will say what is wrong with it
	var wanted, extras []string
	for _, file := range []string{"requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt", "test-requirements.txt"} {
		if d.read(file) != nil {
			wanted = append(wanted, "-r "+file)
		}
	}
	for _, name := range forTests {
		if manifest.Project.Extras[name] != nil {
			extras = append(extras, name)
		}
		if manifest.Groups[name] != nil {
			wanted = append(wanted, "--group "+name)
		}
	}
	if len(extras) > 0 {
		wanted = append(wanted, "-e '.["+strings.Join(extras, ",")+"]'")
	} else if manifest.Project.Name != "" || d.read("setup.py") != nil {
		wanted = append(wanted, "-e .")
	}
	switch {
	case d.read("uv.lock") != nil:
		d.needs("pip", "pip install uv", "uv sync --frozen")
	case d.read("poetry.lock") != nil:
		d.needs("pip", "pip install poetry", "poetry install")
	case d.read("Pipfile.lock") != nil:
		d.needs("pip", "pip install pipenv", "pipenv sync --dev")
	case len(wanted) > 0:
		d.needs("pip", "pip install "+strings.Join(wanted, " "))
	}
	if named := match(`(?m)^\s*(3\.\d+(\.\d+)?)\s*$`, d.read(".python-version")); named != standardPython {
		d.toolchain("python", named)
	}
}
