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

	"github.com/klauspost/compress/zstd"

	"atelier/vm"
)

// Import puts a bundle's images in cache, in place of any that are there.
// It changes nothing until the whole bundle has been read and found sound.
func Import(ctx context.Context, cache string, bundle io.Reader, progress Progress) error {
	unpacked := cached(filepath.Join(cache, "import"), progress)
	lock, err := unpacked.Lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := os.RemoveAll(unpacked.Dir); err != nil {
		return err
	}
	defer os.RemoveAll(unpacked.Dir)
	progress("unpacking the bundle")
	if err := unpack(ctx, bundle, unpacked.Dir); err != nil {
		return err
	}
	system, toolbox := diskEntries(cache, vm.GuestArch)
	for _, e := range []entry{system, toolbox} {
		err := cached(e.dir, progress).Rebuild(ctx, func(empty string) error {
			if err := os.Remove(empty); err != nil {
				return err
			}
			return os.Rename(filepath.Join(unpacked.Dir, filepath.Base(e.dir)), empty)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func unpack(ctx context.Context, bundle io.Reader, dir string) error {
	unpacked, _ := zstd.NewReader(bundle, zstd.WithDecoderMaxWindow(128<<20)) // the option is in range
	defer unpacked.Close()
	archive := tar.NewReader(unpacked)
	wanted := labelFor(vm.GuestArch)
	if err := checkLabel(archive, wanted); err != nil {
		return err
	}
	for _, name := range wanted.bundleFiles() {
		header, err := archive.Next()
		if err == nil && (header.Name != name || header.Typeflag != tar.TypeReg || header.Size > maxBundleFile) {
			err = fmt.Errorf("it has %.100q in place of the file %s", header.Name, name)
		}
		if err != nil {
			return damaged(err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := writeFile(filepath.Join(dir, name), archive, header); err != nil {
			return err
		}
	}
	// The stream's checksum comes after the archive's last blocks.
	if _, err := io.CopyN(io.Discard, unpacked, 1<<20); !errors.Is(err, io.EOF) {
		return damaged(errors.Join(errors.New("it does not end as it should"), err))
	}
	return nil
}

func damaged(cause error) error {
	return fmt.Errorf("the bundle is damaged (%w); copy or download it again", cause)
}

func checkLabel(archive *tar.Reader, wanted label) error {
	var found label
	header, err := archive.Next()
	switch {
	case err != nil || header.Name != labelFile || json.NewDecoder(io.LimitReader(archive, 4096)).Decode(&found) != nil:
		return errors.New("this is not a guest bundle, or not a whole one; `atelier image export` makes one")
	case found.Arch != wanted.Arch:
		return fmt.Errorf("the bundle is for %.20q and this computer needs %s; make one with `atelier image export --arch %[2]s`", found.Arch, wanted.Arch)
	case found != wanted:
		return errors.New("the bundle is for a version of Atelier that has other images; export it again with this version")
	}
	return nil
}

// writeFile keeps the file's time, which tells how old its packages are.
func writeFile(path string, content io.Reader, header *tar.Header) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if _, ours := errors.AsType[*os.PathError](err); err != nil && !ours {
		err = damaged(err)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Chtimes(path, header.ModTime, header.ModTime)
}
