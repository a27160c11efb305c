//go:build linux

package e2e

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"atelier/sessions/config"
	"atelier/vm"
)

// compilers is what the offer adds for Rust, Maven and Ruby together. The tests share its layer, which takes long to build.
const compilers = `packages = ["cargo", "default-jdk-headless", "maven", "libyaml-dev", "ruby", "ruby-bundler", "ruby-dev"]`

// testTool returns the folder in which scripts/fetch-test-tools has installed a program.
func (p *project) testTool(name string) string {
	p.Helper()
	folder, err := filepath.Abs("../bin/test-tools/" + name)
	p.check(err)
	if _, err := os.Stat(filepath.Join(folder, "bin", name)); err != nil || runtime.GOARCH != vm.GuestArch {
		p.Skipf("this needs conda-forge's %s, which `make test-agents` gets where there is micromamba, mamba or conda", name)
	}
	return folder
}

// builtIn returns the default registry that Atelier learns for a tool that the host lacks.
func (p *project) builtIn(ecosystem string) string {
	p.Helper()
	p.sh("true", "--registry", ecosystem)
	learnt, err := config.Record[map[string]string](filepath.Join(p.dirs().Cache, "registries.json")).Read()
	p.check(err)
	address, _, _ := strings.Cut(learnt[ecosystem], "\n")
	address, _, _ = strings.Cut(address, ",")
	return strings.TrimSuffix(address, "/")
}

// installs runs a script in an empty folder with empty caches: live while it is recorded, and then frozen.
func (p *project) installs(server *mock, flags []string, script, want string) {
	p.Helper()
	script = "set -e; cd $(mktemp -d); export XDG_CACHE_HOME=$(mktemp -d)\n" + script
	before := len(p.events())
	p.must("registry", "prune", "--all")
	server.seen()
	p.equal(p.sh(script, append(flags, "--registry-mode", "record")...), want)
	p.equal(server.lines() != "", true)
	p.equal(p.sh(script, append(flags, "--offline")...), want)
	p.equal(server.lines(), "")
	p.equal(needingAttention(p.events()[before:]), "")
}

// onOneProcessor begins a script that runs Java or Yarn 4 for long. They patch code as they run, which the emulator gets right only there.
const onOneProcessor = "taskset -pc 0 $$ >/dev/null; "

// debiansArtifacts is a real Maven repository, but for its checksums.
const debiansArtifacts = "/usr/share/maven-repo"

// serveArtifacts has those below /maven2, and at corp.test wants a token. An empty plugin stands for each that Debian has not installed.
func (p *project) serveArtifacts(w http.ResponseWriter, r *http.Request) {
	if r.Host == "corp.test" && r.Header.Get("Private-Token") != "sk-real-maven" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	name, wantsSum := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/maven2"), ".sha1")
	content, err := os.ReadFile(filepath.Join(debiansArtifacts, path.Clean(name)))
	plugin, isPlugin := strings.CutPrefix(path.Dir(name), "/org/apache/maven/plugins/")
	switch artifact, version, _ := strings.Cut(plugin, "/"); {
	case err == nil:
	case isPlugin && path.Ext(name) == ".pom":
		content = []byte(pom("org.apache.maven.plugins", artifact, version, ""))
	case isPlugin && path.Ext(name) == ".jar":
		content = []byte(p.packed(true, "empty", ""))
	default:
		http.NotFound(w, r)
		return
	}
	if wantsSum {
		content = fmt.Appendf(nil, "%x", sha1.Sum(content))
	}
	_, _ = w.Write(content)
}

func pom(group, artifact, version, more string) string {
	return fmt.Sprintf("<project><modelVersion>4.0.0</modelVersion><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version>%s</project>", group, artifact, version, more)
}

const (
	commonsIO   = "<groupId>commons-io</groupId><artifactId>commons-io</artifactId><version>debian</version>"
	mavenServer = `<servers><server><id>corp</id><configuration><httpHeaders>
		<property><name>Private-Token</name><value>sk-real-maven</value></property></httpHeaders></configuration></server></servers>`
	mavenMirror = "<settings>" + mavenServer + "<mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>https://corp.test/maven2/</url></mirror></mirrors></settings>"
)

// gemFiles has this machine's Ruby build the gem pad, with C code, and returns the files with which sources serve it.
func (p *project) gemFiles(sources ...string) map[string]string {
	folder := p.TempDir()
	p.onHost("cd " + folder + `; export PATH='` + os.Getenv("PATH") + `'
		echo 'require "mkmf"; create_makefile("pad")' > extconf.rb
		printf '#include <ruby.h>\nvoid Init_pad(void) { rb_define_global_const("PAD", INT2FIX(42)); }' > pad.c
		ruby -r rubygems/package -e 'spec = Gem::Specification.new("pad", "1.0.0") { |s| s.summary = s.author = "-"; s.files = ["pad.c"]; s.extensions = ["extconf.rb"] }
			Gem::Package.build(spec, true); File.binwrite("spec", Zlib.deflate(Marshal.dump(spec)))'`)
	gem, err := os.ReadFile(filepath.Join(folder, "pad-1.0.0.gem"))
	p.check(err)
	spec, err := os.ReadFile(filepath.Join(folder, "spec"))
	p.check(err)
	files := map[string]string{}
	for _, source := range sources {
		files[source+"/versions"] = "created_at: 2025-01-01T00:00:00Z\n---\npad 1.0.0 0\n"
		files[source+"/info/pad"] = fmt.Sprintf("---\n1.0.0 |checksum:%x\n", sha256.Sum256(gem))
		files[source+"/gems/pad-1.0.0.gem"] = string(gem)
		files[source+"/quick/Marshal.4.8/pad-1.0.0.gemspec.rz"] = string(spec)
	}
	return files
}

// The host has none of the tools, so each default is learnt in a scratch VM. Its name then leads to the mock.
func TestLongMavenBundlerCargoAndGo(t *testing.T) {
	inLongRun(t)
	p := newUser(t)
	p.furnishRegistryClients()
	p.withoutPackageTools()
	p.settings(compilers)
	serve := func(p *project, ecosystem, public string, files map[string]string) (*mock, []string) {
		server, flags := (&network{project: p}).registry(ecosystem, files)
		return server, slices.Concat(flags, server.as(public, "*."+public))
	}

	t.Run("maven", func(t *testing.T) {
		p := p.in(t)
		server := p.serve(p.serveArtifacts)
		flags := append(server.as("corp.test", p.hostOf(p.builtIn("maven"))), "--registry", "maven")
		// An extension is fetched with no plugin's help, which is quick.
		script := onOneProcessor + "echo '" + pom("test", "app", "1", "<build><extensions><extension>"+commonsIO+"</extension></extensions></build>") + `' > pom.xml
			mvn --batch-mode --strict-checksums -Dmaven.repo.local=got validate >&2; cd got/commons-io/commons-io/debian; grep -o 'jar>\w*' _remote.repositories`
		p.installs(server, flags, script, "jar>central")
		p.writeInHome(".m2/settings.xml", mavenMirror)
		p.installs(server, flags, script, "jar>corp")

		p.writeInHome(".m2/settings.xml", "<settings>"+mavenServer+`<profiles><profile><id>ours</id><properties><key>sk-real-signing</key></properties>
			<pluginRepositories><pluginRepository><id>corp</id><url>https://corp.test/maven2</url></pluginRepository></pluginRepositories>
			</profile></profiles><activeProfiles><activeProfile>ours</activeProfile></activeProfiles></settings>`)
		p.equal(p.sh("cd $(mktemp -d); "+script, flags...), "jar>corp")
		server.seen()
		p.equal(p.sh(statusesOf("-T /etc/passwd https://corp.test/maven2/a/b/1/b-1.jar", "https://corp.test/maven2/api/security/users/me"), flags...), "403 403")
		p.equal(server.lines(), "")
	})
	t.Run("gem", func(t *testing.T) {
		p := p.in(t)
		public := p.hostOf(p.builtIn("gem"))
		server, flags := serve(p, "gem", public, together(p.gemFiles(public, "index."+public, "corp.test/gems"), map[string]string{"corp.test": "Basic bWU6c2stcmVhbC1nZW0="}))
		script := `export HOME=$(mktemp -d); rm -rf $GEM_HOME/{gems,specifications,cache}; printf 'source "https://` + public + `"\ngem "pad"' > Gemfile
			bundle install >&2; bundle exec ruby -r pad -e 'p PAD'`
		p.installs(server, flags, script, "42")
		p.writeInHome(".bundle/config", fmt.Sprintf("---\nBUNDLE_MIRROR__HTTPS://%s/: \"https://corp.test/gems\"\nBUNDLE_CORP__TEST: \"me:sk-real-gem\"\n", strings.ToUpper(strings.ReplaceAll(public, ".", "__"))))
		p.installs(server, flags, script, "42")
		p.equal(p.sh("rm -rf $GEM_HOME/{gems,specifications,cache}; gem install --no-document pad >&2; ruby -r pad -e 'p PAD'", flags...), "42")
	})
	t.Run("cargo", func(t *testing.T) {
		p := p.in(t)
		public := p.hostOf(p.builtIn("cargo"))
		crate := p.packed(false, "pad-1.0.0/Cargo.toml", "[package]\nname = 'pad'\nversion = '1.0.0'\n", "pad-1.0.0/src/lib.rs", "// padded")
		files := map[string]string{"corp.test": "sk-real-cargo"}
		for _, host := range []string{public, "corp.test"} {
			files[host+"/config.json"] = fmt.Sprintf(`{"dl":"https://%s/dl","auth-required":%t}`, host, host != public)
			files[host+"/3/p/pad"] = fmt.Sprintf(`{"name":"pad","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate)))
			files[host+"/dl/pad/1.0.0/download"] = crate
		}
		server, flags := serve(p, "cargo", public, files)
		const script = `export CARGO_HOME=$(mktemp -d); cargo init --quiet --vcs none --name app; echo 'pad = { version = "1"%s }' >> Cargo.toml
			cargo fetch; cat $CARGO_HOME/registry/src/*/pad-1.0.0/src/lib.rs`
		p.installs(server, flags, fmt.Sprintf(script, ""), "// padded")
		p.writeInHome(".cargo/config.toml", "[registries.corp]\nindex = 'sparse+https://corp.test/'\ntoken = 'sk-real-cargo'\n")
		p.installs(server, flags, fmt.Sprintf(script, `, registry = "corp"`), "// padded")
	})
	// A private proxy is among the tests of `make test`.
	t.Run("go", func(t *testing.T) {
		p := p.in(t)
		p.env = append(slices.Clone(p.env), "GOSUMDB=off")
		public := p.hostOf(p.builtIn("go"))
		const module = "module example.com/pad\n"
		server, flags := serve(p, "go", public, map[string]string{
			public + "/example.com/pad/@v/v1.0.0.info": `{"Version":"v1.0.0"}`,
			public + "/example.com/pad/@v/v1.0.0.mod":  module,
			public + "/example.com/pad/@v/v1.0.0.zip":  p.packed(true, "example.com/pad@v1.0.0/go.mod", module, "example.com/pad@v1.0.0/pad.go", "package pad"),
		})
		p.installs(server, flags, "GOROOT=/workspace/tools GOPATH=$PWD /workspace/tools/go mod download -modcacherw example.com/pad@v1.0.0; cat pkg/mod/example.com/*/pad.go", "package pad")
	})
	p.guestHoldsNoSecret()
}
