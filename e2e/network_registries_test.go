//go:build linux

package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"atelier/vm"
)

// whichCargo finds the real program behind rustup's stand-in.
const whichCargo = "rustup which cargo 2>/dev/null || command -v cargo"

// furnishRegistryClients lends the cages this machine's go and cargo, which the default toolbox lacks.
func (p *project) furnishRegistryClients() {
	for name, locate := range map[string]string{"go": `echo "$(go env GOROOT)/bin/go"`, "cargo": whichCargo} {
		if path, err := exec.Command("sh", "-c", locate).Output(); err == nil && runtime.GOARCH == vm.GuestArch {
			p.check(exec.Command("install", "-D", strings.TrimSpace(string(path)), filepath.Join(p.dir, "tools", name)).Run())
		}
	}
}

func (n *network) needs(tool string) {
	if _, err := os.Stat(filepath.Join(n.dir, "tools", tool)); err != nil {
		n.Skipf("this machine has no %s for the guest", tool)
	}
}

// packed returns files, given as name and content in turn, as a zip or else a tar.gz.
func (p *project) packed(zipped bool, files ...string) string {
	var asZip, asTar bytes.Buffer
	compressor := gzip.NewWriter(&asTar)
	zipper, tarrer := zip.NewWriter(&asZip), tar.NewWriter(compressor)
	for file := range slices.Chunk(files, 2) {
		header := &zip.FileHeader{Name: file[0], Method: zip.Deflate}
		header.SetMode(0o755) // a wheel may hold a program
		entry, err := zipper.CreateHeader(header)
		p.check(errors.Join(err, tarrer.WriteHeader(&tar.Header{Name: file[0], Mode: 0o644, Size: int64(len(file[1]))})))
		_, err = io.WriteString(io.MultiWriter(entry, tarrer), file[1])
		p.check(err)
	}
	p.check(errors.Join(zipper.Close(), tarrer.Close(), compressor.Close()))
	if zipped {
		return asZip.String()
	}
	return asTar.String()
}

// registry serves files by host and path, and returns the flags that lead to it. The entry for
// a bare host is the Authorization that it wants.
func (n *network) registry(ecosystem string, files map[string]string) (*mock, []string) {
	server := n.serve(func(w http.ResponseWriter, r *http.Request) {
		if login := files[r.Host]; r.Header.Get("Authorization") != login {
			w.Header().Set("WWW-Authenticate", "Cargo")
			http.Error(w, "who are you?", http.StatusUnauthorized)
		} else if content, found := files[r.Host+r.URL.Path]; found {
			_, _ = io.WriteString(w, content)
		} else {
			http.NotFound(w, r)
		}
	})
	return server, append(server.as("*.test"), "--registry", ecosystem)
}

// recordThenFreeze runs one script against the registry, and another against its recordings alone.
func (n *network) recordThenFreeze(server *mock, flags []string, record, frozen, want, missing string) {
	n.Helper()
	n.contains(n.sh(record, append(flags, "--registry-mode", "record")...), want)
	requests, _ := server.seen()
	n.equal(len(requests) > 1, true)
	for _, r := range requests {
		n.equal(r.Method+" "+r.UserAgent(), "GET atelier")
	}
	n.contains(n.sh(frozen+" && curl -sS "+missing, append(flags, "--registry-mode", "frozen")...), want, "frozen, and this was never recorded")
	_, connections := server.seen()
	n.equal(connections, 0)
}

var registryTests = []networkTest{
	{"npm ci works frozen", func(n *network) {
		n.env = append(n.env, "NPM_CONFIG_REGISTRY=https://npm.test/mirror/", "CORP_TOKEN=sk-real-npm",
			"npm_config_userconfig="+n.hostFile("npmrc", "//npm.test/:_authToken=${CORP_TOKEN}"))
		const manifest = `{"name":"@team/pad","version":"1.0.0","dist":{"tarball":"https://npm.test/mirror/@team/pad/-/pad-1.0.0.tgz"}}`
		server, flags := n.registry("npm", map[string]string{
			"npm.test":                  "Bearer sk-real-npm",
			"npm.test/mirror/@team/pad": `{"name":"@team/pad","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":` + manifest + `}}`,
			"npm.test/mirror/@team/pad/-/pad-1.0.0.tgz": n.packed(false, "package/package.json", manifest, "package/index.js", "// padded"),
		})
		const show = " --cache /tmp/cache && cat node_modules/@team/pad/index.js"
		n.recordThenFreeze(server, flags, "mkdir js; cd js; echo {} > package.json; npm install @team/pad"+show,
			"cd js; rm -r node_modules; npm ci"+show, "// padded", "https://npm.test/mirror/other")

		n.equal(n.sh(statusesOf("-T /etc/passwd https://npm.test/mirror/pad", "https://npm.test/mirror/pad?data=1", "https://npm.test/admin",
			"https://npm.test/mirror/-/whoami"), flags...), "403 403 403 403")
		n.equal(server.lines(), "")
	}},
	{"go mod download works frozen and offline", func(n *network) {
		n.needs("go")
		n.env = append(n.env, "GOPROXY=https://go.test,direct", "GOSUMDB=off", "NETRC="+n.hostFile("netrc", "machine go.test login me password sk-real-go"))
		const module = "module example.com/Pad\n"
		server, flags := n.registry("go", map[string]string{
			"go.test": "Basic bWU6c2stcmVhbC1nbw==",
			"go.test/example.com/!pad/@v/v1.0.0.info": `{"Version":"v1.0.0"}`,
			"go.test/example.com/!pad/@v/v1.0.0.mod":  module,
			"go.test/example.com/!pad/@v/v1.0.0.zip":  n.packed(true, "example.com/Pad@v1.0.0/go.mod", module, "example.com/Pad@v1.0.0/pad.go", "package pad"),
		})
		const download = `cd $(mktemp -d); printf 'module app\ngo 1.21\nrequire example.com/Pad v1.0.0\n' > go.mod
			GOROOT=/workspace/tools GOPATH=/tmp/path /workspace/tools/go mod download && cat /tmp/path/pkg/mod/example.com/*/pad.go`
		n.recordThenFreeze(server, flags, download, download, "package pad", "https://go.test/example.com/other/@v/list")
		n.contains(n.sh(download+"; curl -sS https://ok.test/", append(flags, "--offline", "--allow", "ok.test")...), "package pad", "this session is offline")
		n.equal(server.lines(), "")
		n.contains(n.must("registry", "prune", "--all"), "0 recordings")
		n.contains(n.trySh(download, append(flags, "--offline")...).stderr, "403", "never recorded")
	}},
	{"pip reads its index and the files that it links to", func(n *network) {
		n.env = append(n.env, "PIP_INDEX_URL=https://pip.test/simple", "PIP_CONFIG_FILE="+os.DevNull, "PIP_EXTRA_INDEX_URL=",
			"NETRC="+n.hostFile("netrc", "machine pip.test login me password sk-real-pip"))
		server, flags := n.registry("pip", map[string]string{
			"pip.test":             "Basic bWU6c2stcmVhbC1waXA=",
			"pip.test/simple/pad/": `<!DOCTYPE html><a href="https://files.test/ab/pad-1.0-py3-none-any.whl">pad-1.0-py3-none-any.whl</a>`,
			"files.test/ab/pad-1.0-py3-none-any.whl": n.packed(true, "pad.py", "# padded", "pad-1.0.dist-info/RECORD", "",
				"pad-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pad\nVersion: 1.0\n", "pad-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"),
		})
		n.contains(n.sh("pip download --no-cache-dir -d /tmp pad && curl -s https://files.test/cd/pad-2.0-py3-none-any.whl", flags...), "Successfully downloaded pad", "Atelier refused")
		n.equal(strings.Contains(server.lines(), "pad-2.0"), false)
	}},
	{"cargo works frozen", func(n *network) {
		n.needs("cargo")
		home := n.TempDir()
		n.check(os.WriteFile(filepath.Join(home, "config.toml"), []byte("[source.crates-io]\nreplace-with = 'ours'\n[source.ours]\nregistry = 'sparse+https://cargo.test/index/'\n"), 0o600))
		n.env = append(n.env, "CARGO_HOME="+home)
		crate := n.packed(false, "pad-1.0.0/Cargo.toml", "[package]\nname = 'pad'\nversion = '1.0.0'\n", "pad-1.0.0/src/lib.rs", "// padded")
		server, flags := n.registry("cargo", map[string]string{
			"cargo.test/index/config.json":   `{"dl":"https://crates.test"}`,
			"cargo.test/index/3/p/pad":       fmt.Sprintf(`{"name":"pad","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate))),
			"crates.test/pad/1.0.0/download": crate,
		})
		const vendor = `cd /tmp; mkdir src; touch src/lib.rs; printf '[package]\nname = "app"\n[dependencies]\npad = "1"\n' > Cargo.toml
			CARGO_HOME=/tmp/home /workspace/tools/cargo vendor --respect-source-config && cat vendor/pad/src/lib.rs`
		n.recordThenFreeze(server, flags, vendor, vendor, "// padded", "https://cargo.test/index/ot/he/other")
	}},
}
