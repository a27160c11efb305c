//go:build linux

package vmtest

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/erofs/go-erofs"

	"atelier/guest/cage"
	"atelier/guest/files"
	"atelier/guest/wire"
)

// folders stands in for the data disk. Each workspace is a plain folder, into which the project's
// image and the workspace's own layer are unpacked. They outlast the machine, as the disk does.
type folders struct{ base, dir string }

func (d folders) of(name string) string        { return filepath.Join(d.dir, "workspaces", name) }
func (d folders) workspace(name string) string { return filepath.Join(d.of(name), "workspace") }
func (d folders) layer(name string) string     { return filepath.Join(d.of(name), "layer") }

func (d folders) AddLayer(name string, image io.Reader) error {
	content, err := io.ReadAll(image)
	if err != nil {
		return err
	}
	return writeFile(d.layer(name), content)
}

func (d folders) Mount(name string, create bool) (files.Mounted, error) {
	mounted := files.Mounted{Folders: cage.Folders{Workspace: d.workspace(name), Home: filepath.Join(d.of(name), "home")}, Upper: d.workspace(name)}
	if _, err := os.Stat(mounted.Workspace); err == nil || !create {
		return mounted, err
	}
	if strings.HasPrefix(name, wire.FolderPrefix) {
		return mounted, unpack(d.layer(name), mounted.Workspace)
	}
	if err := unpack(d.base, mounted.Workspace); err != nil {
		return mounted, err
	}
	if _, err := os.Stat(d.layer(name)); errors.Is(err, fs.ErrNotExist) {
		return mounted, nil
	}
	return mounted, unpack(d.layer(name), mounted.Workspace)
}

func (d folders) Drop(name string) error { return os.RemoveAll(d.of(name)) }

func (d folders) Fork(ctx context.Context, from, to string, _ bool) error {
	return exec.CommandContext(ctx, "cp", "-a", d.of(from), d.of(to)).Run()
}

// Used is that of an empty disk, so that no test depends on how full the host's own is.
func (d folders) Used() (int64, error) { return 0, nil }

func (d folders) Move(from, to string) (size int64, _ error) {
	if err := os.Rename(d.of(from), d.of(to)); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
		return 0, err
	}
	return 1, nil
}

// unpack lays an image over a folder, as an overlay would. What is neither file, folder nor link marks a deletion.
func unpack(image, into string) error {
	file, err := os.Open(image)
	if err != nil {
		return err
	}
	defer file.Close()
	packed, err := erofs.Open(file)
	if err != nil {
		return err
	}
	return fs.WalkDir(packed, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path := filepath.Join(into, name)
		if old, err := os.Lstat(path); err == nil && (!old.IsDir() || !entry.IsDir()) {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
		return unpackEntry(packed, name, entry, path)
	})
}

func unpackEntry(packed fs.FS, name string, entry fs.DirEntry, path string) error {
	info, err := entry.Info()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return os.MkdirAll(path, 0o755)
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := fs.ReadLink(packed, name)
		if err != nil {
			return err
		}
		return os.Symlink(target, path)
	case !info.Mode().IsRegular():
		return nil
	}
	content, err := fs.ReadFile(packed, name)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, content, info.Mode()); err != nil {
		return err
	}
	return os.Chtimes(path, info.ModTime(), info.ModTime())
}

// replace writes a file in one step, so that the host never sees it empty first.
func (d folders) replace(path string, content []byte) error {
	draft := filepath.Join(d.dir, rand.Text())
	if err := writeFile(draft, content); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
