package image

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"go.uber.org/goleak"

	"atelier/vm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func quiet(string) {}

// smallCache holds a few bytes under each of a bundle's names.
func smallCache(t *testing.T, arch, mark string) string {
	cache, noise := t.TempDir(), make([]byte, 8192)
	for i, name := range labelFor(arch).bundleFiles() {
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(noise)
		if err := writeFile(filepath.Join(cache, name), strings.NewReader(mark+string(noise)), &tar.Header{}); err != nil {
			t.Fatal(err)
		}
	}
	return cache
}

func exported(t *testing.T, arch, mark string) []byte {
	var bundle bytes.Buffer
	if err := Export(t.Context(), smallCache(t, arch, mark), arch, &bundle, quiet); err != nil {
		t.Fatal(err)
	}
	return bundle.Bytes()
}

func wantImages(t *testing.T, cache, mark string) {
	t.Helper()
	reference := smallCache(t, vm.GuestArch, mark)
	for _, name := range labelFor(vm.GuestArch).bundleFiles() {
		got, err := os.ReadFile(filepath.Join(cache, name))
		if want, _ := os.ReadFile(filepath.Join(reference, name)); !bytes.Equal(got, want) {
			t.Fatalf("%s is not the %s one: %v", name, mark, err)
		}
	}
	files, _ := os.ReadDir(cache)
	for _, file := range files {
		if name := file.Name(); !strings.HasSuffix(name, ".lock") && name != labelFor(vm.GuestArch).System && name != labelFor(vm.GuestArch).Toolbox {
			t.Errorf("%s was left in the cache", name)
		}
	}
}

func crafted(l label, headers ...tar.Header) []byte {
	var bundle bytes.Buffer
	packed, _ := zstd.NewWriter(&bundle)
	archive := tar.NewWriter(packed)
	encoded, _ := json.Marshal(l)
	_ = archive.WriteHeader(&tar.Header{Name: labelFile, Size: int64(len(encoded))})
	_, _ = archive.Write(encoded)
	for _, header := range headers {
		_ = archive.WriteHeader(&header)
	}
	_ = packed.Close()
	return bundle.Bytes()
}

func TestImportReplacesImagesOnlyWithASoundBundle(t *testing.T) {
	sound, ours := exported(t, vm.GuestArch, "new"), labelFor(vm.GuestArch)
	flipped := bytes.Clone(sound)
	flipped[len(flipped)-5000] ^= 1
	older := ours
	older.Toolbox = "toolbox-0"
	otherArch := "arm64"
	if vm.GuestArch == otherArch {
		otherArch = "amd64"
	}
	first := ours.bundleFiles()[0]
	cache := smallCache(t, vm.GuestArch, "old")
	for _, c := range []struct {
		bundle    []byte
		complaint string
	}{
		{nil, "not a guest bundle"},
		{[]byte("<html>Sign in</html>"), "not a guest bundle"},
		{sound[:len(sound)-2], "damaged"},
		{flipped, "damaged"},
		{exported(t, otherArch, "new"), "--arch " + vm.GuestArch},
		{crafted(older), "export it again"},
		{crafted(ours), "damaged"},
		{crafted(ours, tar.Header{Name: "../outside"}), "in place of"},
		{crafted(ours, tar.Header{Name: first, Typeflag: tar.TypeSymlink, Linkname: "elsewhere"}), "in place of"},
		{crafted(ours, tar.Header{Name: first, Size: maxBundleFile + 1}), "in place of"},
	} {
		if err := Import(t.Context(), cache, bytes.NewReader(c.bundle), quiet); err == nil || !strings.Contains(err.Error(), c.complaint) {
			t.Errorf("want %q, got %v", c.complaint, err)
		}
		wantImages(t, cache, "old")
	}
	if err := Import(t.Context(), cache, bytes.NewReader(sound), quiet); err != nil {
		t.Fatal(err)
	}
	wantImages(t, cache, "new")
}

func TestDownloadIsVerifiedAndMadeOnce(t *testing.T) {
	bundle, other := exported(t, vm.GuestArch, "released"), exported(t, vm.GuestArch, "swapped")
	var served atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("/sound", func(w http.ResponseWriter, _ *http.Request) { served.Add(1); _, _ = w.Write(bundle) })
	mux.HandleFunc("/swapped", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(other) })
	mux.HandleFunc("/huge", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9000000000") })
	mux.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9000") })
	server := httptest.NewServer(mux)
	defer server.Close()

	cache, sum := t.TempDir(), fmt.Sprintf("%x", sha256.Sum256(bundle))
	for path, complaint := range map[string]string{"/swapped": "was not used", "/gone": "404", "/huge": "far larger", "/cut": "unexpected EOF"} {
		if err := download(t.Context(), cache, server.URL+path, sum, quiet); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%s: want %q, got %v", path, complaint, err)
		}
		if system, toolbox := diskEntries(cache, vm.GuestArch); system.exists() || toolbox.exists() {
			t.Fatalf("%s was imported", path)
		}
	}
	var starts sync.WaitGroup
	for range 3 {
		starts.Go(func() {
			if err := download(t.Context(), cache, server.URL+"/sound", sum, quiet); err != nil {
				t.Error(err)
			}
		})
	}
	starts.Wait()
	wantImages(t, cache, "released")
	if served.Load() != 1 {
		t.Errorf("downloaded %d times", served.Load())
	}
}
