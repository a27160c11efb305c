//go:build linux

package e2e

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"path"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// takeOffer starts the TUI, presses its one key, and leaves once the shell is there.
func (p *project) takeOffer(offered ...string) {
	p.Helper()
	w := p.openTUI(120, 30)
	w.see(append(offered, "Nothing is written")...)
	w.press("y")
	w.see("/workspace $")
	w.close()
	p.onHost("test ! -e atelier.toml")
}

func TestLongFirstStartOfAPnpmMonorepo(t *testing.T) {
	inLongRun(t)
	p := newUser(t)
	p.write("package.json", `{"private": true, "packageManager": "pnpm@10.12.1"}`)
	p.write(".gitignore", "node_modules\n")
	p.write("pnpm-workspace.yaml", "packages: [packages/*]\n")
	p.write("packages/lib/package.json", `{"name": "lib", "version": "1.0.0", "dependencies": {"is-number": "7.0.0"}}`)
	p.write("packages/lib/index.js", `module.exports = require("is-number")`)
	p.write("packages/app/package.json", `{"name": "app", "dependencies": {"lib": "workspace:*"}, "scripts": {"test": "node --test"}}`)
	p.write("packages/app/app.test.js", `require("node:test")("numbers", () => require("node:assert").ok(require("lib")(5)))`)
	p.onHost("npm exec --yes --ignore-scripts pnpm@10.12.1 -- install --lockfile-only --ignore-scripts; git init -q")

	p.takeOffer("pnpm@10.12.1", "pnpm install --frozen-lockfile")
	p.contains(p.sh("pnpm -r test"), "pass 1")
	p.equal(needingAttention(p.events()), "")

	p.equal(p.must("diff"), "")
	p.sh("npm install -g semver@7.6.0")
	p.must("stop")
	p.equal(p.sh("semver -i minor 1.2.3"), "1.3.0")
}

func TestLongFirstStartOfAGoModule(t *testing.T) {
	inLongRun(t)
	p := newUser(t)
	p.write("go.mod", "module example.test/app\n\ngo "+strings.TrimPrefix(runtime.Version(), "go")+"\n\nrequire github.com/google/go-cmp v0.7.0\n")
	p.write("main.go", "package main\n\nimport \"github.com/google/go-cmp/cmp\"\n\nfunc main() { println(cmp.Equal(1, 1)) }\n")
	p.write("main_test.go", "package main\n\nimport \"testing\"\n\nfunc TestRuns(*testing.T) { main() }\n")
	p.onHost("go mod tidy")

	p.contains(p.trySh("go test").stderr, "`atelier toolchains` offers them")
	p.must("toolchains", "--yes")
	p.contains(p.sh("go test -vet=off && go install && app 2>&1"), "PASS", "true")
	p.equal(needingAttention(p.events()), "")
}

// serveIndex is a Python package index with one package.
func serveIndex(w http.ResponseWriter, r *http.Request) {
	const wheel = "answer-1.0-py3-none-any.whl"
	if path.Base(r.URL.Path) != wheel {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(w, `<a href="/simple/answer/%s">%[1]s</a>`, wheel)
		return
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range map[string]string{
		"answer.py":                             "VALUE = 42\ndef main(): print(VALUE)\n",
		"answer-1.0.dist-info/METADATA":         "Metadata-Version: 2.1\nName: answer\nVersion: 1.0\n",
		"answer-1.0.dist-info/WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"answer-1.0.dist-info/entry_points.txt": "[console_scripts]\nanswer = answer:main\n",
		"answer-1.0.dist-info/RECORD":           "",
	} {
		file, _ := archive.Create(name)
		_, _ = file.Write([]byte(content))
	}
	_ = archive.Close()
	_, _ = w.Write(packed.Bytes())
}

func TestLongFirstStartOfAPythonProject(t *testing.T) {
	inLongRun(t)
	p := newUser(t).ownLayers()
	p.env = append(p.env, "PIP_INDEX_URL=http://"+p.serve(serveIndex).address+"/simple", "PIP_EXTRA_INDEX_URL=")
	p.write(".python-version", "3.13\r\n")
	p.write("requirements.txt", "answer==1.0\n")
	p.write("test_app.py", "import answer, unittest\nclass T(unittest.TestCase):\n  def test(self): self.assertEqual(answer.VALUE, 42)\n")

	p.takeOffer("pip install -r requirements.txt")
	p.contains(p.sh("python -m unittest 2>&1; answer"), "Ran 1 test", "OK\n42")
	p.equal(needingAttention(p.events()), "")

	// Another version is offered afresh. The mock's image has the layout of Python's own, and a script for a program.
	mirror := p.serveImages(map[string]v1.Image{"library/python:3.11-slim": p.makeImage(map[string]string{
		"usr/local/bin/python3": "#!/bin/sh\necho Python 3.11", "usr/local/bin/python": "-> python3", "usr/bin/git": "not wanted",
	})})
	p.settings(`image_mirror = "` + mirror + `"`)
	p.write(".python-version", "3.11\n")
	p.takeOffer("python@3.11")
	p.equal(p.sh("python; git --version | cut -c1-3"), "Python 3.11\ngit")
}
