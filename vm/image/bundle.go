package image

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/zstd"

	"atelier/vm"
)

// A bundle is what comes from Debian, as a tar.zst: a label, then bundleFiles in their order.
// Our own programs are not in it, so it serves every version that has the same recipes.
const (
	labelFile     = "atelier-bundle.json"
	bundleFormat  = 1
	maxBundleFile = 4 << 30
)

type label struct {
	Format  int    `json:"format"`
	Arch    string `json:"arch"`
	System  string `json:"system"`
	Toolbox string `json:"toolbox"`
}

func labelFor(arch string) label {
	system, toolbox := diskEntries("", arch)
	return label{bundleFormat, arch, system.dir, toolbox.dir}
}

func (l label) bundleFiles() []string {
	names := []string{l.Toolbox + "/" + diskFile, l.Toolbox + "/" + digestFile}
	for _, name := range []string{diskFile, digestFile, kernelFile, plainFile} {
		names = append(names, l.System+"/"+name)
	}
	for _, module := range modules {
		names = append(names, l.System+"/"+module+".ko")
	}
	return names
}

// Export writes the bundle for a processor, and first gets the images that cache lacks.
func Export(ctx context.Context, cache, arch string, out io.Writer, progress Progress) (err error) {
	switch {
	case arch == vm.GuestArch:
		err = EnsureDisks(ctx, cache, progress)
	case slices.Contains([]string{"amd64", "arm64"}, arch):
		err = buildDisks(ctx, cache, arch, progress)
	default:
		err = fmt.Errorf("there is no guest for %q; name amd64 or arm64", arch)
	}
	if err != nil {
		return err
	}
	progress("packing the bundle")
	packed, _ := zstd.NewWriter(out) // only an option can be wrong
	err = packAll(ctx, tar.NewWriter(packed), cache, labelFor(arch))
	return errors.Join(err, packed.Close())
}

func packAll(ctx context.Context, archive *tar.Writer, cache string, contents label) error {
	encoded, _ := json.Marshal(contents) // only strings and a number
	if err := archive.WriteHeader(&tar.Header{Name: labelFile, Mode: 0o644, Size: int64(len(encoded))}); err != nil {
		return err
	}
	if _, err := archive.Write(encoded); err != nil {
		return err
	}
	for _, name := range contents.bundleFiles() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := pack(archive, cache, name); err != nil {
			return err
		}
	}
	return archive.Close()
}

func pack(archive *tar.Writer, cache, name string) error {
	file, err := os.Open(filepath.Join(cache, name))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: info.Size(), ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}
