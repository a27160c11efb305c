//go:build linux

package e2e

import (
	"archive/zip"
	"compress/gzip"
	"io"
	"net/http"
	"path"
	"strings"
	"testing"
)

// serveDownloads stands for the servers of Playwright, Electron and Prisma, with the redirects that those make.
func serveDownloads(w http.ResponseWriter, r *http.Request) {
	name := path.Base(r.URL.Path)
	zipped := func(file string) {
		archive := zip.NewWriter(w)
		content, _ := archive.Create(file)
		_, _ = io.WriteString(content, "downloaded\n")
		_ = archive.Close()
	}
	switch {
	case r.Host == "github.com":
		http.Redirect(w, r, "https://release-assets.githubusercontent.com/github-production-release-asset/9384267/"+name, http.StatusFound)
	case r.Host == "release-assets.githubusercontent.com":
		zipped("electron")
	case r.Host == "cdn.playwright.dev" && strings.HasPrefix(r.URL.Path, "/builds/cft/"):
		http.Redirect(w, r, "https://storage.googleapis.com/chrome-for-testing-public"+strings.TrimPrefix(r.URL.Path, "/builds/cft"), http.StatusTemporaryRedirect)
	case r.Host == "storage.googleapis.com":
		zipped(strings.TrimSuffix(name, ".zip") + "/chrome-headless-shell")
	case name == "ffmpeg-linux.zip", name == "ffmpeg-linux-arm64.zip":
		zipped("ffmpeg-linux")
	case r.Host == "binaries.prisma.sh" && path.Ext(name) == ".gz":
		packed := gzip.NewWriter(w)
		_, _ = io.WriteString(packed, "downloaded\n")
		_ = packed.Close()
	default:
		http.NotFound(w, r)
	}
}

// The packages are real, and make their own downloads. No mock can match the checksums that they carry, so those are off.
func TestLongOfferInSubfoldersWithDownloads(t *testing.T) {
	inLongRun(t)
	p := newUser(t)
	p.write(".gitignore", "node_modules\n")
	p.write("web/package.json", `{
		"dependencies": {"playwright-core": "1.66.1", "@prisma/engines": "7.10.1", "electron": "41.7.1"},
		"scripts": {"postinstall": "playwright-core install --only-shell chromium"}}`)
	p.write("tools/lint/package.json", `{"dependencies": {"is-number": "7.0.0"}}`)
	const lock = "npm install --package-lock-only --ignore-scripts --no-audit"
	p.onHost("git init -q; cd web; " + lock + "; cd ../tools/lint; " + lock)
	servers := p.serve(serveDownloads)
	flags := servers.as("github.com", "release-assets.githubusercontent.com", "cdn.playwright.dev", "playwright.download.prss.microsoft.com",
		"storage.googleapis.com", "binaries.prisma.sh")
	flags = append(flags, "--env", "PRISMA_ENGINES_CHECKSUM_IGNORE_MISSING=1", "--env", "NODE_OPTIONS=--require /workspace/unchecked.js")
	p.write("unchecked.js", `if (process.env.npm_package_name == "electron") {
		const get = require("/workspace/web/node_modules/@electron/get"), download = get.downloadArtifact
		get.downloadArtifact = options => download({...options, unsafelyDisableChecksums: true})
	}`)

	p.contains(p.try("toolchains", "--yes").stderr, "(cd web && npm ci) && (cd tools/lint && npm ci)", "Playwright's browsers", "download/v41.7.1", "Prisma's engines")
	const downloaded = `cat web/node_modules/electron/dist/electron web/node_modules/@prisma/engines/schema-engine-* ~/.cache/ms-playwright/*/*/chrome-headless-shell`
	p.equal(p.sh(downloaded, flags...), "downloaded\ndownloaded\ndownloaded")
	p.equal(needingAttention(p.events()), "")
	for _, beyond := range []string{
		"https://storage.googleapis.com/another-bucket/file", "https://github.com/electron/electron/releases/download/v1.0.0/file",
		"-d data https://cdn.playwright.dev/builds/file",
	} {
		p.contains(p.sh("curl -s "+beyond, flags...), "Atelier refused")
	}
}

func TestLongOfferAfterALockFileChanges(t *testing.T) {
	inLongRun(t)
	p := newUser(t)
	p.write(".gitignore", "node_modules\n")
	p.write("web/package.json", "{}")
	const add = "cd web; npm install --package-lock-only --ignore-scripts --no-audit "
	p.onHost("git init -q; " + add + "is-number@7.0.0")
	p.must("toolchains", "--yes")
	p.equal(p.sh("ls web/node_modules"), "is-number")

	p.onHost(add + "ms@2.1.3")
	p.contains(p.trySh("ls web/node_modules/ms").stderr, "offers the install again")
	p.takeOffer("Install the dependencies again?", "Changed", "(cd web && npm ci)")
	p.equal(p.sh("ls web/node_modules"), "is-number\nms")
}

func TestLongOfferForRustJavaAndRuby(t *testing.T) {
	inLongRun(t)
	p := newUser(t)
	artifacts := p.serve(p.serveArtifacts)
	gems, _ := (&network{project: p}).registry("gem", p.gemFiles("gems.test"))
	flags := append(artifacts.as("corp.test"), "--resolve", "gems.test="+gems.address)
	p.writeInHome(".m2/settings.xml", mavenMirror)
	p.writeInHome(".gemrc", ":sources:\n- http://gems.test/\n")
	// A mirror in the user's settings keeps the test from depending on the host's cargo.
	p.writeInHome(".cargo/config.toml", "[source.crates-io]\nreplace-with = 'mirror'\n[source.mirror]\nregistry = 'sparse+http://"+p.serve(http.NotFound).address+"/'\n")
	p.write("core/Cargo.toml", "[package]\nname = \"core1\"\nversion = \"0.1.0\"\nedition = \"2021\"\n")
	p.write("core/Cargo.lock", "version = 3\n\n[[package]]\nname = \"core1\"\nversion = \"0.1.0\"\n")
	p.write("core/src/lib.rs", "#[test]\nfn adds() { assert_eq!(1 + 1, 2) }\n")
	plugin := func(name string) string {
		version := p.onHost("ls " + debiansArtifacts + "/org/apache/maven/plugins/" + name + " | sort -V | tail -1")
		return "<plugin><artifactId>" + name + "</artifactId><version>" + version + "</version></plugin>"
	}
	// No plugin needs this one, so only the install can have fetched it.
	const jansi = "<groupId>org.fusesource.jansi</groupId><artifactId>jansi</artifactId><version>debian</version>"
	p.write("server/pom.xml", pom("test", "app", "1", "<dependencies><dependency>"+jansi+"</dependency></dependencies><build><plugins>"+
		plugin("maven-dependency-plugin")+plugin("maven-resources-plugin")+"</plugins></build>"))
	p.write("server/Main.java", `class Main { public static void main(String[] a) { System.out.println(org.fusesource.jansi.Ansi.Color.MAGENTA); } }`)
	p.write("web/Gemfile", "source 'http://gems.test'\ngem 'pad'\n")
	p.write("web/Gemfile.lock", "GEM\n  remote: http://gems.test/\n  specs:\n    pad (1.0.0)\n\nPLATFORMS\n  ruby\n\nDEPENDENCIES\n  pad\n")
	p.contains(p.try("toolchains", "--yes").stderr, "cargo, default-jdk-headless, maven", "(cd core && cargo fetch --locked)", "dependency:go-offline", "(cd web && bundle install)")

	// An offline session can build nothing, so all that it has comes from prepare.
	p.must("prepare")
	p.contains(p.sh("cd core; cargo test --lib", "--offline", "--no-setup"), "1 passed")

	p.sh("true", flags...)
	p.contains(p.sh(`cd server; mvn --offline --batch-mode process-resources; java -cp ~/.m2/repository/org/fusesource/jansi/jansi/debian/*.jar Main.java
		cd ../web; bundle exec ruby -r pad -e 'p PAD'`, "--offline"), "BUILD SUCCESS", "MAGENTA\n42")
	p.equal(needingAttention(p.events()), "")
}
