package toolbox

import (
	"cmp"
	"strings"

	"atelier/sessions/config"
)

// forTests are the names that projects give to what their tests need.
var forTests = []string{"dev", "test", "testing", "tests"}

// python leaves a folder inside another Python project to that one, unless it has a lock file of its own.
func (d *detector) python() {
	if d.isInside("python") && !d.has("uv.lock", "poetry.lock", "Pipfile.lock") {
		return
	}
	var manifest struct {
		Project struct {
			Name         string
			Python       string `toml:"requires-python"`
			Dependencies []string
			Extras       map[string]any `toml:"optional-dependencies"`
		}
		Groups map[string]any `toml:"dependency-groups"`
		Tool   struct{ Poetry map[string]any }
	}
	content := d.read("pyproject.toml")
	d.tomlRead += len(content)
	if d.tomlRead <= maxManifest { // parsing is slow, so all folders share one file's limit
		_ = config.DecodeTOML(content, &manifest) // pip will say what is wrong with it
	}
	var wanted, extras []string
	var forUV, forPoetry string
	for _, file := range []string{"requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt", "test-requirements.txt"} {
		if d.readLock(file) != nil {
			wanted = append(wanted, "-r "+file)
		}
	}
	for _, name := range forTests {
		if manifest.Project.Extras[name] != nil {
			extras = append(extras, name)
			forUV += " --extra " + name
			forPoetry += " --extras " + name
		}
		if manifest.Groups[name] != nil {
			wanted = append(wanted, "--group "+name)
			if name != "dev" { // uv installs that one unasked
				forUV += " --group " + name
			}
		}
	}
	if len(extras) > 0 {
		wanted = append(wanted, "-e '.["+strings.Join(extras, ",")+"]'")
	} else if manifest.Project.Name != "" || d.read("setup.py") != nil {
		wanted = append(wanted, "-e .")
	}
	steps := len(d.steps)
	switch {
	case d.readLock("uv.lock") != nil:
		d.needs("pip", "pip install uv", "uv sync --frozen"+forUV)
	case d.readLock("poetry.lock") != nil:
		d.needs("pip", "pip install poetry", "poetry install"+forPoetry)
	case d.readLock("Pipfile.lock") != nil:
		d.needs("pip", "pip install pipenv", "pipenv sync --dev")
	case len(wanted) > 0:
		d.dependsOn(manifest.Project.Dependencies, manifest.Project.Extras, manifest.Groups)
		d.needs("pip", "pip install "+strings.Join(wanted, " "))
	case manifest.Tool.Poetry != nil:
		d.needs("pip", "pip install poetry")
		d.notCovered(d.in("the dependencies", "pyproject.toml"), "installing would write a poetry.lock; run `poetry install` yourself")
	case d.readLock("Pipfile") != nil:
		d.needs("pip", "pip install pipenv", "pipenv install --dev --skip-lock")
	}
	if len(d.steps) > steps {
		d.found("python", nil)
		ofPoetry, _ := manifest.Tool.Poetry["dependencies"].(map[string]any)
		poetrysPython, _ := ofPoetry["python"].(string)
		d.wantsPython("pyproject.toml", cmp.Or(manifest.Project.Python, poetrysPython))
		d.wantsPythonOfPipenv()
	}
	d.toolchain("python", match(`(?m)^\s*(3\.\d+(\.\d+)?)\s*$`, d.read(".python-version")))
}
