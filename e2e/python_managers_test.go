//go:build linux

package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// serveIndex is a Python index with the project pad, for which it speaks HTML, JSON (PEP 691) and the JSON API.
// It also has a wheel of uv.
func (p *project) serveIndex(uv string) *mock {
	const name = "pad-1.0-py3-none-any.whl"
	wheel := p.pythonPackage("index.test", "pad", "1.0")["files.index.test/"+name]
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(wheel)))
	file := object{"filename": name, "url": "https://files.test/" + name, "hashes": object{"sha256": hash}, "digests": object{"sha256": hash}, "packagetype": "bdist_wheel", "yanked": false}
	return p.serve(func(w http.ResponseWriter, r *http.Request) {
		const inJSON = "application/vnd.pypi.simple.v1+json"
		_, password, _ := r.BasicAuth()
		switch path := r.URL.Path; {
		case r.Host == "corp.test" && password != "sk-real-index":
			w.WriteHeader(http.StatusUnauthorized)
		case path == "/simple/pad/" && strings.Contains(r.Header.Get("Accept"), inJSON):
			w.Header().Set("Content-Type", inJSON)
			_, _ = io.WriteString(w, encoded(object{"meta": object{"api-version": "1.1"}, "name": "pad", "versions": []string{"1.0"}, "files": []object{file}}))
		case path == "/simple/pad/":
			fmt.Fprintf(w, `<!DOCTYPE html><a href="%s#sha256=%s">%s</a>`, file["url"], hash, name)
		case path == "/pypi/pad/1.0/json":
			w.Header().Set("Content-Type", "application/json")
			info := object{"name": "pad", "version": "1.0", "summary": "", "requires_dist": []string{}, "requires_python": nil, "yanked": false}
			_, _ = io.WriteString(w, encoded(object{"info": info, "urls": []object{file}}))
		case path == "/simple/uv/", path == "/simple/pip/": // the second shows the gateway where files are kept
			fmt.Fprintf(w, `<!DOCTYPE html><a href="https://files.test/%s-1.0-py3-none-any.whl">wheel</a>`, filepath.Base(path))
		case path == "/uv-1.0-py3-none-any.whl":
			_, _ = io.WriteString(w, uv)
		case path == "/"+name:
			_, _ = io.WriteString(w, wheel)
		default:
			http.NotFound(w, r)
		}
	})
}

// uvWheel has conda-forge's uv where uv's own wheel has the program.
func (p *project) uvWheel() string {
	program, err := os.ReadFile(filepath.Join(p.testTool("uv"), "bin", "uv"))
	p.check(err)
	return p.packed(true, "uv-1.0.data/scripts/uv", string(program), "uv-1.0.dist-info/RECORD", "",
		"uv-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: uv\nVersion: 1.0\n", "uv-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
}

const (
	pyproject = `printf '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\n[tool.poetry]\npackage-mode = false\n' > pyproject.toml; `
	importPad = ` python -c 'import pad; print(pad.__name__)'`
)

func TestLongPipPoetryAndPipenv(t *testing.T) {
	inLongRun(t)
	p := newUser(t)
	p.withoutPackageTools()
	p.accept(`packages = ["python3-poetry", "pipenv"]`)
	server := p.serveIndex("")
	flags := append(server.as("*.test", p.hostOf(p.builtIn("pip"))), "--registry", "pip")
	netrc := []string{"PIP_INDEX_URL=https://corp.test/simple", "NETRC=" + p.hostFile("netrc", "machine corp.test login me password sk-real-index\n")}
	poetrys := filepath.Dir(p.hostFile("config.toml", "[repositories.corp]\nurl = 'https://corp.test/simple'\n"))
	p.check(os.WriteFile(filepath.Join(poetrys, "auth.toml"), []byte("[http-basic.corp]\nusername = 'me'\npassword = 'sk-real-index'\n"), 0o600))
	for _, c := range []struct {
		name, script string
		env          []string
	}{
		{"pip", "pip install pad >&2;", nil},
		{"pip, private", "pip install pad >&2;", netrc},
		{"poetry", pyproject + "poetry add pad >&2; poetry run", nil},
		{"poetry, private", pyproject + "poetry source add corp https://corp.test/simple >&2; poetry add pad >&2; poetry run", []string{"POETRY_CONFIG_DIR=" + poetrys}},
		{"pipenv", "pipenv install pad >&2; pipenv run", nil},
		{"pipenv, private", "pipenv install pad >&2; pipenv run", netrc},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := p.in(t)
			p.env = slices.Concat(p.env, c.env)
			p.installs(server, flags, "export HOME=$(mktemp -d); "+c.script+importPad, "pad")
		})
	}
	p.guestHoldsNoSecret()
}

func TestLongUv(t *testing.T) {
	inLongRun(t)
	p := newUser(t)
	server := p.serveIndex(p.uvWheel())
	p.withoutPackageTools()
	public := p.builtIn("pip")
	flags := append(server.as("*.test", p.hostOf(public)), "--registry", "pip")

	// The lock file is uv's own, so the offer's install goes straight for the files.
	p.write(".gitignore", ".venv\n")
	made := p.sh("cd $(mktemp -d); pip install --target . uv >&2; "+pyproject+"bin/uv add --no-cache pad; cat pyproject.toml; echo ====; cat uv.lock", flags...)
	manifest, lock, _ := strings.Cut(made, "====")
	p.write("pyproject.toml", manifest)
	p.write("uv.lock", lock)
	p.contains(p.try("toolchains", "--yes").stderr, "pip install uv && uv sync --frozen")
	p.equal(p.sh(".venv/bin/"+importPad[1:], flags...), "pad")
	p.equal(needingAttention(p.events()), "")

	p.installs(server, flags, "cp /workspace/{pyproject.toml,uv.lock} .; uv sync --frozen; uv run --frozen"+importPad, "pad")
	p.installs(server, flags, pyproject+"uv add pad; uv run"+importPad, "pad")
	p.env = append(p.env, "UV_INDEX=our-corp=https://corp.test/simple", "UV_INDEX_OUR_CORP_USERNAME=me", "UV_INDEX_OUR_CORP_PASSWORD=sk-real-index")
	const pinned = `printf '[[tool.uv.index]]\nname = "our-corp"\nurl = "https://corp.test/simple"\nauthenticate = "always"\n' >> pyproject.toml; `
	p.installs(server, flags, pyproject+pinned+"uv add pad; grep -c corp.test uv.lock; uv run"+importPad, "1\npad")
	p.guestHoldsNoSecret()
}
