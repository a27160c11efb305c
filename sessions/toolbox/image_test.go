package toolbox

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/erofs/go-erofs"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func archiveOf(headers ...tar.Header) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, header := range headers {
		must(0, writer.WriteHeader(&header))
	}
	_ = writer.Close() // a header may promise more than follows
	return archive.Bytes()
}

// layerOf writes the archives as an OCI layout, and builds its layer.
func layerOf(t *testing.T, arch string, archives ...[]byte) (Layer, error) {
	image := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch, Config: v1.Config{Env: []string{"PATH=/app/bin:.:/bin", "HOME=/root", "A=b"}}}))
	for _, archive := range archives {
		image = must(mutate.AppendLayers(image, static.NewLayer(archive, types.OCIUncompressedLayer)))
	}
	dir := t.TempDir()
	must(0, must(layout.Write(dir, empty.Index)).AppendImage(image))
	return Builder{Cache: t.TempDir(), Progress: func(string) {}}.Image(t.Context(), dir)
}

// contents lists what is not a folder.
func contents(t *testing.T, disk string) (lines []string) {
	file := must(os.Open(disk))
	defer file.Close()
	tree := must(erofs.Open(file))
	must(0, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			lines = append(lines, name+" -> "+must(fs.ReadLink(tree, name)))
		} else if err == nil && !entry.IsDir() {
			lines = append(lines, fmt.Sprint(name, " ", must(entry.Info()).Mode()))
		}
		return err
	}))
	return lines
}

func TestAnImageIsTamed(t *testing.T) {
	link := func(kind byte, name, target string) tar.Header {
		return tar.Header{Typeflag: kind, Name: name, Linkname: target}
	}
	layer := must(layerOf(t, runtime.GOARCH, archiveOf(
		tar.Header{Name: "bin/su", Mode: 0o6700}, tar.Header{Name: "bin/gone"}, tar.Header{Name: "lib/ld-musl-x.so.1"}, tar.Header{Name: "app/bin/tool"},
		tar.Header{Name: "var/lib/dpkg/status"}, tar.Header{Name: "etc/shadow"}, tar.Header{Name: "root/.ssh/id_rsa"}, tar.Header{Name: "workspace/x"}, tar.Header{Name: "usr/disk", Typeflag: tar.TypeBlock},
		link(tar.TypeLink, "bin/sh", "bin/su"), link(tar.TypeSymlink, "usr/out", "/data"), tar.Header{Name: "usr/out/through"},
	), archiveOf(tar.Header{Name: "bin/.wh.gone"})))
	const wanted = "app/bin/tool -rw-r--r--, dpkg/var/lib/dpkg/status -rw-r--r--, usr/bin/sh -> /usr/bin/su, usr/bin/su -rwxr-xr-x, usr/lib/ld-musl-x.so.1 -rw-r--r--, usr/out -> /data"
	if got := strings.Join(contents(t, layer.Disk()), ", "); got != wanted {
		t.Errorf("got %s", got)
	}
	if got := fmt.Sprint(layer.Folders, layer.Path, layer.Env, layer.Musl, layer.NoBash); got != "[/app] [/app/bin] [A=b] true true" {
		t.Errorf("got %s", got)
	}
}

func TestBadImagesAreRefused(t *testing.T) {
	for wanted, header := range map[string]tar.Header{
		"larger than 32 GiB":         {Name: "usr/big", Size: MaxBytes + 1},
		"no file can have this name": {Name: "usr/" + strings.Repeat("a/", maxDepth) + "a"},
		"unexpected EOF":             {Name: "usr/short", Size: 1 << 20},
	} {
		if _, err := layerOf(t, runtime.GOARCH, archiveOf(header)); !strings.Contains(fmt.Sprint(err), wanted) {
			t.Errorf("got %v, want %s", err, wanted)
		}
	}
	if _, err := layerOf(t, "s390x", archiveOf()); !strings.Contains(fmt.Sprint(err), "it is for linux/s390x") {
		t.Error(err)
	}
	_, err := Builder{Cache: t.TempDir(), Progress: func(string) {}}.Image(t.Context(), filepath.Join(projectOf(t, "a.tar", "text").Root, "a.tar"))
	if !strings.Contains(fmt.Sprint(err), "neither a Docker nor an OCI archive") {
		t.Error(err)
	}
}

func FuzzArchive(f *testing.F) {
	f.Add("../../usr/a", "/usr/a/b", "..", byte(tar.TypeSymlink))
	f.Fuzz(func(t *testing.T, first, second, target string, kind byte) {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		if writer.WriteHeader(&tar.Header{Name: first, Linkname: target, Typeflag: kind, Mode: 0o7777}) != nil || writer.WriteHeader(&tar.Header{Name: second}) != nil {
			return
		}
		dir := t.TempDir()
		out := must(newDisk(filepath.Join(dir, "disk")))
		if err := out.addTar(t.Context(), &archive, inImage, true); out.close() != nil || err != nil {
			return
		}
		for _, line := range contents(t, filepath.Join(dir, "disk")) {
			if !strings.Contains(line, " -> ") && !strings.HasSuffix(line, " -rwxr-xr-x") && !strings.HasSuffix(line, " -rw-r--r--") {
				t.Error(line)
			}
		}
		if files := must(os.ReadDir(dir)); len(files) != 1 {
			t.Errorf("the host has %v", files)
		}
	})
}
