//go:build linux

package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// ownLayers gives a project a cache of its own, with links to the guest's images, so that its layers leave with it.
func (p *project) ownLayers() *project {
	cache := p.dirs().ImageCache()
	p.check(os.Remove(cache))
	p.onHost(fmt.Sprintf(`mkdir %[1]q; cd %[2]q; for d in system-* toolbox-*; do cp -al $d %[1]q 2>/dev/null || cp -a $d %[1]q; done`, cache, imageCache))
	return p
}

// makeImage returns an image of setuid files. A content of "-> TARGET" makes a link, and "< PATH" takes the host's file.
func (p *project) makeImage(files map[string]string, env ...string) v1.Image {
	p.Helper()
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, file := range slices.Sorted(maps.Keys(files)) {
		header, content := &tar.Header{Name: file, Mode: 0o4755}, []byte(files[file])
		if target, isLink := strings.CutPrefix(files[file], "-> "); isLink {
			header.Typeflag, header.Linkname, content = tar.TypeSymlink, target, nil
		} else if source, isHosts := strings.CutPrefix(files[file], "< "); isHosts {
			var err error
			content, err = os.ReadFile(source)
			p.check(err)
		}
		header.Size = int64(len(content))
		p.check(writer.WriteHeader(header))
		_, _ = writer.Write(content)
	}
	p.check(writer.Close())
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{Env: env}})
	p.check(err)
	made, err := mutate.AppendLayers(base, static.NewLayer(archive.Bytes(), types.DockerUncompressedLayer))
	p.check(err)
	return made
}

// serveImages starts a registry on loopback, and returns its address.
func (p *project) serveImages(images map[string]v1.Image) string {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	p.Cleanup(server.Close)
	for tag, image := range images {
		reference, err := name.ParseReference(server.Listener.Addr().String() + "/" + tag)
		p.check(err)
		p.check(remote.Write(reference, image))
	}
	return server.Listener.Addr().String()
}

func busybox(more map[string]string) map[string]string {
	files := map[string]string{"bin/busybox": "< /bin/busybox", "bin/sh": "-> busybox"}
	maps.Copy(files, more)
	return files
}

func (p *project) accept(settings string) {
	p.Helper()
	p.write("atelier.toml", settings)
	p.must("trust", "--yes")
}

func TestToolboxes(t *testing.T) {
	p := newUser(t).ownLayers()
	image := p.makeImage(busybox(map[string]string{
		"opt/tool/bin/greet": "#!/bin/sh\necho \"$GREETING\"", "etc/passwd": "agent:x:0:0::/:/bin/sh", "etc/ssl": "-> /data", "srv/out": "-> /data",
	}), "PATH=/opt/tool/bin:/bin", "GREETING=hello")
	inImage := func(p *project) {
		p.equal(p.must("run", "--", "sh", "-c", `greet; id -u; grep -e ^CapEff -e ^NoNewPrivs -e ^Seccomp: /proc/self/status | xargs
			find /usr -perm -4000; ls /srv/out /data /usr/bin/git 2>/dev/null; touch /opt/tool/x 2>&1; unshare -U true 2>&1; true`),
			"hello\n1001\nCapEff: 0000000000000000 NoNewPrivs: 1 Seccomp: 2\ntouch: /opt/tool/x: Read-only file system\nunshare: unshare(0x10000000): Operation not permitted")
		p.equal(p.feed(strings.NewReader("echo $SHELL"), "run", "--", "sh").stdout, "/bin/sh\n")
	}

	t.Run("an image from an archive", func(t *testing.T) {
		p := p.in(t)
		p.check(tarball.WriteToFile(filepath.Join(p.dir, "tools.tar"), name.MustParseReference("tools:1"), image))
		p.accept(`image = "tools.tar"`)
		inImage(p)
		p.contains(p.must("image"), "tools.tar", "kernel")
	})
	t.Run("an image from a registry", func(t *testing.T) {
		p := p.in(t)
		address := p.serveImages(map[string]v1.Image{"team/tools:1": image})
		p.accept(`image = "` + address + `/team/tools:1"`)
		p.contains(p.try("run", "--", "true").stderr, "atelier.toml may not name the image")
		p.settings(`image_mirror = "` + address + `"`)
		p.accept(`image = "team/tools:1"`)
		p.contains(p.try("run", "--offline", "--", "true").stderr, "start once without --offline")
		inImage(p)

		reference, err := name.ParseReference(address + "/team/tools:1")
		p.check(err)
		p.check(remote.Write(reference, p.makeImage(busybox(nil), "GREETING=newer")))
		p.equal(p.must("run", "--offline", "--", "sh", "-c", "echo $GREETING"), "hello")
		p.must("image", "rebuild")
		p.equal(p.must("run", "--", "sh", "-c", "echo $GREETING"), "newer")
	})
	t.Run("setup runs once, and again until it succeeds", func(t *testing.T) {
		p := p.in(t)
		p.write("atelier.toml", `setup = "echo ran >>~/setups; test -e ~/ready || { echo not ready; exit 3; }"`)
		p.equal(p.sh("ls ~/setups 2>/dev/null; true"), "")
		p.must("trust", "--yes")
		failed := p.trySh("true")
		p.equal(failed.code, 125)
		p.contains(failed.stderr, "exit code 3", "not ready", "--no-setup")
		p.sh("touch ~/ready", "--no-setup")
		p.sh("true")
		p.equal(p.sh("xargs <~/setups"), "ran ran")
		p.accept(`setup = "echo ran >>~/setups"`)
		p.equal(p.sh("xargs <~/setups", "--throwaway"), "ran")
	})
	t.Run("prune spares what is in use", func(t *testing.T) {
		p := p.in(t)
		p.must("image", "prune")
		p.contains(p.must("image"), "team/tools:1")
		p.must("image", "prune", "--all")
		listed := p.must("image", "--json")
		p.contains(listed, `"kernel"`, `"toolbox"`)
		p.equal(strings.Contains(listed, "tools"), false)
	})
}

func TestLongOldKernel(t *testing.T) {
	inLongRun(t)
	p := newUser(t).ownLayers()
	p.onHost(`cd "$ATELIER_HOME"/cache/images; for k in system-*/vmlinuz; do cp $k new; touch -d '45 days ago' new; mv new $k; done`)
	p.contains(p.try("doctor").stdout, "45 days ago", "atelier image update")
	p.openTUI(140, 30).see("kernel 45 days old: atelier image update")
	p.contains(p.try("image", "update").stderr, "the guest's kernel is 6.")
	p.contains(p.try("doctor").stdout, "fetched 0 days ago")
	p.must("stop")
	p.contains(p.must("image"), p.sh("uname -r"))
}

func TestLongPackages(t *testing.T) {
	inLongRun(t)
	p := newUser(t).ownLayers()
	p.accept(`packages = ["no-such-package"]`)
	p.contains(p.trySh("true").stderr, "Unable to locate package no-such-package")
	p.accept(`packages = ["sqlite3", "Gawk"]`)
	// gawk's own script makes it the awk.
	p.equal(p.sh(`sqlite3 :memory: 'select 6*7'; awk --version | cut -c1-7 | head -1; git --version | cut -c1-3`), "42\nGNU Awk\ngit")
	p.equal(p.sh("sqlite3 :memory: 'select 1'", "--offline"), "1")
}

func TestLongAgentInAMuslImage(t *testing.T) {
	inLongRun(t)
	p := newUser(t)
	loaders, _ := filepath.Glob("/lib/ld-musl-*")
	if len(loaders) == 0 {
		t.Fatal("this needs Debian's musl package")
	}
	image := p.makeImage(busybox(map[string]string{loaders[0][1:]: "< " + loaders[0]}))
	p.ownLayers().check(tarball.WriteToFile(filepath.Join(p.dir, "musl.tar"), name.MustParseReference("musl:1"), image))
	p.accept(`image = "./musl.tar"`)
	p.contains(p.must("claude", "--version"), "(Claude Code)")
}

func TestLongAgentVersions(t *testing.T) {
	inLongRun(t)
	p := newUser(t).ownLayers()
	p.addPreset("pretty", `command = ["prettier"]
		install = { version = "3.3.2", npm = "prettier@{{.Version}}", latest = "prettier" }`)
	p.addPreset("scripted", `command = ["semver", "1.2.3"]
		install = { version = "7.6.0", registries = ["npm"], script = 'test ! -e /workspace/private.txt; npm install -g --prefix $PREFIX semver@{{.Version}}' }`)
	p.write("private.txt", "")
	// As with an activated environment, the project's own programs lead the user's PATH.
	p.write("bin/npm", "#!/bin/sh\ntouch \"$0.ran\"")
	p.onHost("chmod +x bin/npm")
	activated := p.in(t)
	activated.env = append(slices.Clone(p.env), "PATH="+filepath.Join(p.dir, "bin")+":"+os.Getenv("PATH"))
	p.equal(activated.must("scripted", "-i", "minor"), "1.3.0")
	p.onHost("test ! -e bin/npm.ran")

	p.equal(p.must("pretty", "--version"), "3.3.2")
	p.must("image", "update", "pretty@3.3.3")
	p.equal(p.must("pretty", "--version"), "3.3.3")
	p.must("image", "update", "pretty")
	p.equal(p.must("pretty", "--version"), p.onHost("npm view prettier version"))
	p.accept(`pin = ["pretty@3.3.2"]`)
	p.equal(p.must("--offline", "pretty", "--version"), "3.3.2")
}
