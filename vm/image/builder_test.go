//go:build unix

package image

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"atelier/vm/install"

	"github.com/erofs/go-erofs"
)

// The stand-ins check their own arguments, and run the rest as the real programs would.
const (
	engine = `[ "$1" = info ] && exit
[ "$1 $2 $3 $4 $5 $6" = "run --rm --init --log-driver=none --platform=linux/arm64 debian:trixie" ] || exit 125
shift 6; PATH=$INSIDE:/bin exec "$@"`
	stoppedEngine = `exit 1`
	wsl           = `[ "$1 $2 $3 $4 $5" = "--user root --cd / --exec" ] || exit 1
shift 5; PATH=$INSIDE:/bin exec "$@"`
	noisyApt   = `echo Reading package lists`
	mmdebstrap = `[ "$1" = --version ] && exit
case "$*" in "--mode=root --format=tar --variant=essential --architectures=arm64 --include="*" trixie -") cat "$INSIDE/root.tar" ;; *) exit 2 ;; esac`
)

func scripts(t *testing.T, bodies map[string]string) string {
	dir := t.TempDir()
	for name, body := range bodies {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestImagesAreBuiltWithoutMmdebstrapOnTheHost(t *testing.T) {
	var root bytes.Buffer
	archive := tar.NewWriter(&root)
	inside := scripts(t, map[string]string{"apt-get": noisyApt, "mmdebstrap": mmdebstrap})
	if err := archive.WriteHeader(&tar.Header{Name: "./usr/", Typeflag: tar.TypeDir, Mode: 0o755}); err != nil {
		t.Fatal(err)
	}
	if err := archive.WriteHeader(&tar.Header{Name: "./usr/built", Mode: 0o644}); err != nil {
		t.Fatal(err)
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(inside, "root.tar"), root.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("INSIDE", inside)
	for want, host := range map[string]map[string]string{
		"docker": {"docker": engine, "wsl": wsl},
		"podman": {"docker": stoppedEngine, "podman": engine},
		"wsl":    {"wsl": wsl},
	} {
		t.Setenv("PATH", scripts(t, host))
		dir := t.TempDir()
		source, err := Source(t.Context())
		if err != nil || source != want {
			t.Fatalf("want %s, got %s: %v", want, source, err)
		}
		if err := buildToolbox(t.Context(), "arm64", dir, quiet); err != nil {
			t.Fatal(err)
		}
		content, _ := os.ReadFile(filepath.Join(dir, diskFile))
		disk, err := erofs.Open(bytes.NewReader(content))
		if err == nil {
			_, err = fs.Stat(disk, "usr/built")
		}
		if err != nil {
			t.Errorf("%s: %v", want, err)
		}
	}

	t.Setenv("PATH", scripts(t, map[string]string{"docker": stoppedEngine}))
	if err := EnsureDisks(t.Context(), t.TempDir(), quiet); err == nil || !strings.Contains(err.Error(), "atelier image import") {
		t.Errorf("with no builder: %v", err)
	}
}

func TestAdviceOnABuilderFitsTheSystem(t *testing.T) {
	for system, want := range map[string]string{
		"ubuntu":  "run `sudo apt install mmdebstrap`, or start Docker or Podman",
		"fedora":  "start Docker, or run `sudo dnf install podman`",
		"arch":    "start Docker, or run `sudo pacman -S podman`",
		"darwin":  "start Docker, or run `brew install podman` and `podman machine init --now`",
		"unknown": "start Docker, or install Podman",
	} {
		if got := builderAdvice(install.System{system}); got != want {
			t.Errorf("%s: got %q", system, got)
		}
	}
}
