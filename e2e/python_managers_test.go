//go:build linux

package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
)

// serveIndex is a Python index with one project, pad. It speaks HTML, JSON (PEP 691) and the JSON API.
func (p *project) serveIndex() *mock {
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
		case path == "/"+name:
			_, _ = io.WriteString(w, wheel)
		default:
			http.NotFound(w, r)
		}
	})
}

func TestLongPoetryAndPipenv(t *testing.T) {
	inLongRun(t)
	p := newUser(t)
	p.accept(`packages = ["python3-poetry", "pipenv"]`)
	// Poetry reads the public index whatever pip is told. Only a real pip knows its name, which then leads to the mock.
	public := p.sh(`pip download --help | tr -d ' \n' | grep -oP 'default\Khttps://[^)]+'`)
	server := p.serveIndex()
	p.writeInHome(".netrc", "machine corp.test login me password sk-real-index\n")
	const poetry = `printf '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\n[tool.poetry]\npackage-mode = false\n' > pyproject.toml; `
	for _, c := range []struct{ name, index, script string }{
		{"poetry", public, poetry + "poetry add pad >&2; poetry run"},
		{"poetry, private", "https://corp.test/simple", poetry + "poetry source add corp https://corp.test/simple >&2; poetry add pad >&2; poetry run"},
		{"pipenv, private", "https://corp.test/simple", "pipenv install pad >&2; pipenv run"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := p.in(t)
			p.env = append(slices.Clone(p.env), "PIP_INDEX_URL="+c.index, "PIP_EXTRA_INDEX_URL=", "PIP_CONFIG_FILE="+os.DevNull)
			script := "set -e; export HOME=$(mktemp -d); mkdir ~/app; cd ~/app; " + c.script + ` python -c 'import pad; print(pad.__name__)'`
			flags := append(server.as("*.test", p.hostOf(public)), "--registry", "pip")
			before := len(p.events())
			p.equal(p.sh(script, append(flags, "--registry-mode", "record")...), "pad")
			server.seen()
			p.equal(p.sh(script, append(flags, "--offline")...), "pad")
			p.equal(server.lines(), "")
			p.equal(needingAttention(p.events()[before:]), "")
		})
	}
	p.guestHoldsNoSecret()
}
