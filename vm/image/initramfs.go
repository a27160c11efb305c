package image

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/cavaliergopher/cpio"
)

// buildInitramfs packs our programs and the modules, uncompressed: an emulated guest is slow to unpack.
// Keeping the programs off the disks means that a new Atelier needs no new Debian images.
func buildInitramfs(ctx context.Context, name, systemDir string, progress Progress) error {
	supervisor, launcher, err := programs(ctx, progress)
	if err != nil {
		return err
	}
	out, err := os.Create(name)
	if err != nil {
		return err
	}
	defer out.Close()
	archive := cpio.NewWriter(out)
	if err := addToInitramfs(archive, "init", supervisor); err != nil {
		return err
	}
	if err := addToInitramfs(archive, "launcher", launcher); err != nil {
		return err
	}
	for order, module := range ModulesFor(runtime.GOOS) {
		content, err := os.ReadFile(filepath.Join(systemDir, module+".ko"))
		if err != nil {
			return err
		}
		if err := addToInitramfs(archive, fmt.Sprintf("%02d-%s.ko", order, module), content); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return out.Close()
}

func addToInitramfs(archive *cpio.Writer, name string, content []byte) error {
	if err := archive.WriteHeader(&cpio.Header{Name: name, Mode: cpio.TypeReg | 0o555, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}
