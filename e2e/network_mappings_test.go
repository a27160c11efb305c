//go:build linux

package e2e

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// npmPackage returns the files with which a registry serves one package.
func (p *project) npmPackage(registry, name, code string) map[string]string {
	tarball := fmt.Sprintf("%s/%s/-/%s-1.0.0.tgz", registry, name, filepath.Base(name))
	fields := fmt.Sprintf(`"name":%q,"version":"1.0.0","bin":{%q:"index.js"}`, name, filepath.Base(name))
	packed := p.packed(false, "package/package.json", "{"+fields+"}", "package/index.js", code)
	version := fmt.Sprintf(`{%s,"dist":{"tarball":"https://%s","shasum":"%x"}}`, fields, tarball, sha1.Sum([]byte(packed)))
	return map[string]string{
		registry + "/" + name: fmt.Sprintf(`{"name":%q,"dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":%s}}`, name, version),
		tarball:               packed,
	}
}

// pythonPackage returns the files with which an index serves one wheel.
func (p *project) pythonPackage(host, name, version string) map[string]string {
	wheel, info := name+"-"+version+"-py3-none-any.whl", name+"-"+version+".dist-info/"
	return map[string]string{
		host + "/simple/" + name + "/": fmt.Sprintf(`<!DOCTYPE html><a href="https://files.%s/%s">%[2]s</a>`, host, wheel),
		"files." + host + "/" + wheel: p.packed(true, name+".py", "", info+"RECORD", "",
			info+"METADATA", "Metadata-Version: 2.1\nName: "+name+"\nVersion: "+version+"\n", info+"WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"),
	}
}

func together(all ...map[string]string) map[string]string {
	files := map[string]string{}
	for _, some := range all {
		maps.Copy(files, some)
	}
	return files
}

// hostFile writes one of the user's own files, and returns its path.
func (p *project) hostFile(name, content string) string {
	path := filepath.Join(p.TempDir(), name)
	p.check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

var mappingTests = []networkTest{
	{"a scope comes from its own registry", func(n *network) {
		n.env = append(n.env, "npm_config_userconfig="+n.hostFile("npmrc", "registry=https://public.test\r\n@corp:registry=https://corp.test/npm/\r\n"))
		server, flags := n.registry("npm", together(n.npmPackage("corp.test/npm", "@corp/x", "// ours"), n.npmPackage("public.test", "@corp/x", "// planted")))
		// sh is dash, which drops a variable whose name is not a word.
		n.contains(n.sh(`cd /tmp; sh -c 'npm install --cache /tmp/cache @corp/x' && cat node_modules/@corp/x/index.js
			curl -s https://public.test/@corp%2fx`, append(flags, "--allow", "public.test")...), "// ours", "take @corp from https://corp.test/npm alone")
		n.equal(strings.Contains(server.lines(), "public.test"), false)
	}},
	{"a question about a registry opens it, and nothing more", func(n *network) {
		n.env = append(n.env, "NPM_CONFIG_REGISTRY=https://asked.test")
		w := n.openTUI(170, 40, "--", "./netclient", "statuses", "-")
		w.see("Egress", "netclient")
		w.enter("https://asked.test/pad")
		w.see("1 question for you")
		w.press(prefix, "e")
		w.see("--registry npm")
		w.press("S")
		w.match(`✓ asked.test GET /pad .*200`)
		requests, _ := n.site.seen()
		n.equal(requests[0].UserAgent(), "atelier")
		n.equal(n.rules()[0].Rule, "registry npm https://asked.test")
		n.must("kill", n.rules()[0].Session)
		w.close()
	}},
	{"a private module is asked of no proxy", func(n *network) {
		n.needs("go")
		n.env = append(n.env, "GOPROXY=https://go.test", "GOSUMDB=off", "GOPRIVATE=corp.test")
		server, flags := n.registry("go", nil)
		const download = `cd /tmp; export GOROOT=/workspace/tools GOPATH=/tmp/path
			GONOPROXY=none /workspace/tools/go mod download corp.test/x@v1.0.0 drop.test/data@v1.0.0`
		n.contains(n.trySh(download, flags...).stderr, "corp.test/x is private", "atelier allow 'GET drop.test/data'")
		requests, _ := server.seen()
		n.equal(len(requests) > 0, true)
		for _, r := range requests {
			n.equal(r.URL.Path+" "+r.Header.Get("Disable-Module-Fetch"), "/drop.test/data/@v/v1.0.0.info true")
		}
	}},
	{"pip takes a project from the index that uv prefers", func(n *network) {
		settings := n.hostFile("uv.toml", "[[index]]\nurl = 'https://corp.test/simple'\n[[index]]\nurl = 'https://public.test/simple'\ndefault = true\n")
		n.env = append(n.env, "UV_CONFIG_FILE="+settings, "PIP_CONFIG_FILE="+os.DevNull, "PIP_INDEX_URL=", "PIP_EXTRA_INDEX_URL=")
		server, flags := n.registry("pip", together(n.pythonPackage("corp.test", "ours", "1.0"), n.pythonPackage("public.test", "ours", "99.0"), n.pythonPackage("public.test", "pad", "1.0")))
		n.contains(n.sh("pip download --no-cache-dir -d /tmp/got ours pad; ls /tmp/got", flags...), "ours-1.0-py3-none-any.whl\npad-1.0")
		n.equal(strings.Contains(server.lines(), "public.test/simple/ours"), false)
	}},
	{"cargo knows the user's other registries", func(n *network) {
		n.needs("cargo")
		settings := n.hostFile("config.toml", "[source.crates-io]\nreplace-with = 'mirror'\n[registries.mirror]\nindex = 'sparse+https://public.test/'\n")
		n.env = append(n.env, "CARGO_HOME="+filepath.Dir(settings), "CARGO_REGISTRIES_OUR_CORP_INDEX=sparse+https://corp.test/", "CARGO_REGISTRIES_OUR_CORP_TOKEN=sk-real-cargo")
		crate := n.packed(false, "pad-1.0.0/Cargo.toml", "[package]\nname = 'pad'\nversion = '1.0.0'\n", "pad-1.0.0/src/lib.rs", "// ours")
		server, flags := n.registry("cargo", map[string]string{
			"corp.test":                       "sk-real-cargo",
			"corp.test/config.json":           `{"dl":"https://corp.test/dl","auth-required":true}`,
			"corp.test/3/p/pad":               fmt.Sprintf(`{"name":"pad","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate))),
			"corp.test/dl/pad/1.0.0/download": crate,
		})
		n.contains(n.sh(`cd /tmp; mkdir src; touch src/lib.rs; printf '[package]\nname = "app"\n[dependencies]\npad = { version = "1", registry = "our-corp" }\n' > Cargo.toml
			CARGO_HOME=/tmp/home /workspace/tools/cargo vendor --respect-source-config && cat vendor/pad/src/lib.rs`, flags...), "// ours")
		n.equal(strings.Contains(server.lines(), "public.test/3/p/pad"), false)
	}},
}

// nodeImage has conda-forge's Node where the official image has its own.
func (p *project) nodeImage() v1.Image {
	node := filepath.Join(p.testTool("node"), "bin", "node")
	files := map[string]string{"usr/local/bin/node": "< " + node}
	for library := range strings.FieldsSeq(p.onHost("ldd " + node + ` | grep -o '/\S*/test-tools/\S*'`)) {
		files["usr/local/lib/"+filepath.Base(library)] = "< " + library
	}
	return p.makeImage(files)
}

func TestLongNodeManagers(t *testing.T) {
	inLongRun(t)
	p := newUser(t).ownLayers()
	// Only a real npm knows the name, which then leads to the mock.
	public := p.hostOf(p.sh("npm config get registry"))
	const program = "#!/bin/sh\necho padded"
	server, flags := (&network{project: p}).registry("npm", together(
		map[string]string{"corp.test": "Bearer sk-real-corp", "mirror.test": "Bearer sk-real-mirror"},
		p.npmPackage("corp.test", "@corp/x", "// ours"), p.npmPackage("mirror.test", "pad", program), p.npmPackage(public, "pad", program)))
	flags = append(flags, server.as(public)...)
	noFile := filepath.Join(t.TempDir(), "none")
	private := p.hostFile("npmrc", "registry=https://mirror.test/\n@corp:registry=https://corp.test/\n//corp.test/:_authToken=sk-real-corp\n//mirror.test/:_authToken=sk-real-mirror\n")
	const fresh = "export HOME=$(mktemp -d); export {npm,pnpm}_config_store_dir=~/store BUN_INSTALL=~/bun; echo {} > package.json\n"
	for _, c := range []struct{ toolchain, add, run string }{
		{"npm", "npm install", "npx"},
		{"pnpm@10.12.1", "pnpm add", "pnpm exec"},
		{"pnpm@11.29.2", "pnpm add", "pnpm exec"},
		{"pnpm@12.31.0", "pnpm add", "pnpm exec"},
		{"bun@1.5.0", "bun add", "bunx"},
		{"yarn@1.22.22", "yarn add", "yarn --silent"},
		{"yarn@4.9.1", onOneProcessor + "YARN_NODE_LINKER=node-modules yarn add", "env PATH=node_modules/.bin"},
	} {
		t.Run(c.toolchain, func(t *testing.T) {
			p := p.in(t)
			switch {
			case c.toolchain == "npm":
				p.settings("")
			case strings.HasPrefix(c.toolchain, "pnpm@11"):
				p.settings(fmt.Sprintf("toolchains = ['node@22', %q]\nimage_mirror = %q", c.toolchain, p.serveImages(map[string]v1.Image{"library/node:22-slim": p.nodeImage()})))
			default:
				p.settings(fmt.Sprintf("toolchains = [%q]", c.toolchain))
			}
			p.sh("true", "--registry", "npm") // installs it, from the real registry
			p.env = append(slices.Clone(p.env), "npm_config_registry=", "NPM_CONFIG_REGISTRY=", "npm_config_globalconfig="+noFile)
			p.installs(server, flags, fresh+"sh -c '"+c.add+" pad' >&2; "+c.run+" pad", "padded")
			p.env = append(p.env, "npm_config_userconfig="+private)
			p.installs(server, flags, fresh+"sh -c '"+c.add+" @corp/x pad' >&2; cat node_modules/@corp/x/index.js; "+c.run+" pad", "// ourspadded")
			if c.toolchain != "yarn@1.22.22" {
				return
			}
			// A lock file names Yarn's own registry or npm's, and the mirror answers for both.
			yarns := p.hostOf(p.sh("yarn --no-default-rc config get registry"))
			p.equal(yarns != public, true)
			for _, host := range []string{yarns, public} {
				p.installs(server, append(server.as(yarns), flags...), fresh+`echo '{"dependencies": {"pad": "1.0.0"}}' > package.json
					printf 'pad@1.0.0:\n  version "1.0.0"\n  resolved "https://`+host+`/pad/-/pad-1.0.0.tgz"\n' > yarn.lock
					yarn install --frozen-lockfile >&2; yarn --silent pad`, "padded")
			}
		})
	}
	p.guestHoldsNoSecret()
}

// withoutPackageTools takes the package managers from the user, and every variable of theirs.
func (p *project) withoutPackageTools() {
	bin := p.TempDir()
	isTool := func(name string) bool {
		return slices.Contains([]string{"npm", "pip", "pip3", "go", "cargo", "mvn", "ruby"}, name)
	}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		programs, _ := os.ReadDir(folder) // a folder in PATH need not exist
		for _, program := range programs {
			if !isTool(program.Name()) {
				_ = os.Symlink(filepath.Join(folder, program.Name()), filepath.Join(bin, program.Name())) // the first of a name stays
			}
		}
	}
	for _, variable := range p.environ() {
		name, _, _ := strings.Cut(variable, "=")
		if tool, _, _ := strings.Cut(strings.ToUpper(name), "_"); slices.Contains([]string{"NPM", "PIP", "UV", "CARGO", "GOPROXY", "GOSUMDB", "MAVEN", "M2", "BUNDLE", "GEMRC"}, tool) {
			p.env = append(p.env, name+"=")
		}
	}
	p.env = append(p.env, "PATH="+bin)
}

func (p *project) hostOf(address string) string {
	parsed, err := url.Parse(address)
	p.check(err)
	return parsed.Host
}

func TestLongAgentInstallsOnAHostWithoutNpm(t *testing.T) {
	inLongRun(t)
	p := newUser(t).ownLayers()
	p.withoutPackageTools()
	// Only the toolbox's npm knows the name, which then leads to the mock.
	registry := p.hostOf(p.sh("npm config get registry"))
	files := p.npmPackage(registry, "greeter", "#!/bin/sh\necho greetings")
	server, _ := (&network{project: p}).registry("npm", files)
	p.addPreset("greeter", `command = ["greeter"]
		install = { version = "1.0.0", npm = "greeter@{{.Version}}" }`)
	p.equal(p.must(append(server.as(registry), "greeter")...), "greetings")
	p.contains(server.lines(), "GET "+registry+"/greeter/-/greeter-1.0.0.tgz")
}

func TestLongBuiltInRegistriesOfMissingTools(t *testing.T) {
	inLongRun(t)
	p := newUser(t)
	p.withoutPackageTools()
	found := strings.Fields(p.sh("echo $PIP_INDEX_URL $UV_DEFAULT_INDEX $GOPROXY $GOSUMDB", "--registry", "pip,go"))
	if len(found) != 4 {
		t.Fatal(found)
	}
	p.contains(p.sh("pip download --help | tr -d ' \n'"), "(default"+found[0]+")")
	p.equal(found[1], found[0])
	defaults, err := exec.Command("sh", "-c", `cat "$(go env GOROOT)/go.env"`).Output()
	p.check(err)
	p.contains(string(defaults), "GOPROXY="+found[2], "GOSUMDB="+found[3])
}
